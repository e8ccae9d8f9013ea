"""The dominant beat of a strip: its median, the boundaries that can be trusted, and what they measure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.leads import complete_limb_leads
from fewbeat.core.recording import Recording
from fewbeat.waves.measurements.amplitudes import above_chord, read_amplitudes
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, LENGTH, PEAK, Average, Trace
from fewbeat.waves.measurements.boundaries import FOUND, Boundaries, find_boundaries
from fewbeat.waves.measurements.median_beat import ONSET, TIME_S, MedianBeat, in_leads
from fewbeat.waves.measurements.rhythm import Rhythm
from fewbeat.waves.measurements.spans import Span
from fewbeat.waves.networks import SavedNetwork

INTERVAL_COLUMNS = ("pr_ms", "qrs_ms", "qt_ms", "qtc_fridericia_ms", "qtc_bazett_ms")
SPREAD_COLUMNS = ("averaged_beats", "beat_spread_mv", "pr_spread_ms", "qrs_spread_ms", "qt_spread_ms")

_SAMPLE_MS = 1000 / BEAT_RATE_HZ
_LOWPASS_HZ = 100.0
_LOWPASS_IF_PACED_HZ = 40.0  # spikes ring in a file that was resampled
_MOST_MARKED_LEADS = 8
_FEWEST_BEATS = 2
_LEAST_SHARE_ALIKE = 0.4
_HINTED = 0.75  # the probability that shows P waves to be there, though they do not recur
_P_RECURRENCE = 0.7
_MOST_SCATTER = 0.075  # of the height of the QRS, in the clearest lead
_T_OVER_NOISE = 10.0  # its height over the standard error of the median, in the clearest lead
_SPIKE_LEAD = 0.07 * BEAT_RATE_HZ  # how long before a complex its pacing spike may come
_USUAL_ST_T = round(0.24 * BEAT_RATE_HZ)


@dataclass(frozen=True)
class Shape:
    values: dict[str, float]  # what cannot be trusted is NaN
    beat: MedianBeat
    shows_p: bool  # also where P waves keep no steady distance from the complexes
    marks_s: Floats  # (3, 3): the onset, peak and offset of P, QRS and T, from QRS onset
    onsets_s: Floats  # the QRS onset of each averaged beat, from the strip's start


def dominant_shape(
    strip: Recording, rhythm: Rhythm, spikes_s: Floats, delineator: SavedNetwork, all_alike: bool = False
) -> Shape | None:
    """None if the beats are too unlike or too noisy, or if `all_alike` is asked for and one differs."""
    cycle_s = rhythm.usual_cycle_s
    if math.isnan(cycle_s):
        return None
    is_paced = len(spikes_s) > len(rhythm.time_s) / 2
    trace = Trace.filter(strip.signal, strip.fs, cycle_s, _LOWPASS_IF_PACED_HZ if is_paced else _LOWPASS_HZ)
    eligible = _eligible(rhythm)
    peaks, is_alike = trace.match(np.round(rhythm.time_s * BEAT_RATE_HZ).astype(int), eligible)
    is_averaged = is_alike & eligible
    peaks = peaks[is_averaged]
    if len(peaks) < max(_FEWEST_BEATS, _LEAST_SHARE_ALIKE * eligible.sum()):
        return None
    if all_alike and not (is_alike | trace.is_cut(rhythm.time_s)).all():
        return None

    average = Average.of(trace, peaks)
    marked_rows = _shown_rows(average)[:_MOST_MARKED_LEADS]
    if not len(marked_rows):
        return None
    found = find_boundaries(average.median[marked_rows], cycle_s, _to_next_s(rhythm, is_averaged), delineator)
    if not found.qrs.found:
        return None
    qrs = _timed_from_spike(found.qrs, spikes_s, peaks)
    st_t = _st_t(qrs, found.t)
    scatter_mv = average.scatter(st_t)
    if not (scatter_mv <= _MOST_SCATTER * np.ptp(average.median[:, qrs.samples], axis=1)).any():
        return None
    trusted = Boundaries(
        p=found.p if _p_recurs(average, found.p, marked_rows) else Span(),
        qrs=qrs,
        t=found.t if _t_stands_out(average, found.t, st_t, scatter_mv) else Span(),
    )
    beat, amplitudes = _levelled_beat(average, strip.leads, trusted)
    # A T wave without a clear end still has a height and an axis.
    timed = trusted if found.t_ends_clearly else trusted._replace(t=Span())
    spreads = {
        "averaged_beats": len(peaks),
        "beat_spread_mv": math.sqrt(np.square(scatter_mv[np.isfinite(scatter_mv)]).mean()),
    }
    return Shape(
        values=_intervals(timed, cycle_s) | spreads | amplitudes,
        beat=beat,
        shows_p=trusted.p.found or found.p.probability > _HINTED,
        marks_s=_marks_s(average.median[marked_rows], timed),
        onsets_s=(peaks - PEAK + qrs.onset) / BEAT_RATE_HZ,
    )


def _eligible(rhythm: Rhythm) -> Bools:
    """The heart's own or paced beats; ectopic ones only where there is little else."""
    for labels in ({"N", "Q"}, {"N", "Q", "S"}):
        eligible = np.array([label in labels for label in rhythm.label.tolist()])
        if eligible.sum() >= max(_FEWEST_BEATS, len(eligible) / 4):
            return eligible
    return np.ones(len(eligible), bool)


