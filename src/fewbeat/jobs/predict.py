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
    """Apply a taught model to new records.

    Args:
        run: What `teach` returned, or a run's folder.
        paths: Files or folders; or a mapping from record ids to recordings, or an array of records.
        metadata: A table with the columns record, patient and any others.
        cluster: The address of a Dask scheduler whose workers can see the files.
        as_taught: Leave out what a review has added to a saved run.
        **reading: The keywords of `read`, such as ``fs`` in Hz.

    Returns:
        The columns of predictions.csv, with a row for each record that was read.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 8 + ["sinus"] * 32
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> run = fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})
        >>> fewbeat.predict(run, fewbeat.simulate("atrial-flutter", seed=7).recording)["label"].item()
        'flutter'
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
