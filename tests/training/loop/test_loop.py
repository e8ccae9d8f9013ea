import itertools
import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from fewbeat import FewbeatError
from fewbeat.training import loop
from fewbeat.training.loop import Schedule, train
from fewbeat.training.methods import METHODS


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.2), nn.BatchNorm1d(8), nn.Linear(8, 1))
        self.unused = nn.Linear(1, 1)

    def forward(self, batch):
        return {"loss": (self.layers(batch["x"])[:, 0] - batch["x"].sum(1)).square().mean()}


def batches(rng):
    return {"x": torch.from_numpy(rng.normal(size=(16, 3))).float()}


def same_weights(first, second):
    return all(
        torch.equal(a, b)
        for a, b in zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    )


def dying_after(count):
    calls = itertools.count()

    def dying(rng):
        if next(calls) == count:
            raise KeyboardInterrupt
        return batches(rng)

    return dying


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves a second each time that it is read."""
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))


def test_lowers_the_loss_and_prefetching_changes_nothing():
    plain, prefetched = Line(), Line()
    history = train(plain, batches, Schedule(40, learning_rate=0.05))
    train(prefetched, batches, Schedule(40, learning_rate=0.05), prefetch=True)
    assert len(history) == 40
    assert history[-1]["loss"] < history[0]["loss"] / 3
    assert same_weights(plain, prefetched)


@pytest.mark.parametrize("schedule", [Schedule(steps=0), Schedule(seconds=0)])
def test_no_budget_leaves_the_weights_alone(schedule):
    model = Line()
    assert train(model, batches, schedule) == []
    assert same_weights(model, Line())


def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path, ticking):
    whole, resumed, checkpoint = Line(), Line(), tmp_path / "run.safetensors"
    expected = train(whole, batches, Schedule(30))
    with pytest.raises(KeyboardInterrupt):
        train(Line(), dying_after(22), Schedule(30), checkpoint=checkpoint)
    history = train(resumed, dying_after(14), Schedule(30), checkpoint=checkpoint)  # too few to start again
    assert same_weights(whole, resumed)
    assert [row["loss"] for row in history] == [row["loss"] for row in expected]


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "run").write_bytes(b"rubbish")
    with pytest.raises(FewbeatError, match="Delete it"):
        train(Line(), batches, Schedule(3), checkpoint=tmp_path / "run")


def test_a_run_bound_by_time_is_repeated_by_its_steps(ticking):
    timed, counted = Line(), Line()
    history = train(timed, batches, METHODS["simclr"].schedule(seconds=300))
    train(counted, batches, METHODS["simclr"].schedule(steps=len(history)))
    assert len(history) > 30
    assert same_weights(timed, counted)


def test_the_best_validated_weights_are_kept():
    model, seen = Line(), []

    def validate():
        seen.append(model.layers[0].weight.clone())
        return -abs(len(seen) - 2)

    train(model, batches, Schedule(8, validate_every=2), validate)
    assert torch.equal(model.layers[0].weight, seen[1])


def test_training_stops_when_validation_has_not_improved_for_its_patience():
    scores = iter([1, 3, 2, 2, 9])
    assert len(train(Line(), batches, Schedule(100, validate_every=2, patience=2), lambda: next(scores))) == 8


def test_a_non_finite_loss_stops_with_its_cause():
    with pytest.raises(FewbeatError, match="step 0: the batch's 'x' holds NaN"):
        train(Line(), lambda rng: {"x": torch.full((4, 3), math.nan)}, Schedule(3))
    with pytest.raises(FewbeatError, match="Lower the learning rate"):
        train(Line(), batches, Schedule(9, learning_rate=1e30))
