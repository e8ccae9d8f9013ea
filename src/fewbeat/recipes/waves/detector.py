"""The beat detector. It also learns waves, from the simulator alone, and so is the delineator's start."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from fewbeat.core.card import Card
from fewbeat.datasets import holdout
from fewbeat.recipes.waves.data import public
from fewbeat.recipes.waves.data.marked import STRIP, Strips
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.simulated import retimed_strips, simulated_strips
from fewbeat.recipes.waves.wave_marks import WaveMarks
from fewbeat.training.export import save_encoder
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.wave_net import WaveNet
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.networks import SavedNetwork

STEPS = 12_000
_DRAFT_SHARE = 0.18


def build(output: Path, steps: int | None = None) -> None:
    """Train a draft on MIT-BIH and the simulator, let it mark PTB-XL from six leads, and go on with all."""
    steps = STEPS if steps is None else steps
    torch.manual_seed(0)
    rng, objective, noise = np.random.default_rng(0), WaveMarks(WaveNet()), Noise(0.3)
    holter = public.mitdb_strips(holdout.trainable("mitdb"))
    simulated = simulated_strips(10 + steps // 2, 0.0, rng)
    draft = Schedule(steps=round(_DRAFT_SHARE * steps), learning_rate=6e-3, max_grad_norm=1.0)
    train(objective, Strips([(holter, 11), (simulated, 21)], noise), draft)

    records = holdout.trainable("ptbxl")[: 100 + 2 * steps]
    with TemporaryDirectory() as folder:
        save_encoder(objective.network, _card([]), Path(folder), ["logits"])
        resting = public.marked_ptbxl(records, SavedNetwork.open(Path(folder)), rng)
    retimed = retimed_strips(resting, steps // 2, 0.0, rng)
    pools = [(holter, 10), (simulated, 7), (resting, 8), (retimed, 7)]
    final = Schedule(
        steps=steps - draft.steps, learning_rate=5e-3, weight_decay=0.05, max_grad_norm=1.0, seed=1
    )
    train(objective, Strips([(pool, count) for pool, count in pools if pool], noise), final)
    holdout.check_shippable(card := _card(records))
    save_encoder(objective.network, card, output, ["logits"])


def _card(ptbxl_records: list[str]) -> Card:
    return Card(
        kind="detector",
        method="U-Net on one lead, with real noise and agreement across leads",
        command="fewbeat rebuild detector -o DIR",
        conditioning=CONDITIONING,
        window_s=STRIP / RATE_HZ,
        leads=["any"],
        unit="the height of the complexes nearby",
        targets=["MIT-BIH beat positions", "simulated beats and waves", "its own draft's marks on PTB-XL"],
        data=public.CREDITS,
        weak_spots=[
            "Ventricular flutter and fibrillation have no defined beats, and were not trained on.",
            "Strong electrode motion can pass for beats.",
            "No children's or fetal ECGs were seen.",
        ],
        seen=public.seen(ptbxl_records),
    )
