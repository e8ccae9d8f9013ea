"""What a kind of beat is learned from: each beat's shape and timing, set against the patient's usual beat.

Saved models rely on the meaning of these columns. A change to them needs a new format version.
"""

from itertools import pairwise

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.recording import Recording
from fewbeat.signal.peaks import around
from fewbeat.waves.classes import OUTCOMES, in_context, outcome_probabilities
from fewbeat.waves.detection import SHAPE_REACH, Detections, detect
from fewbeat.waves.networks import SavedNetwork, WaveNetworks

# A shape is its mean height between these samples from the R peak, in each of two leads.
_EDGES = (-30, -25, -21, -18, -15, -12, -9, -7, -5, -3, -2, -1, 0, 1, 2, 3, 5, 7, 9, 12, 16, 21, 27, 34)
_P, _QRS, _BEFORE_QRS = slice(0, 6), slice(6, 18), slice(5, 7)
_HEIGHTS = len(_EDGES) - 1
# For each group of columns: how many it has, and how much they count in a kind of beat of one patient,
# in a kind that several patients share, and in a run.
_GROUPS = {
    "shape": (2 * _HEIGHTS, 1.0, 0.2, 0.2),
    "unlikeness": (2, 1.5, 0.7, 0.3),
    "timing": (7, 1.0, 0.6, 0.6),
    "class": (4, 0.4, 1.2, 1.0),
    "ectopic neighbours": (4, 0.0, 0.0, 1.0),
}
WIDTH = sum(count for count, *_ in _GROUPS.values())
_SHAPE = slice(0, 2 * _HEIGHTS)
_CLASS = slice(WIDTH - 8, WIDTH - 4)  # S, V, F and Q
_MOST_STRAYS = 0.3  # more than this share belong to the pattern, as in bigeminy
_P_GAIN = 3.0
_WIDEST_REACH_S = 0.5
_MOST_COMPARED, _BLOCK = 2000, 4096


def emphasis(is_run: bool, is_shared: bool) -> Floats:
    """For each column. Shapes differ between patients and along a run, where classes and timing agree."""
    counts, *weights = zip(*_GROUPS.values(), strict=True)
    return np.repeat(weights[2 if is_run else is_shared], counts)


def class_probabilities(features: Floats) -> Floats:
    """(beats, CLASSES), as the classifier gave them."""
    others = features[:, _CLASS].astype(np.float32)
    return np.column_stack([1 - others.sum(axis=1), others])


def strays(features: Floats) -> Bools:
    """The beats of some runs whose AAMI class is not that of most, as at the edge of a stretch."""
    classes = class_probabilities(features).argmax(axis=1)
    is_stray: Bools = classes != np.bincount(classes).argmax()
    return is_stray & bool(is_stray.mean() <= _MOST_STRAYS)


def beat_features(recording: Recording, networks: WaveNetworks | None = None) -> tuple[Floats, Floats]:
    """(beats, 2) spans that are centred on each R peak and hold no other, and (beats, WIDTH) features.

    A beat that cannot be told from artefact has NaN for features.
    """
    networks = networks or WaveNetworks.shipped()
    times, rows = bytearray(), bytearray()  # these grow in place
    found = (result.beats for result in detect(recording, networks.detector, networks.rhythm))
    for beats, wanted in in_context(found):
        times += beats.time_s[wanted].data
        rows += _columns(beats, networks.classifier)[wanted].astype(np.float16).data
    features = np.frombuffer(rows, np.float16).reshape(-1, WIDTH)
    _set_against_usual(features)
    return _spans(np.frombuffer(times), recording.duration_s), features


def _spans(time_s: Floats, duration_s: float) -> Floats:
    """Each reaches halfway to the nearer neighbour, and stays within the recording."""
    gaps_s = np.diff(time_s, prepend=0 - time_s[:1], append=2 * duration_s - time_s[-1:])
    reach_s = (np.minimum(gaps_s[:-1], gaps_s[1:]) / 2).clip(max=_WIDEST_REACH_S)
    return np.column_stack([time_s - reach_s, time_s + reach_s])


