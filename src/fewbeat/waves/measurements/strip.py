"""Measuring a strip of about ten seconds, as a cart does: on the median of its dominant beats."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS, complete_limb_leads
from fewbeat.core.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV, Recording
from fewbeat.signal.gaps import mark_padding
from fewbeat.signal.pacing import bridge_spikes, find_spikes
from fewbeat.signal.quality import Quality, assess
from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.blocks import preferred_rows
from fewbeat.waves.measurements.averaging import BEAT_RATE_HZ, LENGTH, PEAK, Average, Trace
from fewbeat.waves.measurements.boundaries import Span, find_boundaries
from fewbeat.waves.measurements.median_beat import ONSET, TIME_S, MedianBeat, in_leads, read_beat
from fewbeat.waves.measurements.obvious import obvious_beats
from fewbeat.waves.measurements.rhythm import Rhythm, measure_activity

NO_TYPICAL_BEAT = "no typical beat"
INTERVAL_COLUMNS = ("pr_ms", "qrs_ms", "qt_ms", "qtc_fridericia_ms", "qtc_bazett_ms")
SPREAD_COLUMNS = ("averaged_beats", "beat_spread_mv", "pr_spread_ms", "qrs_spread_ms", "qt_spread_ms")

_MS = 1000 / BEAT_RATE_HZ
_LOWPASS_HZ, _LOWPASS_IF_PACED_HZ = 100.0, 40.0  # spikes ring in a file that was resampled
_MOST_MARKED_LEADS = 8
_UNEVEN = 0.85  # the ratio of two cycles in a row, past which one may end in an ectopic beat
_WIDE_MS = 120
_FLUTTER_BPM = 180  # from about here, a ventricular complex and its T wave are one wave
_FEWEST_BEATS, _LEAST_SHARE_ALIKE = 2, 0.4
_FOUND, _HINTED = 0.5, 0.75  # probabilities: of a wave, and of P waves that do not recur
_P_RECURRENCE = 0.7
_MOST_SCATTER = 0.075  # of the height of the QRS, in the clearest lead
_T_OVER_NOISE = 10.0  # its height over the standard error of the median, in the clearest lead
_PACED_S = (-0.04, 0.16)  # from a spike to the peak of the complex that it sets off
_SPIKE_LEAD = 0.07 * BEAT_RATE_HZ
_ST_T = round(0.24 * BEAT_RATE_HZ)


class Strip(NamedTuple):
    values: dict[str, float]  # what cannot be trusted is NaN or left out
    beat: MedianBeat | None
    flags: tuple[str, ...]


class _Shape(NamedTuple):
    values: dict[str, float]
    beat: MedianBeat
    shows_p: bool


def measure_strip(signal: Floats, fs: float, leads: Sequence[str], quality: Quality | None = None) -> Strip:
    """From (leads, samples) in mV, with NaN in gaps, and its `quality` if that is known."""
    quality = quality or assess(signal, fs, leads)
    readable = bool(quality.usable.any())
    rows = _rows(leads, quality.usable if readable else _possible(signal))
    if not rows or "too short" in quality.flags:
        return Strip({}, None, quality.flags)
    signal = mark_padding(signal[rows], fs)
    spikes = find_spikes(signal, fs)
    strip = Recording(bridge_spikes(signal, fs, spikes), fs, [leads[row] for row in rows])
    activity = measure_activity(strip.signal, fs)

    def rhythm_of(beats: Beats) -> Rhythm:
        delays_s = beats.time_s[:, None] - spikes / fs
        paced = ((delays_s > _PACED_S[0]) & (delays_s < _PACED_S[1])).any(axis=1)
        beats = replace(beats, label=np.where(paced, "Q", beats.label))
        return Rhythm.of(beats, activity, np.full(len(beats), readable))

    # In most strips all beats stand out and are alike, and the networks for beats are not needed.
    time_s = obvious_beats(strip.signal, fs)
    rhythm = rhythm_of(Beats(time_s, np.full(len(time_s), "N")))
    shape = _dominant_shape(strip, rhythm, spikes / fs, all_alike=True)
    if shape is None or _may_be_ectopic(rhythm, shape):
        rhythm = rhythm_of(find_beats(strip))
        shape = shape or _dominant_shape(strip, rhythm, spikes / fs)
    if shape is None and len(spikes):  # a slow paced complex may be known by its spike alone
        rhythm = rhythm_of(find_beats(Recording(signal, fs, strip.leads)))
        shape = _dominant_shape(strip, rhythm, spikes / fs)
    values = rhythm.describe(np.isfinite(activity).mean() * strip.duration_s)
    is_flutter = values.get("v_burden_percent", 0) > 50 and values["heart_rate_bpm"] > _FLUTTER_BPM
    if shape and "heart_rate_bpm" in values and not is_flutter:
        return Strip(values | shape.values, shape.beat, quality.flags)
    return Strip(values, None, (*quality.flags, NO_TYPICAL_BEAT) if readable else quality.flags)


def _possible(signal: Floats) -> Bools:
    """A strip that is mostly a pause looks like no ECG, so its leads are tried all the same."""
    spans = np.fmax.reduce(signal, axis=1, initial=-np.inf) - np.fmin.reduce(signal, axis=1, initial=np.inf)
    possible: Bools = (spans > MIN_AMPLITUDE_MV) & (spans < MAX_AMPLITUDE_MV)
    return possible


def _rows(leads: Sequence[str], usable: Bools) -> list[int]:
    """The usable leads, best first, without the limb leads that follow from I and II."""
    rows = [row for row in preferred_rows(list(leads)) if usable[row]]
    if {"I", "II"} <= {leads[row] for row in rows}:
        rows = [row for row in rows if leads[row] in INDEPENDENT_LEADS or leads[row] not in STANDARD_LEADS]
    return rows


def _may_be_ectopic(rhythm: Rhythm, shape: _Shape) -> bool:
    """Alike beats can be early among sinus beats, or all ventricular. Without P waves, uneven is normal."""
    is_odd = shape.values["qrs_ms"] > _WIDE_MS or rhythm.usual_cycle_s < 60 / _FLUTTER_BPM
    if is_odd and math.isnan(shape.values["pr_ms"]):
        return True
    ratios = rhythm.cycle_s[2:] / rhythm.cycle_s[1:-1]
    return shape.shows_p and bool(((ratios < _UNEVEN) | (ratios > 1 / _UNEVEN)).any())


def _dominant_shape(
    strip: Recording, rhythm: Rhythm, spikes_s: Floats, all_alike: bool = False
) -> _Shape | None:
    cycle_s = rhythm.usual_cycle_s
    if math.isnan(cycle_s):
        return None
    lowpass_hz = _LOWPASS_IF_PACED_HZ if len(spikes_s) > len(rhythm.time_s) / 2 else _LOWPASS_HZ
    trace, eligible = Trace.filter(strip.signal, strip.fs, cycle_s, lowpass_hz), _eligible(rhythm)
    peaks, alike = trace.match(np.round(rhythm.time_s * BEAT_RATE_HZ).astype(int), eligible)
    peaks = peaks[alike & eligible]
    if len(peaks) < max(_FEWEST_BEATS, _LEAST_SHARE_ALIKE * eligible.sum()):
        return None
    if all_alike and not (alike | trace.is_cut(rhythm.time_s)).all():
        return None
    return _read(
        Average.of(trace, peaks), strip.leads, cycle_s, PEAK + spikes_s[:, None] * BEAT_RATE_HZ - peaks
    )


def _eligible(rhythm: Rhythm) -> Bools:
    """The heart's own or paced beats; ectopic ones only where there is little else."""
    for kinds in ("NQ", "NQS"):
        eligible = np.array([label in kinds for label in rhythm.label.tolist()])
        if eligible.sum() >= max(_FEWEST_BEATS, len(eligible) / 4):
            return eligible
    return np.ones(len(eligible), bool)


