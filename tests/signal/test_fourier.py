import numpy as np
import scipy.fft

from fewbeat.signal.fourier import fast_length, rfft


def test_both_agree_with_scipy():
    assert all(fast_length(n) == scipy.fft.next_fast_len(n, real=True) for n in [*range(1, 1300), 95_041])
    values = np.random.default_rng(0).normal(size=(3, 899)).astype(np.float32)
    assert rfft(values, 900).dtype == np.complex64
    np.testing.assert_allclose(rfft(values, 900), scipy.fft.rfft(values, 900), atol=1e-4)
