"""Simulated rhythms as material for the beat classifier."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.datasets.simulator import RHYTHMS, Beat, Timing, draw_timing, simulate
from fewbeat.datasets.simulator.heart import Lobes
from fewbeat.datasets.simulator.rhythms import add_ventricular_beats
from fewbeat.recipes.waves.data.marked import STORED_HZ
from fewbeat.recipes.waves.data.runs import Labelled, one_of
from fewbeat.recipes.waves.data.simulated import Template, varied_heart
from fewbeat.waves.classes import OUTCOMES

_SIMULATED_S = 60.0
_OFTEN = {
    "atrial-ectopy": 5,
    "atrial-runs": 4,
    "atrial-fibrillation": 5,
    "ventricular-ectopy": 4,
    "sinus-arrhythmia": 2,
    "sinus-tachycardia": 2,
}
_RHYTHM_URN = [name for name in RHYTHMS for _ in range(_OFTEN.get(name, 1))]
_UNUSUAL_BPM = {
    "atrial-runs": (25, 45),  # a sick sinus node: runs and long pauses take turns
    "sinus-tachycardia": (140, 230),
}
_FAST_SINUS_BPM = (105, 230)
_PAROXYSMS = (
    *("atrial-fibrillation", "atrial-flutter") * 2,
    *("svt", "atrial-tachycardia", "ventricular-tachycardia", "junctional", "paced"),
)


def steady_rhythm(template: Template | None, rng: Generator) -> Labelled:
    """A minute of one rhythm, played with a real beat or wholly simulated."""
    rhythm = str(rng.choice(_RHYTHM_URN))
    bpm = None
    if rhythm in _UNUSUAL_BPM and rng.random() < 0.5:
        bpm = rng.uniform(*_UNUSUAL_BPM[rhythm])
    timing = draw_timing(rhythm, _SIMULATED_S, rng, bpm)
    if not rhythm.startswith(("ventricular", "svt")) and rng.random() < 0.25:
        timing = add_ventricular_beats(timing, rng)
    # Without its onset, one lead cannot tell atrial from sinus tachycardia, and seldom re-entry.
    may_be_sinus = rhythm == "atrial-tachycardia" or (rhythm == "svt" and rng.random() < 0.7)
    return _played(timing, template, one_of("N", "S") if may_be_sinus else one_of("S"), rng)


def fast_sinus_rhythm(template: Template | None, rng: Generator) -> Labelled:
    """As in fever, exercise or infancy. Its P waves ride on the T waves, and its complexes may be broad."""
    timing = draw_timing("sinus-tachycardia", _SIMULATED_S, rng, rng.uniform(*_FAST_SINUS_BPM))
    if rng.random() < 0.2:
        timing = add_ventricular_beats(timing, rng)
    return _played(timing, template, one_of("S"), rng)


def changing_rhythm(template: Template | None, rng: Generator) -> Labelled:
    """Sinus rhythm that turns into another or back, or whose conduction fails now and then."""
    sinus = draw_timing("sinus", _SIMULATED_S, rng, rng.uniform(50, 105))
    if rng.random() < 0.4:
        return _played(_intermittent_block(sinus, rng), template, one_of("N"), rng)
    other = draw_timing(str(rng.choice(_PAROXYSMS)), _SIMULATED_S, rng)
    first, second = (sinus, other) if rng.random() < 0.6 else (other, sinus)
    return _played(_spliced(first, second, rng.uniform(5, 40)), template, one_of("S"), rng)


def _intermittent_block(sinus: Timing, rng: Generator) -> Timing:
    """Spells of AV block, of bundle-branch block, or of one and then the other."""
    count = len(sinus.beats_s)
    in_spell = np.cumsum(rng.random(count) < rng.uniform(0.04, 0.2)) % 2 == 1
    drops, widens = ((True, False), (True, True), (False, True))[rng.integers(3)]
    kept = ~(drops & in_spell & (np.arange(count) % rng.choice((2, 2, 3)) == 0))
    kind = np.where(widens & ~in_spell, Beat.ABERRANT, Beat.CONDUCTED)
    return replace(sinus, beats_s=sinus.beats_s[kept], beat_kind=kind[kept])


def _spliced(first: Timing, second: Timing, time_s: float) -> Timing:
    """The second rhythm takes over one of its own cycles after a beat of the first."""
    last_s = first.beats_s[first.beats_s < time_s][-1]
    shift_s = last_s - second.beats_s[second.beats_s < time_s][-1]

    def joined(times: str, kinds: str) -> tuple[Floats, Ints]:
        early_s, late_s = getattr(first, times), getattr(second, times) + shift_s
        kept = np.r_[early_s < last_s + 0.01, late_s > last_s + 0.15]
        return np.r_[early_s, late_s][kept], np.r_[getattr(first, kinds), getattr(second, kinds)][kept]

    return Timing(*joined("atrial_s", "atrial_kind"), *joined("beats_s", "beat_kind"))


def _played(timing: Timing, template: Template | None, in_place_of_s: Bools, rng: Generator) -> Labelled:
    if template:
        made = template.play(timing, _SIMULATED_S, rng)
    else:
        heart, lead = varied_heart(rng), str(rng.choice(("II",) * 8 + STANDARD_LEADS))
        if rng.random() < 0.3:  # a focus near the sinus node
            sinus, _, *others = heart.atrial
            near = Lobes(sinus.shares, sinus.heights * rng.uniform(0.3, 1.4, (2, 1)))
            heart = replace(heart, atrial=(sinus, near, *others))
        made = simulate(timing, heart, duration_s=_SIMULATED_S, fs=STORED_HZ, leads=[lead], seed=rng)
    allowed = made.labels[:, None] == OUTCOMES
    allowed[made.labels == "S"] = in_place_of_s
    return Labelled(made.recording, made.beats_s, allowed)
