"""fewbeat measure"""

import math
from collections.abc import Sequence

from typer import echo

from fewbeat.cli import app
from fewbeat.cli.options import Cluster, Metadata, Paths, Reading, TableOutput, reads_ecgs

ROWS_SHOWN = 20
_HEADINGS = ("record", "bpm", "PR ms", "QRS ms", "QT ms", "QTcF ms", "QTcB ms")


@app.command()
@reads_ecgs
def measure(
    paths: Paths, output: TableOutput, metadata: Metadata = None, cluster: Cluster = None, *, options: Reading
) -> None:
    """Measure rate, intervals, axes, amplitudes and ectopy: one row a record.

    Example: fewbeat measure ecgs -o measurements.csv
    """
    from fewbeat.core.recording import NOT_IN_MILLIVOLTS
    from fewbeat.io.folder import describe_skipped
    from fewbeat.io.folder.scan import scan
    from fewbeat.io.labels import read_metadata
    from fewbeat.io.output import check_output, write_tables
    from fewbeat.jobs.measure import HOUR_TABLE_COLUMNS, hour_rows, table_row, with_metadata
    from fewbeat.waves.measurements.files import measure_folder

    found = scan(paths, exclude=[metadata], options=options)
    check_output(output, found.inputs)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    skipped, rows, hours, shapeless = list(found.skipped), [], [], 0
    for record, measured in measure_folder(found.files, options, skipped, cluster):
        rows.append(table_row(record, measured))
        hours += hour_rows(record, measured)
        shapeless += math.isnan(measured.values["qrs_ms"])
    written = write_tables(
        output, with_metadata(rows, about), {"hours": (HOUR_TABLE_COLUMNS, hours) if hours else None}
    )
    show_intervals([(row[0], *row[2 : 1 + len(_HEADINGS)]) for row in rows[:ROWS_SHOWN]])
    if skipped:
        echo(describe_skipped(skipped))
    if shapeless:
        echo(f"No intervals could be trusted in {shapeless:,} of them: the quality column says why.")
    if unscaled := sum(NOT_IN_MILLIVOLTS in str(row[1]) for row in rows):
        echo(f"{unscaled:,} of them are {NOT_IN_MILLIVOLTS}, so they get no amplitude or axis.")
    echo(f"Wrote {len(rows):,} of {len(rows) + len(skipped):,} records to {' and '.join(map(str, written))}.")


def show_intervals(measured: Sequence[Sequence[object]]) -> None:
    from fewbeat.io.text import printable

    rows = [
        [printable(str(name)), *(f"{value:.0f}".replace("nan", "-") for value in values)]
        for name, *values in measured
    ]
    width = max(len(row[0]) for row in (_HEADINGS, *rows))
    for name, *cells in (_HEADINGS, *rows):
        echo(name.ljust(width) + "".join(cell.rjust(9) for cell in cells))
