"""The main job: learning from a few labels, and writing the run with its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fewbeat.core.errors import require
from fewbeat.encoder.folder import embed_folder
from fewbeat.encoder.lead_sets import lead_sets_of, on_taught_leads
from fewbeat.encoder.saved import SHIPPED_ENCODERS, SavedEncoder, encoder_folder
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, scan
from fewbeat.io.labels import NONE, read_labels, read_metadata
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.run.evaluation import Evaluation, evaluate
from fewbeat.run.events.beat_classes import brief_classes
from fewbeat.run.events.beat_folder import beat_folder
from fewbeat.run.measured.focus import Focus
from fewbeat.run.model import Task, guess_task
from fewbeat.run.origin import Origin
from fewbeat.run.review.audit import model_mark
from fewbeat.run.review.labels_file import read_rejections
from fewbeat.run.run import Run


def teach(
    paths: Paths,
    labels: Any,
    output: PathLike | None = None,
    *,
    closed: bool = False,
    focus: str | Sequence[str] | None = None,
    encoder: str | Path = "base",
    metadata: Any = None,
    task: Task | None = None,
    name: str | None = None,
    adapt: bool = False,
    minutes: float = 3.0,
    overwrite: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Run:
    """Learn from a few labelled records, and rank all the records under `paths`.

    Args:
        paths: Files or folders; or a mapping from record ids to recordings, or an array of records.
        labels: A table with the columns record and label (a file or a DataFrame), a folder with a
            subfolder for each class, or a mapping from record ids to one label or a list.
        output: A folder in which to write the run and its report.
        closed: Every record belongs to one of the classes, so none is called "none".
        focus: Where a finding shows, such as "II aVF P" or "long QT: qtc_fridericia_ms".
        encoder: "base", "ssl", or the folder of an encoder that you trained.
        metadata: A table with the columns record, patient and any others.
        task: "classes" or "number", where numeric labels could be either.
        name: What numeric labels measure, for the report.
        adapt: Train the encoder on these records, and keep it if that helps. Needs PyTorch.
        minutes: How long `adapt` trains.
        overwrite: Replace an earlier run in `output`.
        **reading: The keywords of `read`, such as ``fs`` in Hz.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 8 + ["sinus"] * 32
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> run = fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})
        >>> run.table().set_index("record").loc[["r7", "r8"], "label"].tolist()
        ['flutter', 'none']
    """
    if output is not None:
        check_folder(Path(output), overwrite)
    if adapt:
        require("torch", extra="train")
    options, opened = ReadOptions(**reading), SavedEncoder.open(encoder)
    found = scan(paths, exclude=[labels, metadata], options=options)
    known = read_labels(labels, found.files)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    task = task or guess_task([label.label for label in known])
    of_windows = sorted({label.label for label in known} - {NONE, *brief_classes(known)})
    where = Focus.parse(focus, of_windows if task == "classes" else [])
    if task == "classes" and not of_windows:
        folder = beat_folder(found, options, copies=True)
    else:
        folder = embed_folder(found, opened, options, copies=True)
        rows = {folder.row_of[label.record] for label in known if label.record in folder.row_of}
        folder = on_taught_leads(folder, lead_sets_of(folder, rows), opened, options)
    run = Run.learn(folder, options, known, about, opened, closed, task, focus=where)
    if run.folder.of_beats and (adapt or encoder not in SHIPPED_ENCODERS):
        notice = "These classes are beats or short runs, which are learned without the encoder."
        run, adapt, encoder = replace(run, notice=notice), False, "base"
    if adapt:
        from fewbeat.training.adapt import adapt as adapted

        run = adapted(run, found, encoder_folder(encoder), minutes)
    if encoder not in SHIPPED_ENCODERS:
        from fewbeat.jobs.compare import compared_with_base

        run = compared_with_base(run, found)
    if rejections := read_rejections(labels, found.files, sorted({label.label for label in known} - {NONE})):
        run = run.relearn(known, rejections=rejections)
    run = replace(run, origin=Origin.now(labels, name))
    if output is not None:
        with whole_folder(Path(output), overwrite) as draft:
            write_run(run, draft, earlier=Path(output))
    return run


def write_run(
    run: Run, folder: Path, evaluation: Evaluation | None = None, earlier: Path | None = None
) -> None:
    """Write a run and its report into an empty folder, with the estimates of the run that it replaces."""
    from fewbeat.report import write_report

    run.write(folder)
    write_report(run, folder, evaluation=evaluation, earlier=earlier)


def evaluate_saved(folder: Path, labels: Any, reviewed: Run | None = None) -> Evaluation:
    """Evaluate a saved run, or what its review has made of it, and put the figures in its report."""
    from fewbeat.report import write_report

    run = Run.load(folder)
    evaluation = replace(evaluate(reviewed or run, labels), model=model_mark(reviewed or run))
    write_report(run, folder, evaluation=evaluation)
    return evaluation
