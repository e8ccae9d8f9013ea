"""The two towers of the shipped encoders: one reads the strip, the other its dominant beat."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.encoder.windows import CHANNELS
from fewbeat.nn.layers import RhythmLead
from fewbeat.training.networks.beat_series import BEAT_LENGTH

INDEPENDENT_ROWS = [CHANNELS.index(name) for name in INDEPENDENT_LEADS]
TRACKS = ("qrs", "atrial", "other_shape")
_GAP_LEVEL = -2.0  # no filtered signal stays there, so a gap cannot be taken for a pause
_FILLED = len(INDEPENDENT_LEADS) + 2


class FillLeads(nn.Module):
    """CHANNELS to the 8 independent leads, the best lead for rhythm, and the lead of unknown position.

    An absent lead is estimated from those present, so losing one changes little.
    """

    select: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.rhythm_lead = RhythmLead()
        self.register_buffer("select", torch.eye(len(CHANNELS))[INDEPENDENT_ROWS], persistent=False)
        last = nn.Linear(64, self.select.numel())
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.estimate = nn.Sequential(nn.Linear(len(CHANNELS), 64), nn.ReLU(), last)

    def forward(self, signal: Tensor, present: Tensor) -> Tensor:
        absent = 1 - present @ self.select.T
        mix = self.select + absent[..., None] * self.estimate(present - 0.5).unflatten(1, self.select.shape)
        return torch.cat([mix @ signal, self.rhythm_lead(signal), signal[:, -1:]], dim=1)


class Stage(nn.Module):
    """Halve the length, shift by the context, then residual blocks with the given dilations."""

    def __init__(self, before: int, width: int, context: int, *dilations: tuple[int, int]) -> None:
        super().__init__()
        self.halve = _convolution(before, width, kernel=4, stride=2)
        self.shift = nn.Linear(context, width, bias=False)
        self.blocks = nn.ModuleList(_residual(width, pair) for pair in dilations)

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        features = (self.halve(features) + self.shift(context)[..., None]).relu_()
        for block in self.blocks:
            features = (features + block(features)).relu_()
        shifted: Tensor = features
        return shifted


def last_strip_stage() -> Stage:
    return Stage(64, StripTower.width, len(CHANNELS), (1, 2), (3, 4))


def strip_pool() -> nn.Sequential:
    width = StripTower.pooled_width
    return nn.Sequential(*dense(2 * StripTower.width, 2 * width), *dense(2 * width, width))


def mean_and_peak(feature_map: Tensor, recorded: Tensor) -> Tensor:
    """Over the steps that lie outside gaps. `recorded` is (batch, samples)."""
    stride = StripTower.stride
    share = functional.avg_pool1d(functional.pad(recorded[:, None], (0, stride - 1), value=1.0), stride)
    weighted = feature_map * share
    return torch.cat([weighted.sum(2) / (share.sum(2) + 1e-3), weighted.amax(2)], dim=1)


class StripTower(nn.Module):
    """The whole strip, whatever its gain, to a map of features and a track for each of TRACKS."""

    stride, width, pooled_width = 32, 96, 160

    def __init__(self) -> None:
        super().__init__()
        context = len(CHANNELS)
        self.stem = _convolution(_FILLED, 24, kernel=8, stride=2)
        self.stages = nn.ModuleList(
            [
                Stage(24, 32, context, (1, 1)),
                Stage(32, 48, context, (1, 2)),
                Stage(48, 64, context, (1, 2)),
                last_strip_stage(),
            ]
        )
        # Each coarse step spreads into two finer ones, down to 25 Hz, where one step marks four samples.
        self.spread = nn.ModuleList(
            nn.Conv1d(*pair, 1) for pair in [(96, 2 * 64), (64, 2 * 48), (48, 2 * 32)]
        )
        self.mark = nn.Sequential(
            _convolution(32, 32, kernel=3), nn.ReLU(), nn.Conv1d(32, 4 * len(TRACKS), 1)
        )
        self.mark.get_parameter("2.bias").data = torch.tensor([-3.0, 0.0, -5.0]).repeat_interleave(4)
        self.pool = strip_pool()

    def maps(self, filled: Tensor, present: Tensor, stages: int = 4) -> list[Tensor]:
        samples = filled.shape[2]
        known = (filled != 0).to(filled.dtype)
        count = known.sum(2, keepdim=True)
        scale = (filled.square().sum(2, keepdim=True) / count.clamp(min=1)).sqrt()
        scaled = filled / (0.5 * (scale + scale.mean(1, keepdim=True)) + 0.01)
        scaled = scaled / (1 + 0.25 * scaled.abs())  # leaves P waves as they are and tames the QRS
        scaled = scaled + (1 - known) * (_GAP_LEVEL * count.clamp(max=1))
        steps = (samples + self.stride - 1) // self.stride
        padded = functional.pad(scaled, (0, steps * self.stride - samples))
        maps = [self.stem(padded).relu_()]
        for stage in self.stages[:stages]:
            maps.append(stage(maps[-1], present))
        return maps

    def tracks(self, maps: list[Tensor], samples: int) -> Tensor:
        fine = maps[-1]
        for spread, skip in zip(self.spread, maps[-2:0:-1], strict=True):
            fine = (_interleave(spread(fine), 2) + skip).relu_()
        return _interleave(self.mark(fine), 4)[..., :samples]

    def pooled(self, feature_map: Tensor, recorded: Tensor) -> Tensor:
        pooled: Tensor = self.pool(mean_and_peak(feature_map, recorded))
        return pooled


class BeatTower(nn.Module):
    """The dominant beat in millivolts, with the log of the mean RR interval, to features."""

    width = 256

    def __init__(self) -> None:
        super().__init__()
        context, widths = len(CHANNELS) + 1, (32, 48, 64, 96, 128)
        self.stem = _convolution(_FILLED, widths[0], kernel=5)
        self.stages = nn.ModuleList(
            Stage(before, width, context, (1, 1)) for before, width in pairwise(widths)
        )
        self.out = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.1),
            *dense(widths[-1] * BEAT_LENGTH // 16, self.width),
        )

    def forward(self, filled: Tensor, present: Tensor, log_rr: Tensor) -> Tensor:
        context = torch.cat([present, 3 * log_rr[:, None]], dim=1)
        features = self.stem(3 * filled / (1 + 0.5 * filled.abs())).relu_()
        for stage in self.stages:
            features = stage(features, context)
        pooled: Tensor = self.out(features)
        return pooled


def dense(before: int, width: int) -> list[nn.Module]:
    return [nn.Linear(before, width, bias=False), nn.BatchNorm1d(width), nn.GELU()]


def _convolution(before: int, width: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel - stride) // 2
    convolution = nn.Conv1d(before, width, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(width))


def _residual(width: int, dilations: tuple[int, int]) -> nn.Sequential:
    first, second = (_convolution(width, width, kernel=3, dilation=dilation) for dilation in dilations)
    nn.init.constant_(second.get_parameter("1.weight"), 0.2)
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


def _interleave(features: Tensor, factor: int) -> Tensor:
    """(batch, channels × factor, steps) to (batch, channels, steps × factor)."""
    finer: Tensor = features.unflatten(1, (-1, factor)).transpose(2, 3).flatten(2)
    return finer
