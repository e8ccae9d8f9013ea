"""Whether a class is one of windows, of single beats or of runs."""

from statistics import median_low

from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelSet

_SHORTEST_RUN = 3  # beats, unless most examples have two


def fewest_beats(labels: LabelSet, dataset: Dataset) -> dict[str, int]:
    """For each class of beats: 1 for a kind of beat, or how many in a row make a run.

    A brief class whose examples mostly hold no beat, such as a pause, is learned from windows instead.
    """
    if dataset.beats is None:
        return {}
    counts: dict[str, list[int]] = {name: [] for name in sorted(labels.brief_classes)}
    for target, present, _ in labels.verdicts:
        for name in counts.keys() & set(present):
            if target.record in dataset.row_of:
                counts[name].append(len(dataset.under(dataset.beats, target)))
    fewest = {}
    for name, beats_in_examples in counts.items():
        with_beats = [count for count in beats_in_examples if count]
        is_of_beats = with_beats and 2 * len(with_beats) >= len(beats_in_examples)
        usual = min(_SHORTEST_RUN, median_low(with_beats)) if is_of_beats else 0
        if labels.kinds.get(name) == "beat":
            fewest[name] = 1
        elif labels.kinds.get(name) == "run":
            fewest[name] = max(2, usual)
        elif usual:
            fewest[name] = usual
    return fewest


def window_classes(labels: LabelSet, dataset: Dataset) -> list[str]:
    of_beats = fewest_beats(labels, dataset)
    return [name for name in labels.classes if name not in of_beats]
