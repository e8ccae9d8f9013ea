"""The calls that the page makes. Each is a method of `Api`, and gives JSON."""

from functools import lru_cache
from typing import get_args

from fewbeat.core.errors import FewbeatError
from fewbeat.pipeline.labels import Kind
from fewbeat.pipeline.targets import Target
from fewbeat.review import advice, history, items, views
from fewbeat.review.asking import Candidate, Queue, QueueName, candidates
from fewbeat.review.drawing import GAINS, SPEEDS, View, draw
from fewbeat.review.finder import Finder
from fewbeat.review.guide import guide
from fewbeat.review.ranking import Ranking
from fewbeat.review.requests import Json, Request
from fewbeat.review.review import Reply, ReplyKind
from fewbeat.review.scope import beat_at, check_scope
from fewbeat.review.session import Session
from fewbeat.review.sheets import SHEET_SIZES, Sheets, legible_size, with_kept
from fewbeat.review.why import Explainer
from fewbeat.run.review.changes import Change, Purpose

_QUEUE_OF_STEP: dict[str | None, QueueName] = {
    None: "guided",
    "teach": "edge",
    "confirm": "finds",
    "audit": "audit",
}
_BY_DOUBT = ("guided", "edge", "finds")  # each of their questions rests on the last answer
_PATIENCE_S = 0.4  # for the model to follow the last answer, before the next ECG is picked without it


