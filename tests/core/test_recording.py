import pickle

import numpy as np
import pytest

from fewbeat import FewbeatError, Recording

VALUES = np.arange(2 * 2600, dtype=np.float32).reshape(2, -1)


def lazy():
    return Recording.lazy(lambda start, stop: VALUES[:, start:stop], 2600, 100, ["I", "II"])


def test_leads_come_first_under_canonical_and_unique_names():
    recording = Recording(VALUES.T, 100, "Lead II, MLII")
    assert (recording.leads, recording.duration_s) == (["II", "II #2"], 26)
    np.testing.assert_array_equal(recording.signal, VALUES)
    assert Recording(VALUES[0], 100).leads == ["ECG"]


def test_infinite_and_masked_values_are_gaps():
    recording = Recording(np.ma.array([1, np.inf, 3, 4], mask=[0, 0, 1, 0]), 100)
    np.testing.assert_array_equal(recording.signal, [[1, np.nan, np.nan, 4]])


@pytest.mark.parametrize(
    ("signal", "fs", "leads", "cause"),
    [
        (VALUES, None, None, "in hertz"),
        (VALUES, 0.002, None, "outside the limits"),
        (VALUES, float("nan"), None, "outside the limits"),
        (VALUES, 100, ["II"], "2 leads, but 1 are named"),
        (np.zeros((2, 3, 100)), 100, None, "not one recording"),
        (np.zeros((600, 700)), 100, None, "512 leads"),
        ("a.edf", 100, None, "array of numbers"),
        (VALUES * 1j, 100, None, "complex"),
    ],
)
def test_bad_arguments_are_named(signal, fs, leads, cause):
    with pytest.raises(FewbeatError, match=cause):
        Recording(signal, fs, leads)


def test_stretches_tile_the_recording():
    starts, stretches = zip(*lazy().stretches(0.8), strict=True)
    assert starts == tuple(range(0, 2600, 80))
    np.testing.assert_array_equal(np.hstack(stretches), VALUES)
    assert [stretch.shape[1] for _, stretch in lazy().stretches(12)] == [1200, 1400]
    assert [start for start, _ in lazy().stretches(0.8, slice(30, 99))] == [2400, 2480, 2560]


def test_a_lazy_recording_can_go_to_another_process():
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy())).samples(-5, 9999), VALUES)
