"""The main job, and applying what it learned."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewbeat.encoder.folder import EmbeddedFolder, embed_folder
from fewbeat.encoder.saved import SavedEncoder, encoder_folder
from fewbeat.errors import require
from fewbeat.io import ReadOptions
from fewbeat.io.labels import read_labels, read_metadata
from fewbeat.io.output import check_folder, check_output, whole_file, whole_folder, write_tables
from fewbeat.io.parquet_output import is_parquet, write_vectors
from fewbeat.io.scan import PathLike, scan
from fewbeat.teaching.evaluation import Evaluation, evaluate
from fewbeat.teaching.model import Model, Task, guess_task
from fewbeat.teaching.patients import named_patients
from fewbeat.teaching.predictions import predict_folder
from fewbeat.teaching.run import Run
from fewbeat.teaching.tables import Findings

if TYPE_CHECKING:
    import pandas as pd

Paths = PathLike | Iterable[PathLike]
LeadNames = str | Sequence[str] | None


def teach(
    paths: Paths,
    labels: Any,
    output: PathLike | None = None,
    *,
    closed: bool = False,
    encoder: str | Path = "base",
    metadata: Any = None,
    task: Task | None = None,
    adapt: bool = False,
    minutes: float = 3.0,
    overwrite: bool = False,
    fs: float | None = None,
    unit: str | None = None,
    leads: LeadNames = None,
    use_leads: LeadNames = None,
) -> Run:
    """Learn from a few labelled records, and rank all the records under `paths`.

    `labels` is a table with the columns record and label (a file or a DataFrame), a folder with one
    subfolder for each class, or a mapping. With `output`, the run and its report are written there.
    The other arguments are those of `fewbeat teach`.
    """
    if output is not None:
        check_folder(Path(output), overwrite)
    if adapt:
        require("torch", extra="train")
    options, opened = ReadOptions(fs, unit, leads, use_leads), SavedEncoder.open(encoder)
    found = scan(paths, exclude=_files_among(labels, metadata))
    known = read_labels(labels, found.files)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    task = task or guess_task([label.label for label in known])
    run = Run.learn(embed_folder(found, opened, options), options, known, about, opened, closed, task)
    if adapt:
        from fewbeat.training.adapt import adapt as adapted

        run = adapted(run, found, encoder_folder(encoder), minutes)
    if output is not None:
        with whole_folder(Path(output), overwrite) as draft:
            write_run(run, draft)
    return run


def write_run(run: Run, folder: Path, evaluation: Evaluation | None = None) -> None:
    """Write a run and its report into an empty folder."""
    from fewbeat.report import write_report

    run.write(folder)
    write_report(run, folder, evaluation=evaluation)


def evaluate_saved(folder: Path, labels: Any) -> Evaluation:
    """Evaluate a saved run, and put the figures in its report."""
    from fewbeat.report import write_report

    run = Run.load(folder)
    evaluation = evaluate(run, labels)
    write_report(run, folder, evaluation=evaluation)
    return evaluation


def predict(
    run: Run | PathLike,
    paths: Paths,
    *,
    metadata: Any = None,
    cluster: str | None = None,
    fs: float | None = None,
    unit: str | None = None,
    leads: LeadNames = None,
    use_leads: LeadNames = None,
) -> "pd.DataFrame":
    """Apply a run's model to new files: the columns of predictions.csv.

    `cluster` is the address of a Dask scheduler whose workers can see the files.
    """
    model = run.model if isinstance(run, Run) else Model.load(Path(run))
    options = ReadOptions(fs, unit, leads, use_leads)
    return apply_model(model, paths, options, metadata, cluster=cluster).records().frame()


def apply_model(
    model: Model,
    paths: Paths,
    options: ReadOptions,
    metadata: Any = None,
    output: Path | None = None,
    cluster: str | None = None,
) -> Findings:
    """`output` is only checked: a result must not take the place of a file that it is made from."""
    found = scan(paths, exclude=_files_among(metadata))
    if output:
        check_output(output, [*found.files.values(), *_files_among(metadata)])
    about = {} if metadata is None else read_metadata(metadata, found.files)
    options = replace(options, use_leads=options.use_leads or model.use_leads)
    folder = embed_folder(found, model.encoder, options, cluster)
    return Findings(model, folder, predict_folder(model, folder), about, named_patients([], about))


def write_findings(findings: Findings, output: Path) -> list[Path]:
    """Write the table of records to `output`, and any others beside it under its name."""
    return write_tables(output, findings.records(), {"segments": None, "patients": None} | findings.extras())


def write_embeddings(
    paths: Paths, output: Path, encoder: str | Path, options: ReadOptions, cluster: str | None = None
) -> EmbeddedFolder:
    found = scan(paths)
    check_output(output, found.files.values())
    folder = embed_folder(found, SavedEncoder.open(encoder), options, cluster)
    records = [info.record for info in folder.records]
    with whole_file(output) as draft:
        if is_parquet(output):
            write_vectors(draft, records, "embedding", folder.record_embeddings)
        else:
            with draft.open("wb") as file:
                np.savez(file, record=records, embedding=folder.record_embeddings)
    return folder


def _files_among(*sources: Any) -> list[Path]:
    return [
        Path(source) for source in sources if isinstance(source, str | os.PathLike) and Path(source).is_file()
    ]
