import numpy as np
import pytest

from fewbeat.core.errors import FewbeatError
from fewbeat.datasets import ucr


def test_the_official_splits(real_data):
    beats, classes = ucr.load("ECG5000", "TRAIN")
    assert beats.shape == (500, 140)
    assert np.bincount(classes).tolist() == [0, 292, 177, 10, 19, 2]
    assert ucr.load("ECG200", "TEST")[0].shape == (100, 96)


def test_a_missing_set_names_the_command_that_gets_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWBEAT_DATA", str(tmp_path))
    (tmp_path / "ucr").mkdir()
    with pytest.raises(FewbeatError, match="fewbeat data get ucr"):
        ucr.load("ECG200", "TRAIN")
