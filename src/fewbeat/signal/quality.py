"""Which leads of a stretch can be trusted, and why not the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Bools, Floats

MIN_AMPLITUDE_MV, MAX_AMPLITUDE_MV = 0.02, 30.0


@dataclass(frozen=True)
class Quality:
    flags: tuple[str, ...]
    usable: Bools  # one for each lead


def assess(signal: Floats, fs: float, leads: Sequence[str]) -> Quality:
    """Judge one stretch of a few seconds: (leads, samples) in mV, with NaN in gaps."""
    usable = np.ptp(np.nan_to_num(signal), axis=1) > 0
    return Quality(tuple(f"flat {name}" for name, ok in zip(leads, usable, strict=True) if not ok), usable)


def quality_text(window_flags: Iterable[Sequence[str]]) -> str:
    """A record's `quality`, from the flags of each of its windows: "ok" when there are none."""
    return "; ".join(dict.fromkeys(flag for flags in window_flags for flag in flags)) or "ok"
