"""A review: what the page does, for scripts, notebooks and benchmarks too."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from threading import RLock
from types import TracebackType
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, get_args

from fewbeat.core.errors import FewbeatError
from fewbeat.io.labels import NONE
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.focus import Focus
from fewbeat.pipeline.labels import Kind, Verdict
from fewbeat.pipeline.tables import Table
from fewbeat.pipeline.targets import Target
from fewbeat.review.asking import Candidate, Queue, candidates
from fewbeat.review.guide import Step, guide
from fewbeat.review.journal import Journal
from fewbeat.review.ranking import Ranking
from fewbeat.run.review.changes import Answer, Change, Purpose, SetFocus, SetKind
from fewbeat.run.review.progress import Progress
from fewbeat.run.run import Run
from fewbeat.run.storage import read_state

if TYPE_CHECKING:
    import pandas as pd

# "label" gives the classes that it names and rules out the others. "confirm" and "reject" speak only of those
# that they name. "none" rules out all that there are, and "clear" takes a label away.
ReplyKind = Literal["label", "confirm", "reject", "none", "skip", "clear"]
_STRETCH_ID = re.compile(r"(.+)@(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", re.DOTALL)


class Reply(NamedTuple):
    target: Target
    kind: ReplyKind
    labels: Sequence[str] = ()
    purpose: Purpose | None = None
    asked_about: str | None = None


class Question(str):
    """A record's id or, for a stretch of a long recording, an id such as ``holter@30-40``.

    Attributes:
        record: The id of its record.
        start_s: Where a stretch starts, or None for a whole record.
        end_s: Where it ends.
    """

    record: str
    start_s: float | None
    end_s: float | None

    @classmethod
    def about(cls, target: Target) -> Self:
        times = "-".join(f"{time_s:.3f}".rstrip("0").rstrip(".") for time_s in target.bounds_s)
        question = cls(target.record if target.is_whole else f"{target.record}@{times}")
        question.record, question.start_s, question.end_s = target
        return question


class Review:
    """Answer what a run asks, and keep its result current.

    Answers are saved as they are given. The run's predictions.csv and report.html follow on `save`, on
    `estimates` and on closing. A run that `teach` was not asked to write is reviewed in memory.

    Args:
        run: A run's folder, or what `teach` returned.

    Example:
        >>> import fewbeat
        >>> rhythms = ["atrial-flutter"] * 10 + ["sinus"] * 40
        >>> ecgs = {f"r{n}": fewbeat.simulate(name, seed=n).recording for n, name in enumerate(rhythms)}
        >>> truth = {f"r{n}": "flutter" if n < 10 else "none" for n in range(50)}
        >>> with fewbeat.Review(fewbeat.teach(ecgs, {f"r{n}": "flutter" for n in range(5)})) as review:
        ...     for record in review.next(10):
        ...         review.answer(record, truth[record])
        ...     review.start_audit("flutter")
        ...     for record in review.next(100):
        ...         review.answer(record, truth[record])
        ...     review.estimates().set_index("metric")["value"].to_dict()
        {'precision': 1.0, 'sensitivity': 1.0, 'prevalence': 0.2}
    """

    def __init__(self, run: Run | str | os.PathLike[str]) -> None:
        if not isinstance(run, Run):
            run = Run.load(Path(run))
        elif run.folder:  # its files may have moved on since
            run = Run.load(run.folder)
        if run.model.quantity:
            raise FewbeatError(
                f"{run.folder or 'This run'} predicts a number, and review is for classes. "
                "Its report says what to label next."
            )
        self.journal = Journal(run)
        self.ranking = Ranking(run)  # of the answers that were last learned
        self.problem = ""  # why the model lags behind the answers
        self._ranked_for: Progress | None = None
        self._saved: Run | None = None
        self._offered: dict[Target, Candidate] = {}  # by `next`
        self._fitting, self._saving = RLock(), RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    @property
    def progress(self) -> Progress:
        return self.journal.progress

    @property
    def run(self) -> Run:
        """The run with every answer so far. Its `table()` is predictions.csv."""
        return self.settle().run

    @property
    def step(self) -> Step:
        """Where the review stands: "teach", "confirm", "audit" or "done"."""
        return guide(self.progress, self.settle()).step

    def next(self, count: int = 1) -> list[Question]:
        """The ids to answer next, in the order in which the page would lead.

        Conflicts between readers come first, then what would teach the model most, then its unread finds.
        It goes on after `step` has become "audit", for anyone who wants to teach more than is advised.
        During an audit it gives what is left of the sample, and nothing once that is answered.
        """
        ranking = self.settle()
        found = candidates(self.progress, ranking, Queue("guided"), count)
        self._offered |= {candidate.target: candidate for candidate in found}
        return [Question.about(candidate.target) for candidate in found]

    def answer(
        self,
        record: str,
        label: str | Sequence[str],
        start_s: float | None = None,
        end_s: float | None = None,
    ) -> None:
        """Say which classes a record has, and so that it has no other.

        Args:
            record: An id, such as `next` gives.
            label: A class, which may be new; several; or "none".
            start_s: With `end_s`, confines the answer to a stretch of the record.
            end_s: Where that stretch ends.
        """
        labels = [label] if isinstance(label, str) else list(label)
        self._reply_to(Reply(self._target(record, start_s, end_s), "label", labels))

    def reject(self, record: str, label: str) -> None:
        """Say that a record does not have one class, and nothing of the others."""
        self._reply_to(Reply(self._target(record), "reject", [label]))

    def skip(self, record: str) -> None:
        """Leave a record that cannot be judged. Outside an audit, it comes back last."""
        self._reply_to(Reply(self._target(record), "skip"))

    def set_focus(self, label: str, words: str) -> None:
        """Say where a class shows, in the words of ``--focus``, such as "II aVF P", or "" for none."""
        self.change_focus(label, words)

    def set_kind(self, label: str, kind: Kind) -> None:
        """Make a class one of whole ECGs or strips ("window"), single beats ("beat") or runs ("run")."""
        self.change_kind(label, kind)

    def start_audit(self, label: str) -> None:
        """Draw a random sample of 100 from what is unread, which `next` then gives.

        Its answers decide their own rows, and do not change the model. Called again, it goes on with an
        unfinished audit, or adds 100 to a finished one.
        """
        label = self._known_class(label)
        self.journal.start_audit(self.run, label)
        self._changed()

    def estimates(self) -> "pd.DataFrame":
        """Precision, sensitivity and prevalence of each audited class's cohort, with 95% intervals.

        Returns:
            The columns label, metric, value, low and high; and unit, which is what was counted: records,
            windows or beats. A class has no rows until it is audited, or if later answers changed the model.
        """
        self.save()  # so that the figures are those of the list on disk
        rows = [
            (label, metric, *interval, estimate.audit.unit)
            for label, estimate in self.run.cohort_estimates.items()
            for metric, interval in estimate.figures.items()
        ]
        return Table(["label", "metric", "value", "low", "high", "unit"], rows).frame()

    def save(self) -> None:
        """Bring the run's model, predictions.csv and report.html up to date."""
        with self._saving:
            run = self.run
            if run.folder is None or run is self._saved:
                return
            if read_state(run.folder).get("origin", {}).get("stamp", "") != run.origin.stamp:
                raise FewbeatError(
                    f"{run.folder} has been taught again meanwhile. Your answers are saved: review it again."
                )
            from fewbeat.report.results import update_run

            has_new_data = self._saved is None or run.dataset is not self._saved.dataset
            if kept := update_run(run, has_new_data=has_new_data):
                self.journal.notice = (
                    f"What you had edited is kept as {' and '.join(path.name for path in kept)}."
                )
            self._saved = run

    def close(self) -> None:
        """Save the result, and let another review open the run."""
        try:
            self.save()
        finally:
            self.journal.close()

    def reply(self, *replies: Reply, audit: str | None = None, seen: int | None = None) -> list[Change]:
        """One step of answers. `seen` is the number of the last that was known when these ECGs were shown."""
        with self.journal.lock:
            progress = self.journal.take_edits()
            step = [self._understand(progress, reply, audit) for reply in replies]
            if seen is not None:
                _check_unanswered(step, [answer for answer in progress.answers if answer.number > seen])
            numbered = self.journal.add(step)
        self._changed()
        return numbered

    def change_focus(self, label: str, words: str) -> list[Change]:
        label = self._known_class(label)
        if self.run.model.kinds[label] != "window":
            raise FewbeatError(f"{label} is a class of beats, and a focus is for whole ECGs or strips.")
        spelled = Focus.parse(words, [label]).words(label) if words.strip() else ""
        return self._try(SetFocus(0, label, spelled, self.progress.taught_focus))

    def change_kind(self, label: str, kind: Kind) -> list[Change]:
        if kind not in get_args(Kind):
            raise FewbeatError(f"{kind!r} is not a kind. Choose from: {', '.join(get_args(Kind))}.")
        return self._try(SetKind(0, self._known_class(label), kind))

    def settle(self) -> Ranking:
        """Fit the model to every answer given so far."""
        with self._fitting:
            progress = self.journal.take_edits()
            if progress is not self._ranked_for:
                run = self.ranking.run
                try:
                    run, problem = progress.learned_by(run), ""
                except FewbeatError as error:
                    problem = f"Your answers are saved, but the model cannot follow them. {error}"
                run = progress.deciding(run)
                self.ranking = self.ranking if run is self.ranking.run else Ranking(run)
                self.problem, self._ranked_for = problem, progress
                self.journal.keep_kinds(run.model)
            return self.ranking

    def _changed(self) -> None:
        """Called after each change. Here the model waits until it is next needed."""

    def _known_class(self, typed: str) -> str:
        model, label = self.run.model, self.progress.spelling(typed)
        if self.problem or label not in model.classes:
            raise FewbeatError(
                self.problem or f"The model has no class {label!r}. Label an example of it first."
            )
        return label

    def _try(self, change: Change) -> list[Change]:
        """Save a change of the model only if the model can follow it."""
        with self._fitting:
            progress = self.progress
            learned = progress.after(progress.saved.plus([change])).learned_by(self.ranking.run)
            step = self.journal.add([change])
            self.ranking = Ranking(learned)
            self.settle()
        self._changed()
        return step

    def _reply_to(self, reply: Reply) -> None:
        """What the audit under way has asked for is an answer to it."""
        run, progress = self.ranking.run, self.progress
        audits = [
            standing.result.label
            for standing in progress.audits
            if standing.result.describes(run.model) and reply.target in standing.audit.asked
        ]
        if offered := self._offered.pop(reply.target, None):
            reply = reply._replace(purpose=offered.purpose, asked_about=offered.label)
        self.reply(reply, audit=audits[-1] if audits and progress.is_learned_by(run) else None)

    def _target(self, name: str, start_s: float | None = None, end_s: float | None = None) -> Target:
        dataset: Dataset = self.progress.dataset
        target = Target(str(name))
        if target.record not in dataset.row_of and (stretch := _STRETCH_ID.fullmatch(target.record)):
            target = Target(stretch[1], float(stretch[2]), float(stretch[3]))
        if target.record not in dataset.row_of:
            raise FewbeatError(f"This run has no record {target.record!r}. Give a name from predictions.csv.")
        if (start_s is None) != (end_s is None):
            raise FewbeatError("Give both start_s and end_s, or neither.")
        return (
            target
            if start_s is None or end_s is None
            else Target(target.record, float(start_s), float(end_s))
        )

    def _understand(self, progress: Progress, reply: Reply, audit: str | None) -> Answer:
        target, kind = reply.target, reply.kind
        if audit is not None:
            of_class = (standing.audit for standing in progress.audits if standing.result.label == audit)
            if not any(target in drawn.asked for drawn in of_class):
                raise FewbeatError(f"The audit of {audit} has changed. Reload the page.")
        if kind == "skip" or kind == "clear":
            return progress.new_answer(kind, Verdict(target, (), ()), audit)
        verdict = _verdict(progress, reply)
        answer = progress.new_answer("label", verdict, audit)
        if audit or not reply.purpose or reply.asked_about not in self.ranking.classes:
            return answer
        assert reply.asked_about
        surprise = self.ranking.has(reply.asked_about, target) != (reply.asked_about in verdict.present)
        return answer._replace(surprise=surprise, purpose=reply.purpose, asked_about=reply.asked_about)


