"""Beat-SSL (arXiv 2601.16147): contrast between rhythms and between beats, on one pass of the encoder."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import torch
from torch import Tensor, nn

from fewbeat.core.arrays import Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import checked_rate
from fewbeat.nn.beat_ssl.annotations import Annotations, annotate_batch, beats_of
from fewbeat.nn.beat_ssl.network import ResNet
from fewbeat.nn.contrast import (
    NEIGHBOURS,
    TEMPERATURE,
    Targets,
    for_two_views,
    hard_targets,
    nt_xent,
    soft_1_targets,
    soft_2_targets,
)
from fewbeat.nn.distributed import gathered
from fewbeat.nn.draws import Draws
from fewbeat.nn.layers import EightLeads
from fewbeat.nn.self_supervised import Head, SelfSupervised, Terms, Views, collapse_metrics, encode_views
from fewbeat.nn.views import DEFAULT_VIEWS, VcgViews, two_views
from fewbeat.waves import Beats

# Three bins (P, QRS, T) of three instants each, in seconds from the R peak.
_ROI_S = np.array([[-0.24, -0.18, -0.12], [-0.06, 0.0, 0.06], [0.14, 0.24, 0.34]])


def roi_pool(feature_map: Tensor, cells: Tensor) -> Tensor:
    """Maxima of (rows, width, time) at `cells` (rows, beats, bins, instants): (rows, beats, bins × width)."""
    rows = torch.arange(len(cells), device=cells.device)[:, None, None, None]
    inside = cells.clamp(0, feature_map.shape[2] - 1)
    return feature_map.transpose(1, 2)[rows, inside].amax(dim=3).flatten(2)


class BeatSSL(SelfSupervised):
    """Beat-SSL on the twelve leads, in the order I, II, III, aVR, aVL, aVF, V1 to V6.

    Calling it embeds (batch, 12, samples) in mV as (batch, features). An absent lead is all zeros.
    The loss is the generalised NT-Xent between two views of each strip, plus that between their beats.

    Args:
        fs: The sampling rate in Hz.
        encoder: A module with `feature_map`, `width` and `stride`. The default is a small ResNet.
        rhythm: The targets between strips. "hard": only a view's twin. "soft_1": the cosine of their
            hand-made features, to the power `exponent`. "soft_2": the nearest `neighbours` in those.
        beat: The targets between beats, or None for no beat term. "hard", the paper's best: the same
            pseudo-label. "hard_soft", ours: that times "soft_1", since nearly all beats have the label N.
        exponent: Of "soft_1".
        neighbours: Of "soft_2".
        temperature: The τ of NT-Xent.
        augment: How a view is turned, scaled and made noisy.
        crop_s: Each view is a random crop of this length. None takes the whole strip, as the paper does.
        beats_per_view: How many of a view's beats are contrasted, ectopic ones first.

    Example:
        >>> method = BeatSSL(fs=100)
        >>> x = torch.randn(4, 12, 1000)
        >>> method.loss(x).backward()
        >>> method(x).shape, method.feature_map(x).shape
        (torch.Size([4, 928]), torch.Size([4, 128, 125]))
    """

    shipped = "beat-ssl"
    leads = STANDARD_LEADS

    def __init__(
        self,
        fs: float = 100.0,
        *,
        encoder: nn.Module | None = None,
        rhythm: Targets = "soft_1",
        beat: Targets | None = "hard_soft",
        exponent: float = 50.0,
        neighbours: int = NEIGHBOURS,
        temperature: float = TEMPERATURE,
        augment: VcgViews = DEFAULT_VIEWS,
        crop_s: float | None = 5.0,
        beats_per_view: int = 4,
    ) -> None:
        super().__init__(fs, ResNet(checked_rate(fs)) if encoder is None else encoder, crop_s)
        kinds = get_args(Targets)
        if rhythm not in kinds or beat not in (*kinds, None):
            raise FewbeatError(f"rhythm is {rhythm!r} and beat is {beat!r}. Choose from: {', '.join(kinds)}.")
        self.rhythm = rhythm
        self.beat = beat
        self.exponent = exponent
        self.neighbours = neighbours
        self.temperature = temperature
        self.augment = augment
        self.beats_per_view = beats_per_view
        self.heads["rhythm"] = Head(2 * self.backbone.width)
        self.heads["beat"] = Head(len(_ROI_S) * self.backbone.width, hidden=128)

    def loss(self, x: Tensor, beats: Sequence[Beats] | None = None, features: Tensor | None = None) -> Tensor:
        """The loss on new random views of a batch: a scalar.

        Args:
            x: (batch, 12, samples) in mV.
            beats: Each strip's R peaks and pseudo-labels, as `find_beats` gives them. Without, they are
                found in lead II at every call, which takes longer than the rest of a step.
            features: (batch, any), from which the soft targets between strips are made. The default is
                hand-made features of rhythm and shape, standardised over the batch.
        """
        draws = self._draws_for(x)
        for name, given in (("beats", beats), ("features", features)):
            if given is not None and len(given) != len(x):
                raise FewbeatError(
                    f"{name} has {len(given)} rows and x has {len(x)}. Give one for each strip."
                )
        strips = self._eight_leads(x)
        found = [beats_of(strip, self.fs) for strip in strips] if beats is None else list(beats)
        lengths = np.full(len(x), x.shape[2])
        views = dict(self.views(x, lengths, annotate_batch(strips, found, self.fs), draws))
        if features is not None:
            views["features"] = nn.functional.normalize(features.float(), dim=1)
        return self.terms({name: tensor.to(x.device) for name, tensor in views.items()})["loss"]

    def find_beats(self, x: Tensor) -> list[Beats]:
        """The beats of each strip of (batch, 12, samples), to find once and pass to every `loss`."""
        self._check(x)
        return [beats_of(strip, self.fs) for strip in self._eight_leads(x)]

    def _eight_leads(self, x: Tensor) -> np.ndarray:
        strips: np.ndarray = EightLeads()(x.detach().float().cpu()).numpy()
        return strips

    def views(self, signal: Tensor, lengths: Ints, annotations: Annotations, draws: Draws) -> Views:
        """The first half of `loss`, which needs no network. Rows hold `lengths` samples, and then padding."""
        samples = self.crop_samples(signal)
        views, starts = two_views(signal, samples, lengths, self.augment, draws)
        of_strips = {"views": views, "features": annotations.features}
        if not self.beat:
            return of_strips
        return of_strips | self._choose_beats(annotations, starts, samples, draws)

    def _choose_beats(
        self, known: Annotations, starts: Ints, samples: int, draws: Draws
    ) -> dict[str, Tensor]:
        """Whole beats of each view, the rare ectopic ones first. Each tensor is (rows × 2, beats, ...)."""
        offsets = np.rint(_ROI_S * self.fs).astype(int)
        strip_of_view = np.arange(len(starts)).repeat(2)
        peaks = known.peaks[strip_of_view] - starts.reshape(-1, 1)
        labels = known.labels[strip_of_view]
        exists = np.arange(peaks.shape[1]) < known.counts[strip_of_view, None]
        is_whole = exists & (peaks + offsets.min() >= 0) & (peaks + offsets.max() < samples)
        luck = draws.shares(2, peaks.shape[1]).reshape(peaks.shape)
        priority = is_whole * (1 + (labels > 0) + luck)
        # Where the table has too few columns, the last are repeats, which do not count.
        ranks = np.arange(self.beats_per_view)
        beats = np.argsort(-priority, axis=1).take(ranks, axis=1, mode="clip")
        chosen = np.arange(len(beats))[:, None], beats
        cells = np.rint((peaks[chosen][..., None, None] + offsets) / self.backbone.stride)
        return {
            "cells": torch.from_numpy(cells).long(),
            "beat_labels": torch.from_numpy(labels[chosen]).float(),
            "beat_features": known.beat_features[strip_of_view[:, None], beats],
            "is_beat": torch.from_numpy(is_whole[chosen] & (ranks < peaks.shape[1])).float(),
        }

    def terms(self, views: Views) -> Terms:
        """The second half of `loss`: `loss`, its terms `rhythm` and `beat`, and the signs of collapse."""
        feature_map, pooled = encode_views(self.backbone, views["views"])
        terms = {"rhythm": self._rhythm_loss(pooled, views)}
        if self.beat:
            terms["beat"] = self._beat_loss(self.beat, feature_map.flatten(0, 1), views)
        loss = torch.stack([*terms.values()]).sum()
        return {"loss": loss} | terms | collapse_metrics(pooled)

    def _rhythm_loss(self, pooled: Tensor, views: Views) -> Tensor:
        projections = gathered(self.heads["rhythm"](pooled)).flatten(0, 1)
        features = gathered(views["features"])
        all_different = torch.arange(len(features), device=features.device)
        targets = for_two_views(self._targets(self.rhythm, features, all_different))
        return nt_xent(projections, targets, temperature=self.temperature)

    def _beat_loss(self, kind: Targets, feature_map: Tensor, views: Views) -> Tensor:
        def all_beats(values: Tensor) -> Tensor:
            return gathered(values).flatten(0, 1)

        projections = all_beats(self.heads["beat"](roi_pool(feature_map, views["cells"])))
        targets = self._targets(kind, all_beats(views["beat_features"]), all_beats(views["beat_labels"]))
        return nt_xent(projections, targets, all_beats(views["is_beat"]) > 0, self.temperature)

    def _targets(self, kind: Targets, features: Tensor, labels: Tensor) -> Tensor:
        match kind:
            case "hard":
                return hard_targets(labels)
            case "soft_1":
                return soft_1_targets(features, self.exponent)
            case "soft_2":
                return soft_2_targets(features, self.neighbours)
            case "hard_soft":
                return hard_targets(labels) * soft_1_targets(features, self.exponent)
