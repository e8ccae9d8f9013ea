"""Classes whose examples are single beats or short runs: which they are, and how they are learned."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import median_low

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.beat_head import fit_beat_head
from fewbeat.heads.kernel import evenly
from fewbeat.io.labels import NONE, Label
from fewbeat.run.examples import Examples, beats_in
from fewbeat.run.model import Model

BRIEF_S = 5.0  # a shorter stretch would be mostly diluted in a window
_SHORTEST_RUN = 3  # beats, unless most examples have two
_MOST_BACKGROUND = 300_000


def is_brief(label: Label) -> bool:
    return label.start_s is not None and label.end_s is not None and label.end_s - label.start_s < BRIEF_S


def brief_classes(labels: Iterable[Label]) -> set[str]:
    """Those of which most examples are brief."""
    lead: dict[str, int] = defaultdict(int)
    for label in labels:
        lead[label.label] += 1 if is_brief(label) else -1
    return {name for name, votes in lead.items() if votes > 0 and name != NONE}


def fewest_beats(labels: Sequence[Label], folder: EmbeddedFolder) -> dict[str, int]:
    """For each brief class: 1 for a kind of beat, more for a run. A class that holds no beats is left out."""
    counts: dict[str, list[int]] = {name: [] for name in sorted(brief_classes(labels))}
    for label in labels:
        if label.label in counts and (row := folder.row_of.get(label.record)) is not None:
            counts[label.label].append(len(beats_in(folder, row, label.start_s, label.end_s)))
    usual = {name: median_low(own) for name, own in counts.items() if own}
    return {name: min(_SHORTEST_RUN, count) for name, count in usual.items() if count}


def labels_for(labels: Iterable[Label], beat_classes: Collection[str], of_beats: bool) -> list[Label]:
    """Those that count for beats, or for windows. Beside classes of beats, a brief `none` is about beats."""
    return [
        label
        for label in labels
        if (
            (of_beats or not (beat_classes and is_brief(label)))
            if label.label == NONE
            else (label.label in beat_classes) == of_beats
        )
    ]


def fit_beat_model(
    encoder: SavedEncoder, examples: Examples, folder: EmbeddedFolder, min_beats: dict[str, int], closed: bool
) -> Model:
    """A beat may be of a kind and in a run, so an example of one says nothing of the other."""
    from fewbeat.waves.features import emphasis, strays

    members, is_run = examples.members, np.array([min_beats[name] > 1 for name in examples.classes])
    known = (members @ (is_run[:, None] == is_run)) | ~members.any(axis=1, keepdims=True)
    known &= examples.known
    for column in np.flatnonzero(is_run):
        rows = np.flatnonzero(members[:, column])
        rows = rows[strays(examples.embeddings[rows])]
        members[rows, column] = known[rows, column] = False
    is_shared = np.array([len(set(examples.groups[own])) > 1 for own in members.T])
    groups = np.where(is_shared & ~is_run, examples.groups[:, None], _stretches(examples)[:, None])
    weights = np.array(list(map(emphasis, is_run.tolist(), is_shared.tolist())))
    unlabelled = _unlabelled(folder, examples)
    head = fit_beat_head(examples.embeddings, members, known, groups, unlabelled, weights, closed)
    return Model(
        encoder, head, examples.classes, min_beats={name: min_beats[name] for name in examples.classes}
    )


def _stretches(examples: Examples) -> Ints:
    """A number for each example, shared by the beats of one run."""
    places = np.array([(item.row, item.start_s) for item in examples.items])
    numbers: Ints = (np.abs(np.diff(places, axis=0, prepend=math.inf)) >= 1).any(axis=1).cumsum()
    return numbers


def _unlabelled(folder: EmbeddedFolder, examples: Examples) -> Floats:
    is_open = folder.usable.copy()
    for item in examples.items:
        is_open[beats_in(folder, item.row, item.start_s, item.end_s)] = False
    pieces = np.flatnonzero(is_open)
    return folder.embeddings[pieces[evenly(len(pieces), _MOST_BACKGROUND)]]
