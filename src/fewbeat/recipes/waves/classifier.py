"""The beat classifier: MIT-BIH's labels, simulated rhythms, and PTB-XL's beats labelled by rules."""

from pathlib import Path

import numpy as np
import torch

from fewbeat.core.card import Card
from fewbeat.datasets import holdout
from fewbeat.nn.export import export_onnx
from fewbeat.recipes.waves.beat_classes import BeatClasses
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.sequences import (
    Group,
    changing_run,
    hurried_runs,
    mitdb_runs,
    resting_runs,
    run_of,
    simulated_run,
)
from fewbeat.recipes.waves.data.simulated import Template
from fewbeat.recipes.waves.data.tachycardias import donors, replay
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.beat_classifier import SHAPE, BeatClassifier
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.detection import DETECTOR
from fewbeat.waves.evidence import load_model

STEPS = 3600


def build(output: Path, steps: int | None = None) -> None:
    steps = STEPS if steps is None else steps
    torch.manual_seed(0)
    records, detector = holdout.trainable("ptbxl")[: 100 + 5 * steps], load_model(DETECTOR)
    strips, rng = public.marked_ptbxl(records, detector, np.random.default_rng(0)), np.random.default_rng(1)

    def template() -> Template | None:
        return Template.pick(strips[rng.integers(len(strips))], rng) if rng.random() < 0.8 else None

    holter = [run for record in holdout.trainable("mitdb") for run in mitdb_runs(record, detector)]
    simulated = [simulated_run(template(), rng) for _ in range(10 + steps)]
    changing = [changing_run(template(), rng) for _ in range(10 + steps // 4)]
    resting = [run for strip in strips for run in resting_runs(strip)]
    ectopic = [run for run in resting if len(run.ectopic)]
    hurried = [run for strip in strips for run in hurried_runs(strip, rng)]
    sources = donors(strips, holdout.trainable("mitdb"), rng)
    replayed = [run_of(*replay(sources[row], 10, rng)) for row in rng.integers(len(sources), size=10 + steps)]
    groups = {
        "long": Group([(holter, 7), (simulated, 6), (changing, 2)], beats=56),
        "short": Group(
            [(resting, 12), (ectopic, 14), (hurried, 4), (replayed, 5), (holter, 4), (simulated, 4)], beats=14
        ),
    }
    objective, noise = BeatClasses(BeatClassifier()), Noise(0.12)
    schedule = Schedule(steps=steps, learning_rate=4e-3, weight_decay=0.1, max_grad_norm=1.0)
    train(objective, lambda rng: {name: group.draw(noise, rng) for name, group in groups.items()}, schedule)
    save(objective.network, output, records)


def save(network: BeatClassifier, output: Path, ptbxl_records: list[str]) -> None:
    card = Card(
        kind="beat classifier",
        method="two passes over a run of beats, the second against the patient's own beat and cycle",
        command="fewbeat rebuild classifier -o DIR",
        conditioning=CONDITIONING,
        window_s=SHAPE / RATE_HZ,
        leads=["II, or any"],
        unit="the height of the complexes nearby",
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        targets=["MIT-BIH AAMI classes", "simulated beats' classes", "PTB-XL beats, model-labelled by rules"],
        data=public.CREDITS,
        weak_spots=[
            "Fusion beats are mostly named N or V.",
            "S is often missed when the beat is hardly early, or in a run whose start is not recorded.",
            "Only four real patients with pacemakers were seen: a paced beat may be named N.",
        ],
        seen=public.seen(ptbxl_records),
    )
    holdout.check_shippable(card)
    output.mkdir(parents=True, exist_ok=True)
    example = {"shapes": torch.randn(2, 20, SHAPE), "cycles": torch.rand(2, 20), "leads": torch.zeros(2, 20)}
    export_onnx(network, example, ["logits"], output, free_axes=(0, 1))
    card.save(output)
