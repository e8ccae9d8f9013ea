"""Beat classes for unlabelled strips, by rules that several leads make safe, for one lead to learn."""

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked
from fewbeat.signal.peaks import around
from fewbeat.waves.beats import CLASSES

_QRS_REACH = round(0.09 * STORED_HZ)
_SHIFTS = range(-3, 4)
_ALIKE, _UNLIKE = 0.93, 0.8  # correlations with the patient's own complex, over all leads


def one_of(*names: str) -> Bools:
    return np.isin(CLASSES, names)


def surely(allowed: Bools, name: str) -> Bools:
    """The beats that may have no other class."""
    is_sure: Bools = (allowed == one_of(name)).all(axis=1)
    return is_sure


def rule_labels(marked: Marked) -> Bools:
    """(beats, 5) which classes each beat may have. A doubtful one is allowed several."""
    assert marked.spans is not None
    cycles = np.diff(marked.beats_s, prepend=np.nan)
    return _allowed(_likeness(marked, cycles), cycles, len(marked.spans["P"]) / len(cycles))


def _likeness(marked: Marked, cycles: Floats) -> Floats:
    """Each complex's correlation with the one whose kind ends the longest cycles. NaN at the edges."""
    middles = np.rint(marked.beats_s * STORED_HZ).astype(int)

    def complexes(shift: int) -> Floats:
        cut = np.stack(
            [around(lead, middles + shift, _QRS_REACH, _QRS_REACH) for lead in marked.signal], axis=1
        )
        flat: Floats = (cut - cut.mean(axis=2, keepdims=True, dtype=np.float32)).reshape(len(middles), -1)
        units: Floats = flat / np.sqrt((flat**2).sum(axis=1, keepdims=True))
        return units

    alike = np.max([complexes(0) @ complexes(shift).T for shift in _SHIFTS], axis=0)
    own = ((alike > _ALIKE) @ np.nan_to_num(cycles) ** 2).argmax()
    inside = (middles > _QRS_REACH) & (middles < marked.signal.shape[1] - _QRS_REACH)
    return np.where(inside, alike[own], np.nan)


def _allowed(likeness: Floats, cycles: Floats, share_with_p: float) -> Bools:
    before, after = np.roll(cycles, 1), np.roll(cycles, -1)
    own = likeness > _ALIKE
    usual = np.median(cycles[1:][own[1:]]) if own[1:].any() else np.nan
    allowed = np.tile(one_of("N", "S", "V", "F", "Q"), (len(cycles), 1))
    allowed[own] = one_of("N", "S")
    steps = np.abs(np.log(cycles / before))[2:]
    fibrillation = share_with_p < 0.3 and np.median(steps) > 0.08
    steady = steps.max() < 0.15 and (usual > 0.45 or share_with_p > 0.8)
    allowed[own & (fibrillation | steady | ((cycles > 0.95 * usual) & (usual > 0.5)))] = one_of("N")
    if share_with_p > 0.65:
        early = (cycles < 0.8 * before) & (cycles < 0.82 * usual) & (after > 1.25 * cycles)
        allowed[own & early & np.roll(own, 1)] = one_of("S")
    allowed[(likeness < _UNLIKE) & (cycles < 0.95 * usual) & (after > cycles)] = one_of("V")
    return allowed
