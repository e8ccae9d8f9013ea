"""The shipped encoders' network: a strip's rhythm and its dominant beat, measured and weighed."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from fewbeat.nn.layers import present_leads, recorded
from fewbeat.nn.whitening import Whitening
from fewbeat.training.networks.beat_series import FIGURES, pick_beats, summarise_beats
from fewbeat.training.networks.towers import (
    INDEPENDENT_ROWS,
    BeatTower,
    FillLeads,
    StripTower,
    last_strip_stage,
    mean_and_peak,
    strip_pool,
)
from fewbeat.training.networks.wave_heights import HEIGHTS, LANDMARKS, MAIN_HEIGHTS, WaveHeights


def both_towers(features: dict[str, Tensor]) -> Tensor:
    return torch.cat([features["timing"], features["strip"], features["beat"]], dim=1)


class TwoTower(nn.Module):
    """The embedding joins groups of features, each whitened and weighted so that distances mean something.

    Further training moves only the `adapter`, a twin of the strip tower's last stage. It then adds
    a group of its own, and what the towers knew is kept.
    """

    stride, width = StripTower.stride, StripTower.width

    def __init__(
        self, rhythm_measures: int, beat_measures: int, findings: int = 0, by_lead: bool = False
    ) -> None:
        """Encoders that release 0.1 stored are not `by_lead`."""
        super().__init__()
        self.strip_leads, self.beat_leads = FillLeads(), FillLeads()
        self.strip, self.beat = StripTower(), BeatTower()
        self.read_rhythm = nn.Linear(StripTower.pooled_width, rhythm_measures)
        self.read_noise = nn.Linear(StripTower.pooled_width, 1)
        self.read_beat = nn.Linear(BeatTower.width, beat_measures)
        self.read_landmarks = nn.Linear(BeatTower.width, len(LANDMARKS))
        self.wave_heights = WaveHeights()
        self.groups = nn.ModuleDict(
            {
                "timing": Whitening(FIGURES, weight=0.45, components=40, power=0.15, tails=True),
                "rhythm_measures": Whitening(rhythm_measures, weight=0.55),
                "beat_measures": Whitening(beat_measures, weight=0.5, tails=True),
                "strip": Whitening(StripTower.pooled_width, weight=0.42, components=48),
                "waves": Whitening(
                    beat_measures + 12 * MAIN_HEIGHTS, weight=0.28, components=64, power=0.05, tails=True
                ),
                "beat": Whitening(BeatTower.width, weight=0.45, components=80, power=0.15),
            }
        )
        if by_lead:  # left unmixed, so that a head can find the few heights in which examples stand out
            del self.groups["waves"]
            self.groups["heights"] = Whitening(12 * HEIGHTS, weight=0.35)
        self.adapter = last_strip_stage()
        self.adapted_group = Whitening(self.width, weight=0.45, components=32)
        self.read_findings: nn.Linear | None = None
        self.recall: nn.Module | None = None
        if findings:
            self.add_findings(findings)
        if findings and not by_lead:  # such an encoder pools its strip twice
            self.recall = strip_pool()
            self.groups["recalled"] = self.groups["strip"]
            self.groups["strip"] = Whitening(StripTower.pooled_width, weight=0.15, components=32)

    def add_findings(self, count: int) -> nn.Linear:
        """The probabilities of labelled findings join the embedding, and set such records apart."""
        self.read_findings = nn.Linear(FIGURES + StripTower.pooled_width + BeatTower.width, count)
        self.groups["findings"] = Whitening(count, weight=0.33)
        return self.read_findings

    @property
    def adapted(self) -> bool:
        return self.adapted_group.is_fitted

    def features(self, signal: Tensor) -> dict[str, Tensor]:
        present, shown = present_leads(signal), recorded(signal)
        maps = self.strip.maps(self.strip_leads(signal, present), present)
        qrs_logits = self.strip.tracks(maps, signal.shape[2])[:, 0]
        beats = pick_beats(qrs_logits - 20 * (1 - shown))  # none in a gap
        dominant, timing, _ = summarise_beats(self.beat_leads(signal, present), beats)
        strip = self.strip.pooled(maps[-1], shown)
        beat = self.beat(dominant, present, timing[:, 0])
        features = {"timing": timing, "strip": strip, "beat": beat}
        if self.read_findings:
            features["findings"] = self.read_findings(both_towers(features)).sigmoid().sqrt()
        if self.recall:
            features["recalled"] = self.recall(mean_and_peak(maps[-1], shown))
        if self.adapted:
            features["adapted"] = self.adapter(maps[-2], present).mean(2)
        measures = self.read_beat(beat)
        heights = self.wave_heights(dominant[:, : len(INDEPENDENT_ROWS)], self.read_landmarks(beat))
        return features | {
            "rhythm_measures": self.read_rhythm(strip),
            "beat_measures": measures,
            "heights": heights.flatten(1),
            "waves": torch.cat([measures, heights[..., :MAIN_HEIGHTS].flatten(1)], dim=1),
        }

    def forward(self, signal: Tensor) -> Tensor:
        return self.join(self.features(signal))

    def join(self, features: dict[str, Tensor]) -> Tensor:
        parts = [group(features[name]) for name, group in self.groups.items()]
        if self.adapted:
            parts.append(self.adapted_group(features["adapted"]))
        return torch.cat(parts, dim=1)

    def feature_map(self, signal: Tensor) -> Tensor:
        present = present_leads(signal)
        self.strip.eval()  # its normalisations stay as they are, whatever mode the whole is in
        with torch.no_grad():
            below = self.strip.maps(self.strip_leads(signal, present), present, stages=3)[-1]
        feature_map: Tensor = self.adapter(below, present)
        return feature_map

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Let the adapter, trained on these windows, join the embedding."""
        self.eval()
        self.adapted_group.fit(torch.cat([self.feature_map(batch).mean(2) for batch in batches]))

    @torch.no_grad()
    def finish(self, batches: Iterable[Tensor]) -> None:
        """Once the towers are trained: whiten the groups on these windows, and start the adapter."""
        self.eval()
        features = [self.features(batch) for batch in batches]
        for name, group in self.groups.items():
            assert isinstance(group, Whitening)
            group.fit(torch.cat([of_batch[name] for of_batch in features]))
        self.adapter.load_state_dict(self.strip.stages[-1].state_dict())
