"""Which ECGs the report of a taught run shows."""

from collections import defaultdict
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Ints
from fewbeat.heads.kernel import evenly
from fewbeat.io.labels import NONE
from fewbeat.pipeline.parts.classes import ClassPart
from fewbeat.pipeline.parts.interface import PartPredictions
from fewbeat.pipeline.targets import Stretch
from fewbeat.report.drawings import Card, Strip, stretch_card
from fewbeat.report.pages import number, percent
from fewbeat.run.counts import ClassCount
from fewbeat.run.review import queues
from fewbeat.run.run import Run

_MOST_SECTIONS = 24
_FINDS_IN_ALL, _FEWEST_FINDS, _MOST_FINDS = 32, 2, 8  # and so many for each class
_EXAMPLES_IN_ALL, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 48, 2, 10
_MOST_DOUBTS, _MOST_NONES, _AT_EACH_END = 6, 4, 4
_NEXT, _CLOSE_CALLS, _MOST_COMPARED = 6, 4, 5000


class Section(NamedTuple):
    label: str
    examples: list[Card]
    finds: list[Card]


class Gallery(NamedTuple):
    sections: dict[int, Section]  # by the class's place; for a number, the highest and the lowest
    none: list[Card]
    doubts: list[Card]
    next: list[Card]

    @property
    def cards(self) -> list[Card]:
        """The first of each kind first, in case there is no room for all."""
        kinds = [cards for section in self.sections.values() for cards in (section.finds, section.examples)]
        return list(filter(None, chain(*zip_longest(self.doubts, *kinds, self.next, self.none))))


def choose_gallery(run: Run, counts: list[ClassCount]) -> Gallery:
    classes = run.model.classes
    commonest = sorted(range(len(classes)), key=lambda place: -counts[place].present)[:_MOST_SECTIONS]
    sections = {place: _class_section(run, classes[place], len(commonest)) for place in sorted(commonest)}
    nones = _example_cards(run, _labelled_stretches(run, NONE), _MOST_NONES)
    return Gallery(sections or _number_sections(run), nones, _doubt_cards(run), _label_next(run))


def unit_labels(judged: PartPredictions) -> np.ndarray:
    """The best class that each unit has, or its number."""
    if not judged.classes:
        return np.char.mod("%.4g", judged.scores[:, 0])
    best = np.where(judged.called, np.nan_to_num(judged.scores), -np.inf).argmax(axis=1)
    names = np.array([*judged.classes, NONE], object)
    return np.asarray(names[np.where(judged.called.any(axis=1), best, -1)])


