"""Naming detected beats: an AAMI class, or artefact."""

from collections.abc import Iterable, Iterator

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.waves.blocks import RATE_HZ
from fewbeat.waves.detection import SHAPE_REACH, Detections
from fewbeat.waves.networks import SavedNetwork

CLASSES = np.array(["N", "S", "V", "F", "Q"])
OUTCOMES = np.array([*CLASSES, "artefact"])  # what the classifier chooses from
SEEN_REACH = round(0.4 * RATE_HZ)  # the classifier sees this much of a shape; the rest is room to stretch
CONTEXT = 100  # the classifier reads no beat farther away

_BEATS_AT_ONCE = 400
_SEEN = slice(SHAPE_REACH - SEEN_REACH, SHAPE_REACH + SEEN_REACH)
_QRS_AND_T = slice(SHAPE_REACH - round(0.1 * RATE_HZ), SHAPE_REACH + round(0.3 * RATE_HZ))
_V = OUTCOMES.tolist().index("V")
_FIRST_LEAD_SAY = 2.0  # against each other lead: most labelled beats were seen in lead II
# Of each outcome, to a doubtful tachycardia. Fast sinus rhythm with bundle-branch block can pass for one.
_RESISTANCE = np.array([2, 1, 1, 1, 2, 2])


def in_context(found: Iterable[Detections]) -> Iterator[tuple[Detections, slice]]:
    """A stream of beats in batches that overlap by CONTEXT, and the rows of each to take results from."""
    waiting = None
    start = 0
    for beats in found:
        waiting = beats if waiting is None else waiting + beats
        while len(waiting) >= start + _BEATS_AT_ONCE + CONTEXT:
            stop = start + _BEATS_AT_ONCE
            yield waiting[: stop + CONTEXT], slice(start, stop)
            waiting = waiting[stop - CONTEXT :]
            start = CONTEXT
    if waiting:
        yield waiting, slice(start, None)


def outcome_probabilities(beats: Detections, classifier: SavedNetwork) -> Floats:
    """(beats, OUTCOMES). A ventricular tachycardia leaves no usual beat to compare with, so it overrules."""
    read = _from_all_leads if classifier.options.get("reads_cues") else _from_clearest_lead
    overruled = beats.ventricular[:, None] ** _RESISTANCE
    probabilities: Floats = read(beats, classifier) * (1 - overruled)
    probabilities[:, _V] += 1 - probabilities.sum(axis=1)
    if width := classifier.options.get("look_alike_width"):
        return _shared_with_look_alikes(probabilities, beats, width)
    return probabilities


def _shared_with_look_alikes(probabilities: Floats, beats: Detections, width: float) -> Floats:
    """Beats of one shape come from one focus, so each takes its look-alikes' mean probability of V.

    The weight of a look-alike is exp(-unlikeness / width), where unlikeness is |a - b|² / (|a|² + |b|²).
    """
    waves = beats.views[..., _QRS_AND_T].astype(np.float32)
    waves = (waves - waves.mean(axis=2, keepdims=True)).reshape(len(beats), -1)
    energies = np.vecdot(waves, waves) + 1e-9
    unlikeness = 1 - 2 * (waves @ waves.T + 1e-9) / (energies[:, None] + energies)
    weights = np.exp(-unlikeness / width)
    ventricular = weights @ probabilities[:, _V].astype(np.float32) / weights.sum(axis=1)

    shared = probabilities + 1e-9
    shared[:, _V] = 0
    shared *= ((1 - ventricular) / shared.sum(axis=1))[:, None]
    shared[:, _V] = ventricular
    return shared


def _from_all_leads(beats: Detections, classifier: SavedNetwork) -> Floats:
    """The clearest lead and the next ones are read alone, and their logits averaged by clarity."""
    other_ranks = np.arange(1, beats.views.shape[1])
    shapes = np.stack([beats.shape, *(beats.views[:, rank] for rank in other_ranks)])
    cues = np.stack([beats.cues, *(beats.view_cues[:, rank] for rank in other_ranks)])
    leads = np.stack([beats.lead, *(np.full(len(beats), rank) for rank in other_ranks)])
    cycles = np.broadcast_to(beats.cycle_s, leads.shape)
    inputs = (shapes[..., _SEEN], cycles, leads, cues)
    logits = classifier(*(values.astype(np.float32) for values in inputs))  # (leads, beats, OUTCOMES)
    say = cues[..., 1] ** 4
    say[0] = _FIRST_LEAD_SAY * say[0] + 1e-9
    shares = say / say.sum(axis=0)
    return _softmax(np.einsum("lb,lbo->bo", shares, logits))


def _from_clearest_lead(beats: Detections, classifier: SavedNetwork) -> Floats:
    """For the first release's classifier, which saved models keep. It knows no artefact."""
    inputs = (beats.shape[:, _SEEN], beats.cycle_s, beats.lead)
    [logits] = classifier(*(values[None].astype(np.float32) for values in inputs))
    return np.pad(_softmax(logits), ((0, 0), (0, 1)))


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    return probabilities
