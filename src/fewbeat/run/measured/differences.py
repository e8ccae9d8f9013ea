"""Why a class's examples are not like the folder, in the measurements that a cardiologist reads.

About ninety measurements are compared, so any five records stand out in some. A difference is named
only if it is larger than the largest that random records show in any of them, 19 times in 20: a
permutation test of normal scores with the family-wise error held at 5% (Westfall and Young 1993).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.kernel import evenly
from fewbeat.run.measured.pieces import measure_stretches, stretches_of
from fewbeat.waves.measurements import AMPLITUDE_COLUMNS, Measurements, MedianBeat
from fewbeat.waves.measurements.averaging import median_of_known

if TYPE_CHECKING:
    from fewbeat.run.run import Run

FAMILY_WISE_ERROR = 0.05
_FOLDER_SAMPLE, _MOST_EXAMPLES, _FEWEST_OTHERS = 100, 40, 10
_FEWEST_PATIENTS = 30  # in a folder with fewer, the comparison is between stretches
_PERMUTATIONS = 2000
_MOST_NAMED = 4
_SAME_THING = 0.6  # the correlation from which a second measurement adds nothing
_WORTH_SAYING = 0.7  # the least mean normal score: many examples make any trifle significant
_OF_AMPLITUDE = 0.87  # amplitudes are many, and must differ more than an interval or an axis
_LEAST_SPREAD = 0.6  # of the scores of a measurement on which most records tie

_NAMES = {
    "heart_rate_bpm": "heart rate",
    "pr_ms": "PR",
    "p_ms": "P duration",
    "qrs_ms": "QRS",
    "qtc_fridericia_ms": "QTcF",
    "p_axis_deg": "P axis",
    "qrs_axis_deg": "QRS axis",
    "t_axis_deg": "T axis",
    "qrs_t_angle_deg": "QRS-T angle",
    "sokolow_lyon_mv": "Sokolow-Lyon voltage",
    "cornell_mv": "Cornell voltage",
    "limb_voltage_mv": "largest QRS in the limb leads",
    "chest_voltage_mv": "largest QRS in the chest leads",
    "rmssd_ms": "change from cycle to cycle (RMSSD)",
    "s_burden_percent": "supraventricular ectopic beats",
    "v_burden_percent": "ventricular ectopic beats",
    "pauses": "pauses",
}
_RHYTHM = ("rmssd_ms", "s_burden_percent", "v_burden_percent", "pauses")
_READ_FIRST = ("heart_rate_bpm", "pr_ms", "qrs_ms", "qrs_axis_deg", "s_burden_percent", "v_burden_percent")
_NO_P = "no_p"  # not a column: whether a beat that was measured has no conducted P wave
_PART_OF = {"p": "P", "q": "QRS", "r": "QRS", "s": "QRS", "st": "ST", "t": "T"}
_COMPARED = (
    *_NAMES,
    *(name for name in AMPLITUDE_COLUMNS if name.split("_")[0] in _PART_OF and "aVR" not in name),
    _NO_P,
)
_UNITS = {"ms": "{:.0f} ms", "bpm": "{:.0f} bpm", "deg": "{:.0f}°", "mv": "{:.2f} mV", "percent": "{:.0f}%"}
_AXIS_CUT_DEG = -120  # angles are ranked round the circle from here, where few axes lie


@dataclass(frozen=True)
class Difference:
    """A measurement's median among the examples and in the folder. `p_value` allows for all the others."""

    column: str
    examples: float
    folder: float
    p_value: float

    @property
    def text(self) -> str:
        """
        >>> Difference("qrs_ms", 148.2, 92.0, 0.001).text
        'QRS 148 ms against 92 ms'
        """
        if self.column == _NO_P:
            return f"no conducted P wave in {self.examples:.0%} against {self.folder:.0%}"
        words = self.column.split("_")
        name = _NAMES.get(self.column) or f"{words[0].upper()} in {words[1]}".removesuffix(" in other")
        own, usual = (_UNITS.get(words[-1], "{:g}").format(each) for each in (self.examples, self.folder))
        return f"{name} {own} against {usual}".replace(" -", " −")

    @property
    def focus(self) -> list[str]:
        if self.column in _NAMES:
            return ["rhythm" if self.column in _RHYTHM else self.column]
        if self.column == _NO_P:
            return ["P"]
        wave, lead, _ = self.column.split("_")
        return [_PART_OF[wave]] if lead == "other" else [lead, _PART_OF[wave]]


@dataclass(frozen=True)
class Explanation:
    """With no `differences`, no measurement sets the examples apart. A beat is None if none was trusted."""

    differences: list[Difference]
    examples_beat: MedianBeat | None
    folder_beat: MedianBeat | None

    @property
    def focus(self) -> str:
        """Words for --focus, or none."""
        return " ".join(dict.fromkeys(word for each in self.differences for word in each.focus))

    @property
    def leads(self) -> list[str]:
        """Those of both beats, the one in which they differ most first."""
        if not (self.examples_beat and self.folder_beat):
            return []
        leads = [name for name in self.examples_beat.leads if name in self.folder_beat.leads]
        own, usual = self.examples_beat.in_leads(leads), self.folder_beat.in_leads(leads)
        apart = np.abs(own - usual).sum(axis=1) / (np.abs(own) + np.abs(usual) + 0.05).sum(axis=1)
        return [leads[row] for row in np.argsort(-apart)]


