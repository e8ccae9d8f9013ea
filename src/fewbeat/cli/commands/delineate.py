"""fewbeat delineate"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.commands.beats import Annotations, Plots, PlotStart
from fewbeat.cli.options import Cluster, Paths, Reading, TableOutput, reads_ecgs
from fewbeat.core.errors import FewbeatError

_HEADINGS = ("record", "bpm", "PR ms", "QRS ms", "QT ms", "QTcF ms", "QTcB ms")
_ROWS_SHOWN = 20


@app.command()
@reads_ecgs
def delineate(
    paths: Paths,
    output: TableOutput,
    intervals: Annotated[
        Path | None, Option(metavar="CSV", help="Also write each record's heart rate, PR, QRS, QT and QTc.")
    ] = None,
    per_lead: Annotated[
        bool, Option("--per-lead", help="Also mark each lead alone; adds a lead column.")
    ] = False,
    annotations: Annotations = None,
    plots: Plots = None,
    plot_start: PlotStart = 0.0,
    cluster: Cluster = None,
    *,
    options: Reading,
) -> None:
    """Mark the onset, peak and offset of every P, QRS and T wave, and measure the intervals."""
    from fewbeat.io.folder import describe_skipped, map_records
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.output import check_output, write_table
    from fewbeat.jobs.waves import ALL_LEADS, INTERVAL_COLUMNS, WAVE_COLUMNS, Job, interval_row, wave_rows

    if intervals and intervals.resolve() == output.resolve():
        raise FewbeatError(f"-o and --intervals both name {output}. Give each table a file of its own.")
    job = Job(options, annotations, plots, plot_start)
    found = scan(paths)
    for table in filter(None, (output, intervals)):
        check_output(table, found.inputs)
    skipped = list(found.skipped)
    measured = []

    def rows() -> Iterator[tuple[object, ...]]:
        work = partial(job.waves, per_lead=per_lead)
        for record, marks in map_records(work, found.files, skipped, "Marking waves", cluster):
            measured.append(interval_row(record, marks[ALL_LEADS]))
            for lead, waves in marks.items():
                yield from ((*row, lead) if per_lead else row for row in wave_rows(record, waves))

    write_table(output, (*WAVE_COLUMNS, "lead") if per_lead else WAVE_COLUMNS, rows())
    if intervals:
        write_table(intervals, INTERVAL_COLUMNS, measured)
    _show(measured[:_ROWS_SHOWN])
    if len(measured) > _ROWS_SHOWN and not intervals:
        echo(f"... and {len(measured) - _ROWS_SHOWN:,} more: --intervals CSV writes them all.")
    if skipped:
        echo(describe_skipped(skipped))
    echo(f"Wrote the waves of {len(measured):,} of {len(measured) + len(skipped):,} records to {output}.")


def _show(measured: list[tuple[object, ...]]) -> None:
    from fewbeat.io.text import printable

    rows = [
        [printable(str(name)), *(f"{value:.0f}".replace("nan", "-") for value in values)]
        for name, *values in measured
    ]
    width = max(len(row[0]) for row in (_HEADINGS, *rows))
    for name, *cells in (_HEADINGS, *rows):
        echo(name.ljust(width) + "".join(cell.rjust(9) for cell in cells))
