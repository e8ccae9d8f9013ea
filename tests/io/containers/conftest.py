from types import SimpleNamespace

import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.datasets.simulator import simulate
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan


@pytest.fixture(scope="session")
def stack():
    """(70 records, 12 leads, 1000 samples) at 100 Hz."""
    records = [simulate(fs=100, seed=seed).recording.signal for seed in range(14)]
    shifted = [np.roll(record, 137 * turn, axis=1) for turn in range(5) for record in records]
    return np.array(shifted, np.float32).round(3)


@pytest.fixture(scope="session")
def account():
    """What a command gets from some paths: each record, and the reason for each that is skipped."""

    def run(paths, **reading):
        options = ReadOptions(**{"fs": 100} | reading)
        found = scan(paths, options=options)
        records, skipped = {}, {item.record: item.reason for item in found.skipped}
        for record, path in found.files.items():
            try:
                records[record] = options.read(path)
            except FewbeatError as error:
                skipped[record] = error.message
        return SimpleNamespace(records=records, skipped=skipped)

    return run


@pytest.fixture(scope="session")
def holds(account):
    """Assert that exactly these signals are read, each under its id."""

    def run(paths, signals, **reading):
        found = account(paths, **reading)
        assert list(found.records) == list(signals), found.skipped
        for record, signal in signals.items():
            np.testing.assert_allclose(found.records[record].signal, np.atleast_2d(signal), atol=1e-5)
        return found

    return run
