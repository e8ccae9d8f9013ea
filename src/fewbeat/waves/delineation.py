"""The onset, peak and offset of every P wave, QRS complex and T wave."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.signal.pacing import bridge_spikes, find_spikes
from fewbeat.signal.peaks import between_samples, moving_max, moving_sum, runs, sum_within
from fewbeat.waves.blocks import RATE_HZ, Block, blocks, preferred_rows
from fewbeat.waves.evidence import Evidence, Network
from fewbeat.waves.networks import WaveNetworks

if TYPE_CHECKING:
    import pandas as pd

WAVES = ("P", "QRS", "T")

_BASELINE, _P, _QRS, _T = range(4)  # the network's classes
_SHORTEST_S = {_P: 0.04, _QRS: 0.02, _T: 0.05}
_LONGEST_DIP_S = 0.03  # a wave that falters for less is one wave
_LONGEST_ST_S = 0.6
_FAINTEST = 0.3  # the least probability at which a P or T wave is considered
_PEAK_REACH = round(0.1 * RATE_HZ)
_BEAT_SLACK = 2  # samples by which a complex may miss its beat
_PEAK_MARGIN = 0.2  # samples between a peak and the ends of its wave
_P_CONTEXT = 6 * RATE_HZ
# The probability that a P wave needs falls from the first to the second, as the share of the nearby beats
# that have one rises from the first to the second.
_P_NEEDS = (0.95, 0.4)
_P_AMONG_SHARE = (0.2, 0.65)
_WITHOUT_P = 0.25  # the say of a lead that shows no P waves


@dataclass(frozen=True)
class Waves:
    """Waves in order of time, in seconds, and the (gaps, 2) stretches in which no lead had a signal."""

    wave: NDArray[np.str_]
    onset_s: Floats
    peak_s: Floats
    offset_s: Floats
    gaps_s: Floats
    recording: Recording | None = field(default=None, compare=False, repr=False)  # that they were marked in

    def __len__(self) -> int:
        return len(self.wave)

    def table(self) -> "pd.DataFrame":
        """A row for each wave: wave, onset_s, peak_s and offset_s."""
        import pandas as pd

        return pd.DataFrame({name: getattr(self, name) for name in ("wave", "onset_s", "peak_s", "offset_s")})

    def spans(self, wave: str) -> Floats:
        """The (waves, 2) onsets and offsets of "P", "QRS" or "T"."""
        spans: Floats = np.column_stack([self.onset_s, self.offset_s])[self.wave == wave]
        return spans

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """The waves of successive stretches as one."""
        parts = list(parts)
        return cls(
            wave=np.concatenate([np.empty(0, "U3"), *(part.wave for part in parts)]),
            onset_s=np.concatenate([np.empty(0), *(part.onset_s for part in parts)]),
            peak_s=np.concatenate([np.empty(0), *(part.peak_s for part in parts)]),
            offset_s=np.concatenate([np.empty(0), *(part.offset_s for part in parts)]),
            gaps_s=np.concatenate([np.empty((0, 2)), *(part.gaps_s for part in parts)]),
        )


class _Candidates(NamedTuple):
    spans: Floats  # (waves, 2) onsets and offsets, in samples at RATE_HZ
    confidence: Floats  # each wave's highest probability


def delineate(recording: Readable, lead: str | None = None, network: Network | None = None) -> Waves:
    """Mark the onset, peak and offset of every P, QRS and T wave that no gap or end cuts short.

    Args:
        recording: A recording or a file.
        lead: The one lead to mark. By default all leads are read together.
        network: Replaces the shipped one, for benchmarks.

    Example:
        >>> import fewbeat
        >>> waves = delineate(fewbeat.simulate("atrial-fibrillation").recording)
        >>> sorted(set(waves.table()["wave"]))
        ['QRS', 'T']
    """
    ecg = ReadOptions(use_leads=None if lead is None else [lead]).read(recording)
    delineator = network or WaveNetworks.shipped().delineator
    rows = preferred_rows(ecg.leads)

    def waves_of(block: Block) -> Waves:
        spikes = find_spikes(block.samples, block.fs)
        block = replace(block, samples=bridge_spikes(block.samples, block.fs, spikes))
        return mark_waves(block, Evidence.gather(block, rows, delineator))

    return replace(Waves.join(map_in_threads(waves_of, blocks(ecg))), recording=ecg)


def mark_waves(block: Block, evidence: Evidence) -> Waves:
    """The waves that begin in the part of the recording that belongs to this block."""
    probabilities = _fused_probabilities(evidence)
    if_present = _given_presence(probabilities)
    qrs = _around_beats(_candidates(probabilities, if_present, _QRS), evidence.beats())
    p = _likely_p(_candidates(probabilities, if_present, _P), qrs)
    t = _one_after_each_complex(_candidates(probabilities, if_present, _T), qrs)

    names = np.repeat(WAVES, [len(p), len(qrs), len(t)])
    onset, offset = np.concatenate([p, qrs, t]).T
    kept = np.flatnonzero(_is_whole(onset, offset, evidence.silent) & block.owns(block.seconds(onset)))
    kept = kept[np.argsort(onset[kept])]
    onset, offset = onset[kept], offset[kept]
    gaps_s = block.seconds(np.column_stack(runs(evidence.silent))).clip(*block.own_s)
    return Waves(
        wave=names[kept],
        onset_s=block.seconds(onset),
        peak_s=block.seconds(_peaks(evidence, onset, offset)),
        offset_s=block.seconds(offset),
        gaps_s=gaps_s[gaps_s[:, 1] > gaps_s[:, 0]],
    )


def _fused_probabilities(evidence: Evidence) -> Floats:
    """(4, samples). Leads that show P waves beat after beat count for more than leads that hide them."""
    odds = np.exp(evidence.wave_logits - evidence.wave_logits.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    p_nearby = moving_sum(probabilities[:, _P] ** 2, _P_CONTEXT // 2)
    qrs_nearby = moving_sum(probabilities[:, _QRS] ** 2, _P_CONTEXT // 2)
    shows_p = np.minimum(2 * p_nearby / (qrs_nearby + 1), 1)
    return evidence.fuse(probabilities, _WITHOUT_P + shows_p**2)


def _given_presence(probabilities: Floats) -> Floats:
    """The probabilities if each faint P and T wave is there: doubt should not make a wave narrower."""
    given = probabilities.copy()
    for kind in (_P, _T):
        presence = np.maximum(moving_max(probabilities[kind], _PEAK_REACH), _FAINTEST)
        from_baseline = np.minimum(probabilities[kind] * (1 / presence - 1), given[_BASELINE])
        given[kind] += from_baseline
        given[_BASELINE] -= from_baseline
    return given


def _candidates(probabilities: Floats, if_present: Floats, kind: int) -> _Candidates:
    """The stretches in which `kind` is the likeliest class."""
    margin = if_present[kind] - np.delete(if_present, kind, axis=0).max(axis=0)
    starts, stops = runs(margin > 0)
    if not len(starts):
        return _Candidates(np.empty((0, 2)), np.empty(0))
    is_apart = starts[1:] - stops[:-1] > _LONGEST_DIP_S * RATE_HZ
    starts, stops = starts[np.append(True, is_apart)], stops[np.append(is_apart, True)]
    spans = _zero_crossings(margin, np.column_stack([starts, stops]))
    confidence = np.maximum.reduceat(probabilities[kind], starts)
    kept = (spans[:, 1] - spans[:, 0] >= _SHORTEST_S[kind] * RATE_HZ) & (confidence > _FAINTEST)
    return _Candidates(spans[kept], confidence[kept])


def _zero_crossings(values: Floats, edges: Ints) -> Floats:
    """Where the sign changes between each edge and the sample before it. Beyond the ends it is negative."""
    padded = np.concatenate([[-1], values, [-1]])
    before, after = padded[edges], padded[edges + 1]
    crossings: Floats = edges - 1 + before / (before - after)
    return crossings


def _around_beats(complexes: _Candidates, beats: Ints) -> Floats:
    onset, offset = complexes.spans.T
    holds_beat = np.searchsorted(beats, onset - _BEAT_SLACK) < np.searchsorted(beats, offset + _BEAT_SLACK)
    spans: Floats = complexes.spans[holds_beat]
    return spans


def _likely_p(p: _Candidates, qrs: Floats) -> Floats:
    """A faint P wave is believed among beats that have one, and a lone one amid fibrillation is not."""
    onset = p.spans[:, 0]
    other_p_waves = sum_within(onset, p.confidence, onset, _P_CONTEXT) - p.confidence
    other_beats = sum_within(qrs[:, 0], np.ones(len(qrs)), onset, _P_CONTEXT) - 1
    needed = np.interp(other_p_waves / np.maximum(other_beats, 1), _P_AMONG_SHARE, _P_NEEDS)
    likely: Floats = p.spans[p.confidence > needed]
    return likely


def _one_after_each_complex(t: _Candidates, qrs: Floats) -> Floats:
    """The strongest T wave that follows each QRS complex. The first may follow one before the start."""
    onset, offset = t.spans.T
    complexes_before = np.searchsorted(qrs[:, 0], onset)
    j_points = np.append(0, qrs[:, 1])[complexes_before]
    near = np.flatnonzero(onset - j_points < _LONGEST_ST_S * RATE_HZ)
    strength = t.confidence * (offset - onset)
    strongest_first = near[np.argsort(-strength[near])]
    _, first_of_complex = np.unique(complexes_before[strongest_first], return_index=True)
    return t.spans[strongest_first[first_of_complex]]


def _is_whole(onset: Floats, offset: Floats, silent: Bools) -> Bools:
    """Which waves touch neither a gap nor an end of the block."""
    is_cut = silent.copy()
    is_cut[[0, -1]] = True
    cuts_before = np.append(0, np.cumsum(is_cut))
    first = onset.clip(min=0).astype(int)
    last = np.ceil(offset).astype(int).clip(max=len(silent) - 1)
    is_whole: Bools = cuts_before[last + 1] == cuts_before[first]
    return is_whole


def _peaks(evidence: Evidence, onset: Floats, offset: Floats) -> Floats:
    """Where each wave is farthest, up or down, from the line between its ends, in its clearest lead."""
    first, last = np.ceil(onset).astype(int), offset.astype(int)
    steps = np.arange((last - first).max(initial=0) + 1)
    all_leads = evidence.signal.ravel()
    lead_starts = evidence.clearest((first + last) // 2) * evidence.signal.shape[1]
    samples = np.minimum(first[:, None] + steps, last[:, None])  # (waves, steps): a short wave's last repeats
    values = all_leads[lead_starts[:, None] + samples]
    along = np.minimum(steps / np.maximum(last - first, 1)[:, None], 1)
    chords = values[:, :1] + along * (values[:, -1:] - values[:, :1])
    farthest = first + np.abs(values - chords).argmax(axis=1)
    peaks = between_samples(all_leads, lead_starts + farthest) - lead_starts
    inside: Floats = peaks.clip(onset + _PEAK_MARGIN, offset - _PEAK_MARGIN)
    return inside
