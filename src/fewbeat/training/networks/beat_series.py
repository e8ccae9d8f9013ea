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
    rank, index = (is_peak * 1e5 - time).topk(MAX_BEATS, dim=1)  # peaks first, and the earlier first
    offsets = torch.arange(-3, 4, device=logits.device)
    around = functional.pad(height, (3, 3)).gather(1, (index[..., None] + offsets + 3).flatten(1))
    around = around.unflatten(1, (MAX_BEATS, len(offsets))).square()
    centroid = (around * offsets).sum(2) / (around.sum(2) + 1e-6)
    return Beats(index + centroid, (rank > 0).to(logits.dtype))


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
    fraction = position - position.floor()
    cut = _cut_beats(signal, position.floor())
    known = (cut != 0).to(signal.dtype)
    seen = known[:, :, _P_WAVE.start : _T_WAVE.stop : 3].amin(2)  # in which channels a beat is whole
    weight = beats.valid * (0.01 + 0.99 * seen.amax(2))
    unlike = _unlikeness(_aligned_qrs(cut, fraction), known[:, :, _QRS].amin(2))
    from_centre = _from_commonest(unlike, weight)
    spread = _masked_median(from_centre, beats.valid)
    share = _shares_in_average(from_centre, spread, weight, beats.valid)
    dominant = _sum_of_beats(cut, share, fraction) / (_sum_of_beats(known, share, fraction) + 1e-7)

    unbroken = _unbroken(recorded(signal), position)
    changes = [
        _masked_mean(from_centre, weight),
        (from_centre * weight).amax(1),
        spread,
        _variation(cut[:, :, _P_WAVE], seen, share),
        _variation(cut[:, :, _T_WAVE], seen, share),
    ]
    by_lag = _unlikeness_by_lag(unlike, weight, unbroken)
    shape = torch.log(torch.cat([torch.stack(changes, dim=1), by_lag], dim=1) + 0.01)
    is_other_shape = torch.sigmoid((from_centre - 0.25) * 20)
    other_share = _masked_mean(is_other_shape, weight)[:, None]
    figures = torch.cat([_timing(beats, unbroken), shape, other_share], dim=1)
    return Summary(dominant, figures, from_centre)


def _aligned_qrs(cut: Tensor, fraction: Tensor) -> Tensor:
    """Each beat's QRS complex, moved by its `fraction` of a sample: (batch, beats, samples, channels)."""
    early = cut[:, :, _QRS]
    late = cut[:, :, _QRS.start + 1 : _QRS.stop + 1]
    return early + fraction[..., None, None] * (late - early)


def _from_commonest(unlike: Tensor, weight: Tensor) -> Tensor:
    """(batch, beats): each beat's unlikeness to the beat that is most like the others.

    That beat is chosen softly but sharply, so that a tie between two shapes does not blend them.
    """
    support = (torch.exp(-unlike / 0.1) * weight[:, None]).sum(2) * weight
    centre = torch.softmax(support * 8, dim=1)
    return (centre[:, None] @ unlike)[:, 0]


def _shares_in_average(from_centre: Tensor, spread: Tensor, weight: Tensor, valid: Tensor) -> Tensor:
    """(batch, beats), summing to 1: a bell around the commonest shape, wider where beats vary more."""
    width = 0.1 + 2 * spread[:, None]
    share = weight * torch.exp(-(from_centre / width).square()) + 1e-4 * valid
    return share / (share.sum(1, keepdim=True) + 1e-6)


def _variation(wave: Tensor, seen: Tensor, share: Tensor) -> Tensor:
    """(batch,): the mean unlikeness of a wave between two different beats of the dominant shape."""
    of_all_pairs = (share[:, None] @ _unlikeness(wave, seen) @ share[..., None])[:, 0, 0]
    return of_all_pairs / (1.01 - share.square().sum(1))


def _unlikeness_by_lag(unlike: Tensor, weight: Tensor, unbroken: Tensor) -> Tensor:
    """(batch, lags): the mean unlikeness of a beat and the one so many later."""
    pairs = _lagged(unlike) + MAX_BEATS * torch.arange(MAX_BEATS, device=unlike.device)
    return _masked_mean(unlike.flatten(1)[:, pairs], _later(weight) * weight[:, None] * unbroken)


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
    rr = torch.log(samples.clamp(min=_REFRACTORY) / RATE_HZ) * valid
    has_no_interval = 1 - valid.amax(1)  # then they count as 3 s
    mean = torch.log(_masked_mean(rr.exp(), valid) + 3 * has_no_interval)
    median = _masked_median(rr, valid) + has_no_interval * mean
    offset = (rr - median[:, None]) * valid
    lengths = torch.stack([mean, median, median + offset.amin(1), median + offset.amax(1)], dim=1)

    both = _later(valid) * valid[:, None] * unbroken  # (batch, lags, beats): pairs of valid intervals
    changes = (_later(rr) - rr[:, None]).abs() * both
    is_jump = torch.sigmoid((changes[:, :1] / changes.new_tensor([[0.04], [0.15]]) - 1) * 4)
    jumps = _masked_mean(is_jump, both[:, :1])
    spreads = _spreads(offset, valid, changes, both)
    return torch.cat([lengths, spreads, jumps, _autocorrelation(offset, valid, both)[:, :3]], dim=1)


def _spreads(offset: Tensor, valid: Tensor, changes: Tensor, both: Tensor) -> Tensor:
    """Logs of how far the intervals lie from their median, and how much they change at each lag."""
    distances = torch.cat([offset.abs()[:, None], changes], dim=1)
    medians = _masked_median(distances, torch.cat([valid[:, None], both], dim=1))
    others = [
        _masked_mean(offset.square(), valid).sqrt(),
        -offset.amin(1),
        offset.amax(1),
        _masked_mean(changes[:, 0], both[:, 0]),
        changes[:, 0].amax(1),
    ]
    return torch.log(torch.cat([medians, torch.stack(others, dim=1)], dim=1) + 0.01)


def _autocorrelation(offset: Tensor, valid: Tensor, both: Tensor) -> Tensor:
    """(batch, lags)."""
    centred = (offset - _masked_mean(offset, valid)[:, None]) * valid
    products = (_later(centred) * centred[:, None] * both).sum(2)
    return products / (offset.square().sum(1, keepdim=True) + 1e-3)


def _unlikeness(waves: Tensor, seen: Tensor) -> Tensor:
    """(batch, beats, samples, channels) to (batch, beats, beats): 0 for equal waves, 1 for unrelated.

    Two beats are compared in the channels in which both are `seen`, (batch, beats, channels).
    """
    centred = (waves - waves.mean(2, keepdim=True)) * seen[:, :, None]
    flat = centred.flatten(2)
    energy = centred.square().sum(2) @ seen.transpose(1, 2)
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
