"""Stretches in which a lead was not recorded: NaN, or the constant that pads it at either end."""

from collections.abc import Iterator

import numpy as np

from fewbeat.core.arrays import Bools, Floats

GAP_S = 0.05  # a shorter dropout cannot hide a beat, and is bridged
_PADDING_S = 0.5
_LEVEL_S = 0.6


def mark_padding(signal: Floats, fs: float) -> Floats:
    """(leads, samples) with NaN where a lead that does vary starts or ends with a long constant run."""
    run = max(2, round(_PADDING_S * fs))
    marked = signal
    for way in (1, -1):
        from_end = signal[:, ::way]
        for row in np.flatnonzero((from_end[:, :run] == from_end[:, :1]).all(axis=1)):
            marked = signal.copy() if marked is signal else marked
            marked[row, ::way][: (from_end[row] != from_end[row, 0]).argmax()] = np.nan
    return marked


def close_gaps(signal: Floats) -> Floats:
    """Each lead's recorded samples, repeated to the full length: a lead is judged by what there is of it."""
    closed = signal.copy()
    for row in np.flatnonzero(~np.isfinite(signal).all(axis=1)):
        known = signal[row, np.isfinite(signal[row])]
        closed[row] = np.pad(known, (0, signal.shape[1] - len(known)), "symmetric") if len(known) else 0
    return closed


def level_gaps(signal: Floats, fs: float) -> tuple[Floats, Bools]:
    """Fill each gap of (leads, samples) with the baseline beside it, and say where the gaps were.

    A line from the last sample, which may be the tip of an R wave, would ring through a high-pass filter.
    """
    levelled, in_gap, reach = signal.copy(), np.zeros(signal.shape, bool), round(_LEVEL_S * fs)
    for row, start, stop in _gaps(signal, fs):
        sides = signal[row, max(0, start - reach) : start], signal[row, stop : stop + reach]
        levels = [float(np.nanmedian(side)) for side in sides if len(side)] or [0.0]
        levelled[row, start:stop], in_gap[row, start:stop] = (
            np.linspace(levels[0], levels[-1], stop - start),
            True,
        )
    return levelled, in_gap


def _gaps(signal: Floats, fs: float) -> Iterator[tuple[int, int, int]]:
    rows, edges = np.nonzero(np.diff(~np.isfinite(signal), prepend=False, append=False))
    for row, start, stop in zip(rows[::2], edges[::2], edges[1::2], strict=True):
        if stop - start > GAP_S * fs:
            yield row, start, stop
