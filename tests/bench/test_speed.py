import os

import numpy as np
import pytest

from fewbeat import FewbeatError, read
from fewbeat.bench import Request, run_benchmark
from fewbeat.bench.speed import commands as speed_commands
from fewbeat.bench.speed.inputs import Inputs
from fewbeat.bench.speed.timing import Cost, against, run_module, uncached


def test_a_process_s_peak_memory_is_its_own():
    ballast = np.ones(200_000_000, np.uint8)
    small, large = (run_module("timeit", "-n1", "-r1", f"b'x' * ({size} + len(''))") for size in (1, 10**8))
    assert small.peak_mb < 50 < ballast.nbytes / 1e6
    assert large.peak_mb - small.peak_mb == pytest.approx(100, abs=10)


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(FewbeatError, match="No module named"):
        run_module("fewbeat.absent")


def test_the_ratio_is_to_the_fastest_peer():
    results = list(against("work", Cost(2, 3), {"slow": Cost(20, 20, 900), "quick": Cost(1, 1).times(6)}))
    assert (results[-1].metric, results[-1].value) == ("times_as_fast", 3)
    assert [result.method for result in results if result.metric == "peak_mb"] == ["slow"]


def test_each_run_has_a_cache_of_its_own():
    caches = [os.environ["FEWBEAT_CACHE"]]
    cost = uncached(lambda: caches.append(os.environ["FEWBEAT_CACHE"]) or Cost(len(caches), 1), runs=3)
    assert len(set(caches)) == 4 and cost.seconds == 3 and os.environ["FEWBEAT_CACHE"] == caches[0]


def test_an_unknown_part_is_refused():
    with pytest.raises(FewbeatError, match=r"no method 'tech'. Choose from: teach"):
        list(run_benchmark("speed", Request(("tech",))))


def test_the_commands_take_the_inputs_that_are_made_for_them(real_data, tmp_path, cli, monkeypatch):
    def run_here(*arguments):
        status, printed = cli(*arguments)
        assert status == 0 and "Skipped" not in printed, printed
        return Cost(1, 1, 100)

    monkeypatch.setattr(speed_commands, "_fewbeat", run_here)
    monkeypatch.setattr(speed_commands, "FEW_HOURS", 0.01)
    monkeypatch.setattr("fewbeat.bench.speed.inputs.FEW_RECORDS", 24)
    results = list(speed_commands.more_hours(inputs := Inputs(tmp_path), runs=1))
    assert sum(result.metric == "times_as_long" for result in results) == 8
    assert read(inputs.holter(0.1) / "holter.hea").duration_s == 360
