"""The calls that the page makes: JSON in, JSON out."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.io.labels.record_names import RecordNames
from fewbeat.io.reading import naming
from fewbeat.review import views
from fewbeat.review.drawing import GAINS, SPEEDS, View, draw
from fewbeat.review.session import Session
from fewbeat.review.views import Json
from fewbeat.run.review.answers import Kind
from fewbeat.run.review.targets import Target, read_as_taught

T = TypeVar("T")


class Api:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._read: Callable[[int], Recording] = lru_cache(maxsize=8)(partial(read_as_taught, session.taught))
        self._names = RecordNames({info.record: Path(info.path) for info in session.taught.folder.records})
        self.calls = {name: getattr(self, name) for name in vars(Api) if not name.startswith("_")}

    def state(self, asked: Json) -> Json:
        if asked.get("settled"):
            self.session.settle()
        return views.state(self.session)

    def next(self, asked: Json) -> Json:
        queue, label = _choice(asked, "queue", views.QUEUES), _optional(asked, "label", str)
        anchor = self._target(asked) if queue == "like" else None
        target = views.next_target(self.session, queue, label, anchor)
        return {"item": target and views.item(self.session, target, label, blind=queue == "audit")}

    def show(self, asked: Json) -> Json:
        target = self._target(asked)
        return {
            "item": views.item(self.session, target, _optional(asked, "label", str), bool(asked.get("blind")))
        }

    def paper(self, asked: Json) -> Json:
        target = self._target(asked)
        row = self.session.row(target.record)
        view = View(
            _seconds(asked, "from_s") or 0.0,
            "rows" if asked.get("layout") == "rows" else "3x4",
            _choice(asked, "speed", SPEEDS),
            _choice(asked, "gain", GAINS),
            bool(asked.get("waves")),
            None if target.start_s is None or target.end_s is None else (target.start_s, target.end_s),
        )
        return draw(self._read(row), view, is_long=row in self.session.taught.folder.long_rows)

    def answer(self, asked: Json) -> Json:
        labels = _optional(asked, "labels", list) or []
        if not all(isinstance(label, str) for label in labels):
            raise FewbeatError("labels must be a list of names.")
        kind, audit = _choice(asked, "kind", get_args(Kind)), _optional(asked, "audit", str)
        answer = self.session.answer(self._target(asked), kind, labels, audit, _optional(asked, "seen", int))
        return {"answer": views.answer_view(answer), "state": views.state(self.session)}

    def undo(self, asked: Json) -> Json:
        answer = self.session.undo(_optional(asked, "number", int) or 0)
        return {"answer": views.answer_view(answer), "state": views.state(self.session)}

    def audit(self, asked: Json) -> Json:
        self.session.start_audit(_optional(asked, "label", str) or "")
        return views.state(self.session)

    def export(self, asked: Json) -> Json:
        return {"folder": str(self.session.export())}

    def _target(self, asked: Json) -> Target:
        """The record may have any name that a labels file could give it."""
        name = _optional(asked, "record", str) or ""
        start_s, end_s = _seconds(asked, "start_s"), _seconds(asked, "end_s")
        if (start_s is None) != (end_s is None):
            raise FewbeatError("Give both start_s and end_s, or neither.")
        with naming("The search"):
            record = self._names.find(name)
        if record is None:
            raise FewbeatError(f"This run has no record {name!r}. Give a name from predictions.csv.")
        return Target(record, start_s, end_s)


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
