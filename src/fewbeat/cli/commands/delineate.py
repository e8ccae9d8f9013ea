"""fewbeat delineate"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from fewbeat.cli import app
from fewbeat.cli.commands.beats import Annotations, Plots, PlotStart
from fewbeat.cli.commands.measure import ROWS_SHOWN, show_intervals
from fewbeat.cli.options import Cluster, Paths, Reading, TableOutput, reads_ecgs
from fewbeat.core.errors import FewbeatError

_LONGEST_SHOWN_S = 3600  # measuring a longer recording unasked would double the wait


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
    """Mark the onset, peak and offset of every P, QRS and T wave, and measure the intervals.

    Example: fewbeat delineate ecgs -o waves.csv --intervals intervals.csv
    """
    from fewbeat.io.folder import describe_skipped, map_records
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.output import check_output, write_table
    from fewbeat.io.reading import log_left_out
    from fewbeat.jobs.measure import INTERVAL_TABLE_COLUMNS, interval_row
    from fewbeat.jobs.waves import ALL_LEADS, WAVE_COLUMNS, Job, wave_rows
    from fewbeat.waves.measurements.files import measure_folder

    if intervals and intervals.resolve() == output.resolve():
        raise FewbeatError(f"-o and --intervals both name {output}. Give each table a file of its own.")
    job = Job(options, annotations, plots, plot_start)
    found = scan(paths, options=options)
    for table in filter(None, (output, intervals)):
        check_output(table, found.inputs)
    skipped = list(found.skipped)
    marked, brief = [], []

    def rows() -> Iterator[tuple[object, ...]]:
        work = partial(job.waves, per_lead=per_lead)
        for record, (marks, left_out) in map_records(work, found.files, skipped, "Marking waves", cluster):
            log_left_out(found.files[record], left_out)
            marked.append(record)
            if marks[ALL_LEADS].peak_s.max(initial=0) < _LONGEST_SHOWN_S:
                brief.append(record)
            for lead, waves in marks.items():
                yield from ((*row, lead) if per_lead else row for row in wave_rows(record, waves))

    write_table(output, (*WAVE_COLUMNS, "lead") if per_lead else WAVE_COLUMNS, rows())
    files = {record: found.files[record] for record in (marked if intervals else brief[:ROWS_SHOWN])}
    measured = [
        interval_row(record, measurements)
        for record, measurements in measure_folder(files, options, skipped, cluster)
    ]
    if intervals:
        write_table(intervals, INTERVAL_TABLE_COLUMNS, measured)
    show_intervals(measured[:ROWS_SHOWN])
    if measured:
        echo(
            "These come from each record's median beat, whose marks --plots draws in <record>.intervals.svg."
        )
    if len(marked) > len(measured) and not intervals:
        echo(f"--intervals CSV writes the intervals of every record ({len(marked):,}).")
    if skipped:
        echo(describe_skipped(skipped))
    echo(f"Wrote the waves of {len(marked):,} of {len(marked) + len(skipped):,} records to {output}.")
