"""Beats that need no network to find: bursts of slope that tower over everything else in a strip."""

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.signal.heartbeats import run_means
from fewbeat.signal.peaks import around, local_maxima, moving_sum

_RATE_HZ = 100
# Shares of the steepest burst's slope. A strip with a burst between the two is not obvious.
_FAINTEST, _CLEAR = 0.25, 0.6
_FEWEST_BEATS = 5
_SHORTEST_CYCLE_S = 0.27
_BURST_REACH_S = 0.04
_CLOSEST_BURSTS_S = 0.16


def obvious_beats(signal: Floats, fs: float) -> Floats:
    """The middle of each QRS complex of (leads, samples) in seconds, or nothing if any is in doubt."""
    decimation = max(1, int(fs / _RATE_HZ))
    coarse = run_means(signal, decimation)
    rate_hz = fs / decimation
    reach = round(_BURST_REACH_S * rate_hz)
    slopes = coarse[:, 2:] - coarse[:, :-2]  # the first is that of sample 1
    energy = moving_sum(np.einsum("lt,lt->t", slopes, slopes), reach)
    bursts = local_maxima(energy, _FAINTEST**2 * energy.max(), round(_CLOSEST_BURSTS_S * rate_hz))
    are_obvious = (
        len(bursts) >= _FEWEST_BEATS
        and energy[bursts].min() >= _CLEAR**2 * energy.max()
        and np.diff(bursts).min() >= _SHORTEST_CYCLE_S * rate_hz
    )
    if not are_obvious:
        return np.empty(0)
    return (1 + _centres(energy, bursts, 2 * reach)) / rate_hz


def _centres(energy: Floats, bursts: Ints, reach: int) -> Floats:
    """The centre of each whole burst, which holds still from beat to beat as its flat top does not."""
    bursts = bursts[(bursts >= reach) & (bursts < len(energy) - reach)]
    weights = around(energy, bursts, reach, reach) ** 2
    centres: Floats = bursts + weights @ np.arange(-reach, reach + 1) / weights.sum(axis=1)
    return centres
