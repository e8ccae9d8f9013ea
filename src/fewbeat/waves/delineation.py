"""The onset, peak and offset of every P wave, QRS complex and T wave."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import SHIPPED
from fewbeat.core.parallel import map_in_threads
from fewbeat.core.recording import Recording
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.signal.pacing import bridge_spikes, find_spikes
from fewbeat.signal.peaks import between_samples, moving_max, moving_sum, runs, sum_within
from fewbeat.waves.blocks import RATE_HZ, Block, blocks, preferred_rows
from fewbeat.waves.evidence import Evidence, Network, load_model

WAVES = ("P", "QRS", "T")
if TYPE_CHECKING:
    import pandas as pd

DELINEATOR = SHIPPED / "delineator"

_BASELINE, _P, _QRS, _T = range(4)
_SHORTEST_S = {_P: 0.04, _QRS: 0.02, _T: 0.05}
_LONGEST_DIP_S = 0.03  # a wave that falters for less is one wave
_LONGEST_ST_S = 0.5
_FAINTEST = 0.3  # the least probability at which a P or T wave is considered
_PEAK_REACH = round(0.1 * RATE_HZ)
_P_AMONG_NONE, _P_AMONG_MANY = (
    0.95,
    0.4,
)  # the probability that a P wave needs, by whether nearby beats have one
_P_CONTEXT = 6 * RATE_HZ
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
        none = cls(np.empty(0, "U3"), np.empty(0), np.empty(0), np.empty(0), np.empty((0, 2)))
        every = [none, *parts]
        names = [item.name for item in fields(cls) if item.compare]
        joined: list[Any] = [np.concatenate([getattr(part, name) for part in every]) for name in names]
        return cls(*joined)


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
    recording = ReadOptions(use_leads=None if lead is None else [lead]).read(recording)
    return replace(
        Waves.join(_mark_blocks(recording, network or load_model(DELINEATOR))), recording=recording
    )


def _mark_blocks(recording: Recording, network: Network) -> Iterator[Waves]:
    rows = preferred_rows(recording.leads)

    def mark(block: Block) -> Waves:
        spikes = find_spikes(block.samples, block.fs)
        block = replace(block, samples=bridge_spikes(block.samples, block.fs, spikes))
        return mark_waves(block, Evidence.gather(block, rows, network))

    return map_in_threads(mark, blocks(recording))


def mark_waves(block: Block, evidence: Evidence) -> Waves:
    probabilities = _fused_probabilities(evidence)
    given = _given_presence(probabilities)
    p, complexes, t = (_candidates(probabilities, given, kind) for kind in (_P, _QRS, _T))
    qrs = _around_beats(complexes[0], evidence.beats())
    spans = [_likely_p(*p, qrs), qrs, _one_after_each(*t, qrs)]
    names = np.repeat(WAVES, [len(span) for span in spans])
    onset, offset = np.concatenate(spans).T
    dead = evidence.silent
    cuts = np.concatenate([[0], np.cumsum(dead | (np.arange(len(dead)) % (len(dead) - 1) == 0))])
    whole = cuts[np.ceil(offset).astype(int).clip(max=len(dead) - 1) + 1] == cuts[onset.clip(0).astype(int)]
    kept = np.flatnonzero(whole & block.owns(block.seconds(onset)))
    kept = kept[np.argsort(onset[kept])]
    onset, offset = onset[kept], offset[kept]
    onset_s, peak_s, offset_s = map(block.seconds, (onset, _peaks(evidence, onset, offset), offset))
    gaps_s = block.seconds(np.column_stack(runs(dead))).clip(*block.own_s)
    return Waves(names[kept], onset_s, peak_s, offset_s, gaps_s[gaps_s[:, 1] > gaps_s[:, 0]])


def _fused_probabilities(evidence: Evidence) -> Floats:
    """Leads that show P waves beat after beat count for more than leads that hide them."""
    odds = np.exp(evidence.wave_logits - evidence.wave_logits.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    p, qrs = (moving_sum(probabilities[:, kind] ** 2, _P_CONTEXT // 2) for kind in (_P, _QRS))
    return evidence.fuse(probabilities, _WITHOUT_P + np.minimum(2 * p / (qrs + 1), 1) ** 2)


def _given_presence(probabilities: Floats) -> Floats:
    """The probabilities if each faint P and T wave is there: doubt should not make a wave narrower."""
    given = probabilities.copy()
    for kind in (_P, _T):
        top = moving_max(probabilities[kind], _PEAK_REACH)
        given[kind] += np.minimum(
            probabilities[kind] * (1 / np.maximum(top, _FAINTEST) - 1), given[_BASELINE]
        )
        given[_BASELINE] -= given[kind] - probabilities[kind]
    return given


def _candidates(probabilities: Floats, given: Floats, kind: int) -> tuple[Floats, Floats]:
    """The (waves, 2) spans where `kind` is likeliest, between samples, and their top probabilities."""
    lead = given[kind] - np.delete(given, kind, axis=0).max(axis=0)
    start, stop = runs(lead > 0)
    if not len(start):
        return np.empty((0, 2)), np.empty(0)
    apart = start[1:] - stop[:-1] > _LONGEST_DIP_S * RATE_HZ
    start, stop = start[np.append(True, apart)], stop[np.append(apart, True)]
    padded = np.concatenate([[-1], lead, [-1]])
    edges = np.column_stack([start, stop])
    spans = edges - 1 + padded[edges] / (padded[edges] - padded[edges + 1])
    confidence = np.maximum.reduceat(probabilities[kind], start)
    kept = (spans[:, 1] - spans[:, 0] >= _SHORTEST_S[kind] * RATE_HZ) & (confidence > _FAINTEST)
    return spans[kept], confidence[kept]


def _likely_p(spans: Floats, confidence: Floats, qrs: Floats) -> Floats:
    """A faint P wave is believed among beats that have one, and a lone one amid fibrillation is not."""
    others = sum_within(spans[:, 0], confidence, spans[:, 0], _P_CONTEXT) - confidence
    beats = sum_within(qrs[:, 0], np.ones(len(qrs)), spans[:, 0], _P_CONTEXT) - 1
    needed = np.interp(others / np.maximum(beats, 1), (0.2, 0.65), (_P_AMONG_NONE, _P_AMONG_MANY))
    likely: Floats = spans[confidence > needed]
    return likely


def _around_beats(spans: Floats, beats: Ints) -> Floats:
    return spans[np.searchsorted(beats, spans[:, 0] - 2) < np.searchsorted(beats, spans[:, 1] + 2)]


def _one_after_each(spans: Floats, confidence: Floats, qrs: Floats) -> Floats:
    """The strongest T wave that follows each QRS complex. The first may follow one before the start."""
    ends = np.append(0, qrs[:, 1])
    owner = np.searchsorted(qrs[:, 0], spans[:, 0])
    near = np.flatnonzero(spans[:, 0] - ends[owner] < _LONGEST_ST_S * RATE_HZ)
    strongest_first = near[np.argsort(-(confidence * (spans[:, 1] - spans[:, 0]))[near])]
    return spans[strongest_first[np.unique(owner[strongest_first], return_index=True)[1]]]


def _peaks(evidence: Evidence, onset: Floats, offset: Floats) -> Floats:
    """Where each wave is farthest, up or down, from the line between its ends."""
    first, last = np.ceil(onset).astype(int), offset.astype(int)
    steps = np.arange((last - first).max(initial=0) + 1)
    row_start = evidence.clearest((first + last) // 2) * evidence.signal.shape[1]
    signal = evidence.signal.ravel()
    values = signal[row_start[:, None] + np.minimum(first[:, None] + steps, last[:, None])]
    along = np.minimum(steps / np.maximum(last - first, 1)[:, None], 1)
    heights = np.abs(values - values[:, :1] - along * (values[:, -1:] - values[:, :1]))
    peaks = between_samples(signal, row_start + first + heights.argmax(axis=1)) - row_start
    inside: Floats = peaks.clip(onset + 0.2, offset - 0.2)
    return inside
