"""Stretches in which a lead was not recorded: NaN, the constant that pads it, or one that fills a dropout."""

from collections.abc import Iterator

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints

GAP_S = 0.05  # a shorter dropout cannot hide a beat, and is bridged
_PADDING_S = 0.5
_DROPOUT_S = 0.25  # of one value
_REST_S, _RESTING_SHARE = (
    0.04,
    0.05,
)  # a coarse or noiseless lead holds a value so long, for so much of the time
_BEAT_S = 0.8  # from the start of P to the end of T, at most
_JUMP = 0.02  # of a lead's range
_LEVEL_S = 0.6


def mark_padding(signal: Floats, fs: float) -> Floats:
    """(leads, samples) with NaN where a lead that does vary holds one value because nothing was recorded."""
    # Any such run holds three neighbours of this grid, which few leads do.
    grid = signal[:, :: max(1, round(_DROPOUT_S * fs) // 3)]
    is_held = grid[:, 1:] == grid[:, :-1]
    marked = signal
    for row in np.flatnonzero((is_held[:, 1:] & is_held[:, :-1]).any(axis=1)):
        for start, stop in _unrecorded(signal[row], fs):
            marked = signal.copy() if marked is signal else marked
            marked[row, start:stop] = np.nan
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
    levelled, in_gap = signal.copy(), np.zeros(signal.shape, bool)
    reach = round(_LEVEL_S * fs)
    for row, start, stop in _gaps(signal, fs):
        sides = signal[row, max(0, start - reach) : start], signal[row, stop : stop + reach]
        levels = [float(np.nanmedian(side)) for side in sides if len(side)] or [0.0]
        levelled[row, start:stop] = np.linspace(levels[0], levels[-1], stop - start)
        in_gap[row, start:stop] = True
    return levelled, in_gap


def _gaps(signal: Floats, fs: float) -> Iterator[tuple[int, int, int]]:
    rows, edges = np.nonzero(np.diff(~np.isfinite(signal), prepend=False, append=False))
    for row, start, stop in zip(rows[::2], edges[::2], edges[1::2], strict=True):
        if stop - start > GAP_S * fs:
            yield row, start, stop


def _unrecorded(lead: Floats, fs: float) -> Iterator[tuple[int, int]]:
    """The runs of one value that pad a lead or interrupt it.

    A true pause keeps its noise. Only a coarse converter draws it as one value, and settles on that gently.
    """
    edges: Ints = np.concatenate([[0], np.flatnonzero(lead[1:] != lead[:-1]) + 1, [len(lead)]])
    starts, stops, lengths = edges[:-1], edges[1:], np.diff(edges)
    is_long = lengths >= max(2, round(_DROPOUT_S * fs))
    if len(lengths) == 1 or not is_long.any():
        return
    short = lengths[~is_long]
    is_coarse = short[short >= max(4, _REST_S * fs)].sum() > _RESTING_SHARE * short.sum()
    between = starts[is_long][1:] - stops[is_long][:-1]
    is_drawn = len(between) > 1 and np.median(between) < _BEAT_S * fs  # with no noise between its beats
    low, high = np.nanmin(lead), np.nanmax(lead)
    steps = np.abs(np.diff(lead[starts]))
    least_jump = max(3 * np.fmin.reduce(steps), _JUMP * (high - low))
    for run in np.flatnonzero(is_long):
        start, stop = starts[run], stops[run]
        is_padding = (start == 0 or stop == len(lead)) and stop - start >= round(_PADDING_S * fs)
        is_rail = lead[start] in (low, high) and lead[start] != 0  # which is flagged as clipping
        is_abrupt = (steps[max(run - 1, 0) : run + 1] > least_jump).any()
        if is_padding or (not is_drawn and not is_rail and (is_abrupt or not is_coarse)):
            yield start, stop
