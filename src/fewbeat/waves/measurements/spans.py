"""Where the delineator puts the waves of a median beat: in each lead, and over all of them."""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.card import Conditioning
from fewbeat.signal.conditioning import condition
from fewbeat.signal.peaks import runs
from fewbeat.waves.blocks import CONDITIONING, RATE_HZ
from fewbeat.waves.evidence import Network
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ

_STEP = BEAT_RATE_HZ / RATE_HZ  # the beat's samples in one of the delineator's
_SMALLEST_LEVEL_MV = 0.08
_FAINTEST_WAVE = 0.05  # the least mean probability over the leads at which there is a wave at all
_FAINTEST_IN_LEAD = 0.3  # down to this probability, doubt about a wave does not make it narrower
# How many of the delineator's samples a lead's wave may reach beyond the leads' common one.
_REACH_BEFORE, _REACH_AFTER = 8, 12
_REACH_OF_DOUBT = 30  # and within how many a possible later end casts doubt on it
_LEAST_DOUBT = 0.004 * BEAT_RATE_HZ  # no end is known more closely
_SHARED_ERROR = 0.5  # the correlation that is assumed between two leads' errors
_LOGISTIC_SD = math.pi / math.sqrt(3)  # the standard deviation of a logistic distribution of scale 1


class Span(NamedTuple):
    """A wave of the median beat, in samples at BEAT_RATE_HZ. Without arguments, a wave that was not found."""

    onset: float = math.nan
    offset: float = math.nan
    probability: float = 0.0  # the delineator's, over the leads
    spread: float = math.nan  # interquartile range over the leads: of P onset, QRS duration or T offset

    @property
    def found(self) -> bool:
        return self.offset > self.onset

    @property
    def samples(self) -> slice:
        return slice(round(self.onset), round(self.offset) + 1)


class LeadSpans(NamedTuple):
    """One wave in each lead. Every array is (leads,), and boundaries are in samples at BEAT_RATE_HZ."""

    onsets: Floats
    offsets: Floats
    offset_doubts: Floats  # the delineator's own standard deviation for each offset
    probabilities: Floats
    weights: Floats  # the wave's size times its probability

    def favouring_sure_offsets(self, power: float) -> Self:
        return self._replace(weights=self.weights / (self.offset_doubts + _LEAST_DOUBT) ** power)

    def offset_doubt(self) -> float:
        """The standard deviation of the offset over the leads.

        One lead's variance is that within and between the leads (the law of total variance). The part
        that the leads do not share averages out over their effective number, 1 / Σ share².
        """
        shares = self.weights / self.weights.sum()
        between_leads = self.offsets - shares @ self.offsets
        variance_in_a_lead = shares @ (self.offset_doubts**2 + between_leads**2)
        return math.sqrt(variance_in_a_lead * (_SHARED_ERROR + (1 - _SHARED_ERROR) * (shares @ shares)))

    def over_leads(self, outliers: float, spread_of: Floats) -> Span:
        """From the earliest onset to the latest offset, ignoring that share of the weight on each side."""
        [onset] = _weighted_quantiles(self.onsets, self.weights, outliers)
        [offset] = _weighted_quantiles(self.offsets, self.weights, 1 - outliers)
        lower, upper = _weighted_quantiles(spread_of, self.weights, 0.25, 0.75)
        return Span(
            onset=max(onset, 0),
            offset=offset,
            probability=float(self.probabilities @ self.weights / self.weights.sum()),
            spread=upper - lower if len(self.weights) > 1 else math.nan,
        )


def wave_probabilities(beat: Floats, delineator: Network) -> Floats:
    """From (leads, samples) in mV to (3, leads, samples at RATE_HZ): the probabilities of P, QRS and T."""
    signal = beat @ _resampling(beat.shape[1])
    signal -= signal.mean(axis=1, keepdims=True)
    signal /= np.maximum(np.ptp(signal, axis=1, keepdims=True), _SMALLEST_LEVEL_MV)
    logits = delineator(signal[:, None])[:, 1:].transpose(1, 0, 2)  # baseline, P, QRS and T
    odds = np.exp(logits - logits.max(axis=0))
    probabilities: Floats = odds[1:] / odds.sum(axis=0)
    return probabilities


@cache
def _resampling(length: int) -> Floats:
    """The delineator's filter as a matrix, which for so short a signal is the faster form."""
    spec = Conditioning(RATE_HZ, None, CONDITIONING.lowpass_hz)
    return np.ascontiguousarray(condition(np.eye(length, dtype=np.float32), BEAT_RATE_HZ, spec))


def likeliest_wave(beat: Floats, probability: Floats, earliest: float, latest: float) -> LeadSpans | None:
    """The likeliest wave between two samples of `beat`. `probability` is (leads, samples at RATE_HZ)."""
    first = max(math.ceil(earliest / _STEP), 0)
    probability = probability[:, first : math.floor(latest / _STEP) + 1]
    common = _strongest_run(probability.mean(axis=0))
    if common is None:
        return None
    start, stop = common
    middle = (start + stop) // 2
    highest = probability[:, start:stop].max(axis=1)
    if_present = np.minimum(probability / np.maximum(highest, _FAINTEST_IN_LEAD)[:, None], 1)
    before = _expected_length(if_present[:, max(start - _REACH_BEFORE, 0) : middle])
    after = _expected_length(if_present[:, middle : stop + _REACH_AFTER][:, ::-1])
    from_the_end = if_present[:, middle : stop + _REACH_OF_DOUBT][:, ::-1]
    sizes_mv = np.ptp(beat[:, round((first + start) * _STEP) : round((first + stop) * _STEP)], axis=1)
    return LeadSpans(
        onsets=(first + middle - 0.5 - before) * _STEP,
        offsets=(first + middle - 0.5 + after) * _STEP,
        offset_doubts=_spread_of_length(from_the_end) * _STEP,
        probabilities=highest,
        weights=sizes_mv * highest + 1e-9,
    )


def _strongest_run(probability: Floats) -> tuple[int, int] | None:
    """Of the runs above half the highest probability, the start and stop of the one that holds the most."""
    half = probability.max(initial=0) / 2
    starts, stops = runs(probability > max(half, _FAINTEST_WAVE))
    if not len(starts):
        return None
    strongest = np.add.reduceat(probability * (probability > half), starts).argmax()
    return int(starts[strongest]), int(stops[strongest])


def _expected_length(probability: Floats) -> Floats:
    """How many of (leads, samples) belong to a wave that, once begun, lasts to the last sample."""
    lengths: Floats = np.maximum.accumulate(probability, axis=1).sum(axis=1)
    return lengths


def _spread_of_length(probability: Floats) -> Floats:
    """The standard deviation of that length, from a logistic distribution F whose scale is ∫F(1 - F)."""
    has_begun = np.maximum.accumulate(probability, axis=1)
    spreads: Floats = _LOGISTIC_SD * (has_begun * (1 - has_begun)).sum(axis=1)
    return spreads


def _weighted_quantiles(values: Floats, weights: Floats, *shares: float) -> list[float]:
    """Interpolated between the values, each of which stands at the middle of its weight."""
    order = values.argsort()
    weights = weights[order]
    totals = weights.cumsum()
    places = (totals - weights / 2) / totals[-1]
    quantiles: list[float] = np.interp(shares, places, values[order]).tolist()
    return quantiles
