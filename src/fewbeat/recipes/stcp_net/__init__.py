"""The `stcp-net` encoder: the paper's network, meta-trained on classes made from PTB-XL, then whitened."""

from pathlib import Path

import torch

from fewbeat.core.card import Card, Conditioning
from fewbeat.core.folders import cache_folder
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.windows import CHANNELS, UNKNOWN
from fewbeat.nn.layers import OnChannels
from fewbeat.nn.stcp_net.extractor import FeatureExtractor
from fewbeat.nn.stcp_net.loss import prototype_logits
from fewbeat.nn.stcp_net.network import STCPNet
from fewbeat.nn.stcp_net.wft import WftBlock
from fewbeat.recipes.background import write_background
from fewbeat.recipes.stcp_net.episodes import PtbxlEpisodes, ptbxl_episodes
from fewbeat.training.export import save_encoder
from fewbeat.training.loop import Schedule, train
from fewbeat.training.loop.resuming import CHECKPOINT_FILE, resumable
from fewbeat.training.stcp_net.metatrain import whiten_on_episodes
from fewbeat.training.stcp_net.objective import EpisodicLoss

STEPS = 11_000
_FINISHING_SHARE = 1 / 11
_FIRST_RATE = 4e-3
_FINISHING_RATE = 5e-4
_MAX_GRAD_NORM = 2.0


def build(output: Path, steps: int | None = None) -> None:
    """A run that was stopped goes on from its last checkpoint."""
    steps = steps or STEPS
    with resumable(cache_folder("rebuild") / "stcp-net", {"steps": steps}, overwrite=True) as work:
        episodes = ptbxl_episodes()
        torch.manual_seed(0)
        network = STCPNet()
        train_on_ptbxl(network, episodes, steps, seed=0, work=work)
        whiten_on_episodes(network, episodes.uncropped)
        card = _card(network, episodes)
        holdout.check_shippable(card)
        save_encoder(OnChannels(network, [UNKNOWN]), card, output)
        write_background(output)


def train_on_ptbxl(
    network: FeatureExtractor, episodes: PtbxlEpisodes, steps: int, seed: int, work: Path
) -> None:
    """Train in place, in two stages, with checkpoints below `work`.

    A WFTBlock takes three quarters of a step's time, so it joins only for the second, short stage.
    BDcross is left out, since an encoder is used without it.
    """

    def stage(name: str, stage_steps: int, rate: float, stage_seed: int) -> None:
        schedule = Schedule(stage_steps, learning_rate=rate, max_grad_norm=_MAX_GRAD_NORM, seed=stage_seed)
        objective = EpisodicLoss(network, prototype_logits)
        train(objective, episodes, schedule, checkpoint=work / name / CHECKPOINT_FILE)

    finishing_steps = round(_FINISHING_SHARE * steps)
    wft = getattr(network, "wft", None)
    if isinstance(wft, WftBlock):
        network.wft = torch.nn.Identity()
    stage("first", steps - finishing_steps, _FIRST_RATE, 2 * seed)
    if isinstance(wft, WftBlock):
        wft.silence()
        network.wft = wft
    stage("finishing", finishing_steps, _FINISHING_RATE, 2 * seed + 1)


def _card(network: STCPNet, episodes: PtbxlEpisodes) -> Card:
    return Card(
        kind="encoder",
        method="STCP-Net, meta-trained on PTB-XL's statements and on groups of like RR intervals",
        command="fewbeat rebuild stcp-net -o DIR",
        conditioning=Conditioning(),
        window_s=10.0,
        leads=list(CHANNELS),
        network_options=network.options,
        targets=["groups of records with like RR intervals, by the shipped detector", *episodes.statements],
        data={"PTB-XL": ptbxl.CREDIT},
        weak_spots=[
            "Reads one lead (II where there is one) and discards its amplitude.",
            "Works at 100 Hz below 40 Hz, so pacing spikes and fine QRS notches are mostly lost.",
            "Its training ECGs are from adults at one German provider.",
            "Does not tell noise from an ECG, and sees a gap as a straight line.",
        ],
        seen={"ptbxl": episodes.records},
        fingerprints=episodes.fingerprints,
    )
