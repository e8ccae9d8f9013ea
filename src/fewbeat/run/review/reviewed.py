"""A run with its review: the answers on disk, and any edits made by hand to its labels file."""

from itertools import takewhile
from pathlib import Path

from fewbeat.core.errors import FewbeatError
from fewbeat.io.output import REVIEW_FOLDER
from fewbeat.pipeline.labels import LabelSet, Verdict
from fewbeat.run.label_tables import read_label_rows
from fewbeat.run.review.carrying import carried_over, taught_hash
from fewbeat.run.review.changes import Change
from fewbeat.run.review.progress import Progress, count_answers
from fewbeat.run.review.store import ANSWERS_FILE, LABELS_FILE, read_saved
from fewbeat.run.run import Run


def has_review(folder: Path) -> bool:
    return (folder / REVIEW_FOLDER / ANSWERS_FILE).exists()


def read_progress(run: Run, folder: Path) -> Progress:
    """Of the review in a run's folder."""
    saved = read_saved(folder / REVIEW_FOLDER, run.taught.model.classes)
    return Progress(run, carried_over(saved, run.dataset, run.taught.labels))


def with_review(run: Run, folder: Path) -> Run:
    """The run with every answer that `folder` holds. A review may be open meanwhile."""
    if not has_review(folder) or run.model.quantity:
        return run
    progress, _ = with_edits(read_progress(run, folder), folder / REVIEW_FOLDER)
    return progress.deciding(progress.learned_by(run))


def load_reviewed(folder: Path, as_taught: bool = False) -> Run:
    """A saved run, with any answers that its files do not show yet."""
    run = Run.load(folder)
    if as_taught:
        return run.as_taught()
    try:
        return with_review(run, folder)
    except FewbeatError as error:
        raise FewbeatError(
            f"The answers in {folder / REVIEW_FOLDER} cannot be learned. {error.args[0]} "
            "For the model without them, pass --as-taught."
        ) from error


def with_edits(progress: Progress, review_folder: Path) -> tuple[Progress, str]:
    """Take what differs in an edited labels file as one more step of answers, and say what came of it."""
    path = review_folder / LABELS_FILE
    if not progress.saved.is_edited(path):
        return progress, ""
    try:
        step = _edits(progress, path)
    except FewbeatError as error:
        return progress, f"The edits to {LABELS_FILE} are not used. {error}"
    if not step:
        return progress, f"{LABELS_FILE} was edited, but holds no new label."
    note = f"The edits to {LABELS_FILE} are taken as answers (changed: {count_answers(step):,})."
    return progress.after(progress.saved.plus(step)), note


def _edits(progress: Progress, path: Path) -> list[Change]:
    """A row that was left alone says nothing of a class that the edits bring."""
    dataset = progress.dataset
    rows = read_label_rows(path, dataset.files, progress.classes)
    among = LabelSet([*progress.labels.verdicts, *rows.positives().verdicts], progress.labels.kinds)
    before = {verdict.target: verdict for verdict in progress.labels.verdicts}
    after = {verdict.target: verdict for verdict in rows.meaning(among).verdicts}
    new_classes = set(among.classes) - set(progress.labels.classes)

    def is_unchanged(verdict: Verdict) -> bool:
        return before.get(verdict.target) == verdict.without(new_classes.difference(verdict.present))

    # A spreadsheet that stayed open saves a copy without the latest answers. That takes none of them back.
    latest_first = (a.target for a in reversed(progress.answers) if a.action == "label" and a.audit is None)
    missed = set(takewhile(lambda target: target not in after, latest_first))
    changed = [
        target
        for target in before | after
        if target.record in dataset.row_of
        and target not in missed
        and not (target in after and is_unchanged(after[target]))
    ]
    if changed and progress.saved.taught not in (None, taught_hash(progress.taught.labels)):
        raise FewbeatError("The run has been taught with other labels since that file was written.")
    step: list[Change] = [progress.new_answer("clear", Verdict(target, (), ())) for target in changed]
    return step + [progress.new_answer("label", after[target]) for target in changed if target in after]