def _read(average: Average, leads: Sequence[str], cycle_s: float, spikes: Floats) -> _Shape | None:
    """`spikes` is (spikes, beats): where each lies in each beat."""
    shown = np.flatnonzero(np.isfinite(average.median[:, 0]))
    marked = shown[:_MOST_MARKED_LEADS]
    if not len(marked):
        return None
    marks = find_boundaries(average.median[marked], cycle_s)
    if not marks.qrs.found:
        return None
    p, qrs, t = marks.p, _from_spike(marks.qrs, spikes), marks.t
    onset, offset, count = round(qrs.onset), round(qrs.offset), len(average.beats)
    beat = average.median - average.median[:, max(onset - 1, 0) : onset + 2].mean(axis=1, keepdims=True)
    st_t = slice(offset, round(t.offset) + 1 if t.found else offset + _ST_T)
    scatter = average.scatter(st_t)
    if not (scatter <= _MOST_SCATTER * np.ptp(beat[:, qrs.samples], axis=1)).any():
        return None
    if (
        t.probability < _FOUND
        or not (np.ptp(beat[:, st_t], axis=1) > _T_OVER_NOISE * scatter / count**0.5).any()
    ):
        t = Span()
    # P waves that are not conducted, or are fibrillation, leave a trace in the median of a few beats.
    if p.probability < _FOUND or average.recurrence(p.samples, marked) < _P_RECURRENCE:
        p = Span()
    signal, names = complete_limb_leads(beat[shown], [leads[row] for row in shown.tolist()])
    values = _intervals(p, qrs, t, cycle_s) | {
        "averaged_beats": count,
        "beat_spread_mv": math.sqrt(np.square(scatter[np.isfinite(scatter)]).mean()),
    }
    values |= read_beat(
        in_leads(signal, names), p.samples if p.found else None, qrs.samples, st_t if t.found else None
    )
    samples = (onset - ONSET + np.arange(len(TIME_S))).clip(0, LENGTH - 1)
    return _Shape(values, MedianBeat(signal[:, samples], names), p.found or marks.p.probability > _HINTED)


def _from_spike(qrs: Span, spikes: Floats) -> Span:
    """A paced complex is timed from its spike."""
    own = spikes[(spikes > qrs.onset - _SPIKE_LEAD) & (spikes < qrs.offset)]
    return (
        qrs._replace(onset=min(qrs.onset, float(np.median(own)))) if 2 * len(own) > spikes.shape[1] else qrs
    )


def _intervals(p: Span, qrs: Span, t: Span, cycle_s: float) -> dict[str, float]:
    qt_ms = _MS * (t.offset - qrs.onset)
    return {
        "pr_ms": _MS * (qrs.onset - p.onset),
        "p_ms": _MS * (p.offset - p.onset),
        "qrs_ms": _MS * (qrs.offset - qrs.onset),
        "qt_ms": qt_ms,
        "qtc_fridericia_ms": qt_ms / cycle_s ** (1 / 3),
        "qtc_bazett_ms": qt_ms / cycle_s**0.5,
        "pr_spread_ms": _MS * p.spread,
        "qrs_spread_ms": _MS * qrs.spread,
        "qt_spread_ms": _MS * t.spread,
    }
