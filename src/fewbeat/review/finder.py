"""Find: records by any part of their name, by a rule and, in an explored folder, by a statement."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.core.errors import FewbeatError
from fewbeat.heads.readout import LIKELY
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io.labels.record_names import RecordNames
from fewbeat.io.text import counted
from fewbeat.pipeline.targets import Target
from fewbeat.report.pages import percent
from fewbeat.review.columns import Columns
from fewbeat.review.requests import Json
from fewbeat.review.session import Session
from fewbeat.review.statement_names import matching_statements
from fewbeat.run.review.search import Matches, apply_rule, is_rule
from fewbeat.run.wording import column_in_words

_MOST_LISTED = 50
_STATEMENT_OF = {f"p_{code}": statement for code, statement in STATEMENTS.items()}


class Finder:
    def __init__(self, session: Session) -> None:
        self._session = session
        dataset = session.ranking.run.dataset
        self._names = RecordNames({info.record: Path(info.path) for info in dataset.records})
        self._columns = Columns(dataset, session.findings)

    @property
    def columns(self) -> Columns:
        dataset = self._session.ranking.run.dataset
        if dataset.windows and not self._columns.dataset.windows:  # a run of beats has gained a rhythm
            self._columns = Columns(dataset, self._session.findings)
        return self._columns

    @property
    def hint(self) -> str:
        finding = " a finding," if self._session.findings else ""
        if not self.columns.dataset.windows:
            return "Part of a record’s name"
        return f"Part of a record’s name,{finding} or a rule such as heart_rate_bpm > 100"

    def find(self, text: str) -> Json:
        """What the text could mean, the likeliest meaning first."""
        if is_rule(text):
            match = {"title": text, "text": text, "detail": self._count(self.matches(text).holds)}
            return {"matches": [match], "note": ""}
        exact = None
        with suppress(FewbeatError):  # an ambiguous name is listed below with each of its meanings
            exact = self._names.find(text)
        words = _fold(text).split()
        records = self.columns.dataset.row_of
        named = [record for record in records if all(word in _fold(record) for word in words)]
        found = [
            *([{"title": exact, "record": exact}] if exact else []),
            *self._statements(text),
            *({"title": record, "record": record} for record in named[:_MOST_LISTED] if record != exact),
            *self._rule_beginnings(words),
        ]
        more = f"{len(named):,} records match. Type more of the name." if len(named) > _MOST_LISTED else ""
        return {"matches": found, "note": more if found else f"Nothing matches {text!r}."}

    def matches(self, text: str) -> Matches:
        """`text` is a rule, or the column of a statement."""
        if text in self._session.findings:
            probabilities = self._session.findings[text]
            return Matches(probabilities, np.isfinite(probabilities), [text])
        return apply_rule(text, self.columns)

    def detail(self, matches: Matches, target: Target) -> str:
        """The values by which a search found this."""
        dataset = self.columns.dataset
        unit = dataset.under(dataset.units, target)[0]
        return ", ".join(_stated(name, self.columns[name][unit].item()) for name in matches.columns)

    def _statements(self, text: str) -> Iterator[Json]:
        """Those of which whole words were typed, and then the commonest."""
        findings = self._session.findings
        whole_words = {f"p_{code}": count for code, count in matching_statements(text).items()}
        given = [name for name in whole_words if name in findings and np.isfinite(findings[name]).any()]
        for name in sorted(given, key=lambda name: (-whole_words[name], -np.nansum(findings[name]))):
            title = f"{_STATEMENT_OF[name].words} ({name.removeprefix('p_')})"
            yield {
                "title": title,
                "text": name,
                "detail": f"likely in {self._count(findings[name] >= LIKELY)}",
            }

    def _rule_beginnings(self, words: list[str]) -> Iterator[Json]:
        for name in sorted(self.columns, key=len):
            known_as = f" {name} {name.replace('_', ' ')} {column_in_words(name)}".casefold()
            if words and name not in _STATEMENT_OF and all(f" {word}" in known_as for word in words):
                yield {"title": name, "completion": f"{name} ", "detail": "add a sign and a value"}

    def _count(self, holds: Bools) -> str:
        units = self.columns.dataset.units
        records = counted(len(np.unique(units.owner[holds])), "record")
        return records if units.noun == "record" else f"{counted(int(holds.sum()), units.noun)} of {records}"


def _stated(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return f"{name} {value}"
    if np.isnan(value):
        return f"{name} unknown"
    return f"{_STATEMENT_OF[name].words} {percent(value)}" if name in _STATEMENT_OF else f"{name} {value:.4g}"


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/")
