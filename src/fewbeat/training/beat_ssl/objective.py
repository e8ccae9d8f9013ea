"""Beat-SSL (arXiv 2601.16147): contrast between rhythms and between beats, on one pass of the encoder."""

import numpy as np
import torch
from torch import Tensor, nn

from fewbeat.core.arrays import Ints
from fewbeat.training.augmentations import PAPER_VIEWS, VcgViews
from fewbeat.training.beat_ssl.contrast import (
    Targets,
    for_two_views,
    hard_targets,
    nt_xent,
    soft_1_targets,
    soft_2_targets,
)
from fewbeat.training.loop import Batch
from fewbeat.training.loop.distributed import gathered
from fewbeat.training.loop.draws import Draws
from fewbeat.training.objectives.base import Corpus, Head, collapse_metrics
from fewbeat.training.rivals.simclr import SimClr

_BEATS_PER_VIEW = 2
# Three bins (P, QRS, T) of three instants each, in seconds from the R peak.
_ROI_S = np.array([[-0.24, -0.18, -0.12], [-0.06, 0.0, 0.06], [0.14, 0.24, 0.34]])


def roi_pool(feature_map: Tensor, cells: Tensor) -> Tensor:
    """Maxima of (rows, width, time) at `cells` (rows, beats, bins, instants): (rows, beats, features)."""
    rows = torch.arange(len(cells), device=cells.device)[:, None, None, None]
    return feature_map.transpose(1, 2)[rows, cells.clamp(0, feature_map.shape[2] - 1)].amax(dim=3).flatten(2)


class BeatSsl(SimClr):
    """The defaults are the paper's best: soft_1 to the power 50 for rhythms, and pseudo-labels for beats."""

    def __init__(
        self,
        network: nn.Module,
        corpus: Corpus,
        rhythm: Targets = "soft_1",
        beat: Targets | None = "hard",
        exponent: float = 50.0,
        augment: VcgViews = PAPER_VIEWS,
    ) -> None:
        super().__init__(network, corpus, augment)
        self.rhythm, self.beat, self.exponent = rhythm, beat, exponent
        self.beat_head = Head(len(_ROI_S) * self.encoder.width, hidden=128)

    def batch(self, draws: Draws) -> Batch:
        windows = self.corpus.choose(draws)
        views, starts = self.two_views(windows, draws)
        batch = {"views": views, "features": self.corpus.features.of_windows(windows)}
        return batch | self._choose_beats(windows, np.stack(starts, axis=1), draws) if self.beat else batch

    def _choose_beats(self, windows: Ints, starts: Ints, draws: Draws) -> dict[str, Tensor]:
        """A few whole beats of each view, as (rows × views, beats, ...). Rare ectopic beats go first."""
        features, offsets = self.corpus.features, np.rint(_ROI_S * self.corpus.cache.rate_hz).astype(int)
        each_view = windows.repeat(2)
        peaks, labels = (
            features.table["peaks"][each_view] - starts.reshape(-1, 1),
            features.table["labels"][each_view],
        )
        exists = np.arange(peaks.shape[1]) < features.table["beats"][each_view, None]
        whole = exists & (peaks + offsets.min() >= 0) & (peaks + offsets.max() < self.corpus.crop_samples)
        priority = whole * (1 + (labels > 0) + draws.shares(2, peaks.shape[1]).reshape(peaks.shape))
        chosen = np.argsort(-priority, axis=1)[:, :_BEATS_PER_VIEW]
        peaks, labels, whole = (
            np.take_along_axis(values, chosen, axis=1) for values in (peaks, labels, whole)
        )
        return {
            "cells": torch.from_numpy(
                np.rint((peaks[..., None, None] + offsets) / self.encoder.stride).astype(int)
            ),
            "beat_labels": torch.from_numpy(labels).float(),
            "beat_features": features.of_beats(each_view, chosen),
            "is_beat": torch.from_numpy(whole).float(),
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        feature_map, pooled = self.encode(batch["views"])
        features = gathered(batch["features"])
        targets = self._targets(self.rhythm, features, torch.arange(len(features), device=features.device))
        terms = {"rhythm": nt_xent(gathered(self.head(pooled)).flatten(0, 1), for_two_views(targets))}
        if self.beat:
            terms["beat"] = self._beat_loss(self.beat, feature_map.flatten(0, 1), batch)
        return {"loss": torch.stack([*terms.values()]).sum()} | terms | collapse_metrics(pooled)

    def _beat_loss(self, kind: Targets, feature_map: Tensor, batch: Batch) -> Tensor:
        projections = self.beat_head(roi_pool(feature_map, batch["cells"]))
        projections, features, labels, is_beat = (
            gathered(values).flatten(0, 1)
            for values in (projections, batch["beat_features"], batch["beat_labels"], batch["is_beat"])
        )
        return nt_xent(projections, self._targets(kind, features, labels), is_beat > 0)

    def _targets(self, kind: Targets, features: Tensor, labels: Tensor) -> Tensor:
        if kind == "hard":
            return hard_targets(labels)
        return soft_1_targets(features, self.exponent) if kind == "soft_1" else soft_2_targets(features)
