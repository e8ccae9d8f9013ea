"""Find: records by any part of their name and, in an explored folder, by a statement or a rule."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io.labels.record_names import RecordNames
from fewbeat.io.text import counted
from fewbeat.pipeline.targets import Target
from fewbeat.report.pages import percent
from fewbeat.review.session import Session
from fewbeat.review.views import Json
from fewbeat.run.exploration import read_findings
from fewbeat.run.review.search import Matches, apply_rule, is_rule

_MOST_LISTED = 50


class Finder:
    def __init__(self, session: Session) -> None:
        self._dataset = dataset = session.progress.dataset
        self.columns = read_findings(session.path)
        self._names = RecordNames({info.record: Path(info.path) for info in dataset.records})

    def find(self, text: str) -> Json:
        """What the text could mean, the likeliest meaning first."""
        if self.columns and is_rule(text):
            found = [{"title": text, "text": text, "detail": self._count(self.matches(text).holds)}]
            return {"matches": found, "note": ""}
        exact = None
        with suppress(FewbeatError):  # an ambiguous name is listed below with each of its meanings
            exact = self._names.find(text)
        words = _fold(text).split()
        named = [record for record in self._dataset.row_of if all(word in _fold(record) for word in words)]
        found = [
            *([{"title": exact, "record": exact}] if exact else []),
            *self._statements(words),
            *({"title": own, "record": own} for own in named[:_MOST_LISTED] if own != exact),
            *(
                {"title": name, "completion": f"{name} ", "detail": "add a sign and a number"}
                for name in sorted(self.columns, key=len)
                if words and not _code(name) and all(word in name.casefold() for word in words)
            ),
        ]
        more = f"{len(named):,} records match. Type more of the name." if len(named) > _MOST_LISTED else ""
        return {"matches": found, "note": more if found else f"Nothing matches {text!r}."}

    def matches(self, text: str) -> Matches:
        """`text` is a rule, or the column of a statement."""
        if text in self.columns:
            return Matches(self.columns[text], np.isfinite(self.columns[text]), [text])
        return apply_rule(text, self.columns)

    def detail(self, matches: Matches | None, target: Target) -> str:
        """The values by which a search found this."""
        windows = self._dataset.under(self._dataset.units, target)
        values = {
            name: float(self.columns[name][windows][0]) for name in (matches.columns if matches else ())
        }
        return ", ".join(
            f"{_code(name)} {percent(value)}" if _code(name) else f"{name} {value:.4g}"
            for name, value in values.items()
            if np.isfinite(value)
        )

    def _statements(self, words: list[str]) -> Iterator[Json]:
        """One named by its code, then the commonest."""
        given = {
            code: own
            for name, own in self.columns.items()
            if (code := _code(name)) and np.isfinite(own).any()
        }
        for code in sorted(given, key=lambda code: ([code.casefold()] != words, -np.nansum(given[code]))):
            title = f"{STATEMENTS[code].words} ({code})"
            if all(word in _fold(title) for word in words):
                yield {
                    "title": title,
                    "text": f"p_{code}",
                    "detail": f"likely in {self._count(given[code] >= 0.5)}",
                }

    def _count(self, holds: np.ndarray) -> str:
        count = len(np.unique(self._dataset.units.owner[holds]))
        return counted(count, "record")


def _code(column: str) -> str | None:
    return column[2:] if column.startswith("p_") and column[2:] in STATEMENTS else None


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/")