def _verdict(progress: Progress, reply: Reply) -> Verdict:
    target, kind, typed = reply.target, reply.kind, reply.labels
    names = (NONE,) if kind == "none" else tuple(sorted({progress.spelling(name) for name in typed}))
    if not names or (NONE in names and (len(names) > 1 or kind == "reject")):
        raise FewbeatError("Give one or more classes, or none alone.")
    if kind == "reject":
        if unknown := [name for name in names if name not in progress.classes]:
            raise FewbeatError(f"There is no class {unknown[0]!r}.")
        return Verdict(target, (), names)
    if NONE in names and not progress.classes:
        raise FewbeatError("There is no class yet. Name one with A, or skip with S.")
    if NONE in names and progress.taught.model.closed:
        raise FewbeatError("This run was taught with --closed, so every record has a class. Name a new one.")
    present = () if NONE in names else names
    if kind == "confirm" and present and not progress.taught.model.closed:
        return Verdict(target, present, ())
    return Verdict(target, present, progress.decided.rivals(target, present))


def _check_unanswered(step: list[Answer], unseen: list[Answer]) -> None:
    for other in unseen:
        for answer in step:
            is_rival = other.audit == answer.audit and other.target.overlaps(answer.target)
            if is_rival and other.action == answer.action == "label" and other.present != answer.present:
                raise FewbeatError(
                    f"Another tab has labelled {other.target.record} {' and '.join(other.present) or NONE}. "
                    "Answer again to change that."
                )