class Api:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._row_of = session.progress.dataset.row_of
        self._read = lru_cache(maxsize=32)(session.progress.dataset.read)
        self._finder, self._explainer, self._sheets = Finder(session), Explainer(), Sheets(self._read)

    def call(self, name: str, fields: Json) -> Json:
        if name not in CALLS:
            raise FewbeatError("There is no such call.")
        reply: Json = getattr(self, name)(Request(fields))
        return reply

    def state(self, request: Request) -> Json:
        if request.flag("settled"):
            self.session.settle()
        return self._state()

    def next(self, request: Request) -> Json:
        queue = self._queue(request)
        found = self._offered(queue, 1)
        return (self._single(queue, found[0]) if found else self._end_of(queue)) | {"state": self._state()}

    def sheet(self, request: Request) -> Json:
        queue = self._queue(request)
        found = self._for_sheets(queue, 1)
        has_conflict = queue.name == "guided" and self.session.progress.conflicts_to_ask
        if not found or found[0].audit or has_conflict:  # those two must be read in full
            return self.next(request)
        kept = [part.target(self._row_of) for part in request.parts("keep")]
        shown = with_kept(found[: self._sheet_size(request, found)], kept)
        seen = self.session.progress.saved.last_number
        return {
            "tiles": [tile | {"seen": seen} for tile in self._tiles(request, shown)],
            "state": self._state(),
        }

    def prepare(self, request: Request) -> Json:
        """Draw the sheet after this one, while this one is being read."""
        found = self._for_sheets(self._queue(request), 2)
        self._tiles(request, found[: 2 * self._sheet_size(request, found)])
        return {}

    def show(self, request: Request) -> Json:
        """One ECG that no queue has offered or, after an undo, one that a queue had."""
        audit = request.optional("audit", str)
        label = audit or request.optional("label", str)
        candidate = Candidate(request.target(self._row_of), label, False, audit, self._purpose(request))
        return {"item": items.item(self.session, candidate)}

    def paper(self, request: Request) -> Json:
        target, ranking = request.target(self._row_of), self.session.ranking
        view = View(
            start_s=request.seconds("from_s") or 0.0,
            layout="rows" if request.text("layout") == "rows" else "3x4",
            mm_per_s=request.choice("speed", SPEEDS),
            mm_per_mv=request.choice("gain", GAINS),
            waves=request.flag("waves"),
            marked_s=None if target.is_whole else target.bounds_s,
        )
        row = self._row_of[target.record]
        is_long = items.is_long(ranking, row)
        page = draw(self._read(row), view, is_long)
        page["labelled"] = items.labelled_stretches(self.session.progress, target.record)
        drawn = Target(target.record, page["start_s"], page["drawn_to_s"])
        page["beats"] = items.beats_in(ranking, drawn, is_blind=not request.flag("opinion"))
        if not request.flag("opinion"):
            return page
        if is_long and target.is_whole:
            target = Target(target.record, page["start_s"], page["end_s"])
        return page | items.opinion(self.session, target)

    def beat(self, request: Request) -> Json:
        """The one that a click means."""
        record = request.target(self._row_of).record
        recording = self._read(self._row_of[record])
        return {"span": beat_at(self.session.ranking, recording, record, request.seconds("time_s") or 0.0)}

    def episodes(self, request: Request) -> Json:
        row = self._row_of[request.target(self._row_of).record]
        return {"episodes": items.episodes(self.session, row, request.optional("label", str))}

    def why(self, request: Request) -> Json:
        return self._explainer.compare(
            self.session.ranking, request.text("label"), request.target(self._row_of)
        )

    def focus_choices(self, request: Request) -> Json:
        return self._explainer.focus_choices(self.session.settle(), request.text("label"))

    def answer(self, request: Request) -> Json:
        replies = [self._reply(part) for part in request.parts("answers")]
        if not replies:
            raise FewbeatError("Give one or more answers.")
        audit = request.optional("audit", str)
        if audit is None:
            for reply in replies:
                check_scope(self.session.progress, self.session.ranking, reply)
        return self._after(self.session.reply(*replies, audit=audit, seen=request.optional("seen", int)))

    def rename(self, request: Request) -> Json:
        return self._after(self.session.rename(request.text("label"), request.optional("to", str)))

    def kind(self, request: Request) -> Json:
        return self._after(
            self.session.change_kind(request.text("label"), request.choice("kind", get_args(Kind)))
        )

    def focus(self, request: Request) -> Json:
        return self._after(
            self.session.change_focus(request.text("label"), " ".join(request.many("words", str)))
        )

    def undo(self, request: Request) -> Json:
        return self._after(self.session.undo(request.optional("number", int) or 0))

    def redo(self, request: Request) -> Json:
        return self._after(self.session.redo())

    def history(self, request: Request) -> Json:
        return history.rows(self.session.progress, request.text("text"), request.optional("count", int))

    def find(self, request: Request) -> Json:
        return self._finder.find(request.text("text"))

    def audit(self, request: Request) -> Json:
        self.session.start_audit(request.text("label"))
        return self._state()

    def save(self, request: Request) -> Json:
        """Write the run's files, and describe its cohort."""
        self.session.save_quietly()
        return {"cohort": views.cohort(self.session)}

    def _state(self) -> Json:
        return views.state(self.session) | {"find_hint": self._finder.hint}

    def _after(self, step: list[Change]) -> Json:
        return {"step": history.describe(self.session.progress, step), "state": self._state()}

    def _queue(self, request: Request) -> Queue:
        name = request.choice("queue", get_args(QueueName))
        if name == "guided":
            name = _QUEUE_OF_STEP[request.choice("step", list(_QUEUE_OF_STEP))]
        anchor = request.target(self._row_of) if name == "like" else None
        matches = self._finder.matches(request.text("search")) if name == "search" else None
        return Queue(name, request.optional("label", str), anchor, matches)

    def _offered(self, queue: Queue, count: int) -> list[Candidate]:
        """A slow fit does not hold up the next ECG, but only the latest says that there is none."""
        ranking = self.session.ranking_within(_PATIENCE_S if queue.name in _BY_DOUBT else 0)
        knows_every_class = set(self.session.progress.to_learn.classes) == set(ranking.classes)
        found = self._on_the_path(ranking, queue, count) if knows_every_class else []
        return found or self._on_the_path(self.session.settle(), queue, count)

    def _for_sheets(self, queue: Queue, sheets: int) -> list[Candidate]:
        """Where classes take turns, a sheet keeps to one of them, so that it asks one question."""
        count = sheets * max(SHEET_SIZES)
        if queue.name not in _BY_DOUBT:
            return self._offered(queue, count)
        found = self._offered(queue, count * max(1, len(self.session.progress.classes)))
        return [candidate for candidate in found if candidate.label == found[0].label]

    def _on_the_path(self, ranking: Ranking, queue: Queue, count: int) -> list[Candidate]:
        """The guided queue stops where its step does."""
        progress = self.session.progress
        found = candidates(progress, ranking, queue, count)
        if queue.name != "guided":
            return found
        path = guide(progress, ranking)
        if path.step == "teach":
            return found[: path.teaching_left.most] if ranking.classes else found
        if path.step == "confirm":
            return found[: path.confirming_left.most]
        return found if path.auditing else []

    def _single(self, queue: Queue, candidate: Candidate) -> Json:
        item = items.item(self.session, candidate)
        if queue.matches:
            item["detail"] = self._finder.detail(queue.matches, candidate.target)
        return {"item": item}

    def _end_of(self, queue: Queue) -> Json:
        pause = advice.pause(self.session.progress, self.session.ranking, queue)
        return {"pause": pause} if pause else self.save(Request({}))

    def _sheet_size(self, request: Request, found: list[Candidate]) -> int:
        return request.choice("count", [None, *SHEET_SIZES]) or legible_size(
            found, request.text("view") == "beat"
        )

    def _tiles(self, request: Request, found: list[Candidate]) -> list[Json]:
        is_median = request.text("view") == "beat"
        return [self._sheets.tile(self.session.ranking, candidate, is_median) for candidate in found]

    def _purpose(self, request: Request) -> Purpose | None:
        purpose: Purpose | None = request.choice("purpose", [None, *get_args(Purpose)])
        return purpose

    def _reply(self, request: Request) -> Reply:
        return Reply(
            target=request.target(self._row_of),
            kind=request.choice("kind", get_args(ReplyKind)),
            labels=request.many("labels", str),
            purpose=self._purpose(request),
            asked_about=request.optional("asked_about", str),
        )


CALLS = {name for name in vars(Api) if not name.startswith("_")} - {"call"}
