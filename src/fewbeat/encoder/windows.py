"""From a recording to what an encoder takes. Training and use both come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Floats
from fewbeat.recording import Recording
from fewbeat.signal.conditioning import Conditioning, condition
from fewbeat.signal.leads import STANDARD_LEADS, complete_limb_leads
from fewbeat.signal.quality import assess

# Every encoder takes these channels, in mV. An absent lead is all zeros.
UNKNOWN = "unknown"
CHANNELS = (*STANDARD_LEADS, UNKNOWN)
_ENOUGH_STANDARD_LEADS = 3


@dataclass(frozen=True)
class Window:
    start_s: float
    end_s: float
    views: Floats  # (views, CHANNELS, samples); no view if no lead is usable
    flags: tuple[str, ...]


def cut_windows(
    recording: Recording, conditioning: Conditioning, window_s: float, part: slice = slice(None)
) -> Iterator[Window]:
    """A window for each of `recording.stretches`."""
    for start, stretch in recording.stretches(window_s, part):
        yield make_window(stretch, recording.fs, recording.leads, conditioning, start / recording.fs)


def make_window(
    signal: Floats, fs: float, leads: Sequence[str], conditioning: Conditioning, start_s: float = 0.0
) -> Window:
    """Leave out the bad leads of one stretch, condition the others and lay them out."""
    quality = assess(signal, fs, leads)
    names = [name for name, usable in zip(leads, quality.usable, strict=True) if usable]
    views: Floats = np.empty((0, len(CHANNELS), 0), np.float32)
    if names:
        views = lay_out(condition(signal[quality.usable], fs, conditioning), names)
    return Window(start_s, start_s + signal.shape[1] / fs, views, quality.flags)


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
    return views