def explain_classes(run: "Run") -> dict[str, Explanation]:
    """For each class of windows, against a sample of the folder. Empty if the files are not at hand."""
    folder, examples = run.folder, run.examples
    if folder.of_beats or run.model.task != "classes":
        return {}
    by_patient = len(np.unique(run.patients)) >= _FEWEST_PATIENTS
    pieces = np.flatnonzero(folder.usable)
    # The examples' patients stay in the draw, so that the sample, and its place in the cache, never changes.
    sample = stretches_of(folder, np.random.default_rng(0).permutation(pieces)[:_FOLDER_SAMPLE])
    chosen = {
        name: np.flatnonzero(own) for name, own in zip(examples.classes, examples.members.T, strict=True)
    }
    chosen = {name: places[evenly(len(places), _MOST_EXAMPLES)] for name, places in chosen.items()}
    wanted = sorted({place for places in chosen.values() for place in places.tolist()})
    taught = [examples.items[place][:3] for place in wanted]
    measured = {
        stretches[place]: found
        for stretches in (sample, taught)
        for place, found in measure_stretches(folder, stretches, run.options)
    }

    def in_units(stretches: Sequence[tuple[int, float, float]]) -> dict[object, list[Measurements]]:
        """What is independent: patients or, among a few long recordings, stretches that do not touch."""
        units: dict[object, list[Measurements]] = defaultdict(list)
        first_s, last = 0.0, (-1, 0.0)
        for row, start_s, end_s in sorted(set(stretches) & measured.keys()):
            first_s, last = first_s if last == (row, start_s) else start_s, (row, end_s)
            units[run.patients[row] if by_patient else (row, first_s)].append(measured[row, start_s, end_s])
        return units

    explanations = {}
    for name, places in chosen.items():
        own = in_units([examples.items[place][:3] for place in places])
        if by_patient:
            others = [unit for patient, unit in in_units(sample).items() if patient not in own]
        else:
            labelled = {examples.items[place][:3] for place in places}
            others = [[measured[each]] for each in sample if each in measured and each not in labelled]
        if own and len(others) >= _FEWEST_OTHERS:
            groups = (list(own.values()), others)
            beats = (MedianBeat.typical([unit[0].beat for unit in group if unit[0].beat]) for group in groups)
            explanations[name] = Explanation(find_differences(_table(groups[0]), _table(others)), *beats)
    return explanations


def _table(units: Sequence[Sequence[Measurements]]) -> Floats:
    """(units, _COMPARED)."""

    def row(found: Measurements) -> list[float]:
        no_p = math.isnan(found.values["pr_ms"]) if found.beat else math.nan
        return [*(found.values[name] for name in _COMPARED[:-1]), no_p]

    return np.array([median_of_known(np.array(list(map(row, unit)))) for unit in units])


def find_differences(
    examples: Floats, others: Floats, columns: Sequence[str] = _COMPARED
) -> list[Difference]:
    """From two tables of independent rows, with NaN for what was not measured."""
    count, table = len(examples), np.concatenate([examples, others])
    is_axis = np.array([name.endswith("axis_deg") for name in columns])
    table = np.where(is_axis, (table - _AXIS_CUT_DEG) % 360 + _AXIS_CUT_DEG, table)
    scores = _normal_scores(table) * [_OF_AMPLITUDE if name in AMPLITUDE_COLUMNS else 1 for name in columns]
    draws = np.random.default_rng(0).permuted(
        np.tile(np.arange(len(table)) < count, (_PERMUTATIONS, 1)), axis=1
    )
    largest, sums = np.sort(np.abs(draws @ scores).max(axis=1)), np.abs(scores[:count].sum(axis=0))
    p_values = (_PERMUTATIONS + 1 - np.searchsorted(largest, sums - 1e-6)) / (_PERMUTATIONS + 1)
    own, usual = median_of_known(table[:count]), median_of_known(table[count:])
    if _NO_P in columns and np.isfinite(own[-1] + usual[-1]):
        own[-1], usual[-1] = np.nanmean(examples[:, -1]), np.nanmean(others[:, -1])
    own, usual = (np.where(is_axis, (each + 180) % 360 - 180, each) for each in (own, usual))
    claimed = (p_values <= FAMILY_WISE_ERROR) & (sums >= _WORTH_SAYING * count) & (np.abs(own - usual) > 0)
    directions = scores / (np.linalg.norm(scores, axis=0) + 1e-9)
    named: list[int] = []
    for column in np.lexsort((-sums, [name not in _READ_FIRST for name in columns])).tolist():
        if claimed[column] and (np.abs(directions[:, column] @ directions[:, named]) < _SAME_THING).all():
            named.append(column)
    return [
        Difference(columns[column], float(own[column]), float(usual[column]), float(p_values[column]))
        for column in named[:_MOST_NAMED]
    ]


def _normal_scores(table: Floats) -> Floats:
    """Each value's rank in its column as a normal deviate, centred. What was not measured scores 0."""
    shares = np.linspace(0, 1, 2 * len(table) + 1)[1:-1]
    deviates = list(map(NormalDist().inv_cdf, shares))
    scores = np.zeros(table.shape)
    for values, column in zip(table.T, scores.T, strict=True):
        if (known := np.isfinite(values)).any():
            ordered = np.sort(values[known])
            ranks = ordered.searchsorted(values[known]) + ordered.searchsorted(values[known], "right")
            own = np.interp(ranks / (2 * len(ordered)), shares, deviates)
            column[known] = (own - own.mean()) / max(own.std(), _LEAST_SPREAD)
    return scores
