"""Applying a taught model to new files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, Scan, scan
from fewbeat.io.labels import read_metadata
from fewbeat.io.labels.annotation_file import Annotation
from fewbeat.io.output import check_output, write_tables
from fewbeat.pipeline import predictions
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import featurize
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.patients import named_patients
from fewbeat.pipeline.predictions import Predictions
from fewbeat.pipeline.segments import Segment
from fewbeat.pipeline.storage import load_model
from fewbeat.pipeline.tables import records_table, side_tables
from fewbeat.run.review.reviewed import has_review, load_reviewed
from fewbeat.run.run import Run
from fewbeat.run.storage import AS_TAUGHT_FOLDER
from fewbeat.waves.annotations import taught_beat, taught_episode, write_annotations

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
        as_taught: Leave out what a review has added to the run.
        **reading: The keywords of `read`, such as ``fs`` in Hz.

    Returns:
        A row for each record that was read, as in predictions.csv but without the columns on labels.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 8 + ["sinus"] * 32
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> run = fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})
        >>> fewbeat.predict(run, fewbeat.simulate("atrial-flutter", seed=7).recording)["label"].item()
        'flutter'
    """
    if isinstance(run, Run):
        model = run.taught.model if as_taught else run.model
    else:
        model, _ = saved_model(Path(run), as_taught)
    return records_table(apply_model(model, paths, ReadOptions(**reading), metadata, cluster=cluster)).frame()


def saved_model(path: Path, as_taught: bool) -> tuple[Model, str]:
    """Also a sentence that says which model it is, where a review has made a second."""
    if not has_review(path) and not (path / AS_TAUGHT_FOLDER).exists():
        return load_model(path), ""
    run = load_reviewed(path, as_taught)
    return run.model, which_model(run)


def which_model(run: Run) -> str:
    if run.model is run.taught.model:
        return ""
    return (
        f"Using the reviewed model (answers: {run.origin.answers:,}). "
        "For the one first taught, pass --as-taught."
    )


def apply_model(
    model: Model,
    paths: Paths,
    options: ReadOptions,
    metadata: Any = None,
    output: Path | None = None,
    cluster: str | None = None,
) -> Predictions:
    """`output` is only checked: a result must not take the place of a file that it is made from."""
    model.require_taught()
    found = scan(paths, exclude=[metadata], options=options)
    if output:
        check_output(output, found.inputs)
    return predictions.predict(model, featurize_for(model, found, options, metadata, cluster))


def featurize_for(
    model: Model,
    found: Scan,
    options: ReadOptions,
    metadata: Any = None,
    cluster: str | None = None,
    copies: bool = False,
) -> Dataset:
    """New files, with the networks and on the leads that the model was taught with."""
    about = {} if metadata is None else read_metadata(metadata, found.files)
    options = replace(options, use_leads=options.use_leads or model.use_leads)
    dataset = featurize(
        found, replace(model.needs, copies=copies), model.encoder, options, model.networks, cluster
    )
    return replace(dataset, metadata=about, patient_names=named_patients([], about))


def write_taught_annotations(predicted: Predictions, folder: Path) -> None:
    """Each record's segments, as the WFDB annotation file `<record>.taught`."""
    model, records = predicted.model, predicted.dataset.records
    if not model.classes:
        raise FewbeatError("A number has no beats or episodes to annotate. Leave out --annotations.")
    by_row: dict[int, list[Annotation]] = defaultdict(list)
    for row, name, start_s, end_s, *_ in _located(predicted):
        if model.kinds[name] == "beat":
            by_row[row].append(taught_beat(name, (start_s + end_s) / 2))
        else:
            by_row[row] += taught_episode(name, start_s, end_s, model.classes.index(name))
    for row, info in enumerate(records):
        write_annotations(
            folder / f"{info.record}.taught", by_row[row], info.fs, round(info.duration_s * info.fs)
        )


def _located(predicted: Predictions) -> Iterator[Segment]:
    """The segments, and the whole of each short record that has a class."""
    yield from predicted.segments
    for part in predicted.parts:
        is_whole = part.records.present & ~part.units.is_tracked[:, None]
        for row, column in np.argwhere(is_whole).tolist():
            duration_s = predicted.dataset.records[row].duration_s
            yield Segment(row, part.classes[column], 0, duration_s, confidence=np.nan)


def write_predictions(predicted: Predictions, output: Path) -> list[Path]:
    """Write the table of records to `output`, and any others beside it under its name."""
    return write_tables(output, records_table(predicted), side_tables(predicted))
