"""Beat classes for strips that have none, by rules. A doubtful beat is allowed several."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked
from fewbeat.recipes.waves.data.runs import ANYTHING, one_of
from fewbeat.signal.peaks import around
from fewbeat.waves.classes import CLASSES
from fewbeat.waves.detection import SHAPE_REACH, Detections

_QRS_REACH = round(0.09 * STORED_HZ)
_SHIFTS = range(-3, 4)
_ALIKE, _UNLIKE, _WHOLLY_UNLIKE = 0.93, 0.8, 0.5  # correlations with the patient's usual complex
_COMPLEX = slice(SHAPE_REACH - 10, SHAPE_REACH + 13)
_QRS_AND_T = slice(SHAPE_REACH - 12, SHAPE_REACH + 32)
_SURE_SCORE = 0.8


def rule_labels(marked: Marked) -> Bools:
    """(beats, OUTCOMES) what each beat may be, by rules that several leads make safe, for one to learn."""
    assert marked.spans is not None
    cycles_s = np.diff(marked.beats_s, prepend=np.nan)
    share_with_p = len(marked.spans["P"]) / len(cycles_s)
    return _allowed(_likeness(marked, cycles_s), cycles_s, share_with_p)


def _likeness(marked: Marked, cycles_s: Floats) -> Floats:
    """Each complex's correlation with the one whose kind ends the longest cycles. NaN at the edges."""
    middles = np.rint(marked.beats_s * STORED_HZ).astype(int)
    complexes = _complexes(marked.signal, middles)
    by_shift = [complexes @ _complexes(marked.signal, middles + shift).T for shift in _SHIFTS]
    correlations = np.max(by_shift, axis=0)
    usual = ((correlations > _ALIKE) @ np.nan_to_num(cycles_s) ** 2).argmax()
    inside = (middles > _QRS_REACH) & (middles < marked.signal.shape[1] - _QRS_REACH)
    return np.where(inside, correlations[usual], np.nan)


def _complexes(signal: Floats, middles: Ints) -> Floats:
    """(beats, leads * samples) of length 1."""
    return _unit(np.stack([around(lead, middles, _QRS_REACH, _QRS_REACH) for lead in signal], axis=1))


def _unit(curves: Floats) -> Floats:
    centred = curves - curves.mean(axis=-1, keepdims=True, dtype=np.float32)
    flat = centred.reshape(len(curves), -1)
    units: Floats = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9)
    return units


def _allowed(likeness: Floats, cycles_s: Floats, share_with_p: float) -> Bools:
    before_s, after_s = np.roll(cycles_s, 1), np.roll(cycles_s, -1)
    is_alike = likeness > _ALIKE
    usual_s = np.median(cycles_s[1:][is_alike[1:]]) if is_alike[1:].any() else np.nan
    steps = np.abs(np.log(cycles_s / before_s))[2:]
    is_fibrillation = share_with_p < 0.3 and np.median(steps) > 0.08
    is_steady = steps.max() < 0.15 and (usual_s > 0.45 or share_with_p > 0.8)
    is_on_time = (cycles_s > 0.95 * usual_s) & (usual_s > 0.5)

    allowed = np.tile(one_of(*CLASSES), (len(cycles_s), 1))
    allowed[is_alike] = one_of("N", "S")
    allowed[is_alike & (is_fibrillation | is_steady | is_on_time)] = one_of("N")
    if share_with_p > 0.65:
        is_early = (cycles_s < 0.8 * before_s) & (cycles_s < 0.82 * usual_s) & (after_s > 1.25 * cycles_s)
        allowed[is_alike & is_early & np.roll(is_alike, 1)] = one_of("S")
    is_odd_and_early = (likeness < _UNLIKE) & (cycles_s < 0.95 * usual_s)
    ends_ectopy = is_odd_and_early & (after_s > cycles_s)
    allowed[ends_ectopy] = one_of("S", "V")
    # An aberrant atrial beat resets the sinus node, and keeps something of the usual shape.
    is_compensated = cycles_s + after_s > 1.9 * usual_s
    is_ventricular = ends_ectopy & (is_compensated | is_fibrillation | (likeness < _WHOLLY_UNLIKE))
    starts_couplet = is_odd_and_early & np.roll(is_ventricular, -1)
    allowed[is_ventricular | starts_couplet] = one_of("V")
    return allowed


def hand_held_labels(beats: Detections, record_label: str) -> Bools:
    """(beats, OUTCOMES) for a record of CinC 2017: N normal, A fibrillation, O other or ~ too noisy.

    A normal or noisy record is taken to hold no ventricular beat. In the others, an odd, early beat
    is ventricular if it recurs and its neighbours are clean: artefact does not repeat its shape.
    """
    complexes = _unit(beats.shape[:, _COMPLEX])
    correlations = complexes @ complexes.T
    cycles_s = np.where(beats.cycle_s > 0, beats.cycle_s, np.nan)
    likeness = correlations[((correlations > _ALIKE) @ beats.cycle_s**2).argmax()]
    is_alike = (likeness > _ALIKE) & (beats.cues[:, 0] > _SURE_SCORE)
    usual_s = np.median(beats.cycle_s[is_alike]) if is_alike.any() else np.nan
    is_early = cycles_s < 0.85 * usual_s

    allowed = np.tile(ANYTHING, (len(beats), 1))
    if record_label in "N~":
        allowed[:] = one_of("N", "artefact")
        allowed[(likeness < _UNLIKE) & is_early & (beats.cues[:, 0] < _SURE_SCORE)] = one_of("artefact")
    if record_label == "N":
        allowed[is_alike] = one_of("N")
        allowed[is_alike & is_early & np.roll(is_alike, 1)] = one_of("N", "S")
    if record_label == "A":
        allowed[:] = one_of("N", "V", "artefact")
        allowed[is_alike] = one_of("N")
    if record_label == "O":
        allowed[is_alike] = one_of("N", "S")
        whole_beats = _unit(beats.shape[:, _QRS_AND_T])
        recurs = (whole_beats @ whole_beats.T > _ALIKE).sum(axis=1) > 1
        amid_clean = np.roll(is_alike, 1) & np.roll(is_alike, -1)
        has_pause = np.roll(cycles_s, -1) > 1.2 * cycles_s
        allowed[(likeness < _UNLIKE) & recurs & amid_clean & has_pause] = one_of("V")
    return allowed
