"""Beats that need no network to find: bursts of slope that tower over everything else in a strip."""

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.signal.heartbeats import run_means
from fewbeat.signal.peaks import around, local_maxima, moving_sum

_RATE_HZ = 100
_DOUBTFUL = (0.25, 0.6)  # of the steepest burst: a strip with one between these is not obvious
_FEWEST, _SHORTEST_CYCLE_S = 5, 0.27
_BURST_REACH_S, _CLOSEST_S = 0.04, 0.16


def obvious_beats(signal: Floats, fs: float) -> Floats:
    """The middle of each QRS complex of (leads, samples) in seconds, or nothing if any is in doubt."""
    size = max(1, int(fs / _RATE_HZ))
    coarse, rate_hz = run_means(signal, size), fs / size
    steps, reach = coarse[:, 2:] - coarse[:, :-2], round(_BURST_REACH_S * rate_hz)
    energy = moving_sum(np.einsum("lt,lt->t", steps, steps), reach)
    low, high = np.square(_DOUBTFUL) * energy.max()
    bursts = local_maxima(energy, low, round(_CLOSEST_S * rate_hz))
    if (
        len(bursts) < _FEWEST
        or energy[bursts].min() < high
        or np.diff(bursts).min() < _SHORTEST_CYCLE_S * rate_hz
    ):
        return np.empty(0)
    bursts = bursts[(bursts >= 2 * reach) & (bursts < len(energy) - 2 * reach)]
    # The centre of a burst holds still from beat to beat, as its flat top does not.
    weights = around(energy, bursts, 2 * reach, 2 * reach) ** 2
    centres: Floats = bursts + 1 + weights @ np.arange(-2 * reach, 2 * reach + 1) / weights.sum(axis=1)
    return centres / rate_hz
