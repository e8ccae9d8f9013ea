"""From a QRS track to beats, their timing and their average, in operations that export to ONNX.

Kept inside the graph, these travel with a saved run and cost no Python time.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

RATE_HZ = 100
MAX_BEATS = 40
FIGURES = 29
BEFORE_QRS, BEAT_LENGTH = 44, 112  # samples: room for a long PR before and a long QT after
_REFRACTORY = 17  # samples
_QRS = slice(BEFORE_QRS - 8, BEFORE_QRS + 9)
_P_WAVE = slice(BEFORE_QRS - 28, BEFORE_QRS - 7)
_T_WAVE = slice(BEFORE_QRS + 10, BEFORE_QRS + 40)
_LAGS = (1, 2, 3, 4)


class Beats(NamedTuple):
    position: Tensor  # (batch, MAX_BEATS) in fractional samples, in order
    valid: Tensor  # (batch, MAX_BEATS): 1 for a beat, 0 for padding


class Summary(NamedTuple):
    dominant: Tensor  # (batch, channels, BEAT_LENGTH): the mean of the beats of the commonest shape
    figures: Tensor  # (batch, FIGURES) of timing and of change in shape; first the log of the mean RR in s
    unlikeness: Tensor  # (batch, MAX_BEATS): how far each beat's QRS is from the commonest


def pick_beats(logits: Tensor, threshold: float = 0.25) -> Beats:
    """The first peaks of a (batch, samples) track, placed between samples by their centroid."""
    logits = functional.pad(logits, (0, MAX_BEATS), value=-20.0)
    time = torch.arange(logits.shape[1], device=logits.device, dtype=logits.dtype)
    tilted = logits - 1e-4 * time  # of two equal peaks the earlier wins
    highest = functional.max_pool1d(tilted[:, None], 2 * _REFRACTORY + 1, 1, _REFRACTORY)[:, 0]
    height = logits.sigmoid()
    is_peak = ((tilted >= highest) & (height > threshold)).to(logits.dtype)
    rank, index = (is_peak * 1e5 - time).topk(MAX_BEATS, dim=1)
    offsets = torch.arange(-3, 4, device=logits.device)
    around = functional.pad(height, (3, 3)).gather(1, (index[..., None] + offsets + 3).flatten(1))
    around = around.unflatten(1, (MAX_BEATS, len(offsets))).square()
    return Beats(index + (around * offsets).sum(2) / (around.sum(2) + 1e-9), (rank > 0).to(logits.dtype))


def cut_beats(signal: Tensor, beats: Beats) -> tuple[Tensor, Tensor]:
    """Aligned beats (batch, MAX_BEATS, BEAT_LENGTH, channels), and which of them lie wholly inside."""
    batch, channels, samples = signal.shape
    position = beats.position.clamp(min=0) * beats.valid
    rows = functional.pad(signal, (BEFORE_QRS, BEAT_LENGTH)).transpose(1, 2)
    first = position.floor().long() + rows.shape[1] * torch.arange(batch, device=signal.device)[:, None]
    steps = torch.arange(BEAT_LENGTH + 1, device=signal.device)
    cut = rows.reshape(-1, channels).index_select(0, (first[..., None] + steps).flatten())
    cut = cut.reshape(batch, MAX_BEATS, BEAT_LENGTH + 1, channels)
    fraction = (position - position.floor())[..., None, None]
    inside = (position >= BEFORE_QRS - _P_WAVE.start) & (position + _T_WAVE.stop - BEFORE_QRS <= samples)
    early, late = cut[:, :, :-1], cut[:, :, 1:]
    return early + fraction * (late - early), beats.valid * (0.01 + 0.99 * inside.to(signal.dtype))


def summarise_beats(signal: Tensor, beats: Beats) -> Summary:
    cut, weight = cut_beats(signal, beats)
    unlike = _unlikeness(cut[:, :, _QRS])
    # Softly the beat most like the others, so that a tie between two shapes does not blend them.
    support = (torch.exp(-unlike / 0.1) * weight[:, None]).sum(2) * weight
    centre = torch.softmax(support * 8, dim=1)
    from_centre = (centre[:, None] @ unlike)[:, 0]
    spread = _masked_median(from_centre, beats.valid)[:, None]
    share = weight * torch.exp(-(from_centre / (0.1 + 2 * spread)).square()) + 1e-9 * beats.valid
    share = share / (share.sum(1, keepdim=True) + 1e-12)
    dominant = (share[:, None] @ cut.flatten(2)).reshape(-1, BEAT_LENGTH, signal.shape[1]).transpose(1, 2)

    shape = [_masked_mean(from_centre, weight), (from_centre * weight).amax(1), spread[:, 0]]
    shape += [_lagged_unlikeness(unlike, weight, lag) for lag in _LAGS]
    figures = [torch.log(value + 0.01) for value in shape]
    figures.append(_masked_mean(torch.sigmoid((from_centre - 0.25) * 20), weight))
    for wave in (_P_WAVE, _T_WAVE):  # is it the same in every beat of the dominant shape?
        between = (share[:, None] @ _unlikeness(cut[:, :, wave]) @ share[..., None])[:, 0, 0]
        figures.append(torch.log(between / (1.01 - share.square().sum(1)) + 0.01))
    return Summary(dominant, torch.stack(_timing(beats) + figures, dim=1), from_centre)


def _timing(beats: Beats) -> list[Tensor]:
    """The rate first, then how the RR intervals spread and repeat, mostly on a log scale."""
    valid = beats.valid[:, 1:]
    rr = torch.log((beats.position[:, 1:] - beats.position[:, :-1]).clamp(min=_REFRACTORY) / RATE_HZ)
    rr, none = rr * valid, 1 - valid[:, 0]
    mean = torch.log(_masked_mean(rr.exp(), valid) + 3 * none)
    median = _masked_median(rr, valid) + none * mean
    offset = (rr - median[:, None]) * valid
    figures = [mean, median, median + offset.amin(1), median + offset.amax(1)]
    spreads = [_masked_mean(offset.square(), valid).sqrt(), _masked_median(offset.abs(), valid)]
    spreads += [-offset.amin(1), offset.amax(1)]
    for lag in _LAGS:
        change, both = (rr[:, lag:] - rr[:, :-lag]).abs(), valid[:, lag:]
        spreads.append(_masked_median(change, both))
        if lag == 1:
            spreads += [_masked_mean(change, both), (change * both).amax(1)]
            figures += [_masked_mean(torch.sigmoid((change / limit - 1) * 4), both) for limit in (0.04, 0.15)]
    power = offset.square().sum(1) + 1e-3
    centred = (offset - _masked_mean(offset, valid)[:, None]) * valid
    figures += [(centred[:, lag:] * centred[:, :-lag]).sum(1) / power for lag in _LAGS[:3]]
    return figures + [torch.log(value + 0.01) for value in spreads]


def _unlikeness(waves: Tensor) -> Tensor:
    """(batch, beats, samples, channels) to (batch, beats, beats): 0 for equal waves, 1 for unrelated."""
    flat = (waves - waves.mean(2, keepdim=True)).flatten(2)
    energy = flat.square().sum(2)
    total = energy[:, :, None] + energy[:, None]
    return ((total - 2 * flat @ flat.transpose(1, 2)) / (total + 1e-4)).clamp(min=0)


def _lagged_unlikeness(unlike: Tensor, weight: Tensor, lag: int) -> Tensor:
    band = torch.diag(unlike.new_ones(MAX_BEATS - lag), lag)
    return _masked_mean((unlike * band).sum(2)[:, :-lag], weight[:, :-lag] * weight[:, lag:])


def _masked_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum(1) / (weight.sum(1) + 1e-6)


def _masked_median(values: Tensor, valid: Tensor) -> Tensor:
    """0 where nothing is valid."""
    ordered = (values + (1 - valid) * 1e4).topk(values.shape[1], dim=1, largest=False).values
    count = valid.sum(1, keepdim=True)
    middle = torch.cat([(count - 1).clamp(min=0) / 2, count / 2], dim=1).floor().long()
    return ordered.gather(1, middle.clamp(max=values.shape[1] - 1)).mean(1) * (count[:, 0] > 0)
