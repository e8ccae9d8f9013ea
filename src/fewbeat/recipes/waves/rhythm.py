"""The network that marks ventricular tachycardia, flutter and fibrillation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from fewbeat.core.card import Card
from fewbeat.datasets import cinc2017, holdout, mitdb, svdb, vfdb
from fewbeat.datasets.simulator import Beat, simulate
from fewbeat.io import read
from fewbeat.nn.export import export_onnx
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data import rhythm_strips as strips
from fewbeat.recipes.waves.data.marked import STORED_HZ, STRIP, Marked, stored
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.rhythm_strips import FIBRILLATION, OTHER, TACHYCARDIA, Strip
from fewbeat.recipes.waves.data.simulated import hard_timing, varied_heart
from fewbeat.recipes.waves.data.tachycardias import donors, replay
from fewbeat.signal.peaks import local_maxima
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.rhythm_net import RhythmNet
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ, blocks
from fewbeat.waves.evidence import Evidence
from fewbeat.waves.networks import WaveNetworks

STEPS = 4500
_STRIP_S = 10
_OF_ONE_PATIENT = 30
_UNCLEAR = 0.15  # a lead's weight
_ARTEFACT_REACH_S = 4

Pools = list[tuple[list[Strip], int]]  # strips, and how many of them a batch takes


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
    resting_records = holdout.trainable("ptbxl")[: 100 + 6 * steps]
    hand_held_records = holdout.trainable("cinc2017")[: 5 + 2 * steps]
    detector = WaveNetworks.shipped().detector
    resting = public.marked_ptbxl(resting_records, detector, np.random.default_rng(0))
    network = fit(make_pools(resting, hand_held_records, steps), steps)
    save(network, output, resting_records, hand_held_records)


def make_pools(resting: list[Marked], hand_held_records: list[str], steps: int) -> Pools:
    rng = np.random.default_rng(1)
    holter = [strips.holter_excerpts(mitdb.load(record)) for record in holdout.trainable("mitdb")]
    holter += [strips.holter_excerpts(svdb.load(record)) for record in holdout.trainable("svdb")]
    malignant = [strips.vfdb_excerpts(record) for record in holdout.trainable("vfdb")]
    organised = [strip for record in malignant for strip in record if strip.share(OTHER) > 0.9]
    hand_held, artefact = _hand_held(hand_held_records)
    sources = donors(resting, holdout.trainable("mitdb"), rng)
    chosen = rng.integers(len(sources), size=5 + 2 * steps)
    replayed = [strips.replayed_strip(replay(sources[index], _STRIP_S, rng)) for index in chosen]
    waves = [strips.oscillation(_STRIP_S * STORED_HZ, STORED_HZ, rng) for _ in range(5 + steps // 8)]
    return [
        ([Strip.of(strip.signal) for strip in resting], 10),
        (hand_held, 2),
        (artefact or hand_held, 8),
        ([strip for record in holter for strip in record], 8),
        (organised, 4),
        ([_simulated(rng) for _ in range(5 + steps // 2)], 6),
        (replayed, 14),
        (_evenly_by_patient(holter + malignant, TACHYCARDIA, rng), 6),
        (_evenly_by_patient(holter + malignant, TACHYCARDIA | FIBRILLATION, rng), 2),
        (_evenly_by_patient(malignant, FIBRILLATION, rng), 6),
        ([Strip.of(wave[None], FIBRILLATION) for wave in waves], 1),
    ]


def fit(pools: Pools, steps: int) -> RhythmNet:
    torch.manual_seed(0)
    objective = _Rhythms()
    schedule = Schedule(steps=steps, learning_rate=6e-3, weight_decay=0.05, max_grad_norm=1.0)
    train(objective, strips.RhythmBatches(pools, Noise(0.35)), schedule)
    return objective.network


def save(network: RhythmNet, output: Path, resting: list[str], hand_held: list[str]) -> None:
    card = _card(network, resting, hand_held)
    holdout.check_shippable(card)
    output.mkdir(parents=True, exist_ok=True)
    export_onnx(network, {"signal": torch.randn(2, 1, STRIP)}, ["logits"], output, (0, 2), trace=True)
    card.save(output)


def _hand_held(records: list[str]) -> tuple[list[Strip], list[Strip]]:
    """Whole records, and the excerpts of them in which artefact hides the beats."""
    detector = WaveNetworks.shipped().detector
    reach = _ARTEFACT_REACH_S * STORED_HZ
    whole, artefact = [], []
    for path in cinc2017.records()["path"][records]:
        recording = read(path)
        signal = stored(recording)
        whole.append(Strip.of(signal))
        [weight] = Evidence.gather(next(blocks(recording)), [0], detector).weight
        for worst in local_maxima(-weight, -_UNCLEAR, _ARTEFACT_REACH_S * RATE_HZ):
            start = np.clip(worst * STORED_HZ // RATE_HZ - reach, 0, signal.shape[1] - 2 * reach)
            artefact.append(Strip.of(signal[:, start : start + 2 * reach]))
    return whole, artefact


def _evenly_by_patient(records: Sequence[list[Strip]], rhythm: int, rng: Generator) -> list[Strip]:
    """The strips that hold a rhythm. A long episode counts for only a little more than a short one."""
    pools = ([strip for strip in record if strip.share(rhythm) > 0.1] for record in records)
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
    holters = {name: holdout.trainable(name) for name in ("svdb", "vfdb")}
    return Card(
        kind="ventricular rhythm",
        method="dilated convolutions on one lead, with real ventricular beats replayed as runs",
        command="fewbeat rebuild rhythm -o DIR",
        conditioning=CONDITIONING,
        window_s=STRIP / RATE_HZ,
        leads=["any"],
        unit="the height of the complexes nearby",
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        targets=[
            "vfdb's rhythm marks",
            "AAMI classes of MIT-BIH and svdb",
            "PTB-XL beats, model-labelled by rules",
        ],
        data=public.CREDITS | {"svdb": svdb.CREDIT, "vfdb": vfdb.CREDIT, "cinc2017": cinc2017.CREDIT},
        weak_spots=[
            "Real fibrillation was seen in only six patients.",
            "A fast supraventricular rhythm with bundle-branch block can pass for ventricular tachycardia.",
            "Rhythmic artefact that hides the beats in every lead can pass for either rhythm.",
        ],
        seen=public.seen(ptbxl_records) | holters | {"cinc2017": hand_held},
    )
