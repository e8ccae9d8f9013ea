"""Real beats replayed as runs. Many patients have single ventricular beats, and few have tachycardias."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats
from fewbeat.datasets import mitdb
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked, stored
from fewbeat.recipes.waves.data.rule_labels import one_of, rule_labels, surely
from fewbeat.waves.beats import CLASSES

_BEAT_S = np.arange(-0.2, 0.5, 1 / STORED_HZ)
_NARROW_S = 0.11
_OF_ONE_RECORD = 25


class Donor(NamedTuple):
    """A strip, (beats, 5) the classes that its beats may have, and the class of a run made of them."""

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
                ventricular.append(Donor(strip, record.labels[near, None] == CLASSES, "V"))
    return ventricular + narrow[: len(ventricular) // 3]


def replay(donor: Donor, duration_s: float, rng: Generator) -> Replayed:
    """One of the donor's beats as a run of four or more, amid the donor's own rhythm or alone."""
    lead = donor.marked.signal[max(0, int(rng.integers(-1, len(donor.marked.signal))))].astype(np.float32)
    own_s, time_s = np.arange(len(lead)) / STORED_HZ, np.arange(round(duration_s * STORED_HZ)) / STORED_HZ
    cycle_s = 60 / (rng.uniform(105, 240) if donor.run_class == "V" else rng.uniform(140, 240))
    sway = rng.uniform(0, 0.04) * np.sin(rng.uniform(0.1, 0.8) * np.arange(int(duration_s / cycle_s) + 8))
    run_s = np.cumsum(cycle_s * rng.normal(1 + sway, rng.choice((0.005, 0.02, 0.06))))
    host_s, host = donor.marked.beats_s, np.zeros(len(time_s))
    if rng.random() < 0.4:
        run_s, before_s, after_s = run_s - cycle_s * rng.uniform(1, 2), host_s[:0], host_s[:0]
    else:
        before_s = host_s[: rng.integers(2, len(host_s))]
        run_s = before_s[-1] + rng.uniform(0.34, 0.6) + (run_s - run_s[0])[: int(4 * 12 ** rng.random() ** 2)]
        shift_s = run_s[-1] + rng.uniform(0.6, 1.3) - host_s[1]
        after_s = host_s[1:] + shift_s
        host += np.interp(time_s, own_s, lead) * np.interp(time_s - before_s[-1], (0.25, 0.42), (1, 0))
        host += np.interp(time_s - shift_s, own_s, lead) * np.interp(
            time_s - after_s[0], (-0.4, -0.25), (0, 1)
        )
        host = host[: round((own_s[-1] + shift_s) * STORED_HZ)]
    shapes = [np.interp(_BEAT_S + rng.choice(donor.beats_s), own_s, lead) for _ in range(2)]
    signal = host + _train(shapes, run_s, cycle_s, time_s[: len(host)], donor.run_class == "V", rng)
    beats_s = np.concatenate([before_s, run_s, after_s])
    in_run = np.tile(one_of(donor.run_class), (len(run_s), 1))
    allowed = np.vstack([donor.allowed[: len(before_s)], in_run, donor.allowed[1 : 1 + len(after_s)]])
    inside = (beats_s > 0) & (beats_s < len(signal) / STORED_HZ - 0.02)
    return Replayed(signal, beats_s[inside], allowed[inside])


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
