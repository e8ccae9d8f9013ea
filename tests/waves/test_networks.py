import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest

import fewbeat
from fewbeat.core.errors import FewbeatError
from fewbeat.waves.features import beat_features
from fewbeat.waves.networks import WaveNetworks


def test_the_first_releases_networks_are_still_there():
    """Before replacing a shipped network, copy the released one to weights/released."""
    assert WaveNetworks.released().digest == "f2187b8ceff0e080"


def test_saved_networks_are_the_same_and_outlive_their_folder(tmp_path):
    shipped = WaveNetworks.shipped()
    shipped.save(tmp_path / "networks")
    opened = pickle.loads(pickle.dumps(WaveNetworks.open(tmp_path / "networks")))
    shutil.rmtree(tmp_path / "networks")
    assert (opened, hash(opened), opened.digest) == (shipped, hash(shipped), shipped.digest)
    recording = fewbeat.simulate("ventricular-bigeminy").recording
    assert np.array_equal(beat_features(recording, opened)[1], beat_features(recording)[1])


def test_features_and_digest_follow_the_networks():
    shipped = WaveNetworks.shipped()
    other = replace(shipped, detector=shipped.delineator)
    recording = fewbeat.simulate("ventricular-bigeminy").recording
    assert other.digest != shipped.digest
    assert not np.array_equal(beat_features(recording, other)[1], beat_features(recording)[1])


def test_a_missing_or_damaged_network_is_named(tmp_path):
    WaveNetworks.shipped().save(tmp_path)
    path = tmp_path / "beat-detector" / "network.onnx"
    path.write_bytes(b"cut short")
    with pytest.raises(FewbeatError, match="detector is missing or damaged"):
        beat_features(fewbeat.simulate("sinus").recording, WaveNetworks.open(tmp_path))
    path.unlink()
    with pytest.raises(FewbeatError, match="beat-detector"):
        WaveNetworks.open(tmp_path)
