"""A first look at a folder, with no labels."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.processes import workers
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.grouping import find_groups, measure_oddness
from fewbeat.heads.readout import Readout
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, Scan, scan
from fewbeat.io.labels import read_metadata
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.jobs.measure import HOUR_TABLE_COLUMNS, TABLE_COLUMNS, hour_rows, table_row
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.pipeline.labels import LabelSet
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.patients import named_patients
from fewbeat.pipeline.tables import Table
from fewbeat.run.exploration import Exploration, read_out
from fewbeat.run.origin import Origin
from fewbeat.run.run import Run
from fewbeat.waves.measurements.files import measure_folder


@workers.kept()
def explore(
    paths: Paths,
    output: PathLike | None = None,
    *,
    encoder: str | Path = "base",
    metadata: Any = None,
    overwrite: bool = False,
    cluster: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> Exploration:
    """Read PTB-XL's statements and the measurements from every record, with no labels.

    Args:
        paths: Files or folders; or a mapping from record ids to recordings, or an array of records.
        output: A folder in which to write a run and its report, which ``fewbeat review`` opens.
        encoder: Makes the map and the groups, and is the one to teach with. Statements come from "base".
        metadata: A table with the columns record, patient and any others.
        overwrite: Replace an earlier run in `output`.
        cluster: The address of a Dask scheduler whose workers can see the files.
        **reading: The keywords of `read`, such as ``fs`` in Hz.

    Example:
        >>> import fewbeat
        >>> ecgs = {name: fewbeat.simulate(name).recording for name in ("sinus", "atrial-fibrillation")}
        >>> fewbeat.explore(ecgs).table().set_index("record")["p_AFIB"].idxmax()
        'atrial-fibrillation'
    """
    if output is not None:
        check_folder(Path(output), overwrite)
    options, opened = ReadOptions(**reading), SavedEncoder.open(encoder)
    found = scan(paths, exclude=[metadata], options=options)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    dataset = featurize(found, Needs(windows=True, copies=True), opened, options, cluster=cluster)
    dataset = replace(dataset, metadata=about, patient_names=named_patients([], about))
    run = replace(Run.of(dataset, LabelSet(), Model.untaught(dataset)), origin=Origin.now())
    measured, hours = _measure(dataset, cluster)
    exploration = Exploration(
        run, _statements(dataset, found, cluster), *_groups_and_oddness(dataset), measured
    )
    if output is not None:
        from fewbeat.report.exploration import write_exploration_report

        exploration = replace(exploration, run=replace(run, folder=Path(output).resolve()))
        with whole_folder(Path(output), overwrite) as draft:
            exploration.write(draft)
            if hours.rows:
                hours.write(draft / "hours.csv")
            write_exploration_report(exploration, draft)
    return exploration


def _statements(dataset: Dataset, found: Scan, cluster: str | None) -> Floats:
    """(windows, statements). A window of another encoder takes those of base's that holds its middle."""
    base, windows = SavedEncoder.open("base"), dataset.require_windows()
    if dataset.encoder.digest == base.digest:
        return read_out(windows, Readout(base.digest))
    of_base = featurize(found, Needs(windows=True), base, dataset.options, cluster=cluster)
    base_windows = of_base.require_windows()
    probabilities = read_out(base_windows, Readout(base.digest))
    moved = np.full((len(windows), len(STATEMENTS)), np.nan, np.float32)
    for record in dataset.row_of.keys() & of_base.row_of.keys():
        wanted, given = windows.of(dataset.row_of[record]), base_windows.of(of_base.row_of[record])
        holders = np.searchsorted(base_windows.spans[given, 0], windows.middles_s[wanted], "right") - 1
        moved[wanted] = probabilities[given][holders]
    return moved


def _groups_and_oddness(dataset: Dataset) -> tuple[Floats, Floats]:
    windows = dataset.require_windows()
    groups, oddness = np.full((2, len(windows)), np.nan)
    usable = dataset.in_signal_order(windows, windows.usable)
    if len(usable):
        embeddings = windows.embedded(usable)
        groups[usable] = 1 + find_groups(embeddings)
        oddness[usable] = measure_oddness(embeddings, dataset.patients[windows.owner[usable]])
    return groups, oddness


def _measure(dataset: Dataset, cluster: str | None) -> tuple[Table, Table]:
    """A row for each record, even one that could not be measured; and rows by the hour."""
    unmeasured = (math.nan,) * (len(TABLE_COLUMNS) - 2)
    rows: dict[str, tuple[object, ...]] = {
        info.record: (info.record, info.quality, *unmeasured) for info in dataset.records
    }
    hours = []
    files = {record: dataset.files[record] for record in rows}
    for record, measured in measure_folder(files, dataset.options, [], cluster):
        rows[record] = table_row(record, measured)
        hours += hour_rows(record, measured)
    return Table(list(TABLE_COLUMNS), list(rows.values())), Table(list(HOUR_TABLE_COLUMNS), hours)