def _class_section(run: Run, label: str, sections: int) -> Section:
    judged, column = run.predictions.of_class(label)
    finds = _best_unread(run, judged, column)[: _even(_FINDS_IN_ALL // sections, _FEWEST_FINDS, _MOST_FINDS)]
    most_examples = _even(_EXAMPLES_IN_ALL // sections, _FEWEST_EXAMPLES, _MOST_EXAMPLES)
    return Section(
        label,
        _example_cards(run, _labelled_stretches(run, label), most_examples),
        [_find_card(run, label, int(unit)) for unit in finds],
    )


def _best_unread(run: Run, judged: PartPredictions, column: int) -> Ints:
    """The finds first. A long recording gives the best unit of each episode, or of each stretch between."""
    owner, is_called = judged.units.owner, judged.called[:, column]
    units = np.flatnonzero(judged.units.usable & ~judged.known[:, column])
    priority = queues.likeliest(judged.scores[units], column, run.model.closed)
    units = units[np.lexsort((-priority, ~is_called[units]))]
    starts_anew = (np.diff(owner, prepend=0) > 0) | np.diff(is_called, prepend=False)
    episode = np.cumsum(starts_anew)
    best = units[np.sort(np.unique(episode[units], return_index=True)[1])]
    is_repeat = np.ones(len(best), bool)  # each record's best comes before any record's second
    is_repeat[np.unique(owner[best], return_index=True)[1]] = False
    return best[np.lexsort((is_repeat, ~is_called[best]))]


def _find_card(run: Run, label: str, unit: int) -> Card:
    """Its confidence is the one in predictions.csv or, in a long recording, in segments.csv."""
    judged, column = run.predictions.of_class(label)
    stretch, middle_s = judged.units.stretch(unit), judged.units.middles_s[unit]
    shaded = label if run.model.kinds[label] == "window" else None
    if not judged.called[unit, column]:
        return stretch_card(run, stretch, verdict="below the threshold", label=shaded)
    for segment in judged.segments:
        if (segment.row, segment.label) == (
            stretch.row,
            label,
        ) and segment.start_s <= middle_s < segment.end_s:
            verdict = f"confidence {percent(segment.confidence)}"
            if run.model.kinds[label] == "run":
                whole_run = Stretch(segment.row, segment.start_s, segment.end_s)
                return stretch_card(run, whole_run, f"{segment.beats} beats", verdict)
            return stretch_card(run, stretch, verdict=verdict, label=shaded)
    given, confidence = run.predictions.labels[stretch.row], run.predictions.records.confidence[stretch.row]
    verdict = f"confidence {percent(confidence)}" if given == label else f"besides its label, {given}"
    return stretch_card(run, stretch, verdict=verdict, label=shaded)


def _number_sections(run: Run) -> dict[int, Section]:
    [judged], quantity = run.predictions.parts, run.model.quantity
    assert quantity is not None
    values, margin = judged.scores[:, 0], float(quantity.regressor.margin)
    units = np.flatnonzero(_is_unlabelled(run, judged))
    rising = units[np.argsort(values[units])]

    def card(unit: int) -> Card:
        value = values[unit]
        verdict = f"predicted {number(value)} ({number(value - margin)} to {number(value + margin)})"
        return stretch_card(run, judged.units.stretch(unit), verdict=verdict)

    ends = {"Highest": rising[::-1][:_AT_EACH_END], "Lowest": rising[:_AT_EACH_END]}
    return dict(
        enumerate(Section(title, [], list(map(card, end))) for title, end in ends.items() if len(end))
    )


def _labelled_stretches(run: Run, label: str) -> list[Stretch]:
    """The examples of a class or of none. A run is learned beat by beat, but is shown whole."""
    stretches = set()
    for judged in run.judged:
        for stretch, (target, present, _) in zip(
            judged.examples.stretches, judged.examples.verdicts, strict=True
        ):
            if label in (present or (NONE,)):
                is_run = run.model.kinds.get(label) == "run"
                stretches.add(Stretch(stretch.row, *target.bounds_s) if is_run else stretch)
    return sorted(stretches)


def _example_cards(run: Run, stretches: list[Stretch], most: int) -> list[Card]:
    """A long stretch gives many windows, so the places are shared out among the records."""
    by_row = defaultdict(list)
    for stretch in stretches:
        by_row[stretch.row].append(Card(run.dataset.records[stretch.row], Strip(stretch)))
    share = max(1, most // max(1, len(by_row)))
    return [cards[place] for cards in by_row.values() for place in evenly(len(cards), share)][:most]


def _doubt_cards(run: Run) -> list[Card]:
    examples, cards = run.judged[0].examples, []
    for place, reason in run.judged[0].doubts[:_MOST_DOUBTS]:
        stretch = examples.stretches[place]
        remark = f"Labelled {' and '.join(examples.verdicts[place].present)}, but {reason}"
        cards.append(Card(run.dataset.records[stretch.row], Strip(stretch), remark))
    return cards


def _label_next(run: Run) -> list[Card]:
    """The closest call for each class in turn, then what is least like any example."""
    judged = run.predictions.parts[0]
    is_open = _is_unlabelled(run, judged)
    of_new_patients = is_open & ~run.example_patient[judged.units.owner]
    units = np.flatnonzero(of_new_patients if of_new_patients.any() else is_open)
    if not len(units):
        return []
    remarks = _close_calls(judged, units)
    sample = units[evenly(len(units), _MOST_COMPARED)]
    is_clean = [run.dataset.records[row].quality == "ok" for row in judged.units.owner[sample]]
    distances = queues.unlike(judged.units.embedded(sample), run.judged[0].examples.embeddings)
    for unit in sample[np.lexsort((distances, is_clean))[::-1][:_NEXT]].tolist():
        remarks.setdefault(unit, "Unlike any example")
    return [stretch_card(run, judged.units.stretch(unit), remark) for unit, remark in remarks.items()][:_NEXT]


def _close_calls(judged: PartPredictions, units: Ints) -> dict[int, str]:
    if not isinstance(judged.part, ClassPart):
        return {}
    probabilities = judged.part.head.probabilities(judged.scores[units])
    order = np.argsort(-queues.closest_call(probabilities), kind="stable")
    best_class = judged.scores[units].argmax(axis=1)[order]
    by_class = [order[best_class == column][:_CLOSE_CALLS] for column in dict.fromkeys(best_class.tolist())]
    in_turn = [place for turn in zip_longest(*by_class) for place in turn if place is not None]
    names, remarks = [*judged.classes, NONE], {}
    for place in in_turn[:_CLOSE_CALLS]:
        second, first = np.argsort(probabilities[place])[-2:]
        remarks[int(units[place])] = f"{names[first]} or {names[second]}?"
    return remarks


def _is_unlabelled(run: Run, judged: PartPredictions) -> Bools:
    is_unlabelled = judged.units.usable.copy()
    for verdict in run.decided.verdicts:
        is_unlabelled[run.dataset.under(judged.units, verdict.target)] = False
    return is_unlabelled


def _even(wanted: int, fewest: int, most: int) -> int:
    """Cards stand in pairs."""
    return min(max(wanted // 2 * 2, fewest), most)
