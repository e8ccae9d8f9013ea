import numpy as np
import pytest
from scipy import stats

from fewbeat.bench.statistics import t_interval


def test_t_interval_is_students():
    values = [0.8, 0.82, 0.79, 0.85, 0.81]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert t_interval(values) == pytest.approx((np.mean(values), *expected))
    assert t_interval([0.5]) == (0.5, None, None)
