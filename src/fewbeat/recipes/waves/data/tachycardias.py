"""Real beats replayed as runs. Many patients have single ventricular beats, and few have tachycardias."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats
from fewbeat.datasets import mitdb
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked, stored
from fewbeat.recipes.waves.data.rule_labels import rule_labels
from fewbeat.recipes.waves.data.runs import one_of, surely
from fewbeat.waves.classes import OUTCOMES

_BEAT_S = np.arange(-0.2, 0.5, 1 / STORED_HZ)
_NARROW_S = 0.11
_OF_ONE_RECORD = 25
_RUN_BPM = {"V": (105, 240), "S": (140, 240)}
_LONGEST_RUN = 48


class Donor(NamedTuple):
    """A strip, (beats, OUTCOMES) the classes that its beats may have, and the class of a run made of them."""

    marked: Marked
    allowed: Bools
    run_class: str  # V from its ventricular beats, S from its narrow ones

    @property
    def beats_s(self) -> Floats:
        beats_s: Floats = self.marked.beats_s
        return beats_s[surely(self.allowed, "V")] if self.run_class == "V" else beats_s[1:-1]


class Replayed(NamedTuple):
    signal: Floats  # one lead at STORED_HZ
    beats_s: Floats
    allowed: Bools


def donors(strips: Sequence[Marked], holter_records: Sequence[str], rng: Generator) -> list[Donor]:
    """Every strip with a ventricular beat, and a third as many with narrow beats alone."""
    ventricular, narrow = [], []
    for strip in strips:
        assert strip.spans is not None
        allowed = rule_labels(strip)
        if surely(allowed, "V").any():
            ventricular.append(Donor(strip, allowed, "V"))
        elif np.median(np.diff(strip.spans["QRS"])) < _NARROW_S and not allowed[1:-1, 2].any():
            narrow.append(Donor(strip, allowed, "S"))
    for record in map(mitdb.load, holter_records):
        signal, inner = stored(record.recording), np.abs(record.beats_s - 900) < 890
        for time_s in rng.permutation(record.beats_s[(record.labels == "V") & inner])[:_OF_ONE_RECORD]:
            start_s = int(time_s) - 5
            near = np.abs(record.beats_s - start_s - 5) < 4.7
            leads = signal[:, start_s * STORED_HZ : (start_s + 10) * STORED_HZ]
            strip = Marked(leads, record.beats_s[near] - start_s, None, (0, 10))
            if near.sum() > 3:
                ventricular.append(Donor(strip, record.labels[near, None] == OUTCOMES, "V"))
    return ventricular + narrow[: len(ventricular) // 3]


def replay(donor: Donor, duration_s: float, rng: Generator, shortest: int = 4) -> Replayed:
    """One of the donor's beats as a run of `shortest` or more, amid the donor's own rhythm or alone."""
    row = max(0, int(rng.integers(-1, len(donor.marked.signal))))  # the first lead twice as often
    lead = donor.marked.signal[row].astype(np.float32)
    lead_s = np.arange(len(lead)) / STORED_HZ
    time_s = np.arange(round(duration_s * STORED_HZ)) / STORED_HZ
    cycle_s = 60 / rng.uniform(*_RUN_BPM[donor.run_class])
    run_s = _run_times(cycle_s, duration_s, rng)
    host_s = donor.marked.beats_s
    is_alone = rng.random() < 0.4
    if is_alone:
        run_s -= cycle_s * rng.uniform(1, 2)
        before_s = after_s = host_s[:0]
        host = np.zeros(len(time_s))
    else:
        before_s = host_s[: rng.integers(2, len(host_s))]
        count = int(shortest * (_LONGEST_RUN / shortest) ** rng.random() ** 2)
        run_s = before_s[-1] + rng.uniform(0.34, 0.6) + (run_s - run_s[0])[:count]
        shift_s = run_s[-1] + rng.uniform(0.6, 1.3) - host_s[1]
        after_s = host_s[1:] + shift_s
        fade_out = np.interp(time_s - before_s[-1], (0.25, 0.42), (1, 0))
        fade_in = np.interp(time_s - after_s[0], (-0.4, -0.25), (0, 1))
        host = fade_out * np.interp(time_s, lead_s, lead) + fade_in * np.interp(
            time_s - shift_s, lead_s, lead
        )
        host = host[: round((lead_s[-1] + shift_s) * STORED_HZ)]
    shapes = [np.interp(_BEAT_S + rng.choice(donor.beats_s), lead_s, lead) for _ in range(2)]
    signal = host + _train(shapes, run_s, cycle_s, time_s[: len(host)], donor.run_class == "V", rng)
    beats_s = np.concatenate([before_s, run_s, after_s])
    # Without its onset, a run of narrow beats may as well be sinus tachycardia.
    run_classes = ("N", "S") if is_alone and donor.run_class == "S" else (donor.run_class,)
    in_run = np.tile(one_of(*run_classes), (len(run_s), 1))
    allowed = np.vstack([donor.allowed[: len(before_s)], in_run, donor.allowed[1 : 1 + len(after_s)]])
    inside = (beats_s > 0) & (beats_s < len(signal) / STORED_HZ - 0.02)
    return Replayed(signal, beats_s[inside], allowed[inside])


def _run_times(cycle_s: float, duration_s: float, rng: Generator) -> Floats:
    """More beats than fill the duration, with a slow sway and some jitter."""
    beats = np.arange(int(duration_s / cycle_s) + 8)
    sway = rng.uniform(0, 0.04) * np.sin(rng.uniform(0.1, 0.8) * beats)
    return np.cumsum(cycle_s * rng.normal(1 + sway, rng.choice((0.005, 0.02, 0.06))))


def _train(
    shapes: list[Floats], run_s: Floats, cycle_s: float, time_s: Floats, is_ventricular: bool, rng: Generator
) -> Floats:
    """At a fast rate the T wave comes sooner, and a ventricular complex widens."""
    width = rng.uniform(0.95, 1.4) if is_ventricular else rng.uniform(0.8, 1.05)
    end_s = 0.1 * width + 0.4 * min(1.0, (cycle_s / 0.7) ** rng.uniform(0.4, 0.9))
    warped_s = np.interp(_BEAT_S, (-0.2, 0.1, 0.5), (-0.2 * width, 0.1 * width, end_s))
    taper = np.interp(_BEAT_S, (-0.13, -0.08, 0.36, 0.5), (0, 1, 1, 0))
    first, second = ((shape - shape[np.abs(_BEAT_S + 0.11) < 0.02].mean()) * taper for shape in shapes)
    turning = rng.uniform(0, 0.25) * np.sin(rng.uniform(0.2, 0.9) * np.arange(len(run_s)))
    signal = np.zeros(len(time_s))
    for beat_s, turn in zip(run_s, turning, strict=True):
        near = slice(*np.searchsorted(time_s, beat_s + warped_s[[0, -1]]))
        shape = rng.normal(1, 0.05) * first + turn * second
        signal[near] += np.interp(time_s[near] - beat_s, warped_s, shape)
    during = np.interp(time_s, (run_s[0] - 0.2, run_s[0] + 0.2, run_s[-1], run_s[-1] + 0.4), (0, 1, 1, 0))
    centred: Floats = signal - during * np.trapezoid(first, warped_s) / cycle_s  # as a high-pass filter would
    return centred
