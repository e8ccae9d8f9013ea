"""A saved run with its review: the answers on disk, and any edits made by hand to its labels file."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE, read_labels
from fewbeat.io.output import REVIEW_FOLDER
from fewbeat.run.review.answers import Answer, Change, by_target
from fewbeat.run.review.labels_file import LabelTable, read_rejections
from fewbeat.run.review.progress import Progress
from fewbeat.run.review.store import ANSWERS_FILE, LABELS_FILE, read_saved
from fewbeat.run.review.targets import Target
from fewbeat.run.run import Run


class Reviewed(NamedTuple):
    run: Run
    note: str  # says which model this is, where there are two


def has_review(path: Path) -> bool:
    return (path / REVIEW_FOLDER / ANSWERS_FILE).exists()


def load_reviewed(path: Path, as_taught: bool = False) -> Reviewed:
    """The run, fitted again with every answer given so far. A review may be open meanwhile."""
    taught, folder = Run.load(path), path / REVIEW_FOLDER
    if as_taught or not has_review(path) or taught.model.task == "number":
        return Reviewed(taught, "")
    try:
        progress, note = with_edits(Progress(taught, read_saved(folder, taught.model.classes)), folder)
        run = progress.learn()
    except FewbeatError as error:
        raise FewbeatError(
            f"The answers in {folder} cannot be learned. {error.args[0]} "
            "For the model without them, pass --as-taught."
        ) from error
    if run is not taught:
        count = sum(answer.kind != "skip" and answer.audit is None for answer in progress.answers)
        using = f"Using the reviewed model (answers: {count:,}). For the one first taught, pass --as-taught."
        note = f"{using} {note}"
    return Reviewed(run, note.strip())


def with_edits(progress: Progress, folder: Path) -> tuple[Progress, str]:
    """Take what differs in an edited labels file as one more step of answers, and say what came of it."""
    if not progress.saved.is_edited(path := folder / LABELS_FILE):
        return progress, ""
    try:
        step = _edits(progress, path)
    except FewbeatError as error:
        return progress, f"The edits to {LABELS_FILE} are not used. {error}"
    if not step:
        return progress, f"{LABELS_FILE} was edited, but holds no new label."
    count = len({change.target for change in step if isinstance(change, Answer)})
    note = f"The edits to {LABELS_FILE} are taken as answers (changed: {count:,})."
    return progress.after(progress.saved.plus(step)), note


def _edits(progress: Progress, path: Path) -> list[Change]:
    folder = progress.taught.folder
    files = {item.record: item.path for item in folder.skipped}
    files |= {info.record: Path(info.path) for info in folder.records}
    labels = read_labels(path, files, progress.classes)
    classes = sorted({label.label for label in labels} - {NONE})
    before, after = (
        _meanings(progress.table),
        _meanings(LabelTable(labels, read_rejections(path, files, classes))),
    )
    changed = [
        own for own in before | after if before.get(own) != after.get(own) and own.record in folder.row_of
    ]
    # A spreadsheet that stayed open saves a copy without the latest answers. That takes none of them back.
    answers = (own.target for own in reversed(progress.answers) if own.kind == "label" and own.audit is None)
    missed = set(takewhile(lambda target: target not in after, answers))
    changed = [own for own in changed if own not in missed]
    if changed and progress.saved.taught not in (None, progress.taught_hash()):
        raise FewbeatError("The run has been taught with other labels since that file was written.")
    step: list[Change] = [progress.answer(target, "clear") for target in changed]
    for target in filter(after.__contains__, changed):
        names, ruled_out = after[target]
        if NONE in names:
            ruled_out = tuple(
                sorted({*progress.rivals(target), *(own for own in classes if own not in progress.classes)})
            )
        step.append(progress.answer(target, "label", [own for own in names if own != NONE], ruled_out))
    return step


def _meanings(table: LabelTable) -> dict[Target, tuple[tuple[str, ...], tuple[str, ...]]]:
    labels, rejections = map(by_target, table)
    return {target: (labels.get(target, ()), rejections.get(target, ())) for target in labels | rejections}
