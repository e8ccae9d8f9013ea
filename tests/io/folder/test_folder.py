from pathlib import Path

import pytest

from fewbeat import FewbeatError
from fewbeat.io.folder import map_files


def files(names):
    return {str(name): Path(str(name)) for name in names}


def test_results_come_in_order_and_a_failure_stops_nothing():
    skipped = []
    results = list(map_files(lambda path: 60 // int(path.name), files([3, 0, 1, "x", 2]), skipped))
    assert results == [("3", 20), ("1", 60), ("2", 30)]
    assert [item.record for item in skipped] == ["0", "x"]
    assert "ZeroDivisionError" in skipped[0].reason


def test_work_runs_only_a_little_ahead():
    started = []
    results = map_files(started.append, files(range(1000)), [])
    next(results)
    assert len(started) < 40
    results.close()


def test_if_nothing_can_be_read_the_commonest_reason_is_the_error():
    def fail(path):
        raise FewbeatError(f"{path} is empty." if path.name == "A" else f"{path} states no rate.")

    with pytest.raises(FewbeatError, match=r"^None of the 3 files could be read. B states no rate.$"):
        list(map_files(fail, files("ABC"), []))
