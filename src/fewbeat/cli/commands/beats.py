"""fewbeat beats"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.options import Cluster, Paths, Reading, TableOutput, reads_ecgs

Annotations = Annotated[
    Path | None, Option(metavar="DIR", help="Also write a WFDB annotation file for each record.")
]
Plots = Annotated[
    Path | None, Option(metavar="DIR", help="Also draw 10 s of each record on ECG paper, as SVG.")
]
PlotStart = Annotated[float, Option(min=0, metavar="SECONDS", help="Where the plots begin.")]


@app.command()
@reads_ecgs
def beats(
    paths: Paths,
    output: TableOutput,
    annotations: Annotations = None,
    plots: Plots = None,
    plot_start: PlotStart = 0.0,
    cluster: Cluster = None,
    *,
    options: Reading,
) -> None:
    """Find every heartbeat and name its AAMI class (N, S, V, F, Q), and mark ventricular fibrillation.

    Example: fewbeat beats ecgs -o beats.csv
    """
    from fewbeat.io.folder import describe_skipped, map_records
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.output import check_output, write_table
    from fewbeat.io.reading import log_left_out
    from fewbeat.io.text import printable
    from fewbeat.jobs.waves import BEAT_COLUMNS, Job, beat_rows

    job = Job(options, annotations, plots, plot_start)
    found = scan(paths, options=options)
    check_output(output, found.inputs)
    skipped = list(found.skipped)
    counts: Counter[str] = Counter()
    artefact: list[int] = []

    def rows() -> Iterator[tuple[object, ...]]:
        results = map_records(job.beats, found.files, skipped, "Finding beats", cluster)
        for record, (beats, left_out) in results:
            log_left_out(found.files[record], left_out)
            counts.update(beats.label[~beats.artefact].tolist())
            artefact.append(int(beats.artefact.sum()))
            if len(lengths_s := beats.fibrillation_s[:, 1] - beats.fibrillation_s[:, 0]):
                rhythm = f"{lengths_s.sum():,.0f} s of ventricular flutter or fibrillation"
                echo(printable(f"{record} has {rhythm}, with no beats to count: see its rows labelled VF."))
            elif not beats:
                echo(printable(f"No beats were found in {record}."))
            yield from beat_rows(record, beats)

    write_table(output, BEAT_COLUMNS, rows())
    if skipped:
        echo(describe_skipped(skipped))
    classes = ", ".join(f"{counts[name]:,} {name}" for name in "NSVFQ")
    echo(f"Wrote {counts.total():,} beats ({classes}) to {output}.")
    if sum(artefact):
        echo(
            f"Not counted: {sum(artefact):,} more that cannot be told from artefact. See the column artefact."
        )
