"""From a QRS track to beats, their timing and their average, in operations that export to ONNX.

Kept inside the graph, these travel with a saved run and cost no Python time.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fewbeat.nn.layers import recorded

RATE_HZ = 100
MAX_BEATS = 40
FIGURES = 29
BEFORE_QRS, BEAT_LENGTH = 44, 112  # samples: room for a long PR before and a long QT after
_REFRACTORY = 17  # samples
_QRS = slice(BEFORE_QRS - 8, BEFORE_QRS + 9)
_P_WAVE = slice(BEFORE_QRS - 28, BEFORE_QRS - 7, 2)
_T_WAVE = slice(BEFORE_QRS + 10, BEFORE_QRS + 40, 3)
_LAGS = 4
_NEAR_GAP = 4  # samples: a beat this close to a gap may be misplaced by it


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
    return Beats(index + (around * offsets).sum(2) / (around.sum(2) + 1e-6), (rank > 0).to(logits.dtype))


def _cut_beats(signal: Tensor, start: Tensor) -> Tensor:
    """(batch, MAX_BEATS, BEAT_LENGTH + 1, channels) around whole samples."""
    batch, channels, _ = signal.shape
    rows = functional.pad(signal, (BEFORE_QRS, BEAT_LENGTH)).transpose(1, 2)
    first = start.long() + rows.shape[1] * torch.arange(batch, device=signal.device)[:, None]
    wanted = first[..., None] + torch.arange(BEAT_LENGTH + 1, device=signal.device)
    return rows.reshape(-1, channels).index_select(0, wanted.flatten()).reshape(*wanted.shape, channels)


def summarise_beats(signal: Tensor, beats: Beats) -> Summary:
    """Zeros in `signal` are gaps. They are left out of the average, and no interval spans one."""
    position = beats.position.clamp(min=0) * beats.valid
    cut, fraction = _cut_beats(signal, position.floor()), position - position.floor()
    known = (cut != 0).to(signal.dtype)
    seen = known[:, :, _P_WAVE.start : _T_WAVE.stop : 3].amin(2)  # in which channels a beat is whole
    weight = beats.valid * (0.01 + 0.99 * seen.amax(2))
    early, late = cut[:, :, _QRS], cut[:, :, _QRS.start + 1 : _QRS.stop + 1]
    unlike = _unlikeness(early + fraction[..., None, None] * (late - early), known[:, :, _QRS].amin(2))
    # Softly the beat most like the others, so that a tie between two shapes does not blend them.
    support = (torch.exp(-unlike / 0.1) * weight[:, None]).sum(2) * weight
    centre = torch.softmax(support * 8, dim=1)
    from_centre = (centre[:, None] @ unlike)[:, 0]
    spread = _masked_median(from_centre, beats.valid)[:, None]
    share = weight * torch.exp(-(from_centre / (0.1 + 2 * spread)).square()) + 1e-4 * beats.valid
    share = share / (share.sum(1, keepdim=True) + 1e-6)
    dominant = _sum_of_beats(cut, share, fraction) / (_sum_of_beats(known, share, fraction) + 1e-7)

    unbroken = _unbroken(recorded(signal), position)
    later = _later(weight) * weight[:, None] * unbroken
    by_lag = _masked_mean(
        unlike.flatten(1)[:, _lagged(unlike) + MAX_BEATS * torch.arange(MAX_BEATS, device=unlike.device)],
        later,
    )
    overall = [_masked_mean(from_centre, weight), (from_centre * weight).amax(1), spread[:, 0]]
    for wave in (_P_WAVE, _T_WAVE):  # is it the same in every beat of the dominant shape?
        between = (share[:, None] @ _unlikeness(cut[:, :, wave], seen) @ share[..., None])[:, 0, 0]
        overall.append(between / (1.01 - share.square().sum(1)))
    shape = torch.log(torch.cat([torch.stack(overall, dim=1), by_lag], dim=1) + 0.01)
    other_share = _masked_mean(torch.sigmoid((from_centre - 0.25) * 20), weight)[:, None]
    return Summary(dominant, torch.cat([_timing(beats, unbroken), shape, other_share], dim=1), from_centre)


def _sum_of_beats(cut: Tensor, share: Tensor, fraction: Tensor) -> Tensor:
    """Each beat is moved by its `fraction` of a sample: (batch, channels, BEAT_LENGTH)."""
    halves = torch.stack([share * (1 - fraction), share * fraction], dim=1) @ cut.flatten(2)
    halves = halves.unflatten(2, cut.shape[2:])
    return torch.transpose(halves[:, 0, :-1] + halves[:, 1, 1:], 1, 2)


def _unbroken(recorded: Tensor, position: Tensor) -> Tensor:
    """(batch, lags, MAX_BEATS): 1 if no gap lies between a beat and the one so many later."""
    missed = functional.pad(1 - recorded, (_NEAR_GAP, _NEAR_GAP + 1)).cumsum(1)
    before, after = (missed.gather(1, position.long() + offset) for offset in (0, 2 * _NEAR_GAP))
    return (_later(after) - before[:, None] < _NEAR_GAP).to(recorded.dtype)


def _timing(beats: Beats, unbroken: Tensor) -> Tensor:
    """The rate first, then how the RR intervals spread and repeat, mostly on a log scale."""
    valid = functional.pad(beats.valid[:, 1:], (0, 1)) * unbroken[:, 0]
    samples = functional.pad(beats.position[:, 1:], (0, 1)) - beats.position
    rr, none = torch.log(samples.clamp(min=_REFRACTORY) / RATE_HZ) * valid, 1 - valid.amax(1)
    mean = torch.log(_masked_mean(rr.exp(), valid) + 3 * none)
    median = _masked_median(rr, valid) + none * mean
    offset = (rr - median[:, None]) * valid
    shortest, longest = offset.amin(1), offset.amax(1)

    both = _later(valid) * valid[:, None] * unbroken
    changes = (_later(rr) - rr[:, None]).abs() * both
    step, stepped = changes[:, 0], both[:, 0]
    medians = _masked_median(
        torch.cat([offset.abs()[:, None], changes], 1), torch.cat([valid[:, None], both], 1)
    )
    others = [
        _masked_mean(offset.square(), valid).sqrt(),
        -shortest,
        longest,
        _masked_mean(step, stepped),
        step.amax(1),
    ]
    spreads = torch.log(torch.cat([medians, torch.stack(others, dim=1)], dim=1) + 0.01)
    jumps = _masked_mean(
        torch.sigmoid((step[:, None] / step.new_tensor([[0.04], [0.15]]) - 1) * 4), both[:, :1]
    )
    centred = (offset - _masked_mean(offset, valid)[:, None]) * valid
    repeats = (_later(centred) * centred[:, None] * both).sum(2) / (
        offset.square().sum(1, keepdim=True) + 1e-3
    )
    lengths = torch.stack([mean, median, median + shortest, median + longest], dim=1)
    return torch.cat([lengths, spreads, jumps, repeats[:, :3]], dim=1)


def _unlikeness(waves: Tensor, seen: Tensor) -> Tensor:
    """(batch, beats, samples, channels) to (batch, beats, beats): 0 for equal waves, 1 for unrelated.

    Two beats are compared in the channels in which both are `seen`, (batch, beats, channels).
    """
    centred = (waves - waves.mean(2, keepdim=True)) * seen[:, :, None]
    energy, flat = centred.square().sum(2) @ seen.transpose(1, 2), centred.flatten(2)
    total = energy + energy.transpose(1, 2)
    return ((total - 2 * flat @ flat.transpose(1, 2)) / (total + 1e-3)).clamp(min=0)


def _lagged(like: Tensor) -> Tensor:
    """(lags, MAX_BEATS): the place of the beat 1 to _LAGS later, or of the last."""
    places = torch.arange(MAX_BEATS, device=like.device)
    return (places + places[1 : _LAGS + 1, None]).clamp(max=MAX_BEATS - 1)


def _later(values: Tensor) -> Tensor:
    """(batch, MAX_BEATS) to (batch, lags, MAX_BEATS)."""
    return values[:, _lagged(values)]


def _masked_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum(-1) / (weight.sum(-1) + 1e-6)


def _masked_median(values: Tensor, valid: Tensor) -> Tensor:
    """Along the last axis; 0 where nothing is valid."""
    ordered = (values + (1 - valid) * 1e4).topk(MAX_BEATS // 2 + 1, dim=-1, largest=False).values
    count = valid.sum(-1, keepdim=True)
    middle = torch.cat([(count - 1).clamp(min=0) / 2, count / 2], dim=-1).floor().long()
    return ordered.gather(-1, middle).mean(-1) * (count[..., 0] > 0)
