"""fewbeat inspect"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import Paths, Reading, reads_ecgs


@app.command()
@reads_ecgs
def inspect(
    paths: Paths,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the table to a CSV or Parquet file.")
    ] = None,
    *,
    options: Reading,
) -> None:
    """Show what was read from each file, and its quality.

    Example: fewbeat inspect ecgs
    """
    from fewbeat.io.folder import describe_skipped, map_files
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.inspection import summarise, write_summaries
    from fewbeat.io.output import check_output
    from fewbeat.io.text import listed, printable

    found = scan(paths, options=options)
    if output:
        check_output(output, found.inputs)
    skipped = list(found.skipped)
    summaries = dict(map_files(lambda path: summarise(options.read(path)), found.files, skipped))
    rows: list[tuple[str, ...]] = [("record", "format", "rate", "length", "leads", "quality")]
    rows += [(record, *summary.as_text()) for record, summary in summaries.items()]
    if any(summary.left_out for summary in summaries.values()):
        left_out = ["left out", *(listed(summary.left_out) for summary in summaries.values())]
        rows = [(*row, names) for row, names in zip(rows, left_out, strict=True)]
    widths = [min(48, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        echo(printable(line))
    if skipped:
        echo(describe_skipped(skipped))
    clean = sum(summary.quality == "ok" for summary in summaries.values())
    echo(f"{len(summaries):,} read, {len(summaries) - clean:,} of them flagged; {len(skipped):,} skipped.")
    if output:
        write_summaries(output, summaries, skipped)
