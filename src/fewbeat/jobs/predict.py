"""Applying a taught model to new files."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from fewbeat.encoder.folder import embed_folder
from fewbeat.encoder.lead_sets import on_taught_leads
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, scan
from fewbeat.io.labels import read_metadata
from fewbeat.io.output import check_output, write_tables
from fewbeat.run.events.beat_folder import at_other_resolution, beat_folder
from fewbeat.run.model import Model
from fewbeat.run.patients import named_patients
from fewbeat.run.predictions import predict_folder
from fewbeat.run.review.reviewed import has_review, load_reviewed
from fewbeat.run.run import Run
from fewbeat.run.tables import Findings

if TYPE_CHECKING:
    import pandas as pd


def predict(
    run: Run | PathLike,
    paths: Paths,
    *,
    metadata: Any = None,
    cluster: str | None = None,
    as_taught: bool = False,
    **reading: Unpack[ReadKeywords],
) -> "pd.DataFrame":
    """Apply a run's model to new files: the columns of predictions.csv.

    A saved run's model has what its review added, unless `as_taught`.
    `cluster` is the address of a Dask scheduler whose workers can see the files.
    """
    model = run.model if isinstance(run, Run) else load_model(Path(run), as_taught)[0]
    options = ReadOptions(**reading)
    return apply_model(model, paths, options, metadata, cluster=cluster).records().frame()


def load_model(path: Path, as_taught: bool) -> tuple[Model, str]:
    """Also a sentence that says which model it is, where a review has made a second."""
    if as_taught or not has_review(path):
        return Model.load(path), ""
    run, note = load_reviewed(path)
    return run.model, note


def apply_model(
    model: Model,
    paths: Paths,
    options: ReadOptions,
    metadata: Any = None,
    output: Path | None = None,
    cluster: str | None = None,
) -> Findings:
    """`output` is only checked: a result must not take the place of a file that it is made from."""
    model.require_taught()
    found = scan(paths, exclude=[metadata], options=options)
    if output:
        check_output(output, found.inputs)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    options = replace(options, use_leads=options.use_leads or model.use_leads)
    if model.min_beats:
        folder = beat_folder(found, options, cluster)
    else:
        folder = embed_folder(found, model.encoder, options, cluster)
        folder = on_taught_leads(folder, model.lead_sets, model.encoder, options, cluster)
        folder = model.focus.applied(folder, options, cluster) if model.focus else folder
    predictions = predict_folder(model, folder)
    if model.beats:
        beats = at_other_resolution(folder, model.encoder, options, cluster)
        predictions = predictions.joined(predict_folder(model.beats, beats))
    return Findings(model, folder, predictions, about, named_patients([], about))


def write_findings(findings: Findings, output: Path) -> list[Path]:
    """Write the table of records to `output`, and any others beside it under its name."""
    return write_tables(output, findings.records(), {"segments": None, "patients": None} | findings.extras())
