"""The delineator: the beat detector, fine-tuned on LUDB's marks at many rates, rhythms and QT intervals."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Card
from fewbeat.datasets import holdout, ludb
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data.marked import Strips
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.prolonged import prolonged_strips
from fewbeat.recipes.waves.data.simulated import retimed_strips, simulated_strips
from fewbeat.recipes.waves.wave_marks import WaveMarks
from fewbeat.training.export import load_network, save_encoder
from fewbeat.training.loop import Schedule, train
from fewbeat.waves.detection import DETECTOR
from fewbeat.waves.evidence import Network
from fewbeat.waves.measurements import rules

STEPS = 2800
_FIRST_SHARE = 0.3
_SIMULATED_SLACK_S = 0.03  # where a wave ends is for LUDB's cardiologists to say, not the simulator


class FineTuning:
    """The material is prepared once, for any number of folds."""

    def __init__(self, steps: int | None = None) -> None:
        self.steps = STEPS if steps is None else steps
        rng, self.noise = np.random.default_rng(0), Noise(0.15)
        self.marked = {record: public.ludb_strips(record) for record in ludb.RECORDS}
        self.retimed = {
            record: retimed_strips(strips, 1 + self.steps // 50, 0.0, rng)
            for record, strips in self.marked.items()
        }
        self.simulated = simulated_strips(10 + self.steps, _SIMULATED_SLACK_S, rng)
        self.holter = public.mitdb_strips(holdout.trainable("mitdb"))
        self.resting_records = holdout.trainable("ptbxl")[: 50 + 2 * self.steps]

    def fit(self, records: Sequence[str], seed: int = 0) -> nn.Module:
        """Learn the marks of these LUDB records; then mark PTB-XL from six leads, and learn that too."""
        objective = WaveMarks(load_network(DETECTOR))
        rng = np.random.default_rng(seed)
        marked = [strip for record in records for strip in self.marked[record]]
        retimed = [strip for record in records for strip in self.retimed[record]]
        prolonged = prolonged_strips(2 * marked, rng)
        # Each pool, and how many of its strips a batch holds.
        pools = [(marked, 14), (retimed, 10), (prolonged, 6), (self.simulated, 4), (self.holter, 2)]
        first_steps = round(_FIRST_SHARE * self.steps)
        first = Schedule(steps=first_steps, learning_rate=2e-3, weight_decay=0.05, seed=seed)
        train(objective, Strips(pools, self.noise), first)

        draft = as_function(objective.network)
        resting = public.marked_ptbxl(self.resting_records, draft, rng, calm_share=0.3)
        pools += [(resting, 6), (prolonged_strips(resting, rng), 3)]
        second = replace(first, steps=self.steps - first_steps, seed=seed + 1000)
        train(objective, Strips(pools, self.noise), second)
        return objective.network


def as_function(network: nn.Module) -> Network:
    """A network in training, called as a shipped one is."""

    @torch.inference_mode()
    def call(signal: Floats) -> Floats:
        logits: Floats = network(torch.from_numpy(signal)).numpy()
        return logits

    return call


def build(output: Path, steps: int | None = None) -> None:
    save(FineTuning(steps).fit(ludb.RECORDS), output)


def save(network: nn.Module, output: Path) -> None:
    start = Card.load(DETECTOR)
    card = replace(
        start,
        kind="delineator",
        method="the beat detector, fine-tuned on LUDB and on its beats in other rhythms and with a long QT",
        command="fewbeat rebuild delineator -o DIR",
        targets=[*start.targets, "LUDB wave boundaries"],
        network_options={rules.CARD_OPTION: rules.LATEST},
        data=start.data | {"ludb": ludb.CREDIT},
        weak_spots=[
            "A P wave that lies inside a T wave or a QRS complex is not marked.",
            "In flutter and very fast rhythms, the T wave's boundaries are largely inferred from the rate.",
            "Long QT intervals were learned from ordinary beats that were stretched.",
            "Boundaries follow the habits of one group of cardiologists.",
        ],
        seen=start.seen | {"ludb": ludb.RECORDS},
    )
    holdout.check_shippable(card)
    save_encoder(network, card, output, ["logits"])
