"""The beat classifier: MIT-BIH's labels, simulated rhythms, and PTB-XL's beats labelled by rules."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from fewbeat.core.card import Card
from fewbeat.datasets import holdout
from fewbeat.recipes.waves.beat_classes import BeatClasses
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.rule_labels import rule_labelled_runs
from fewbeat.recipes.waves.data.sequences import Group, Run, mitdb_runs, simulated_run
from fewbeat.recipes.waves.data.simulated import Template
from fewbeat.training.export import export_onnx
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.beat_classifier import SHAPE, BeatClassifier
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.detection import DETECTOR
from fewbeat.waves.evidence import load_model

STEPS = 3300


def build(output: Path, steps: int | None = None) -> None:
    steps = STEPS if steps is None else steps
    rng, detector = np.random.default_rng(0), load_model(DETECTOR)
    records = holdout.trainable("ptbxl")[: 100 + 5 * steps]
    strips = public.marked_ptbxl(records, detector, rng)
    resting = [run for strip in strips for run in rule_labelled_runs(strip)]
    templates = (Template.pick(strips[index], rng) for index in rng.integers(len(strips), size=10 + steps))
    simulated = [simulated_run(template if rng.random() < 0.8 else None, rng) for template in templates]
    holter = [run for record in holdout.trainable("mitdb") for run in mitdb_runs(record, detector)]
    save(fit(holter, simulated, resting, steps), output, records)


def fit(
    holter: Sequence[Run], simulated: Sequence[Run], resting: Sequence[Run], steps: int
) -> BeatClassifier:
    torch.manual_seed(0)
    objective, noise = BeatClasses(BeatClassifier()), Noise(0.12)
    ventricular = [run for run in resting if len(run.ectopic)]
    groups = {
        "long": Group([(holter, 7), (simulated, 6)], beats=56),
        "short": Group([(resting, 12), (ventricular, 14), (holter, 4), (simulated, 4)], beats=14),
    }
    schedule = Schedule(steps=steps, learning_rate=4e-3, weight_decay=0.1, max_grad_norm=1.0)
    train(objective, lambda rng: {name: group.draw(noise, rng) for name, group in groups.items()}, schedule)
    return objective.network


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
