"""When the atria and the ventricles fire in each rhythm. Shapes are not known here."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError

_LEAD_IN_S = 3.0  # a schedule starts before the recording and ends after it
_REFRACTORY_S = 0.2


class Atrial(IntEnum):
    SINUS = 0
    ECTOPIC = 1
    RETROGRADE = 2
    FLUTTER = 3
    FIBRILLATION = 4


class Beat(IntEnum):
    CONDUCTED = 0  # through the patient's own conduction system, as are the next two
    JUNCTIONAL = 1
    ATRIAL_ECTOPIC = 2
    ABERRANT = 3  # an early atrial beat that finds a bundle branch still refractory
    VENTRICULAR = 4
    SECOND_FOCUS = 5
    FUSION = 6
    PACED = 7


AAMI_CLASS = np.array(list("NNSSVVFQ"))  # indexed by Beat


@dataclass(frozen=True)
class Timing:
    """Onsets in seconds, in order, of every atrial wave (conducted or not) and of every QRS complex.

    They run from a few seconds before 0 to a few after the end, so that the edges are complete.
    """

    atrial_s: Floats
    atrial_kind: Ints  # of Atrial
    beats_s: Floats
    beat_kind: Ints  # of Beat


def draw_timing(rhythm: str, duration_s: float, rng: Generator, bpm: float | None = None) -> Timing:
    """Draw one patient's rhythm.

    `bpm` replaces the drawn rate of the leading pacemaker: the atria's in flutter, atrial tachycardia
    and the AV blocks, and the ventricles' mean in fibrillation.
    """
    if rhythm not in RHYTHMS:
        raise FewbeatError(f"There is no simulated rhythm {rhythm!r}. Choose from: {', '.join(RHYTHMS)}.")
    draw, slowest, fastest = RHYTHMS[rhythm]
    cycle_s = 60 / (bpm or slowest * (fastest / slowest) ** rng.random())
    return draw(rng, duration_s + _LEAD_IN_S, cycle_s)


def _timing(atrial_s: Floats, atrial_kind: Ints | int, beats_s: Floats, beat_kind: Ints | int) -> Timing:
    atrial, beats = np.argsort(atrial_s), np.argsort(beats_s)
    return Timing(
        atrial_s[atrial],
        np.full(len(atrial), atrial_kind)[atrial],
        beats_s[beats],
        np.full(len(beats), beat_kind)[beats],
    )


def _clock(rng: Generator, end_s: float, cycle_s: float, swing: float | None = None) -> Floats:
    """A pacemaker's ticks. Breathing and slower reflexes vary the cycle by about the share `swing`."""
    if swing is None:
        swing = rng.uniform(0.003, 0.03) * min(1.0, cycle_s / 0.8) ** 2
    time = np.arange(int(1.1 * (end_s + _LEAD_IN_S) / cycle_s) + 3) * cycle_s
    breath, reflex = np.sin(2 * np.pi * (time / rng.uniform((3.5, 9), (7, 40))[:, None] + rng.random((2, 1))))
    cycles = cycle_s * (1 + swing * (breath + 0.5 * reflex + 0.25 * rng.standard_normal(len(time))))
    ticks: Floats = np.cumsum(cycles) - _LEAD_IN_S - (1 + rng.random()) * cycle_s
    return ticks[ticks < end_s]


def _pr(rng: Generator, cycle_s: float) -> float:
    return float(rng.uniform(0.13, 0.195) * min(1.0, cycle_s / 0.7) ** 0.4)


def _sinus(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s)
    return _timing(atrial, Atrial.SINUS, atrial + _pr(rng, cycle_s), Beat.CONDUCTED)


def _sinus_arrhythmia(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s, swing=rng.uniform(0.08, 0.18))
    return _timing(atrial, Atrial.SINUS, atrial + _pr(rng, cycle_s), Beat.CONDUCTED)


def _pauses(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s)
    arrests = np.arange(len(atrial)) % rng.integers(5, 9) == rng.integers(5)
    atrial = atrial + np.cumsum(arrests * rng.uniform(0.9, 2.2, len(atrial)))
    return _timing(atrial, Atrial.SINUS, atrial + _pr(rng, cycle_s), Beat.CONDUCTED)


