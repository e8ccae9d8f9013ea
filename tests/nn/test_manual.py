"""The manual's own loops, run as they stand."""

import re
from pathlib import Path

import torch

PAGE = Path(__file__).parents[2] / "docs/how-to/pytorch.md"


def test_the_loops_learn_and_the_shapes_are_as_stated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    losses, backward = [], torch.Tensor.backward

    def noting_the_loss(loss):
        losses.append(loss.item())
        backward(loss)

    monkeypatch.setattr(torch.Tensor, "backward", noting_the_loss)
    torch.manual_seed(0)
    names, loops = {}, 0
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        losses.clear()
        exec(block, names)
        for name, shape in re.findall(r"^(\w+) = .*#.* \(([\d, ]+)\)$", block, re.MULTILINE):
            assert ", ".join(map(str, names[name].shape)) == shape
        if losses:
            loops += 1
            assert len(block.splitlines()) <= 10
            assert sum(losses[-2:]) < sum(losses[:2])
    assert loops >= 2
