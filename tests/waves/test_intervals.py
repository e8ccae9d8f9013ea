import math

import numpy as np
import pytest

import fewbeat
from fewbeat.core.errors import FewbeatError
from fewbeat.datasets.simulator import simulate


def marked_ms(waves, first, first_side, second, second_side):
    """From each mark of one kind to the next of another."""
    starts_s, ends_s = waves.spans(first)[:, first_side], waves.spans(second)[:, second_side]
    starts_s = starts_s[starts_s < ends_s[-1]]
    return 1000 * (ends_s[np.searchsorted(ends_s, starts_s)] - starts_s)


@pytest.mark.parametrize("shape", ["normal", "long-qt", "lbbb"])
@pytest.mark.parametrize(("seconds", "stretch_s"), [(10, ()), (40, ()), (60, (23.0, 53.0))])
def test_the_marks_are_the_printed_intervals_on_the_beats(shape, seconds, stretch_s):
    made = simulate(shape=shape, duration_s=seconds, fs=250, seed=1)
    intervals, waves = fewbeat.mark_intervals(made.recording, *stretch_s)
    assert marked_ms(waves, "P", 0, "QRS", 0) == pytest.approx(intervals.pr_ms, abs=0.01)
    assert marked_ms(waves, "QRS", 0, "QRS", 1) == pytest.approx(intervals.qrs_ms, abs=0.01)
    assert marked_ms(waves, "QRS", 0, "T", 1) == pytest.approx(intervals.qt_ms, abs=0.01)
    assert (waves.onset_s <= waves.peak_s).all() and (waves.peak_s <= waves.offset_s).all()
    start_s, end_s = stretch_s or (0, seconds)
    true_s = made.waves["QRS"][:, 0]
    true_s = true_s[(true_s > start_s - 0.1) & (true_s < end_s)]
    onsets_s = waves.spans("QRS")[:, 0]
    assert np.abs(onsets_s[:, None] - true_s).min(axis=1).max() < 0.02
    assert len(onsets_s) >= 0.8 * len(true_s)
    if not stretch_s:
        assert intervals == fewbeat.measure_intervals(made.recording)


def test_ectopic_beats_and_empty_intervals_have_no_marks():
    bigeminy = simulate("ventricular-bigeminy", seed=2)
    onsets_s = fewbeat.mark_intervals(bigeminy.recording)[1].spans("QRS")[:, :1]
    assert np.abs(onsets_s - bigeminy.beats_s[bigeminy.labels == "V"]).min() > 0.2
    intervals, waves = fewbeat.mark_intervals(simulate("atrial-fibrillation").recording)
    assert math.isnan(intervals.pr_ms) and "PR" not in intervals.caption()
    assert set(waves.table()["wave"]) == {"QRS", "T"}
    intervals, waves = fewbeat.mark_intervals(fewbeat.Recording(np.zeros(1000), 100))
    assert (intervals.caption(), len(waves)) == ("", 0)


def test_a_stretch_outside_the_recording_is_refused():
    with pytest.raises(FewbeatError, match="10 s"):
        fewbeat.mark_intervals(simulate().recording, 12, 20)
