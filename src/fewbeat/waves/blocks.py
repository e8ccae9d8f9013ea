"""Walking through a recording of any length in constant memory, as the networks want to see it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.card import Conditioning
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.signal.conditioning import condition
from fewbeat.signal.peaks import runs

RATE_HZ = 100
CONDITIONING = Conditioning(RATE_HZ, highpass_hz=0.5, lowpass_hz=40.0)

# Both are multiples of 4 s, so that a network's strides fall on the same samples in every block.
BLOCK_S = 240
_MARGIN_S = 12
_SLOWEST_RATE_HZ = 50
_FLAT_S = 0.5
_SHORTEST_GAP_S = 0.06  # a straight line across a shorter one does no harm
_SMALLEST_LEVEL_MV = 0.08  # so that a quiet baseline is not blown up into beats
_LEVEL_REACH_S = 5
_TALLEST = 5.0
# Where beats are easiest to see, with unlike views first. Any other lead follows, in the file's order.
_PREFERRED = ("II", "V5", "V2", "I", "aVF", "V1", "V4", "V6", "V3", "III", "aVR", "aVL")


@dataclass(frozen=True)
class Block:
    """Some minutes of a recording, with a margin on each side that belongs to its neighbours."""

    samples: Floats  # as recorded
    fs: float
    start_s: float
    own_s: tuple[float, float]  # its start and end without the margins

    def view(self, rows: list[int]) -> tuple[Floats, Bools]:
        """Those leads at RATE_HZ with QRS complexes about 1 tall, and where each has no signal."""
        raw = self.samples[rows]
        missing = _missing(raw, self.fs)
        signal = condition(np.where(missing, np.nan, raw) if missing.any() else raw, self.fs, CONDITIONING)
        dead = np.zeros(signal.shape, bool)
        for row in np.flatnonzero(missing.any(axis=1)):
            for start, stop in np.column_stack(runs(missing[row])) / self.fs:
                if stop - start >= _SHORTEST_GAP_S or start == 0:
                    dead[row, round(start * RATE_HZ) : round(stop * RATE_HZ)] = True
        return level(signal, dead), dead

    def seconds(self, positions: Floats | Ints) -> Floats:
        return self.start_s + positions / RATE_HZ

    def owns(self, time_s: Floats) -> Bools:
        return (time_s >= self.own_s[0]) & (time_s < self.own_s[1])


def blocks(recording: Recording) -> Iterator[Block]:
    fs = recording.fs
    if fs < _SLOWEST_RATE_HZ:
        raise FewbeatError(
            f"Finding beats takes {_SLOWEST_RATE_HZ} Hz or more, not {fs:g}. Check the sampling rate."
        )
    if recording.duration_s < _FLAT_S:
        return
    for first_s in range(0, int(np.ceil(recording.duration_s)), BLOCK_S):
        last_s = first_s + BLOCK_S
        start = round(max(first_s - _MARGIN_S, 0) * fs)
        stop = round((last_s + _MARGIN_S) * fs)
        yield Block(recording.samples(start, stop), fs, start / fs, (first_s, last_s))


def preferred_rows(leads: list[str]) -> list[int]:
    """The rows of a recording, best lead first."""
    ranks = [_PREFERRED.index(name) if name in _PREFERRED else len(_PREFERRED) for name in leads]
    return sorted(range(len(leads)), key=ranks.__getitem__)


def level(signal: Floats, dead: Bools | None = None) -> Floats:
    """Divide (leads, samples) at RATE_HZ by the usual height of the complexes nearby.

    The span of three seconds holds a complex even at 20 a minute; a median of those ignores artefacts.
    """
    starts = np.arange(0, signal.shape[1], RATE_HZ)
    seconds = np.arange(len(starts))
    spans = np.maximum.reduceat(signal, starts, axis=1) - np.minimum.reduceat(signal, starts, axis=1)
    spans = spans.take(seconds[:, None] + (-1, 0, 1), axis=1, mode="clip").max(axis=2)
    if dead is not None and dead.any():
        for span, live in zip(spans, ~np.logical_and.reduceat(dead, starts, axis=1), strict=True):
            span[:] = np.interp(seconds, seconds[live], span[live]) if live.any() else 1.0
    mirrored = np.abs(seconds[:, None] + np.arange(-_LEVEL_REACH_S, _LEVEL_REACH_S + 1))
    mirrored = np.minimum(mirrored, 2 * seconds[-1] - mirrored)
    nearby = spans.take(mirrored, axis=1, mode="clip")  # (leads, seconds, neighbours)
    medians = np.sort(nearby, axis=2)[..., _LEVEL_REACH_S]
    heights = np.maximum(medians, _SMALLEST_LEVEL_MV)
    time = np.arange(signal.shape[1]) - RATE_HZ / 2
    scale = np.array([np.interp(time, starts, height) for height in heights], np.float32)
    return (signal / scale).clip(-_TALLEST, _TALLEST)


def _missing(raw: Floats, fs: float) -> Bools:
    """Gaps, and stretches where a lead stands still: the steps into those would pass for beats."""
    missing: Bools = ~np.isfinite(raw)
    still = raw[:, 1:] == raw[:, :-1]
    shortest = round(_FLAT_S * fs)
    suspect = np.logical_and.reduceat(still, np.arange(0, still.shape[1], shortest // 2), axis=1)
    for row in np.flatnonzero(suspect.any(axis=1)):
        edges = np.column_stack(runs(still[row]))
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= shortest]:
            missing[row, start : stop + 1] = True
    return missing