def _columns(beats: Detections, classifier: SavedNetwork) -> Floats:
    """In the order of _GROUPS. Unlikeness is filled in later, once the usual beat is known."""
    probabilities = outcome_probabilities(beats, classifier)
    _, supraventricular, ventricular, fusion, paced, _ = probabilities.T
    ectopic = (supraventricular, ventricular + fusion)
    in_a_row = [_in_a_row(probability, count) for probability in ectopic for count in (2, 3)]
    classes = [supraventricular, ventricular, fusion, paced]
    unlikeness = np.zeros((len(beats), 2))
    columns = np.column_stack([_heights(beats), unlikeness, _timing(beats.cycle_s), *classes, *in_a_row])
    columns[OUTCOMES[probabilities.argmax(axis=1)] == "artefact"] = np.nan
    return columns


def _heights(beats: Detections) -> Floats:
    """(beats, 2 * _HEIGHTS) in the first and the last view. With one lead, the second half is zero."""
    views = beats.views[:, [0, -1]]
    if beats.views.shape[1] == 1:
        views[:, 1] = 0
    bins = pairwise(SHAPE_REACH + edge for edge in _EDGES)
    heights = np.stack([views[..., start:stop].mean(axis=2) for start, stop in bins], axis=2)
    heights -= heights[..., _BEFORE_QRS].mean(axis=2, keepdims=True)
    heights[..., _P] = _P_GAIN * (heights[..., _P] - heights[..., _P].mean(axis=2, keepdims=True))
    return heights.reshape(len(beats), -1)


def _timing(cycle_s: Floats) -> Floats:
    """Log cycles: this beat's and its neighbours' against the usual one, the pace and its unsteadiness."""
    known = cycle_s > 0
    beats = np.arange(len(cycle_s))
    cycle = np.log(np.where(known, cycle_s, np.median(cycle_s[known]) if known.any() else 1))
    near = np.median(around(cycle, beats, 4, 4), axis=1)
    usual = np.median(around(cycle, beats, 30, 30), axis=1)
    before, _, after = around(cycle, beats, 1, 1).T
    unsteady = np.median(around(np.abs(cycle - before), beats, 5, 5), axis=1)
    relative = [1.4 * (cycle - usual), after - usual, (before - usual) / 2, cycle - before]
    return np.column_stack([*relative, cycle, near / 2, unsteady])


def _in_a_row(probability: Floats, count: int) -> Floats:
    """How surely each beat is one of so many in a row."""
    beats = np.arange(len(probability))
    starts_a_row = around(np.append(probability, 0), beats, 0, count - 1).min(axis=1)
    surest: Floats = around(starts_a_row, beats, count - 1, 0).max(axis=1)
    return surest


def _set_against_usual(features: Floats) -> None:
    """Subtract the median of the record's N or paced beats from each shape, and say how unlike it is."""
    readable = np.flatnonzero(np.isfinite(features[:, 0]))
    if not len(readable):
        return
    sample = features[readable[:: 1 + len(readable) // _MOST_COMPARED]].astype(np.float32)
    is_usual = sample[:, _CLASS][:, :3].sum(axis=1) < 0.5
    usual_beats = sample[is_usual] if is_usual.any() else sample
    usual = np.median(usual_beats[:, _SHAPE], axis=0)
    qrs = np.arange(2 * _HEIGHTS).reshape(2, -1)[:, _QRS].ravel()
    usual_size = np.linalg.norm(usual[qrs]) + 1e-3
    for block in np.split(features, range(_BLOCK, len(features), _BLOCK)):
        complexes = block[:, qrs].astype(np.float32)
        sizes = np.linalg.norm(complexes, axis=1) + 1e-3
        cosine = complexes @ usual[qrs] / (sizes * usual_size)
        block[:, _SHAPE.stop] = np.sqrt((1 - cosine).clip(0))
        block[:, _SHAPE.stop + 1] = np.log(sizes / usual_size)
        block[:, _SHAPE] -= usual
