import numpy as np
import pytest
from scipy import stats

from fewbeat.bench.statistics import anova, bootstrap_interval, paired_t_test, t_interval, wilcoxon_test


def test_t_interval_is_students():
    values = [0.8, 0.82, 0.79, 0.85, 0.81]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert t_interval(values) == pytest.approx((np.mean(values), *expected))
    assert t_interval([0.5]) == (0.5, None, None)


def test_repeating_a_patients_rows_does_not_narrow_the_bootstrap():
    values = np.random.default_rng(0).normal(size=100)
    once = bootstrap_interval(lambda rows: values[rows].mean(), 100)
    repeated, patients = np.repeat(values, 9), np.repeat(np.arange(100), 9)
    assert bootstrap_interval(lambda rows: repeated[rows].mean(), patients) == pytest.approx(once)
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.15)


def test_pairing_finds_a_small_steady_gain_that_anova_cannot():
    rng = np.random.default_rng(0)
    first = rng.normal(size=12)
    second = first + rng.normal(0.05, 0.01, 12)
    assert paired_t_test(first, second) < 0.001
    assert wilcoxon_test(first, second) < 0.001
    assert anova([first, second]) > 0.5
    assert anova([first, second, first + 5]) < 0.001
