import re
from pathlib import Path

import numpy as np
import torch

import fewbeat
from fewbeat import nn
from fewbeat.bench import Request, protocols, run_benchmark
from fewbeat.core.card import SHIPPED, Card, Conditioning
from fewbeat.recipes.stcp_net.classes import VALIDATION_CLASSES
from fewbeat.signal.conditioning import condition

PAGE = Path(__file__).parents[3] / "docs/methods/stcp-net.md"


def test_the_module_computes_what_the_encoder_does():
    network = nn.STCPNet.pretrained()
    ecg = fewbeat.simulate("atrial-flutter", leads=["II"]).recording
    lead = torch.from_numpy(condition(ecg.signal, ecg.fs, Conditioning(network.fs)))
    assert (network.fs, network.training) == (100, False)
    np.testing.assert_allclose(
        network(lead[None]).detach(), fewbeat.Encoder("stcp-net").transform([ecg]), atol=2e-3
    )


def test_it_is_small_and_was_taught_no_validation_class():
    assert sum(path.stat().st_size for path in (SHIPPED / "stcp-net").iterdir()) < 3e6
    assert VALIDATION_CLASSES.isdisjoint(Card.load(SHIPPED / "stcp-net").targets)


def test_it_tells_another_hospitals_rhythms_apart(real_data):
    assert len(protocols.chapman_partial().test) == 803
    rows = run_benchmark("chapman-partial", Request(("stcp-net",)))
    accuracy = next(row for row in rows if (row.setting, row.metric) == ("4-way 5-shot", "accuracy"))
    assert accuracy.value > 0.7


def test_the_loop_in_the_docs_learns():
    [loop, use] = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    torch.manual_seed(0)
    labels = torch.arange(4).repeat_interleave(8)
    cycles = (2 + 3 * labels[:, None, None]) * torch.arange(64) / 64
    signals = torch.sin(2 * torch.pi * (cycles + torch.rand(32, 1, 1))) + 0.3 * torch.randn(32, 1, 64)
    names = {"signals": signals, "labels": labels}
    exec(loop.replace("range(10_000)", "range(30)"), names)
    assert names["loss"].item() < 0.3
    exec(use, names)
    assert names["embeddings"].shape == (32, 256)
