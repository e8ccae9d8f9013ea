"""Beat-SSL's segmentation task: a mirrored decoder on the last layer marks the waves of LUDB's lead II."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.bench import Request, Result
from fewbeat.bench.probes.features import fold_results
from fewbeat.bench.probes.pretrained import (
    PRETRAINED_HERE,
    RUNS,
    Runs,
    choose_methods,
    compare,
    pretrain_on_ptbxl,
)
from fewbeat.bench.waves.scores import sample_counts
from fewbeat.core.arrays import Bools, Ints
from fewbeat.core.card import Conditioning
from fewbeat.core.errors import FewbeatError
from fewbeat.core.metrics import (
    f1_of_counts,
)
from fewbeat.datasets import ludb
from fewbeat.encoder.saved import SavedEncoder, encoder_folder
from fewbeat.encoder.windows import make_window
from fewbeat.nn.decoders import MirroredDecoder
from fewbeat.nn.layers import Backbone, LayeredEncoder, OnChannels
from fewbeat.signal.peaks import runs
from fewbeat.training.export import load_network
from fewbeat.training.loop import Batch, Schedule, train

WAVES = ("P", "QRS", "T")  # classes 1 to 3; 0 is the background
UNMARKED = -1
_RATE_HZ, _SECONDS = 500, 10  # of the records, at which they are scored
_DECODER_STEPS, _CROPS, _CROP_S = 300, 24, 2.0
_DROPOUT = 0.4  # of whole features: 160 records are soon learned by heart


@dataclass(frozen=True)
class Encoded:
    """All records, through an encoder."""

    feature_maps: Tensor  # (records, width, steps)
    stride: int
    rate_hz: float


def segmentation(request: Request, every_layer: bool = False) -> Iterator[Result]:
    """Each run has its own seed for pretraining, for the five folds and for the decoder."""
    names = choose_methods(request, "beat-ssl", ("beat-ssl", "untrained"))
    saved = {name: _open_saved(name) for name in names if name not in PRETRAINED_HERE}
    marks = [ludb.marks(record, "II") for record in ludb.RECORDS]

    def score(name: str, network: nn.Module, conditioning: Conditioning, *seeds: int) -> Iterator[Result]:
        encoded = _encode(network, conditioning, every_layer)
        scores = [
            [score_fold(encoded, marks, np.isin(ludb.RECORDS, fold), seed) for fold in ludb.folds(seed)]
            for seed in seeds
        ]
        return fold_results(name, ("sample F1", "Dice"), np.array(scores))

    def pretrained(name: str) -> Runs:
        return pretrain_on_ptbxl(
            name, request, lambda network, seed: score(name, network, Conditioning(), seed)
        )

    def others(name: str) -> Iterator[Result]:
        return score(name, *saved[name], *range(request.runs or RUNS))

    return compare(names, pretrained, others)


def on_every_layer(request: Request) -> Iterator[Result]:
    """The decoder reads all that the embedding pools, and not the last layer alone."""
    return segmentation(request, every_layer=True)


def _open_saved(name: str) -> tuple[nn.Module, Conditioning]:
    card = SavedEncoder.open(name).card
    if "ludb" in card.seen:
        raise FewbeatError(f"{name} was trained on LUDB, so it cannot be scored there.")
    return load_network(encoder_folder(name)), card.conditioning


def sample_classes(marks: ludb.Marks) -> Ints:
    """Each sample's class, or UNMARKED outside the marked beats."""
    time_s = np.arange(_RATE_HZ * _SECONDS) / _RATE_HZ
    classes = np.where((time_s >= marks.marked_s[0]) & (time_s <= marks.marked_s[1]), 0, UNMARKED)
    for number, wave in enumerate(WAVES, start=1):
        for onset_s, offset_s in marks.spans[wave]:
            classes[(time_s >= onset_s) & (time_s < offset_s)] = number
    return classes


