"""Why a class's examples are not like the folder, in the measurements that a cardiologist reads.

About ninety measurements are compared, so any five records stand out in some. A difference is named
only if it is larger than the largest that random records show in any of them, 19 times in 20: a
permutation test of normal scores with the family-wise error held at 5% (Westfall and Young 1993).
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.kernel import evenly
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, complete
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.pipeline.targets import Stretch
from fewbeat.run.run import Run
from fewbeat.waves.measurements import AMPLITUDE_COLUMNS, Measurements, MedianBeat
from fewbeat.waves.measurements.averaging import median_of_known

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
        form = _UNITS.get(words[-1], "{:g}")
        return f"{name} {form.format(self.examples)} against {form.format(self.folder)}".replace(" -", " −")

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
        return " ".join(dict.fromkeys(word for difference in self.differences for word in difference.focus))

    @property
    def leads(self) -> list[str]:
        """Those of both beats, the one in which they differ most first."""
        if not (self.examples_beat and self.folder_beat):
            return []
        leads = [name for name in self.examples_beat.leads if name in self.folder_beat.leads]
        of_class, usual = self.examples_beat.in_leads(leads), self.folder_beat.in_leads(leads)
        apart = np.abs(of_class - usual).sum(axis=1) / (np.abs(of_class) + np.abs(usual) + 0.05).sum(axis=1)
        return [leads[row] for row in np.argsort(-apart)]


def explain_classes(run: Run) -> dict[str, Explanation]:
    """For each class of windows, against a sample of the folder. Empty if the files are not at hand."""
    examples_of = _example_stretches(run)
    if not examples_of:
        return {}
    sample = _sample(run.dataset)
    dataset = complete(run.dataset, Needs(measured=[*sample, *chain(*examples_of.values())]))
    sample = [stretch for stretch in sample if stretch in dataset.measured]
    by_patient = len(np.unique(run.dataset.patients)) >= _FEWEST_PATIENTS
    explanations = {}
    for name, stretches in examples_of.items():
        of_class = _independent(dataset, stretches, by_patient)
        if by_patient:
            of_sample = _independent(dataset, sample, by_patient)
            others = [measured for patient, measured in of_sample.items() if patient not in of_class]
        else:
            others = [[dataset.measured[stretch]] for stretch in sample if stretch not in stretches]
        if of_class and len(others) >= _FEWEST_OTHERS:
            examples = list(of_class.values())
            differences = find_differences(_table(examples), _table(others))
            explanations[name] = Explanation(differences, _typical_beat(examples), _typical_beat(others))
    return explanations


def _sample(dataset: Dataset) -> list[Stretch]:
    """The examples' patients stay in the draw, so that the sample never changes and stays in the cache."""
    usable = dataset.in_signal_order(dataset.units, dataset.units.usable)
    return [dataset.units.stretch(unit) for unit in usable[evenly(len(usable), _FOLDER_SAMPLE)]]


def _example_stretches(run: Run) -> dict[str, list[Stretch]]:
    stretches = {}
    for part in run.model.parts:
        if isinstance(part, WindowClasses):
            examples = part.examples(run.dataset, run.learned)
            for name, is_member in zip(part.classes, examples.members(part.classes).T, strict=True):
                places = np.flatnonzero(is_member)
                stretches[name] = [
                    examples.stretches[at] for at in places[evenly(len(places), _MOST_EXAMPLES)]
                ]
    return stretches


def _independent(
    dataset: Dataset, stretches: Sequence[Stretch], by_patient: bool
) -> dict[object, list[Measurements]]:
    """Measurements by patient or, among a few long recordings, by stretches that do not touch."""
    groups: dict[object, list[Measurements]] = defaultdict(list)
    first_s, last_end = 0.0, (-1, 0.0)
    for stretch in sorted(set(stretches) & dataset.measured.keys()):
        if last_end != (stretch.row, stretch.start_s):
            first_s = stretch.start_s
        last_end = (stretch.row, stretch.end_s)
        key = dataset.patients[stretch.row] if by_patient else (stretch.row, first_s)
        groups[key].append(dataset.measured[stretch])
    return groups


def _typical_beat(groups: Sequence[Sequence[Measurements]]) -> MedianBeat | None:
    return MedianBeat.typical([group[0].beat for group in groups if group[0].beat])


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
    count = len(examples)
    is_axis = np.array([name.endswith("axis_deg") for name in columns])
    table = np.concatenate([examples, others])
    table = np.where(is_axis, _wrapped(table, _AXIS_CUT_DEG), table)
    scores = _normal_scores(table) * [_OF_AMPLITUDE if name in AMPLITUDE_COLUMNS else 1 for name in columns]
    sums = np.abs(scores[:count].sum(axis=0))
    p_values = _family_wise_p_values(scores, count, sums)

    medians = np.array([median_of_known(table[:count]), median_of_known(table[count:])])
    if _NO_P in columns and np.isfinite(medians[:, -1]).all():  # a share says more than a median
        medians[:, -1] = np.nanmean(examples[:, -1]), np.nanmean(others[:, -1])
    of_examples, of_others = np.where(is_axis, _wrapped(medians, -180), medians)
    is_significant = (p_values <= FAMILY_WISE_ERROR) & (sums >= _WORTH_SAYING * count)
    is_claimed = is_significant & (np.abs(of_examples - of_others) > 0)

    directions = scores / (np.linalg.norm(scores, axis=0) + 1e-9)
    named: list[int] = []
    for column in np.lexsort((-sums, [name not in _READ_FIRST for name in columns])).tolist():
        correlations = np.abs(directions[:, column] @ directions[:, named])
        if is_claimed[column] and (correlations < _SAME_THING).all():
            named.append(column)
    return [
        Difference(
            columns[column], float(of_examples[column]), float(of_others[column]), float(p_values[column])
        )
        for column in named[:_MOST_NAMED]
    ]


def _wrapped(degrees: Floats, lowest: float) -> Floats:
    return (degrees - lowest) % 360 + lowest


def _family_wise_p_values(scores: Floats, count: int, sums: Floats) -> Floats:
    """How often `count` random rows reach each column's sum, in whichever column they reach most."""
    is_example = np.arange(len(scores)) < count
    draws = np.random.default_rng(0).permuted(np.tile(is_example, (_PERMUTATIONS, 1)), axis=1)
    largest = np.sort(np.abs(draws @ scores).max(axis=1))
    return (_PERMUTATIONS + 1 - np.searchsorted(largest, sums - 1e-6)) / (_PERMUTATIONS + 1)


def _normal_scores(table: Floats) -> Floats:
    """Each value's rank in its column as a normal deviate, centred. What was not measured scores 0."""
    from scipy.special import ndtri

    scores = np.zeros(table.shape)
    for values, column in zip(table.T, scores.T, strict=True):
        known = np.isfinite(values)
        if known.any():
            ordered = np.sort(values[known])
            below, not_above = (
                ordered.searchsorted(values[known]),
                ordered.searchsorted(values[known], "right"),
            )
            deviates = ndtri((below + not_above) / (2 * len(ordered)))
            column[known] = (deviates - deviates.mean()) / max(deviates.std(), _LEAST_SPREAD)
    return scores