def _to_next_s(rhythm: Rhythm, is_averaged: Bools) -> float:
    """The median time from an averaged beat to the next beat of any kind."""
    cycles_s = rhythm.cycle_s[1:][is_averaged[:-1]]
    cycles_s = np.sort(cycles_s[np.isfinite(cycles_s)])
    return float(cycles_s[(len(cycles_s) - 1) // 2]) if len(cycles_s) else math.inf


def _shown_rows(average: Average) -> Ints:
    return np.flatnonzero(np.isfinite(average.median[:, 0]))


def _timed_from_spike(qrs: Span, spikes_s: Floats, peaks: Ints) -> Span:
    """If most of the beats are paced, their complex begins at its spike."""
    spikes = PEAK + spikes_s[:, None] * BEAT_RATE_HZ - peaks  # where each lies in each beat
    pacing = spikes[(spikes > qrs.onset - _SPIKE_LEAD) & (spikes < qrs.offset)]
    if 2 * len(pacing) <= len(peaks):
        return qrs
    return qrs._replace(onset=min(qrs.onset, float(np.median(pacing))))


def _st_t(qrs: Span, t: Span) -> slice:
    j_point = round(qrs.offset)
    return slice(j_point, t.samples.stop if t.found else j_point + _USUAL_ST_T)


def _p_recurs(average: Average, p: Span, rows: Ints) -> bool:
    """P waves that are not conducted, or are fibrillation, leave a trace in the median of a few beats."""
    return p.probability >= FOUND and average.recurrence(p.samples, rows) >= _P_RECURRENCE


def _t_stands_out(average: Average, t: Span, st_t: slice, scatter_mv: Floats) -> bool:
    standard_error_mv = scatter_mv / math.sqrt(len(average.beats))
    heights_mv = np.ptp(average.median[:, st_t], axis=1)
    return t.probability >= FOUND and bool((heights_mv > _T_OVER_NOISE * standard_error_mv).any())


def _levelled_beat(
    average: Average, leads: Sequence[str], waves: Boundaries
) -> tuple[MedianBeat, dict[str, float]]:
    """The median from its level at QRS onset, with all limb leads, and its amplitudes and axes."""
    rows, onset = _shown_rows(average), round(waves.qrs.onset)
    median = average.median[rows]
    level = median[:, max(onset - 1, 0) : onset + 2].mean(axis=1, keepdims=True)
    signal, names = complete_limb_leads(median - level, [leads[row] for row in rows.tolist()])
    amplitudes = read_amplitudes(
        in_leads(signal, names),
        p=waves.p.samples if waves.p.found else None,
        qrs=waves.qrs.samples,
        st_t=_st_t(waves.qrs, waves.t) if waves.t.found else None,
    )
    kept = (onset - ONSET + np.arange(len(TIME_S))).clip(0, LENGTH - 1)
    return MedianBeat(signal[:, kept], names), amplitudes


def _intervals(waves: Boundaries, cycle_s: float) -> dict[str, float]:
    p, qrs, t = waves.p, waves.qrs, waves.t
    qt_ms = _SAMPLE_MS * (t.offset - qrs.onset)
    return {
        "pr_ms": _SAMPLE_MS * (qrs.onset - p.onset),
        "p_ms": _SAMPLE_MS * (p.offset - p.onset),
        "qrs_ms": _SAMPLE_MS * (qrs.offset - qrs.onset),
        "qt_ms": qt_ms,
        "qtc_fridericia_ms": qt_ms / cycle_s ** (1 / 3),
        "qtc_bazett_ms": qt_ms / cycle_s**0.5,
        "pr_spread_ms": _SAMPLE_MS * p.spread,
        "qrs_spread_ms": _SAMPLE_MS * qrs.spread,
        "qt_spread_ms": _SAMPLE_MS * t.spread,
    }


def _marks_s(median: Floats, waves: Boundaries) -> Floats:
    """A wave peaks where the leads together are farthest from the line between its ends."""
    marks = np.full((3, 3), np.nan)
    for row, wave in enumerate((waves.p, waves.qrs, waves.t)):
        if wave.found:
            distances = np.square(above_chord(median[:, wave.samples])).sum(axis=0)
            marks[row] = wave.onset, wave.samples.start + distances.argmax(), wave.offset
    marks_s: Floats = (marks - waves.qrs.onset) / BEAT_RATE_HZ
    return marks_s
