"""The main job: learning from a few labels, and writing the run with its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fewbeat.core.errors import FewbeatError
from fewbeat.core.processes import workers
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.io import ReadKeywords, ReadOptions
from fewbeat.io.folder.scan import PathLike, Paths, scan
from fewbeat.io.labels import NONE, read_labels, read_metadata
from fewbeat.io.output import check_folder, whole_folder
from fewbeat.jobs.compare import compare_with_base
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.pipeline.focus import Focus
from fewbeat.pipeline.labels import LabelRows
from fewbeat.pipeline.model import Task, fit
from fewbeat.pipeline.parts.quantity import is_quantity
from fewbeat.pipeline.patients import named_patients
from fewbeat.run.estimates import read_estimates
from fewbeat.run.label_tables import label_sources, read_label_rows
from fewbeat.run.origin import Origin
from fewbeat.run.readers import reconcile
from fewbeat.run.review.reviewed import with_review
from fewbeat.run.run import Run

_TRUSTED_ENCODERS = ("base", "ssl")  # any other is compared with base


@workers.kept()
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
    overwrite: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Run:
    """Learn from a few labelled records, and rank all the records under `paths`.

    Args:
        paths: Files or folders; or a mapping from record ids to recordings, or an array of records.
        labels: A table with the columns record and label (a file or a DataFrame), a folder with a
            subfolder for each class, or a mapping from record ids to one label or a list. A list of
            these holds the labels of several readers.
        output: A folder in which to write the run and its report.
        closed: Every record belongs to one of the classes, so none is called "none".
        focus: Where a finding shows, such as "II aVF P" or "long QT: qtc_fridericia_ms".
        encoder: "base", another shipped encoder, or the folder of one that you trained.
        metadata: A table with the columns record, patient and any others.
        task: "classes" or "number", where numeric labels could be either.
        name: What numeric labels measure, for the report.
        overwrite: Replace an earlier run in `output`. The answers of its review are kept, and learned.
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
    options, opened, sources = ReadOptions(**reading), SavedEncoder.open(encoder), label_sources(labels)
    found = scan(paths, exclude=[*sources.values(), metadata], options=options)
    tables = {reader: read_label_rows(source, found.files) for reader, source in sources.items()}
    rows = _all_rows(tables, found.files)
    about = {} if metadata is None else read_metadata(metadata, found.files)
    patient_names = named_patients(rows.labels, about)
    task = task or ("number" if is_quantity([label.label for label in rows.labels]) else "classes")
    _check_none(rows, task, closed)
    agreed, readers = reconcile(tables)
    if readers.conflicts and not agreed.classes:
        raise FewbeatError(
            f"The readers agree on no example. {readers.conflicts[0]}. Settle some labels first."
        )
    if task == "number":  # a value rules out no other, and is always of windows
        verdicts = [verdict._replace(absent=()) for verdict in agreed.verdicts if verdict.present]
        agreed = replace(agreed, verdicts=verdicts, kinds=dict.fromkeys(agreed.classes, "window"))
    of_windows = [label for label in agreed.classes if label not in agreed.brief_classes]
    where = Focus.parse(focus, of_windows if task == "classes" else [])

    dataset = featurize(found, Needs(labels=agreed, regions=where.regions, copies=True), opened, options)
    dataset = replace(dataset, metadata=about, patient_names=patient_names)
    run = Run.of(dataset, agreed, fit(dataset, agreed, task, closed, where), readers)

    notice = "" if encoder in _TRUSTED_ENCODERS else compare_with_base(run, found)
    run = replace(run, origin=Origin.now(sources.values(), name), notice=notice)
    return run if output is None else _written(run, Path(output), overwrite)


def _all_rows(tables: Mapping[str, LabelRows], files: Mapping[str, Path]) -> LabelRows:
    rows = LabelRows.joined(list(tables.values()))
    if len(tables) > 1:
        read_labels(
            list(rows.labels), files
        )  # refuses two spellings of a class, or two patients for a record
    return rows


def _check_none(rows: LabelRows, task: Task, closed: bool) -> None:
    if not any(label.label == NONE for label in rows.labels):
        return
    if task == "number":
        raise FewbeatError(
            "A record is labelled none, but one number is expected. Correct it, or pass --task classes."
        )
    if closed:
        raise FewbeatError(
            "Some records are labelled none, but --closed says that every record has a class. "
            "Leave out --closed, or give those records a class."
        )


def _written(run: Run, output: Path, overwrite: bool) -> Run:
    """With the answers and the estimates of the run that it replaces."""
    from fewbeat.report.results import write_run

    try:
        run = with_review(run, output)
    except FewbeatError as error:
        run = replace(
            run, notice=f"{run.notice} The review's answers are kept, but not learned. {error}".strip()
        )
    run = replace(run, folder=output.resolve())
    with whole_folder(output, overwrite) as draft:
        write_run(run, draft, read_estimates(output))
    return run
