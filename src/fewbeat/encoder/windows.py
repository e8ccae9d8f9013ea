"""From a recording to what an encoder takes. Training and use both come through here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import STANDARD_LEADS, complete_limb_leads
from fewbeat.core.parallel import chunked
from fewbeat.core.recording import Recording
from fewbeat.signal.conditioning import condition
from fewbeat.signal.gaps import level_gaps, mark_padding
from fewbeat.signal.quality import assess_all

# Every encoder takes these channels, in mV. An absent lead is all zeros, and so is a gap.
UNKNOWN = "unknown"
CHANNELS = (*STANDARD_LEADS, UNKNOWN)
# Where a rhythm is easiest to read, best first.
RHYTHM_ORDER = ("II", UNKNOWN, "aVF", "I", "V5", "V1", "III", "V6", "V4", "V2", "V3", "aVL", "aVR")
_ENOUGH_STANDARD_LEADS = 3
_SAMPLES_AT_ONCE = 300_000
_NO_VIEWS: Floats = np.empty((0, len(CHANNELS), 0), np.float32)


@dataclass(frozen=True)
class Window:
    start_s: float
    end_s: float
    views: Floats  # (views, CHANNELS, samples); no view if no lead is usable
    flags: tuple[str, ...]


class Stretch(NamedTuple):
    signal: Floats
    fs: float
    leads: Sequence[str]
    start_s: float = 0.0


def cut_windows(recording: Recording, conditioning: Conditioning, window_s: float) -> Iterator[Window]:
    """Tile a recording of any length in constant memory."""
    return make_windows(cut_stretches(recording, window_s), conditioning)


def cut_stretches(recording: Recording, window_s: float, part: slice = slice(None)) -> Iterator[Stretch]:
    for start, signal in recording.stretches(window_s, part):
        yield Stretch(signal, recording.fs, recording.leads, start / recording.fs)


def make_window(
    signal: Floats, fs: float, leads: Sequence[str], conditioning: Conditioning, start_s: float = 0.0
) -> Window:
    return next(make_windows([Stretch(signal, fs, leads, start_s)], conditioning))


def make_windows(stretches: Iterable[Stretch], conditioning: Conditioning) -> Iterator[Window]:
    """Leave out the bad leads of each stretch, condition the others and lay them out.

    Neighbours of one kind are done together: fewer, larger NumPy calls leave Python to other threads.
    """
    for ((n_leads, n_samples), _, _), alike in groupby(stretches, _kind):
        at_once = max(1, _SAMPLES_AT_ONCE // max(1, n_leads * n_samples))
        for group in chunked(alike, at_once):
            yield from _make_alike_windows(group, conditioning)


def _kind(stretch: Stretch) -> tuple[tuple[int, ...], float, Sequence[str]]:
    return stretch.signal.shape, stretch.fs, stretch.leads


def _make_alike_windows(group: Sequence[Stretch], conditioning: Conditioning) -> Iterator[Window]:
    _, fs, leads = _kind(group[0])
    signals = np.stack([stretch.signal for stretch in group])  # (stretches, leads, samples)
    qualities = assess_all(signals, fs, leads)
    usable = np.array([quality.usable for quality in qualities])
    if not conditioning.keeps_gaps:  # a lead that is mostly a bridge would mislead
        usable &= np.isfinite(signals).mean(axis=2) >= 0.5
    kept = signals.reshape(usable.size, -1) if usable.all() else signals[usable]  # the first copies nothing
    conditioned = _condition(kept, fs, conditioning) if len(kept) else kept
    duration_s = signals.shape[2] / fs
    first_row = 0
    for stretch, quality, is_usable in zip(group, qualities, usable.tolist(), strict=True):
        names = list(compress(leads, is_usable))
        views = lay_out(conditioned[first_row : first_row + len(names)], names) if names else _NO_VIEWS
        first_row += len(names)
        yield Window(stretch.start_s, stretch.start_s + duration_s, views, quality.flags)


def _condition(signal: Floats, fs: float, conditioning: Conditioning) -> Floats:
    """For an encoder that knows about gaps, they stay NaN."""
    if conditioning.keeps_gaps:
        signal = mark_padding(signal, fs)
    if not conditioning.keeps_gaps or np.isfinite(signal).all():
        return condition(signal, fs, conditioning)
    levelled, in_gap = level_gaps(signal, fs)
    conditioned = condition(levelled, fs, conditioning)
    nearest = np.rint(np.arange(conditioned.shape[1]) * fs / conditioning.rate_hz).astype(int)
    return np.where(in_gap.take(nearest, axis=1, mode="clip"), np.nan, conditioned)


def lay_out(signal: Floats, leads: Sequence[str]) -> Floats:
    """Put leads in their channels: (views, CHANNELS, samples).

    There is one channel for a lead of unknown position, so each such lead gets a view of its own,
    beside the standard leads. They are left out where the standard leads suffice.
    """
    signal, leads = complete_limb_leads(signal, leads)
    standard = [row for row, name in enumerate(leads) if name in STANDARD_LEADS]
    unknown = [row for row in range(len(leads)) if row not in standard]
    if len(standard) >= _ENOUGH_STANDARD_LEADS:
        unknown = []
    views = np.zeros((max(1, len(unknown)), len(CHANNELS), signal.shape[1]), np.float32)
    views[:, [CHANNELS.index(leads[row]) for row in standard]] = signal[standard]
    views[: len(unknown), -1] = signal[unknown]
    views[np.isnan(views)] = 0
    return views