@torch.no_grad()
def _encode(network: nn.Module, conditioning: Conditioning, every_layer: bool) -> Encoded:
    backbone = cast(Backbone, network)
    ecgs = map(ludb.recording, ludb.RECORDS)
    views = np.stack([make_window(ecg.signal, ecg.fs, ecg.leads, conditioning).views[0] for ecg in ecgs])
    encode = partial(_all_layers, network) if every_layer else backbone.feature_map
    maps = torch.cat([encode(batch) for batch in torch.from_numpy(views).split(25)])
    return Encoded(maps, backbone.stride, conditioning.rate_hz)


def _all_layers(network: nn.Module, views: Tensor) -> Tensor:
    """Finer layers are averaged to the steps of the last."""
    if isinstance(network, OnChannels):
        return _all_layers(network.module, network.select(views))
    if not isinstance(network, LayeredEncoder):
        return cast(Backbone, network).feature_map(views)
    maps = network.every_layer(views)
    return torch.cat([functional.adaptive_avg_pool1d(layer, maps[-1].shape[2]) for layer in maps], dim=1)


class _Segmenter(nn.Module):
    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.decoder = MirroredDecoder(width, stride, 1 + len(WAVES))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.decoder(functional.dropout1d(batch["feature_map"], _DROPOUT))
        return {"loss": functional.cross_entropy(logits, batch["classes"], ignore_index=UNMARKED)}


def score_fold(
    encoded: Encoded, marks: Sequence[ludb.Marks], is_test: Bools, seed: int
) -> tuple[float, float]:
    """Train a decoder on the other records, and score these at the marks' own rate."""
    held = torch.from_numpy(is_test)
    spread, mean = torch.std_mean(encoded.feature_maps[~held], dim=(0, 2), keepdim=True)
    maps = (encoded.feature_maps - mean) / (spread + 0.1 * spread.mean())
    classes = np.stack([sample_classes(marked) for marked in compress(marks, ~is_test)])
    decoder = _train_decoder(encoded, maps[~held], classes, seed)
    with torch.no_grad():
        logits = decoder(maps[held])
    place = (torch.arange(classes.shape[1]) * encoded.rate_hz / _RATE_HZ).clamp(max=logits.shape[2] - 1)
    said = logits[..., place.floor().long()].lerp(logits[..., place.ceil().long()], place.frac())
    return f1_and_dice(said.numpy().argmax(axis=1), [*compress(marks, is_test)])


def _train_decoder(encoded: Encoded, maps: Tensor, classes: Ints, seed: int) -> nn.Module:
    stride = encoded.stride
    steps = max(3, round(_CROP_S * encoded.rate_hz / stride))  # of a crop
    place = np.rint(np.arange(maps.shape[2] * stride) * _RATE_HZ / encoded.rate_hz).astype(int)
    by_step = torch.from_numpy(classes.take(place, axis=1, mode="clip")).unflatten(1, (-1, stride))
    is_marked = (by_step != UNMARKED).all(dim=2)
    starts = is_marked.unfold(1, steps, 1).all(dim=2).nonzero()  # (crops, 2): a record and a step
    by_time = maps.transpose(1, 2).contiguous()

    def batches(rng: np.random.Generator) -> Batch:
        record, first = starts[rng.integers(len(starts), size=_CROPS)].T[..., None]
        crops = record, first + torch.arange(steps)
        return {"feature_map": by_time[crops].transpose(1, 2), "classes": by_step[crops].flatten(1)}

    torch.manual_seed(seed)
    segmenter = _Segmenter(maps.shape[1], stride)
    train(segmenter, batches, Schedule(_DECODER_STEPS, learning_rate=0.02, weight_decay=0.1, seed=seed))
    return segmenter.decoder


def f1_and_dice(said: Ints, marks: Sequence[ludb.Marks]) -> tuple[float, float]:
    """Means over the three waves of (records, samples). F1 pools all samples; Dice averages the records."""
    found = [
        {
            wave: (np.stack(runs(row == number), axis=1) - 0.5) / _RATE_HZ
            for number, wave in enumerate(WAVES, start=1)
        }
        for row in said
    ]
    counts = np.array([sample_counts(*pair) for pair in zip(marks, found, strict=True)])
    dice = f1_of_counts(counts).sum(axis=1) / counts.any(axis=2).sum(axis=1)
    return float(f1_of_counts(counts.sum(axis=0)).mean()), float(dice.mean())