def _fibrillation(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    count = int(1.5 * (end_s + _LEAD_IN_S) / cycle_s) + 5
    refractory_s = max(0.24, rng.uniform(0.5, 0.7) * cycle_s)
    waits = rng.gamma(3.0, max(cycle_s - refractory_s, 0.03) / 3, count)
    beats = np.cumsum(refractory_s + waits) - _LEAD_IN_S
    atrial = _clock(rng, end_s, rng.uniform(0.12, 0.19), swing=0.0)
    atrial = atrial + np.cumsum(rng.normal(0, 0.02, len(atrial)))
    return _timing(atrial, Atrial.FIBRILLATION, beats[beats < end_s], Beat.CONDUCTED)


def _through_av_node(rng: Generator, atrial: Floats, ratio: int, varying: bool) -> Floats:
    """The times at which every `ratio`-th atrial wave, or a varying number, has crossed the AV node."""
    steps = ratio + varying * rng.choice(3, len(atrial), p=(0.5, 0.25, 0.25))
    passed = np.cumsum(steps) - steps[0]
    kept = passed < len(atrial)
    recovery = 0.08 / steps[kept]  # the less rest the node had, the slower it conducts
    crossed: Floats = atrial[passed[kept]] + recovery + varying * rng.normal(0, 0.01, kept.sum())
    return crossed


def _flutter(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s, swing=0.004)
    ratio, varying = ((2, False), (2, True), (3, False), (4, False))[rng.choice(4, p=(0.35, 0.4, 0.1, 0.15))]
    beats = _through_av_node(rng, atrial, ratio, varying) + rng.uniform(0.12, 0.3)
    return _timing(atrial, Atrial.FLUTTER, beats, Beat.CONDUCTED)


def _atrial_tachycardia(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s, swing=rng.uniform(0.003, 0.03))
    ratio = 2 if cycle_s < rng.uniform(0.28, 0.38) else 1
    beats = _through_av_node(rng, atrial, ratio, rng.random() < 0.25) + rng.uniform(0.05, 0.12)
    return _timing(atrial, Atrial.ECTOPIC, beats, Beat.ATRIAL_ECTOPIC if ratio == 1 else Beat.CONDUCTED)


def _reentry(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    """The atria follow at once in nodal re-entry, and within the ST segment over an accessory path."""
    beats = _clock(rng, end_s, cycle_s, swing=0.004)
    delay_s = rng.uniform(0.0, 0.05) if rng.random() < 0.65 else rng.uniform(0.09, 0.14)
    return _timing(beats + delay_s, Atrial.RETROGRADE, beats, Beat.ATRIAL_ECTOPIC)


def _junctional(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    beats = _clock(rng, end_s, cycle_s, swing=0.006)
    return _timing(beats + rng.choice((-0.09, 0.0, 0.01, 0.1)), Atrial.RETROGRADE, beats, Beat.JUNCTIONAL)


def _ventricular_tachycardia(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, rng.uniform(0.55, 0.9))
    return _timing(atrial, Atrial.SINUS, _clock(rng, end_s, cycle_s, swing=0.01), Beat.VENTRICULAR)


def _first_degree(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    atrial = _clock(rng, end_s, cycle_s)
    return _timing(atrial, Atrial.SINUS, atrial + rng.uniform(0.22, 0.36), Beat.CONDUCTED)


def _second_degree(rng: Generator, end_s: float, cycle_s: float, wenckebach: bool) -> Timing:
    atrial = _clock(rng, end_s, cycle_s)
    group = rng.integers(3, 7) if wenckebach else rng.choice((2, 2, 3, 4, 5))
    place = np.arange(len(atrial)) % group
    pr = rng.uniform(0.15, 0.22) + wenckebach * rng.uniform(0.12, 0.2) * (1 - 0.55**place)
    return _timing(atrial, Atrial.SINUS, (atrial + pr)[place < group - 1], Beat.CONDUCTED)


def _third_degree(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    escape, bpm = (Beat.JUNCTIONAL, (38, 52)) if rng.random() < 0.55 else (Beat.VENTRICULAR, (24, 40))
    beats = _clock(rng, end_s, 60 / rng.uniform(*bpm), swing=0.005)
    return _timing(_clock(rng, end_s, cycle_s), Atrial.SINUS, beats, escape)


def _paced(rng: Generator, end_s: float, cycle_s: float) -> Timing:
    if rng.random() < 0.4:  # tracking the sinus node
        atrial = _clock(rng, end_s, cycle_s)
        return _timing(atrial, Atrial.SINUS, atrial + rng.uniform(0.15, 0.22), Beat.PACED)
    atria = (_fibrillation if rng.random() < 0.5 else _sinus)(rng, end_s, rng.uniform(0.65, 1.0))
    return _timing(atria.atrial_s, atria.atrial_kind, _clock(rng, end_s, cycle_s, swing=0.0), Beat.PACED)


def _early_beats(rng: Generator, count: int, every: int | None, longest_run: int) -> Ints:
    """How many early beats follow each of `count` sinus beats: in a fixed pattern, or by chance."""
    if every:
        early: Ints = (np.arange(count) % (every - 1) == 0).astype(int)
        return early
    chosen = rng.random(count) < rng.uniform(0.05, 0.25 if longest_run < 3 else 0.9)
    chosen[rng.integers(5, 8) % count] = True  # so that a short strip shows one
    runs = rng.integers(2, longest_run + 1, count) if longest_run > 2 else 1 + (rng.random(count) < 0.1)
    return chosen * runs


def _atrial_ectopy(
    rng: Generator, end_s: float, cycle_s: float, every: int | None = None, longest_run: int = 2
) -> Timing:
    """Early atrial beats reset the sinus node, and may suppress it for a while."""
    cycles = np.diff(_clock(rng, end_s + 3 * cycle_s, cycle_s))
    runs = _early_beats(rng, len(cycles), every, longest_run)
    early = np.ones(len(cycles) + runs.sum(), bool)
    early[np.cumsum(runs + 1) - runs - 1] = False
    waits = np.empty(len(early))
    waits[~early] = cycles * np.where(np.roll(runs, 1) > 0, rng.uniform(1.0, 1.3), 1.0)
    coupling_s = max(0.33, min(cycle_s, 1.15) * rng.uniform(0.5, 0.8))
    waits[early] = coupling_s * rng.normal(1, rng.uniform(0.01, 0.07), early.sum())
    atrial = np.cumsum(waits) - waits[0] - _LEAD_IN_S - rng.random() * cycle_s
    pr = _pr(rng, cycle_s) + early * rng.uniform(-0.025, 0.03)
    aberrant = (waits < 0.5) & (rng.random(len(early)) < rng.choice((0.0, 0.0, 0.0, 0.3)))
    kind = np.where(early, np.where(aberrant, Beat.ABERRANT, Beat.ATRIAL_ECTOPIC), Beat.CONDUCTED)
    return _timing(atrial, np.where(early, Atrial.ECTOPIC, Atrial.SINUS), atrial + pr, kind)


def add_ventricular_beats(
    timing: Timing, rng: Generator, every: int | None = None, longest_run: int = 2
) -> Timing:
    """Add early ventricular beats. The atria carry on, so the beats that they block leave a pause."""
    conducted_s = timing.beats_s
    cycle_s = float(np.median(np.diff(conducted_s)))
    runs = _early_beats(rng, len(conducted_s), every and every + 1, longest_run)
    coupling_s = max(0.3, min(cycle_s, 1.0) * rng.uniform(0.5, 0.75))
    run_cycle_s, second_focus = rng.uniform(0.32, 0.55), rng.choice((0.0, 0.0, 0.3))
    late = 0.0 if every else rng.choice((0.0, 0.0, 0.3))
    blocked_s = max(0.36, (0.55 if every else rng.uniform(0.4, 0.7)) * cycle_s, cycle_s - coupling_s + 0.1)
    beats: list[tuple[float, int]] = []
    free_s = -np.inf
    for time, kind, run in zip(conducted_s.tolist(), timing.beat_kind.tolist(), runs.tolist(), strict=True):
        if time < free_s:
            continue
        if run and rng.random() < late:  # late enough to meet the conducted beat
            beats.append((time - rng.uniform(0.01, 0.04), Beat.FUSION))
            continue
        beats.append((time, kind))
        focus = Beat.SECOND_FOCUS if run and rng.random() < second_focus else Beat.VENTRICULAR
        for place in range(run):
            time += (run_cycle_s if place else coupling_s) * rng.normal(1, 0.03)
            beats.append((time, focus))
        free_s = time + (blocked_s if run else _REFRACTORY_S)
    times, kinds = np.array(beats).T
    return _timing(timing.atrial_s, timing.atrial_kind, times, kinds.astype(int))


def _ventricular_ectopy(
    rng: Generator, end_s: float, cycle_s: float, every: int | None = None, longest_run: int = 2
) -> Timing:
    return add_ventricular_beats(_sinus(rng, end_s, cycle_s), rng, every, longest_run)


# Name: how it is drawn, and the range of its leading pacemaker's rate a minute.
RHYTHMS: dict[str, tuple[Callable[[Generator, float, float], Timing], float, float]] = {
    "sinus": (_sinus, 61, 98),
    "sinus-bradycardia": (_sinus, 38, 58),
    "sinus-tachycardia": (_sinus, 102, 155),
    "sinus-arrhythmia": (_sinus_arrhythmia, 55, 85),
    "sinus-pauses": (_pauses, 55, 85),
    "atrial-fibrillation": (_fibrillation, 55, 165),
    "atrial-flutter": (_flutter, 230, 330),
    "atrial-tachycardia": (_atrial_tachycardia, 110, 220),
    "svt": (_reentry, 140, 230),
    "junctional": (_junctional, 40, 90),
    "atrial-ectopy": (_atrial_ectopy, 50, 105),
    "atrial-bigeminy": (partial(_atrial_ectopy, every=2), 55, 90),
    "atrial-runs": (partial(_atrial_ectopy, longest_run=8), 35, 90),
    "ventricular-ectopy": (_ventricular_ectopy, 50, 110),
    "ventricular-bigeminy": (partial(_ventricular_ectopy, every=2), 60, 100),
    "ventricular-trigeminy": (partial(_ventricular_ectopy, every=3), 60, 100),
    "ventricular-runs": (partial(_ventricular_ectopy, longest_run=6), 60, 100),
    "ventricular-tachycardia": (_ventricular_tachycardia, 120, 220),
    "av-block-1": (_first_degree, 50, 90),
    "av-block-2-wenckebach": (partial(_second_degree, wenckebach=True), 60, 95),
    "av-block-2-mobitz": (partial(_second_degree, wenckebach=False), 60, 100),
    "av-block-3": (_third_degree, 65, 105),
    "paced": (_paced, 58, 85),
}
