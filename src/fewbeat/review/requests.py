"""What the page sends, checked as it is read."""

import math
from collections.abc import Container, Sequence
from typing import Any, TypeVar

from fewbeat.core.errors import FewbeatError
from fewbeat.pipeline.targets import Target

Json = dict[str, Any]
T = TypeVar("T")


class Request:
    def __init__(self, fields: Json) -> None:
        self._fields = fields

    def flag(self, name: str) -> bool:
        return bool(self._fields.get(name))

    def optional(self, name: str, kind: type[T]) -> T | None:
        value = self._fields.get(name)
        if value is None or isinstance(value, kind):
            return value
        raise FewbeatError(f"{name} must be of the type {kind.__name__}.")

    def text(self, name: str) -> str:
        return self.optional(name, str) or ""

    def many(self, name: str, kind: type[T]) -> list[T]:
        values = self.optional(name, list) or []
        if not all(isinstance(value, kind) for value in values):
            raise FewbeatError(f"{name} must be a list of the type {kind.__name__}.")
        return values

    def parts(self, name: str) -> list["Request"]:
        return [Request(fields) for fields in self.many(name, dict)]

    def choice(self, name: str, choices: Sequence[T]) -> T:
        value: Any = self._fields.get(name)
        if value not in choices:
            raise FewbeatError(f"{name} must be one of {', '.join(map(str, choices))}.")
        return choices[choices.index(value)]

    def seconds(self, name: str) -> float | None:
        value = self._fields.get(name)
        if value is None:
            return None
        if not (isinstance(value, int | float) and math.isfinite(value)):
            raise FewbeatError(f"{name} must be a number of seconds.")
        return round(float(value), 3)

    def target(self, records: Container[str]) -> Target:
        record, start_s, end_s = self.text("record"), self.seconds("start_s"), self.seconds("end_s")
        if record not in records:
            raise FewbeatError(f"This run has no record {record!r}. Give a name from predictions.csv.")
        if (start_s is None) != (end_s is None):
            raise FewbeatError("Give both start_s and end_s, or neither.")
        if start_s is not None and end_s is not None and not 0 <= start_s < end_s:
            raise FewbeatError("A stretch must start within the recording, and end after its start.")
        return Target(record, start_s, end_s)
