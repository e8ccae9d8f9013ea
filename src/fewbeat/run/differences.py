"""Why a class's examples are not like the folder, in the measurements that a cardiologist reads.

About ninety measurements are compared, so any five records stand out in some. A difference is named
only if it is larger than the largest that random records show in any of them, 19 times in 20: a
permutation test of normal scores with the family-wise error held at 5% (Westfall and Young 1993).
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.heads.kernel import evenly
from fewbeat.io.text import counted
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.featurize import Needs, complete
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.pipeline.targets import Stretch
from fewbeat.run.run import Run
from fewbeat.run.wording import MEASUREMENTS, NO_P_WAVE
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

_FEW_EXAMPLES = 20  # with fewer, a real difference often goes unproven
_ALWAYS_SHOWN = ("heart_rate_bpm", "pr_ms", "qrs_ms", "qtc_fridericia_ms")
_RHYTHM = ("rmssd_ms", "s_burden_percent", "v_burden_percent", "pauses")
_READ_FIRST = ("heart_rate_bpm", "pr_ms", "qrs_ms", "qrs_axis_deg", "s_burden_percent", "v_burden_percent")
_PART_OF = {"p": "P", "q": "QRS", "r": "QRS", "s": "QRS", "st": "ST", "t": "T"}
_COMPARED = (
    *MEASUREMENTS,
    *(name for name in AMPLITUDE_COLUMNS if name.split("_")[0] in _PART_OF and "aVR" not in name),
    NO_P_WAVE,
)
_AXIS_CUT_DEG = -120  # angles are ranked round the circle from here, where few axes lie


@dataclass(frozen=True)
class Difference:
    """A measurement's median among the examples and in the folder. `p_value` allows for the others."""

    column: str
    examples: float
    folder: float
    p_value: float = math.nan  # where it was not tested

    @property
    def focus(self) -> list[str]:
        if self.column in MEASUREMENTS:
            return ["rhythm" if self.column in _RHYTHM else self.column]
        if self.column == NO_P_WAVE:
            return ["P"]
        wave, lead, _ = self.column.split("_")
        return [_PART_OF[wave]] if lead == "other" else [lead, _PART_OF[wave]]


@dataclass(frozen=True)
class Explanation:
    """`differences` are those that chance would not give. A beat is None if none was trusted."""

    differences: list[Difference]
    examples_beat: MedianBeat | None
    folder_beat: MedianBeat | None
    comparisons: list[Difference]  # the differences, and the usual intervals whether or not they differ
    examples: int  # that are independent

    @property
    def note(self) -> str:
        if self.differences:
            return "Medians. Bold rows differ by more than chance."
        if self.examples < _FEW_EXAMPLES:
            few = counted(self.examples, "example is", "examples are")
            return f"Medians. {few} too few to tell which differences matter."
        return "Medians. No difference is larger than chance would give."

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


def measure(dataset: Dataset, stretches: Sequence[Stretch]) -> dict[Stretch, Measurements]:
    """Without those whose file is gone."""
    measured = complete(dataset, Needs(measured=stretches)).measured
    return {stretch: measured[stretch] for stretch in stretches if stretch in measured}


def explain_classes(run: Run, measured: dict[Stretch, Measurements] | None = None) -> dict[str, Explanation]:
    """For each class of windows, against a sample of the folder. Empty if the files are not at hand.

    What it has to measure is added to `measured`, so that a later call need not.
    """
    examples_of = _example_stretches(run)
    if not examples_of:
        return {}
    dataset, sample = run.dataset, _sample(run.dataset)
    measured = {} if measured is None else measured
    chosen_of = {name: _some_of(stretches) for name, stretches in examples_of.items()}
    wanted = chain(sample, *chosen_of.values())
    measured |= measure(dataset, [stretch for stretch in wanted if stretch not in measured])

    by_patient = len(np.unique(dataset.patients)) >= _FEWEST_PATIENTS
    explanations = {}
    for name, stretches in examples_of.items():
        if by_patient:
            sources = {stretch: int(dataset.patients[stretch.row]) for stretch in (*sample, *stretches)}
        else:
            sources = {stretch: -1 - place for place, stretch in enumerate(sample)} | _episodes(stretches)
        of_class = _by_source(chosen_of[name], sources, measured)
        labelled = {sources[stretch] for stretch in stretches}
        others = _by_source(
            [stretch for stretch in sample if sources[stretch] not in labelled], sources, measured
        )
        if of_class and len(others) >= _FEWEST_OTHERS:
            explanations[name] = _explain(of_class, others)
    return explanations


def _explain(
    examples: Sequence[Sequence[Measurements]], others: Sequence[Sequence[Measurements]]
) -> Explanation:
    tables = _table(examples), _table(others)
    differences = find_differences(*tables)
    comparisons = {}
    for column in _ALWAYS_SHOWN:
        of_examples, of_others = (_usual(table[:, _COMPARED.index(column)]) for table in tables)
        comparisons[column] = Difference(column, of_examples, of_others)
    comparisons |= {difference.column: difference for difference in differences}
    beats = _typical_beat(examples), _typical_beat(others)
    return Explanation(differences, *beats, list(comparisons.values()), len(examples))


def _usual(values: Floats) -> float:
    """The median, if most records have a value. The PR interval of one in forty is not that of AF."""
    return float(np.nanmedian(values)) if np.isfinite(values).mean() >= 0.5 else math.nan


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
                stretches[name] = list(compress(examples.stretches, is_member))
    return stretches


def _some_of(stretches: Sequence[Stretch]) -> list[Stretch]:
    return [stretches[place] for place in np.arange(len(stretches))[evenly(len(stretches), _MOST_EXAMPLES)]]


def _episodes(stretches: Sequence[Stretch]) -> dict[Stretch, int]:
    """A number for each stretch, shared by those that touch: they are not independent."""
    numbers, number, last_end = {}, 0, (-1, 0.0)
    for stretch in sorted(stretches):
        if last_end != (stretch.row, stretch.start_s):
            number += 1
        numbers[stretch], last_end = number, (stretch.row, stretch.end_s)
    return numbers


def _by_source(
    stretches: Sequence[Stretch], sources: Mapping[Stretch, int], measured: Mapping[Stretch, Measurements]
) -> list[list[Measurements]]:
    """A source is what counts once: a patient or, among a few long recordings, an episode."""
    groups = defaultdict(list)
    for stretch in stretches:
        if stretch in measured:
            groups[sources[stretch]].append(measured[stretch])
    return list(groups.values())


def _typical_beat(groups: Sequence[Sequence[Measurements]]) -> MedianBeat | None:
    return MedianBeat.typical([group[0].beat for group in groups if group[0].beat])


def compared_values(measured: Measurements) -> dict[str, float]:
    has_no_p = float(math.isnan(measured.values["pr_ms"])) if measured.beat else math.nan
    return {**{name: measured.values[name] for name in _COMPARED[:-1]}, NO_P_WAVE: has_no_p}


def _table(groups: Sequence[Sequence[Measurements]]) -> Floats:
    """(groups, _COMPARED): the median of each group."""
    rows = (np.array([list(compared_values(measured).values()) for measured in group]) for group in groups)
    return np.array([median_of_known(of_group) for of_group in rows])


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
    if NO_P_WAVE in columns and np.isfinite(medians[:, -1]).all():  # a share says more than a median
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
