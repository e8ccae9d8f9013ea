"""An audit of one class: a sample drawn from one model's ranking, answered blind."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, Self

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import Interval
from fewbeat.run.review.sampling import Stratum, draw_sample, estimate, stratify
from fewbeat.run.review.targets import Target, called_pieces, target_of
from fewbeat.run.run import Run

ROUND = 100  # answers asked for at a time
_MOST = 1000


class AuditResult(NamedTuple):
    """All that a report needs."""

    label: str
    model: str  # see model_mark
    taught: int  # labels that the audited model had
    unit: str  # "records", "windows" where there are long recordings, or "beats"
    strata: list[Stratum]
    skipped: int
    planned: int = 0  # answers asked for

    @property
    def is_finished(self) -> bool:
        return self.checked + self.skipped >= self.planned

    @property
    def figures(self) -> dict[str, Interval]:
        return estimate(self.strata)

    @property
    def checked(self) -> int:
        return sum(stratum.checked for stratum in self.strata)

    @property
    def population(self) -> int:
        return sum(stratum.size for stratum in self.strata)

    @classmethod
    def from_json(cls, cells: list[Any]) -> "AuditResult":
        result = cls(*cells)
        return result._replace(strata=[Stratum(*stratum) for stratum in result.strata])


@dataclass(frozen=True)
class Audit:
    blank: AuditResult  # before any answer
    sample: list[tuple[Target, int]]  # with its stratum, in the order of asking
    planned: int  # how much of the sample is asked

    @classmethod
    def draw(cls, run: Run, label: str, rng: np.random.Generator) -> Self:
        """From every usable record, or window of a long one, whose patient gave no example."""
        part = next(part for part in run.parts if label in part.model.classes)
        folder, column = part.folder, part.model.classes.index(label)
        pieces = np.flatnonzero(folder.usable & ~run.example_patient[folder.owner])
        if not len(pieces):
            raise FewbeatError(
                "Nothing is left to audit: every record is from a patient who gave an example. "
                "Teach on a folder with more patients."
            )
        called = called_pieces(part, label)[pieces]
        strata = stratify(part.predictions.piece_scores[pieces, column], called)
        drawn = draw_sample(strata, called, _MOST, rng).tolist()
        sample = [(target_of(folder, int(pieces[position])), stratum) for position, stratum in drawn]
        unit = "beats" if folder.of_beats else "windows" if len(folder.long_rows) else "records"
        empty = [Stratum(bool(called[stratum[0]]), len(stratum), 0, 0) for stratum in strata]
        blank = AuditResult(label, model_mark(run), len(run.labels), unit, empty, 0)
        return cls(blank, sample, min(ROUND, len(sample)))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        sample = [(Target(*target), stratum) for target, stratum in fields["sample"]]
        return cls(AuditResult.from_json(fields["blank"]), sample, fields["planned"])

    @property
    def asked(self) -> list[Target]:
        return [target for target, _ in self.sample[: self.planned]]

    def result(self, verdicts: Mapping[Target, bool | None]) -> AuditResult:
        """A verdict of None is a skip, which is taken to be as likely a case as the rest of its stratum."""
        given = [(own, verdicts[target]) for target, own in self.sample[: self.planned] if target in verdicts]
        strata = [
            stratum._replace(checked=given.count((own, False)) + found, found=found)
            for own, stratum in enumerate(self.blank.strata)
            for found in [given.count((own, True))]
        ]
        skipped = sum(verdict is None for _, verdict in given)
        return self.blank._replace(strata=strata, skipped=skipped, planned=self.planned)


def model_mark(run: Run) -> str:
    """Equal for two runs that made the same predictions from the same labels."""
    labels = sorted(repr((label.record, label.label, label.start_s, label.end_s)) for label in run.labels)
    return sha256(
        run.model.encoder.digest + repr(labels).encode() + run.predictions.present.tobytes()
    ).hexdigest()[:16]
