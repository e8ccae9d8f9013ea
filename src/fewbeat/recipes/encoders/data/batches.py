"""Batches for the two towers: a mix of sources, each under a random set of leads and noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor

from fewbeat.core.arrays import Floats
from fewbeat.nn.layers import RhythmLead, recorded
from fewbeat.recipes.encoders.data.beat_measures import FINER, key_measures, standard_landmarks
from fewbeat.recipes.encoders.data.beatless import (
    noise_strips,
    real_ventricular_strips,
    ventricular_wave_strips,
)
from fewbeat.recipes.encoders.data.corpus import CROP, TrainingStrips
from fewbeat.recipes.encoders.data.rhythm_measures import RHYTHM_MEASURES
from fewbeat.recipes.encoders.data.strips import Strips
from fewbeat.recipes.encoders.data.views import (
    add_noise,
    ambulatory_views,
    draw_gaps,
    draw_views,
    hand_held_views,
)
from fewbeat.training.networks.beat_series import BEAT_LENGTH
from fewbeat.training.networks.wave_heights import LANDMARKS, WaveHeights

_BEATLESS = 4000  # strips of each kind
_MARK_WIDTH = 1.5  # samples
_JITTER = 1.2  # samples by which one lead alone may place a beat differently


@dataclass(frozen=True)
class _Share:
    strips: Strips
    count: int  # in each batch
    views: Tensor
    chances: Floats  # cumulative, of drawing each strip
    has_all_leads: bool = True
    is_noise: bool = False
    has_marked_beats: bool = True


class StripBatches:
    def __init__(self, corpus: TrainingStrips, rng: Generator) -> None:
        clinical, hand_held, composed = corpus.clinical.strips, corpus.hand_held.strips, corpus.composed
        noise, waves = noise_strips(corpus.noise, _BEATLESS, rng), ventricular_wave_strips(_BEATLESS, rng)
        real_waves, views = real_ventricular_strips(corpus.ventricular, _BEATLESS, rng), draw_views(rng)
        partial_share = partial(_Share, has_all_leads=False)
        self.shares = [
            _Share(clinical, 14, views, _favour_uneven(clinical)),
            _Share(composed, 27, views, _even(composed)),
            partial_share(hand_held, 4, hand_held_views(), _even(hand_held)),
            partial_share(noise, 2, views, _even(noise), is_noise=True),
            partial_share(waves, 1, views, _even(waves)),
            partial_share(real_waves, 1, ambulatory_views(rng), _even(real_waves), has_marked_beats=False),
        ]
        self.noise = torch.from_numpy(corpus.noise)
        self.centre, self.spread = corpus.measure_scale
        self.rhythm_lead = RhythmLead()

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        parts = [self._draw(share, rng) for share in self.shares]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def _draw(self, share: _Share, rng: Generator) -> dict[str, Tensor]:
        strips, rows = share.strips, np.searchsorted(share.chances, rng.random(share.count))
        start = int(rng.integers(strips.signal.shape[2] - CROP + 1))
        leads = torch.from_numpy(strips.signal[rows, :, start : start + CROP]).float()
        view = share.views[rng.integers(len(share.views), size=len(rows))]
        signal = view @ add_noise(leads, self.noise, rng, strongest_mv=0.13)
        kept = draw_gaps(signal, rng)
        signal = signal * kept
        atrial = torch.full((len(rows), CROP), torch.nan)
        if strips.atrial is not None:
            part = view @ torch.from_numpy(strips.atrial[rows, :, start : start + CROP]).float()
            chosen = self.rhythm_lead.choose(signal)[:, None] @ torch.cat([signal, part], dim=2)
            whole, atrial = chosen[:, 0].chunk(2, dim=1)
            atrial = (3 * atrial / (whole.std(dim=1, keepdim=True) + 0.03)).where(whole != 0, torch.nan)
        beats, other_shape = (
            torch.from_numpy(strips.beats[rows] - start),
            torch.from_numpy(strips.other_shape[rows]),
        )
        is_whole = kept.amin(dim=(1, 2), keepdim=True).bool() & share.has_all_leads
        shown = recorded(signal) * (1 if share.has_marked_beats else torch.nan)
        return {
            "signal": signal,
            "leads": leads.where(is_whole, torch.nan),
            "qrs": _track(beats, torch.ones_like(beats)) * shown,
            "other_shape": _track(beats, other_shape.nan_to_num()) * shown + 0 * other_shape[:, :1],
            "atrial": atrial,
            "is_noise": torch.full((len(rows),), float(share.is_noise)),
            "measures": torch.from_numpy((strips.measures[rows] - self.centre) / self.spread),
        }


class BeatBatches:
    """`labels` has a row for each clinical beat; it may have no columns."""

    def __init__(
        self, corpus: TrainingStrips, labels: pd.DataFrame, counts: tuple[int, int], rng: Generator
    ) -> None:
        sets, self.counts, self.real = (corpus.clinical_beats, corpus.edited_beats), counts, len(labels)
        self.fine = torch.from_numpy(np.concatenate([beats.fine for beats in sets]))
        measures = pd.concat(
            pd.DataFrame(key_measures(beats.fine, beats.marks, beats.rr_s)) for beats in sets
        )
        landmarks = np.concatenate([standard_landmarks(beats.marks) for beats in sets], dtype=np.float32)
        heights = WaveHeights()(self.fine[..., ::FINER], torch.from_numpy(landmarks)).flatten(1)
        extra = ((0, len(self.fine) - self.real), (0, 0))
        targets = {
            "log_rr": np.log(np.concatenate([beats.rr_s for beats in sets])),
            "measures": self._standardised(measures.to_numpy()),
            "landmarks": landmarks,
            "heights": self._standardised(heights.numpy()),
            "labels": np.pad(labels.to_numpy(np.float32), extra, constant_values=np.nan),
        }
        self.targets = {name: torch.from_numpy(values).float() for name, values in targets.items()}
        self.views, self.noise = draw_views(rng), torch.from_numpy(corpus.noise)

    def __call__(self, rng: Generator) -> dict[str, Tensor]:
        real, edited = self.counts
        rows = np.r_[rng.integers(self.real, size=real), rng.integers(self.real, len(self.fine), size=edited)]
        shifts = np.rint(rng.normal(0, _JITTER * FINER, (len(rows), 1, 1))).astype(int)
        at = torch.from_numpy((np.arange(BEAT_LENGTH) * FINER + shifts).clip(0, self.fine.shape[2] - 1))
        leads = self.fine[rows].gather(2, at.expand(-1, self.fine.shape[1], -1))
        leads = leads * torch.from_numpy(np.exp(rng.normal(0, 0.05, (*leads.shape[:2], 1)))).float()
        view = self.views[rng.integers(len(self.views), size=len(rows))]
        signal = view @ add_noise(leads, self.noise, rng, strongest_mv=0.04)
        batch = {name: values[rows] for name, values in self.targets.items()}
        batch["landmarks"] -= torch.from_numpy(
            shifts[:, 0] / FINER / [spread for _, spread in LANDMARKS.values()]
        )
        return batch | {"signal": signal, "leads": leads}

    def _standardised(self, values: Floats) -> Floats:
        real = values[: self.real]
        standard: Floats = ((values - real.mean(axis=0)) / real.std(axis=0)).clip(-6, 6)
        return standard


def _track(positions: Tensor, heights: Tensor) -> Tensor:
    """A narrow bell at each position: (strips, CROP)."""
    centres = positions.nan_to_num(-100)[..., None]
    around = centres.round() + torch.arange(-4, 5)
    bells = heights[..., None] * torch.exp(-0.5 * ((around - centres) / _MARK_WIDTH) ** 2)
    index = (around.clamp(-1, CROP) + 1).long().flatten(1)
    return torch.zeros(len(positions), CROP + 2).scatter_reduce(1, index, bells.flatten(1), "amax")[:, 1:-1]


def _even(strips: Strips) -> Floats:
    return np.linspace(0, 1, len(strips.signal) + 1)[1:]


def _favour_uneven(strips: Strips) -> Floats:
    """Most clinical strips are plain, and teach little about rhythm: the others count three times."""
    is_plain = strips.measures[:, RHYTHM_MEASURES.index("atrial_constancy")] == 1
    chances: Floats = np.cumsum(np.where(is_plain, 1.0, 3.0))
    shares: Floats = chances / chances[-1]
    return shares
