"""An audit of one class: a random sample of what nobody has read, answered blind.

What was read is known, and the sample estimates only the rest. Joined, they describe the cohort.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.metrics import Interval
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.parts.interface import PartPredictions
from fewbeat.pipeline.predictions import Predictions
from fewbeat.pipeline.targets import Target
from fewbeat.run.sampling import Stratum, cohort_figures, draw_sample, model_figures, stratify

ROUND = 100  # answers asked for at a time
_MOST = 1000
_NO_SCORE = -1e9  # of a record without a usable signal, which a person may still be able to read


class AuditResult(NamedTuple):
    """The tally of an audit's answers."""

    label: str
    model: str  # the identity of the model whose ranking was sampled
    taught: int  # labels that this model had
    unit: str  # "records", "windows" where there are long recordings, or "beats"
    strata: list[Stratum]
    skipped: int = 0
    planned: int = 0  # answers asked for
    # The lowest score in each stratum. An audit that left out the examples' patients has none.
    cutoffs: list[float] | None = None

    @property
    def checked(self) -> int:
        return sum(stratum.checked for stratum in self.strata)

    @property
    def population(self) -> int:
        return sum(stratum.size for stratum in self.strata)

    @property
    def is_finished(self) -> bool:
        return self.checked + self.skipped >= self.planned

    @property
    def model_figures(self) -> dict[str, Interval]:
        """Of its model's own calls on what was unread then. They do not describe a cohort."""
        return model_figures(self.strata)

    def describes(self, model: Model) -> bool:
        """Whether its sample stands for all that is unread in this model's cohort."""
        return self.cutoffs is not None and self.model == model.identity and self.label in model.classes

    @classmethod
    def from_json(cls, cells: list[Any]) -> Self:
        result = cls(*cells)
        return result._replace(strata=[Stratum(*stratum) for stratum in result.strata])


class CohortEstimate(NamedTuple):
    """Of the units that have the class in the run's result, among all its units."""

    audit: AuditResult
    figures: dict[str, Interval]  # precision, sensitivity and prevalence
    size: int  # of the cohort
    read: int  # of the cohort
    total: int
    total_read: int


class Drawn(NamedTuple):
    target: Target
    stratum: int
    fingerprint: str = ""  # of its record


@dataclass(frozen=True)
class Audit:
    blank: AuditResult  # before any answer
    sample: Sequence[Drawn]  # in the order of asking
    planned: int  # how much of the sample is asked
    after: int = 0  # the number of the last answer before it was drawn

    @classmethod
    def draw(cls, predictions: Predictions, label: str, taught: int, after: int) -> Self:
        """The same model and answers give the same sample."""
        dataset, identity = predictions.dataset, predictions.model.identity
        part, column = predictions.of_class(label)
        unread = dataset.in_signal_order(part.units, _is_auditable(part) & ~part.known[:, column])
        scores, called = _scores(part, column)[unread], part.called[unread, column]
        strata = stratify(scores, called)
        seed = "".join(dataset.records[row].fingerprint for row in part.units.owner[unread])
        rng = np.random.default_rng([crc32(seed.encode()), column])
        sample = []
        for position, stratum in draw_sample(strata, called, _MOST, rng).tolist():
            unit = int(unread[position])
            fingerprint = dataset.records[part.units.owner[unit]].fingerprint
            sample.append(Drawn(dataset.target(part.units, unit), stratum, fingerprint))
        blank = AuditResult(
            label=label,
            model=identity,
            taught=taught,
            unit=f"{part.units.noun}s",
            strata=[Stratum(bool(called[stratum[0]]), len(stratum), 0, 0) for stratum in strata],
            cutoffs=[float(scores[stratum].min()) for stratum in strata],
        )
        return cls(blank, sample, min(ROUND, len(sample)), after)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        sample = [Drawn(Target(*target), *rest) for target, *rest in fields["sample"]]
        return cls(AuditResult.from_json(fields["blank"]), sample, fields["planned"], fields.get("after", 0))

    @property
    def asked(self) -> list[Target]:
        return [drawn.target for drawn in self.sample[: self.planned]]

    def result(self, verdicts: Mapping[Target, bool | None]) -> AuditResult:
        """Of the rounds that are complete or, during the first, of its answers so far.

        A verdict of None is a skip, which is taken to be as likely a case as the rest of its stratum.
        """
        first_open = next((place for place, target in enumerate(self.asked) if target not in verdicts), None)
        planned = self.planned if first_open is None else first_open // ROUND * ROUND or self.planned
        tally = Counter(
            (drawn.stratum, verdicts[drawn.target])
            for drawn in self.sample[:planned]
            if drawn.target in verdicts
        )
        strata = [
            stratum._replace(checked=tally[number, True] + tally[number, False], found=tally[number, True])
            for number, stratum in enumerate(self.blank.strata)
        ]
        skipped = sum(tally[number, None] for number in range(len(strata)))
        return self.blank._replace(strata=strata, skipped=skipped, planned=planned)


def estimate_cohort(audit: AuditResult, predictions: Predictions) -> CohortEstimate:
    """From an audit that `describes` the model of `predictions`."""
    assert audit.cutoffs is not None
    part, column = predictions.of_class(audit.label)
    known, called, scores = part.known[:, column], part.called[:, column], _scores(part, column)
    counted = _is_auditable(part) | known
    strata, unread = [], []
    for side in (True, False):
        numbers = [number for number, stratum in enumerate(audit.strata) if stratum.called == side]
        inner_cutoffs = np.array([audit.cutoffs[number] for number in numbers[:-1]])
        places = np.searchsorted(-inner_cutoffs, -scores[counted & ~known & (called == side)])
        strata += [audit.strata[number] for number in numbers] or [Stratum(side, 0, 0, 0)]
        unread += np.bincount(places, minlength=max(1, len(numbers))).tolist()
    cases_read, total = int((known & called).sum()), int(counted.sum())
    figures = cohort_figures(strata, np.array(unread), cases_read, total)
    return CohortEstimate(audit, figures, int((called & counted).sum()), cases_read, total, int(known.sum()))


def _is_auditable(part: PartPredictions) -> Bools:
    """Every short record, and the usable time of a long one."""
    return part.units.usable | ~part.units.is_tracked[part.units.owner]


def _scores(part: PartPredictions, column: int) -> Floats:
    return np.nan_to_num(part.scores[:, column], nan=_NO_SCORE)
