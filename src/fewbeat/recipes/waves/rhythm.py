"""The network that marks ventricular tachycardia, flutter and fibrillation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.datasets import cinc2017, holdout, vfdb
from fewbeat.datasets.simulator import Beat, simulate
from fewbeat.io import read
from fewbeat.nn.export import export_onnx
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data import rhythm_strips as strips
from fewbeat.recipes.waves.data.marked import STORED_HZ, STRIP, stored
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.rhythm_strips import FIBRILLATION, OTHER, TACHYCARDIA, Strip
from fewbeat.recipes.waves.data.simulated import hard_timing, varied_heart
from fewbeat.recipes.waves.data.tachycardias import donors, replay
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.rhythm_net import RhythmNet
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.detection import DETECTOR
from fewbeat.waves.evidence import load_model

STEPS = 3000
_STRIP_S = 10
_OF_ONE_PATIENT = 30


class _Rhythms(nn.Module):
    """The negative log of the probability given to each moment's allowed rhythms."""

    def __init__(self) -> None:
        super().__init__()
        self.network = RhythmNet()

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        probability = (self.network(batch["signal"]).softmax(dim=1) * batch["allowed"]).sum(dim=1)
        return {"loss": -(probability + 1e-3).log().mean()}  # the floor caps what a wrong mark can cost


def build(output: Path, steps: int | None = None) -> None:
    steps = STEPS if steps is None else steps
    torch.manual_seed(0)
    records = holdout.trainable("ptbxl")[: 100 + 6 * steps]
    resting = public.marked_ptbxl(records, load_model(DETECTOR), np.random.default_rng(0))
    rng, hand_held = np.random.default_rng(1), holdout.trainable("cinc2017")[: 5 + steps // 2]
    holter = [strips.mitdb_pieces(record) for record in holdout.trainable("mitdb")]
    malignant = [strips.vfdb_pieces(record) for record in holdout.trainable("vfdb")]
    sources = donors(resting, holdout.trainable("mitdb"), rng)
    replayed = (
        replay(sources[index], _STRIP_S, rng) for index in rng.integers(len(sources), size=5 + 3 * steps)
    )
    waves = (strips.oscillation(_STRIP_S * STORED_HZ, STORED_HZ, rng) for _ in range(5 + steps // 8))
    pools = [
        ([Strip.of(strip.signal) for strip in resting], 12),
        ([Strip.of(stored(read(path))) for path in cinc2017.records()["path"][hand_held]], 5),
        ([piece for record in holter for piece in record], 7),
        ([piece for record in malignant for piece in record if piece.share(OTHER) > 0.9], 5),
        ([_simulated(rng) for _ in range(5 + steps // 2)], 7),
        (list(map(strips.replayed_strip, replayed)), 14),
        (_evenly_by_patient(holter + malignant, TACHYCARDIA, rng), 5),
        (_evenly_by_patient(holter + malignant, TACHYCARDIA | FIBRILLATION, rng), 2),
        (_evenly_by_patient(malignant, FIBRILLATION, rng), 6),
        ([Strip.of(each[None], FIBRILLATION) for each in waves], 1),
    ]
    objective = _Rhythms()
    schedule = Schedule(steps=steps, learning_rate=6e-3, weight_decay=0.05, max_grad_norm=1.0)
    train(objective, strips.RhythmBatches(pools, Noise(0.35)), schedule)
    holdout.check_shippable(card := _card(objective, records, hand_held))
    output.mkdir(parents=True, exist_ok=True)
    export_onnx(
        objective.network, {"signal": torch.randn(2, 1, STRIP)}, ["logits"], output, (0, 2), trace=True
    )
    card.save(output)


def _evenly_by_patient(records: Sequence[list[Strip]], rhythm: int, rng: Generator) -> list[Strip]:
    """The pieces that hold a rhythm. A long episode counts for only a little more than a short one."""
    pools = ([piece for piece in record if piece.share(rhythm) > 0.1] for record in records)
    return [
        pool[index]
        for pool in pools
        for index in np.resize(rng.permutation(len(pool)), round(_OF_ONE_PATIENT * len(pool) ** 0.5))
    ]


def _simulated(rng: Generator) -> Strip:
    timing = hard_timing(_STRIP_S, rng)
    made = simulate(timing, varied_heart(rng), fs=STORED_HZ, leads=["I", "II", "V1", "V4"], seed=rng)
    is_ventricular = np.isin(timing.beat_kind, (Beat.VENTRICULAR, Beat.SECOND_FOCUS))
    return strips.with_runs(stored(made.recording), timing.beats_s + 0.07, is_ventricular)


def _card(network: nn.Module, ptbxl_records: list[str], hand_held: list[str]) -> Card:
    return Card(
        kind="ventricular rhythm",
        method="dilated convolutions on one lead, with real ventricular beats replayed as runs",
        command="fewbeat rebuild rhythm -o DIR",
        conditioning=CONDITIONING,
        window_s=STRIP / RATE_HZ,
        leads=["any"],
        unit="the height of the complexes nearby",
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        targets=["vfdb's rhythm marks", "MIT-BIH AAMI classes", "PTB-XL beats, model-labelled by rules"],
        data=public.CREDITS | {"vfdb": vfdb.CREDIT, "cinc2017": cinc2017.CREDIT},
        weak_spots=[
            "Real fibrillation was seen in only six patients.",
            "A fast supraventricular rhythm with bundle-branch block can pass for ventricular tachycardia.",
            "Rhythmic artefact that hides the beats in every lead can pass for either rhythm.",
        ],
        seen=public.seen(ptbxl_records) | {"vfdb": holdout.trainable("vfdb"), "cinc2017": hand_held},
    )
