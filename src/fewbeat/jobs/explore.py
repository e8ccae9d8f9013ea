"""A first look at a folder, with no labels."""

import math
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.encoder.folder import EmbeddedFolder, embed_folder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.grouping import find_groups, measure_oddness
from fewbeat.heads.readout import Readout
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, Scan, scan
from fewbeat.io.labels import read_metadata
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.jobs.measure import HOUR_TABLE_COLUMNS, TABLE_COLUMNS, hour_rows, table_row
from fewbeat.run.findings import Exploration, read_out
from fewbeat.run.run import Run
from fewbeat.run.tables import Table
from fewbeat.waves.measurements.files import measure_folder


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
    options, opened, base = ReadOptions(**reading), SavedEncoder.open(encoder), SavedEncoder.open("base")
    readout, found = Readout(base.digest), scan(paths, exclude=[metadata], options=options)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    folder = embed_folder(found, opened, options, cluster, copies=True)
    run = Run.unlabelled(folder, options, about, opened)
    source = folder if opened.digest == base.digest else embed_folder(found, base, options, cluster)
    probabilities = _on_pieces(read_out(source, readout), source, folder)
    groups, oddness = np.full((2, len(folder.usable)), np.nan)
    if (usable := folder.usable).any():
        embeddings = folder.embedded(slice(None) if usable.all() else usable)
        groups[usable] = 1 + find_groups(embeddings)
        oddness[usable] = measure_oddness(embeddings, run.patients[folder.owner[usable]])
    measured, hours = _measure(found, folder, options, cluster)
    exploration = Exploration(run, probabilities, groups, oddness, measured)
    if output is not None:
        from fewbeat.report.exploration import write_exploration_report

        with whole_folder(Path(output), overwrite) as draft:
            exploration.write(draft)
            if hours.rows:
                hours.write(draft / "hours.csv")
            write_exploration_report(exploration, draft)
    return exploration


def _on_pieces(probabilities: Floats, source: EmbeddedFolder, folder: EmbeddedFolder) -> Floats:
    """Another encoder may cut other windows. Each takes the values of the window that holds its middle."""
    if source is folder:
        return probabilities
    moved = np.full((len(folder.spans), len(STATEMENTS)), np.nan, np.float32)
    for record in folder.row_of.keys() & source.row_of.keys():
        own, others = folder.pieces(folder.row_of[record]), source.pieces(source.row_of[record])
        holders = np.searchsorted(source.spans[others, 0], folder.spans[own].mean(axis=1), "right") - 1
        moved[own] = probabilities[others][holders]
    return moved


def _measure(
    found: Scan, folder: EmbeddedFolder, options: ReadOptions, cluster: str | None
) -> tuple[Table, Table]:
    """A row for each of the folder's records, even one that could not be measured; and rows by the hour."""
    empty, hours = (math.nan,) * (len(TABLE_COLUMNS) - 2), []
    rows: dict[str, tuple[object, ...]] = {
        info.record: (info.record, info.quality, *empty) for info in folder.records
    }
    for record, measured in measure_folder(
        {record: found.files[record] for record in rows}, options, [], cluster
    ):
        rows[record] = table_row(record, measured)
        hours += hour_rows(record, measured)
    return Table(list(TABLE_COLUMNS), list(rows.values())), Table(list(HOUR_TABLE_COLUMNS), hours)
