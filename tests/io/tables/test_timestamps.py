import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat.io.tables.cells import clock_seconds
from fewbeat.io.tables.timestamps import read_clock

RATES = [100, 128, 130.17, 250, 360, 500, 512, 513.625, 950, 1000, 1024, 2000]


@pytest.mark.parametrize("fs", RATES)
@pytest.mark.parametrize("decimals", [0, 2, 3, 6])
def test_rounded_timestamps_give_the_rate_and_no_gaps(fs, decimals):
    times = np.round(0.4321 + np.arange(round(30 * fs)) / fs, decimals)
    clock = read_clock(times)
    assert clock.rate_hz("s") == (fs if fs % 1 == 0 else pytest.approx(fs, abs=0.02))
    assert clock.places[-1] == len(times) - 1


@given(
    fs=st.sampled_from([130.17, 250, 360, 500, 1000]),
    gaps=st.dictionaries(st.integers(1, 39), st.sampled_from([1, 2, 73, 5000]), max_size=5),
)
def test_lost_samples_are_found_to_the_sample(fs, gaps):
    steps = np.ones(4000, int)
    steps[[100 * place for place in gaps]] += list(gaps.values()) or 0
    places = np.cumsum(steps) - 1
    clock = read_clock(np.round(places / fs, 4))
    assert clock.rate_hz(None) == pytest.approx(fs, abs=0.01)
    np.testing.assert_array_equal(clock.places, places)


def disturbed(kind):
    times, rng = np.arange(7300) / 130.17, np.random.default_rng(0)
    match kind:
        case "clock set back":
            times[3000:] -= 3600
        case "small step back":
            times[3000:] -= 0.05
        case "one wrong timestamp":
            times[3000] = 0
        case "missing timestamps":
            times[np.arange(7300) % 73 > 0] = np.nan
        case "jitter":
            times += rng.uniform(-0.006, 0.006, 7300)
        case "packets that jitter":
            times += np.repeat(rng.uniform(-0.02, 0.02, 100), 73)
        case "a timestamp for each packet":
            times = np.repeat(times[::73] + rng.uniform(-0.02, 0.02, 100), 73)
    return times


@pytest.mark.parametrize(
    "kind",
    [
        "clock set back", "small step back", "one wrong timestamp", "missing timestamps",
        "jitter", "packets that jitter", "a timestamp for each packet",
    ],
)  # fmt: skip
def test_a_disturbed_clock_makes_no_gap(kind):
    clock = read_clock(disturbed(kind))
    assert clock.rate_hz("s") == pytest.approx(130.17, abs=0.05)
    assert clock.places[-1] == 7299


def test_a_round_and_very_long_gap_is_not_taken_for_rounding():
    places = np.r_[:50, 500_000_000:500_000_050]
    np.testing.assert_array_equal(read_clock(places / 500).places, places)


def test_a_clock_that_stands_still_gives_no_rate():
    assert read_clock(np.zeros(100)) is None


def test_times_of_day_run_on_past_midnight():
    cells = ["31/12/2023 11:59:59.5 PM", "2024-01-01 00:00:00,25", "1 Jan 2024 00:00:01+01:00"]
    np.testing.assert_allclose(np.diff(clock_seconds(cells)), [0.75, 0.75])
