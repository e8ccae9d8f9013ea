import torch
from torch import nn

from fewbeat.training.loop import Schedule, train
from fewbeat.training.loop.optimizers import adamw


class Filter(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.convolution = nn.Conv1d(4, 6, 3)

    def forward(self, batch):
        return {"loss": (self.convolution(batch["signal"]) - 1).square().mean()}


def batches(rng):
    return {
        "signal": torch.from_numpy(rng.normal(size=(8, 4, 20))).float() * torch.tensor([[9], [3], [1], [1]])
    }


def test_a_convolution_steps_about_equally_far_in_every_direction():
    model = Filter()
    before, optimizer = model.convolution.weight.detach().clone(), adamw(model, 0.1, 0.0, orthogonal=True)
    model.convolution.weight.grad = torch.randn(6, 4, 3) * torch.logspace(0, 1.5, 6)[:, None, None]
    optimizer.step()
    sizes = torch.linalg.svdvals((model.convolution.weight - before).flatten(1))
    assert sizes.max() < 2 * sizes.min()


def test_an_orthogonal_run_learns_and_can_be_read_back(tmp_path):
    schedule, first, second = Schedule(60, learning_rate=0.1, orthogonal=True), Filter(), Filter()
    history = train(first, batches, schedule, checkpoint=tmp_path / "run")
    assert history[-1]["loss"] < 0.05 * history[0]["loss"]
    train(second, batches, schedule, checkpoint=tmp_path / "run")
    assert torch.equal(first.convolution.weight, second.convolution.weight)
