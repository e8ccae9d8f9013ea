"""Real Fourier transforms. Importing scipy.fft would add 0.2 s to every command."""

from functools import lru_cache

import numpy as np

from fewbeat.core.arrays import Floats


def rfft(values: Floats, size: int) -> np.ndarray:
    # Only when it is asked to scale does NumPy keep to single precision, which is twice as fast.
    spectrum = np.fft.rfft(values, size, norm="forward")
    spectrum *= size
    return spectrum


@lru_cache(maxsize=256)
def fast_length(least: int) -> int:
    """The first length from `least` with no prime factor above 5.

    >>> fast_length(11), fast_length(900), fast_length(1001)
    (12, 900, 1024)
    """
    powers = range(least.bit_length() + 1)
    odd_parts = (3**threes * 5**fives for threes in powers for fives in powers)
    return int(min(odd << ((least - 1) // odd).bit_length() for odd in odd_parts))
