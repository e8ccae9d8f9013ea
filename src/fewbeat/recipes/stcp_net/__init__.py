"""The `stcp-net` encoder: the paper's network, meta-trained on PTB-XL while it learns to imitate `ssl`."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from fewbeat.core.card import SHIPPED, Card, Conditioning
from fewbeat.core.folders import cache_folder
from fewbeat.datasets import holdout
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.nn.stcp_net.loss import prototypical_loss
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.nn.stcp_net.wft import WftBlock
from fewbeat.recipes.background import write_background
from fewbeat.recipes.stcp_net.strips import EPISODE, FEATURES, TEACHER, TrainingStrips, training_strips
from fewbeat.training.export import save_encoder
from fewbeat.training.loop import Schedule, train
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, resumable

STEPS = 7_000
_FINISHING_SHARE = 0.05
_FIRST_RATE = 6e-3
_FINISHING_RATE = 3e-4
_MAX_GRAD_NORM = 2.0
_EPISODE_WEIGHT = 0.05


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    steps = steps or STEPS
    with resumable(cache_folder("rebuild") / "stcp-net", {"steps": steps}, overwrite=True) as work:
        strips = training_strips()
        torch.manual_seed(0)
        network = STCPNet(readout=FEATURES)
        train_on_ptbxl(network, strips, steps, seed=0, work=work)
        card = _card(network, strips)
        holdout.check_shippable(card)
        save_encoder(OnChannels(network, [UNKNOWN]), card, output)
        write_background(output)


class Objective(nn.Module):
    """The paper's loss on the last layer. A network with a readout must also give the teacher's features.

    BDcross is left out, since an encoder is used without it.
    """

    def __init__(self, network: FeatureExtractor) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        in_episode = EPISODE.ways * (EPISODE.shots + EPISODE.queries)
        if self.network.readout is None:
            return {"loss": _episode_loss(self.network(batch["signals"][:in_episode]))}
        pooled = self.network.pool_layers(batch["signals"])
        episode = _episode_loss(pooled[:in_episode, -self.network.width :])
        imitation = (self.network.readout(pooled) - batch["targets"]).square().sum(dim=1).mean()
        return {"loss": imitation + _EPISODE_WEIGHT * episode, "episode": episode, "imitation": imitation}


def _episode_loss(embeddings: Tensor) -> Tensor:
    """Of (ways × (shots + queries), features), class by class."""
    place = torch.arange(len(embeddings), device=embeddings.device)
    classes = place // (EPISODE.shots + EPISODE.queries)
    is_query = place % (EPISODE.shots + EPISODE.queries) >= EPISODE.shots
    return prototypical_loss(
        embeddings[~is_query], classes[~is_query], embeddings[is_query], classes[is_query]
    )


def train_on_ptbxl(
    network: FeatureExtractor, strips: TrainingStrips, steps: int, seed: int, work: Path
) -> None:
    """Train in place, in two stages, with checkpoints below `work`.

    A WFTBlock takes three quarters of a step's time, so it joins only for the second, short stage.
    """

    def stage(name: str, stage_steps: int, rate: float, stage_seed: int) -> None:
        schedule = Schedule(stage_steps, learning_rate=rate, max_grad_norm=_MAX_GRAD_NORM, seed=stage_seed)
        train(Objective(network), strips, schedule, checkpoint=work / name / CHECKPOINT_FILE)

    finishing_steps = round(_FINISHING_SHARE * steps)
    wft = getattr(network, "wft", None)
    if isinstance(wft, WftBlock):
        network.wft = nn.Identity()
    stage("first", steps - finishing_steps, _FIRST_RATE, 2 * seed)
    if isinstance(wft, WftBlock):
        wft.silence()
        network.wft = wft
    stage("finishing", finishing_steps, _FINISHING_RATE, 2 * seed + 1)


def _card(network: STCPNet, strips: TrainingStrips) -> Card:
    """What the teacher saw, the student has seen too. That includes all of its own records."""
    teacher = Card.load(SHIPPED / TEACHER)
    seen_in_ptbxl = sorted({*teacher.seen["ptbxl"], *strips.records}, key=int)
    return Card(
        kind="encoder",
        method=f"STCP-Net, meta-trained on PTB-XL and taught to imitate the `{TEACHER}` encoder on one lead",
        command="fewbeat rebuild stcp-net -o DIR",
        conditioning=Conditioning(),
        window_s=10.0,
        leads=list(CHANNELS),
        network_options=network.options,
        targets=[
            f"the features that `{TEACHER}` gives to real and simulated strips",
            "groups of records with like RR intervals, by the shipped detector",
            *strips.statements,
        ],
        data=teacher.data,
        weak_spots=[
            "Reads one lead (II where there is one) and discards its amplitude.",
            "Works at 100 Hz below 40 Hz, so pacing spikes and fine QRS notches are mostly lost.",
            "Its real training ECGs are from adults at one German provider.",
            "Does not tell noise from an ECG, and sees a gap as a straight line.",
        ],
        seen=teacher.seen | {"ptbxl": seen_in_ptbxl},
        fingerprints=teacher.fingerprints,
    )
