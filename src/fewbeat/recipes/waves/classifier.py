"""The beat classifier: Holter records' labels, simulated rhythms, and strips labelled by rules."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from fewbeat.core.card import Card
from fewbeat.core.recording import Recording
from fewbeat.datasets import cinc2017, holdout, mitdb, svdb, vfdb
from fewbeat.io import read
from fewbeat.nn.export import export_onnx
from fewbeat.recipes.waves.beat_classes import BeatClasses
from fewbeat.recipes.waves.data import public, real_runs
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.recipes.waves.data.run_batches import Group
from fewbeat.recipes.waves.data.runs import Labelled, Run, RunMaker, one_of, surely
from fewbeat.recipes.waves.data.simulated import Template
from fewbeat.recipes.waves.data.simulated_runs import changing_rhythm, fast_sinus_rhythm, steady_rhythm
from fewbeat.recipes.waves.data.tachycardias import donors, replay
from fewbeat.training.loop import Schedule, train
from fewbeat.training.networks.beat_classifier import CUES, SHAPE, BeatClassifier
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.networks import WaveNetworks

STEPS = 8000
_LOUDEST_IN_SIGNAL, _LOUDEST_IN_SHAPES = 0.4, 0.06  # noise added before and after detection
_MOST_MADE_UP = 4000  # simulated minutes, and replayed runs
_SLOW_TACHYCARDIA_S = (0.42, 0.7)  # cycles
_LOOK_ALIKE_WIDTH = 0.02  # `bench ectopy --method retrained` shows what it gains
_NOISY_COPIES = 3
_NOISY_SHARE = 0.3
# Runs from each pool in a batch: of 48 beats, and of 14.
_LONG = {"mitdb": 5, "svdb": 7, "simulated": 3, "changing": 2, "fast sinus": 1, "hand-held": 1}
_SHORT = {
    **{"mitdb": 4, "svdb": 6, "simulated": 3, "resting": 6, "resting ectopy": 11, "hurried": 2},
    **{
        "fast sinus": 3,
        "replayed": 5,
        "vfdb": 1,
        "hand-held": 3,
        "hand-held ectopy": 2,
        "hand-held artefact": 6,
    },
}

Pools = dict[str, list[Run]]


def build(output: Path, steps: int | None = None, left_out: Collection[str] = ()) -> None:
    """`left_out` names Holter records to do without, so that a benchmark can score them."""
    steps = STEPS if steps is None else steps
    networks = WaveNetworks.shipped()
    made_up = min(10 + 2 * steps, _MOST_MADE_UP)
    resting_records = holdout.trainable("ptbxl")[: 100 + 6 * steps]
    hand_held_records = holdout.trainable("cinc2017")[: 5 + 3 * steps]
    strips = public.marked_ptbxl(resting_records, networks.detector, np.random.default_rng(0))
    maker = RunMaker(networks.detector, Noise(_LOUDEST_IN_SIGNAL), np.random.default_rng(1))
    pools = holter_pools(maker, left_out)
    pools |= resting_pools(strips, maker)
    pools |= simulated_pools(strips, made_up, maker)
    pools |= tachycardia_pools(strips, made_up, replace(maker, rhythm_network=networks.rhythm))
    pools |= hand_held_pools(hand_held_records, maker)
    save(fit(pools, steps), output, resting_records, hand_held_records)


def holter_pools(maker: RunMaker, left_out: Collection[str]) -> Pools:
    pools: Pools = {"mitdb": [], "svdb": []}
    for record in sorted(set(holdout.trainable("mitdb")) - set(left_out)):
        annotated = mitdb.load(record)
        allowed = real_runs.mitdb_classes(annotated, is_paced=record in holdout.MITDB_PACED)
        pools["mitdb"] += real_runs.holter_runs(annotated, allowed, maker, _NOISY_COPIES)
    for record in sorted(set(holdout.trainable("svdb")) - set(left_out)):
        annotated = svdb.load(record)
        allowed = real_runs.svdb_classes(annotated)
        pools["svdb"] += real_runs.holter_runs(annotated, allowed, maker, _NOISY_COPIES)
    return pools


def resting_pools(strips: list[Marked], maker: RunMaker) -> Pools:
    resting, hurried = [], []
    for strip in strips:
        runs = maker.runs(real_runs.resting_strip(strip, maker.rng, leads=3))
        if any(len(run.ectopic) for run in runs):  # these are few, so more is made of them
            for _ in range(4):
                runs += maker.runs(real_runs.resting_strip(strip, maker.rng, leads=1), noisy_share=0.5)
        resting += runs
        hurried += real_runs.hurried_runs(strip, maker)
    ectopy = [run for run in resting if len(run.ectopic)]
    return {"resting": resting, "resting ectopy": ectopy, "hurried": hurried}


def simulated_pools(strips: list[Marked], count: int, maker: RunMaker) -> Pools:
    return {
        "simulated": simulated_pool(steady_rhythm, strips, count, maker),
        "changing": simulated_pool(changing_rhythm, strips, count // 3, maker),
        "fast sinus": simulated_pool(fast_sinus_rhythm, strips, count // 3, maker, real_share=0.5),
    }


def simulated_pool(
    play: Callable[[Template | None, Generator], Labelled],
    strips: list[Marked],
    count: int,
    maker: RunMaker,
    real_share: float = 0.8,
) -> list[Run]:
    """That share of the rhythms are played with a real beat."""
    rng = maker.rng
    runs = []
    for _ in range(count):
        template = (
            Template.pick(strips[rng.integers(len(strips))], rng) if rng.random() < real_share else None
        )
        runs += maker.runs(play(template, rng), _NOISY_SHARE)
    return runs


def tachycardia_pools(strips: list[Marked], count: int, maker: RunMaker) -> Pools:
    pools: Pools = {"replayed": [], "vfdb": []}
    sources = donors(strips, holdout.trainable("mitdb"), maker.rng)
    for index in maker.rng.integers(len(sources), size=count):
        made = replay(sources[index], 10, maker.rng, shortest=2)
        labelled = Labelled(Recording(made.signal, STORED_HZ), made.beats_s, made.allowed)
        pools["replayed"] += maker.runs(labelled, _NOISY_SHARE)
    for record in holdout.trainable("vfdb"):
        pools["vfdb"] += real_runs.tachycardia_runs(vfdb.load(record), maker)
    return pools


def hand_held_pools(records: list[str], maker: RunMaker) -> Pools:
    pools: Pools = {"hand-held": [], "hand-held artefact": []}
    table = cinc2017.records().loc[records]
    for path, label in zip(table["path"], table["label"], strict=True):
        for run in real_runs.hand_held_runs(read(path), label, maker):
            pools["hand-held"].append(run)
            if label in "N~" and run.allowed[:, -1].mean() > 0.1:
                pools["hand-held artefact"].append(run)
    return pools | {"hand-held ectopy": [run for run in pools["hand-held"] if len(run.ectopic)]}


def fit(pools: Pools, steps: int) -> BeatClassifier:
    """`steps` on the usual mix, and a quarter as many to fine-tune."""
    torch.manual_seed(0)
    network = BeatClassifier()
    _train(network, pools, _LONG, Schedule(steps=steps, learning_rate=4e-3))
    fine_tune(network, pools, steps // 4)
    return network


def fine_tune(network: BeatClassifier, pools: Pools, steps: int) -> None:
    """Settle two cases that few real records show, and on which the first stage wavers.

    Where S beats are as many as N, the commoner kind is taken for N. And sinus tachycardia with
    bundle-branch block is taken for a slow ventricular tachycardia, which is the rhythm network's to find.
    """
    pools = {name: [_without_slow_tachycardia(run) for run in runs] for name, runs in pools.items()}
    pools["frequent S"] = [run for run in pools["simulated"] if 0.3 < surely(run.allowed, "S").mean() < 0.95]
    schedule = Schedule(steps=steps, learning_rate=1e-3, seed=1)
    _train(network, pools, _LONG | {"frequent S": 3, "fast sinus": 2}, schedule)


def _without_slow_tachycardia(run: Run) -> Run:
    """If it is V throughout, at a rate that sinus tachycardia often has, it may as well be N."""
    fastest_s, slowest_s = _SLOW_TACHYCARDIA_S
    if surely(run.allowed, "V").mean() > 0.9 and fastest_s < np.median(run.cycle_s) < slowest_s:
        return replace(run, allowed=run.allowed | one_of("N"))
    return run


def _train(network: BeatClassifier, pools: Pools, long_runs: dict[str, int], schedule: Schedule) -> None:
    groups = {
        "long": Group([(pools[name], count) for name, count in long_runs.items()], beats=48),
        "short": Group([(pools[name], count) for name, count in _SHORT.items()], beats=14),
    }
    noise = Noise(_LOUDEST_IN_SHAPES)
    train(
        BeatClasses(network),
        lambda rng: {name: group.draw(noise, rng) for name, group in groups.items()},
        replace(schedule, weight_decay=0.1, max_grad_norm=1.0),
    )


def save(network: BeatClassifier, output: Path, resting: list[str], hand_held: list[str]) -> None:
    holters = {name: holdout.trainable(name) for name in ("svdb", "vfdb")}
    card = Card(
        kind="beat classifier",
        method="two passes over a run of beats, the second against the patient's usual beat and cycle",
        command="fewbeat rebuild classifier -o DIR",
        conditioning=CONDITIONING,
        window_s=SHAPE / RATE_HZ,
        leads=["II, or any"],
        unit="the height of the complexes nearby",
        network_options={"reads_cues": True, "look_alike_width": _LOOK_ALIKE_WIDTH},
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        targets=[
            "AAMI classes of MIT-BIH and svdb",
            "vfdb's marks of tachycardia",
            "simulated beats' classes",
            "the detector's false beats in added noise",
            "PTB-XL beats, model-labelled by rules",
            "CinC 2017 beats, model-labelled by rules from the record's label",
        ],
        data=public.CREDITS | {"svdb": svdb.CREDIT, "vfdb": vfdb.CREDIT, "cinc2017": cinc2017.CREDIT},
        weak_spots=[
            "Fusion beats are mostly named N or V.",
            "S is often missed when the beat is hardly early, or in a run whose start is not recorded.",
            "A ventricular beat amid heavy noise may be taken for artefact.",
            "Only four real patients with pacemakers were seen: a paced beat may be named N.",
        ],
        seen=public.seen(resting) | holters | {"cinc2017": hand_held},
    )
    holdout.check_shippable(card)
    output.mkdir(parents=True, exist_ok=True)
    example = {
        "shapes": torch.randn(2, 20, SHAPE),
        "cycles": torch.rand(2, 20),
        "leads": torch.zeros(2, 20),
        "cues": torch.rand(2, 20, CUES),
    }
    export_onnx(network, example, ["logits"], output, free_axes=(0, 1))
    card.save(output)
