"""Run as a script, this file is the worker that the launcher starts."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewbeat.datasets.simulator import simulate
from fewbeat.training.cache import cache_windows
from fewbeat.training.loop.distributed import launched
from fewbeat.training.methods import METHODS, fit, make_corpus


def first_losses(folder):
    cache = cache_windows([simulate(fs=100, seed=seed).recording for seed in range(8)], root=folder)
    losses = {}
    for name, method in METHODS.items():
        corpus = make_corpus(method, cache, np.arange(len(cache)))
        _, history = fit(
            method, method.untrained(100, seed=0), corpus, method.schedule(steps=3), batch_size=6
        )
        losses[name] = [row["loss"] for row in history]
    return losses


def test_two_processes_give_the_losses_of_one(tmp_path):
    """The second and third losses follow from the gradients, so those agree too."""
    alone = first_losses(tmp_path)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, "--nproc-per-node=2", __file__, tmp_path], check=True, timeout=600)
    together = json.loads((tmp_path / "losses.json").read_text("utf-8"))
    for name in METHODS:
        assert together[name][0] == pytest.approx(alone[name][0], rel=1e-4), name
        assert together[name] == pytest.approx(alone[name], rel=5e-3), name


if __name__ == "__main__":
    processes = launched()
    assert processes.num_processes == 2
    found = first_losses(Path(sys.argv[1]))
    if processes.is_main_process:
        Path(sys.argv[1], "losses.json").write_text(json.dumps(found))
    processes.destroy_process_group()
