"""What the recipes of `base` and `ssl` share: their card, and finishing and saving the network."""

from pathlib import Path

import numpy as np

from fewbeat.core.card import Card, Conditioning
from fewbeat.datasets import cinc2017, holdout, nstdb, ptbxl, vfdb
from fewbeat.encoder.windows import CHANNELS
from fewbeat.recipes.background import write_background
from fewbeat.recipes.encoders.data.corpus import TrainingStrips
from fewbeat.recipes.encoders.data.strips import STRIP_S
from fewbeat.recipes.encoders.data.views import draw_views, under_views
from fewbeat.training.export import save_encoder
from fewbeat.training.networks.two_tower import TwoTower

_METHOD = (
    "a pair of convolutional networks, one for the 10 s strip and one for its averaged beat, "
    "trained to predict the timings and amplitudes of real and simulated waves"
)
SIGNAL_TARGETS = [
    "beat positions from the shipped detector",
    "which beats differ in shape from the dominant one",
    "the timings, amplitudes and atrial signal of composed strips",
    "the dominant beat's intervals, axes, wave heights and voltages, measured by rule",
    "the leads that were withheld",
    "whether a strip is nothing but noise, which stretches marked as ventricular rhythms are not",
]
_WEAK_SPOTS = [
    "Works at 100 Hz below 40 Hz, so pacing spikes and fine QRS notches are mostly lost.",
    "Real training ECGs are from adults at one German provider and from one hand-held device.",
    "Only the first 40 beats of a window enter the timing features.",
    "Embeddings of different sets of leads differ: teach and predict on the same leads where you can.",
    "Shape features follow the dominant beat, and need the signal's true scale in millivolts.",
]
_REAL, _COMPOSED = 3000, 1400  # strips on which the embedding is whitened


def ship(network: TwoTower, corpus: TrainingStrips, name: str, labels: list[str], output: Path) -> None:
    rng = np.random.default_rng(0)
    real = rng.permutation(len(corpus.clinical.strips.signal))[:_REAL]
    strips = np.r_[corpus.clinical.strips.signal[real], corpus.composed.signal[:_COMPOSED]]
    network.finish(under_views(strips, draw_views(rng), rng))
    card = Card(
        kind="encoder",
        method=_METHOD + (", and then to predict the diagnostic statements of PTB-XL" if labels else ""),
        command=f"fewbeat rebuild {name} -o DIR",
        conditioning=Conditioning(keeps_gaps=True),
        window_s=STRIP_S,
        leads=list(CHANNELS),
        network_options={
            "rhythm_measures": network.read_rhythm.out_features,
            "beat_measures": network.read_beat.out_features,
            "findings": network.read_findings.out_features if network.read_findings else 0,
            "by_lead": True,
        },
        noise_threshold=-3.0,  # noise is a twenty-fifth of the training strips, and ECGs lie far below
        targets=SIGNAL_TARGETS + labels,
        data={
            "PTB-XL": ptbxl.CREDIT,
            "CinC 2017": cinc2017.CREDIT,
            "MIT-BIH noise records": nstdb.CREDIT,
            "MIT-BIH malignant ventricular ectopy": vfdb.CREDIT,
        },
        weak_spots=_WEAK_SPOTS,
        seen={
            "ptbxl": [str(record) for record in corpus.clinical.table.index.unique()],
            "cinc2017": list(corpus.hand_held.table.index.unique()),
            "nstdb": holdout.trainable("nstdb"),
            "vfdb": holdout.trainable("vfdb"),
        },
        fingerprints=sorted({*corpus.clinical.fingerprints, *corpus.hand_held.fingerprints}),
    )
    holdout.check_shippable(card)
    save_encoder(network, card, output)
    write_background(output)
