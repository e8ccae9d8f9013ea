"""The calls that the page makes: JSON in, JSON out."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar, get_args

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.pipeline.targets import Target
from fewbeat.review import history, views
from fewbeat.review.asking import Candidate, Queue, QueueName, candidates
from fewbeat.review.drawing import GAINS, SPEEDS, View, draw, draw_tile
from fewbeat.review.finder import Finder
from fewbeat.review.items import item, opinion
from fewbeat.review.review import Reply, ReplyKind
from fewbeat.review.session import Session
from fewbeat.review.views import Json
from fewbeat.run.review.changes import Change

T = TypeVar("T")
_SHEET_SIZES = range(12, 25)


class Api:
    def __init__(self, session: Session) -> None:
        self.session, self._finder = session, Finder(session)
        self._dataset = session.progress.dataset
        self._read: Callable[[int], Recording] = lru_cache(maxsize=32)(self._dataset.read)
        self._draw = lru_cache(maxsize=256)(self._draw_tile)
        self._analyse = lru_cache(maxsize=1)(views.analysis)
        self.calls = {name: getattr(self, name) for name in vars(Api) if not name.startswith("_")}

    def state(self, asked: Json) -> Json:
        if asked.get("settled"):
            self.session.settle()
        return views.state(self.session) | {"searchable": bool(self._finder.columns)}

    def analysis(self, asked: Json) -> Json:
        return self._analyse(self.session.ranking, _optional(asked, "label", str))

    def next(self, asked: Json) -> Json:
        queue = self._queue(asked)
        for target, label, _, audit in self._candidates(queue):
            shown = item(
                self.session, target, label if queue.name in ("likeliest", "guided", "audit") else None, audit
            )
            return {"item": shown | {"detail": self._finder.detail(queue.matches, target)}}
        return {"item": None}

    def sheet(self, asked: Json) -> Json:
        queue, seen = self._queue(asked), self.session.progress.saved.last_number
        found = self._candidates(queue, _choice(asked, "count", _SHEET_SIZES))
        return {"tiles": [self._tile(own, asked.get("view") == "beat") | {"seen": seen} for own in found]}

    def prepare(self, asked: Json) -> Json:
        """Draw the sheet after this one, while this one is being read."""
        for own in self._candidates(self._queue(asked), 2 * _choice(asked, "count", _SHEET_SIZES)):
            self._tile(own, asked.get("view") == "beat")
        return {}

    def show(self, asked: Json) -> Json:
        label, audit = _optional(asked, "label", str), _optional(asked, "audit", str)
        return {"item": item(self.session, self._target(asked), audit or label, audit)}

    def paper(self, asked: Json) -> Json:
        target = self._target(asked)
        row = self._dataset.row_of[target.record]
        view = View(
            _seconds(asked, "from_s") or 0.0,
            "rows" if asked.get("layout") == "rows" else "3x4",
            _choice(asked, "speed", SPEEDS),
            _choice(asked, "gain", GAINS),
            bool(asked.get("waves")),
            None if target.start_s is None or target.end_s is None else (target.start_s, target.end_s),
        )
        is_long = bool(self._dataset.units.is_tracked[row])
        page = draw(self._read(row), view, is_long)
        if is_long and view.marked_s is None:
            target = Target(target.record, page["start_s"], page["end_s"])
        return page | (opinion(self.session, target) if asked.get("opinion") else {})

    def answer(self, asked: Json) -> Json:
        replies = [
            Reply(self._target(own), _choice(own, "kind", get_args(ReplyKind)), _list(own, "labels", str))
            for own in _list(asked, "answers", dict)
        ]
        if not replies:
            raise FewbeatError("Give one or more answers.")
        audit, seen = _optional(asked, "audit", str), _optional(asked, "seen", int)
        return self._after(self.session.reply(*replies, audit=audit, seen=seen))

    def rename(self, asked: Json) -> Json:
        return self._after(
            self.session.rename(_optional(asked, "label", str) or "", _optional(asked, "to", str))
        )

    def undo(self, asked: Json) -> Json:
        return self._after(self.session.undo(_optional(asked, "number", int) or 0))

    def redo(self, asked: Json) -> Json:
        return self._after(self.session.redo())

    def history(self, asked: Json) -> Json:
        text, count = _optional(asked, "text", str) or "", _optional(asked, "count", int)
        return history.rows(self.session.progress, text, count)

    def find(self, asked: Json) -> Json:
        return self._finder.find(_optional(asked, "text", str) or "")

    def audit(self, asked: Json) -> Json:
        self.session.start_audit(_optional(asked, "label", str) or "")
        return self.state({})

    def save(self, asked: Json) -> Json:
        self.session.save()
        return {"folder": str(self.session.path)}

    def _candidates(self, queue: Queue, count: int = 1) -> list[Candidate]:
        """Each question at the edge rests on the last answer. The other queues wait only for a new class."""
        session = self.session
        is_new_class = queue.name == "likeliest" and queue.label not in session.ranking.classes
        ranking = session.settle() if queue.name in ("guided", "edge") or is_new_class else session.ranking
        return candidates(session.progress, ranking, queue, count)

    def _after(self, step: list[Change]) -> Json:
        return {"step": history.describe(self.session.progress, step), "state": self.state({})}

    def _queue(self, asked: Json) -> Queue:
        name = _choice(asked, "queue", get_args(QueueName))
        return Queue(
            name,
            _optional(asked, "label", str),
            self._target(asked) if name == "like" else None,
            self._finder.matches(_optional(asked, "search", str) or "") if name == "search" else None,
        )

    def _tile(self, candidate: Candidate, is_median: bool) -> Json:
        target, label, is_likely, _ = candidate
        tile = {"target": target._asdict(), "label": label}
        focus = self.session.ranking.run.model.focus
        try:
            svg = self._draw(target, tuple(focus.leads(label)) if label else (), is_median)
        except FewbeatError as error:
            return tile | {"kind": "skip", "error": str(error)}
        return tile | {"kind": "label" if is_likely else "reject", "svg": svg}

    def _draw_tile(self, target: Target, leads: tuple[str, ...], is_median: bool) -> str:
        return draw_tile(self._read(self._dataset.row_of[target.record]), target, leads, is_median)

    def _target(self, asked: Json) -> Target:
        record = _optional(asked, "record", str) or ""
        start_s, end_s = _seconds(asked, "start_s"), _seconds(asked, "end_s")
        if (start_s is None) != (end_s is None):
            raise FewbeatError("Give both start_s and end_s, or neither.")
        if record not in self._dataset.row_of:
            raise FewbeatError(f"This run has no record {record!r}. Give a name from predictions.csv.")
        return Target(record, start_s, end_s)


def _list(asked: Json, name: str, kind: type[T]) -> list[T]:
    values = _optional(asked, name, list) or []
    if not all(isinstance(value, kind) for value in values):
        raise FewbeatError(f"{name} must be a list of the type {kind.__name__}.")
    return values


def _seconds(asked: Json, name: str) -> float | None:
    value = asked.get(name)
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise FewbeatError(f"{name} must be a number of seconds.")
    return None if value is None else round(float(value), 3)


def _optional(asked: Json, name: str, kind: type[T]) -> T | None:
    value: Any = asked.get(name)
    if value is None or isinstance(value, kind):
        return value
    raise FewbeatError(f"{name} must be of the type {kind.__name__}.")


def _choice(asked: Json, name: str, choices: Sequence[T]) -> T:
    if asked.get(name) not in choices:
        raise FewbeatError(f"{name} must be one of {', '.join(map(str, choices))}.")
    return choices[choices.index(asked[name])]
