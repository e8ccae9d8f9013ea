"""New strips from real waves at simulated times, so that every timing and amplitude is known."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import Conditioning
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.datasets.simulator import RHYTHMS, Atrial, Beat, Timing, draw_timing
from fewbeat.datasets.simulator.rhythms import add_ventricular_beats
from fewbeat.recipes.encoders.data.beat_measures import FINER
from fewbeat.recipes.encoders.data.beatless import slow_noise
from fewbeat.recipes.encoders.data.rhythm_measures import AtrialActivity, measure_rhythm, polarity
from fewbeat.recipes.encoders.data.strips import STRIP_S, Dominant, Strips, centre_on_energy, padded
from fewbeat.signal.conditioning import condition
from fewbeat.signal.vcg import FROM_VCG, TO_VCG
from fewbeat.training.networks.beat_series import BEFORE_QRS, RATE_HZ

_HZ = RATE_HZ * FINER
_MARGIN_S = 1.0  # rendered on each side, so that waves and filters run through the edges
_TIME = np.arange(-_MARGIN_S * RATE_HZ, (STRIP_S + _MARGIN_S) * RATE_HZ) / RATE_HZ
_P_HALF_S = 0.065
_RESIDUES = 4000
# Rhythms whose atrial waves hide among the ventricular ones take the most learning.
_WEIGHTS = {"atrial-flutter": 5, "atrial-tachycardia": 3, "atrial-fibrillation": 3, "svt": 2, "av-block-3": 2}
_CHANCES = np.array([_WEIGHTS.get(name, 1) for name in RHYTHMS], float)


@dataclass(frozen=True)
class Templates:
    """Averaged real beats, and which of them can lend each kind of wave."""

    beats: Dominant
    with_p: Ints
    unhurried: Ints  # the T wave ends before the next P wave
    broad: Ints
    residues: Floats  # what real strips hold besides their averaged beat


def compose_strips(real: Strips, beats: Dominant, count: int, rng: Generator) -> Strips:
    """`beats` are those of the `real` strips."""
    marks = beats.marks
    qrs_s, pr_s = (marks.qrs_offset - marks.qrs_onset) / _HZ, (marks.qrs_onset - marks.p_peak) / _HZ
    unhurried = (beats.rr_s > 0.65) & (beats.rr_s < 1.4) & (qrs_s > 0.06)
    with_p = unhurried & (np.linalg.norm(marks.p_wave, axis=1) > 0.11) & (pr_s > 0.08) & (pr_s < 0.2)
    steady = np.flatnonzero(with_p & (np.nansum(real.other_shape, axis=1) == 0))[:_RESIDUES]
    templates = Templates(
        beats,
        np.flatnonzero(with_p),
        np.flatnonzero(unhurried),
        np.flatnonzero(unhurried & (qrs_s > 0.125)),
        np.array([_residue(real.signal[row], real.beats[row], beats.fine[row]) for row in steady]),
    )
    signal, atrial, positions, other_shape, measures = zip(
        *(_compose(templates, rng) for _ in range(count)), strict=True
    )
    return Strips(
        np.array(signal), np.array(positions), np.array(other_shape), np.array(measures), np.array(atrial)
    )


def _residue(signal: Floats, positions: Floats, fine: Floats) -> Floats:
    """A strip less its averaged beat. Added to composed strips, it leaves them as untidy as real ones."""
    positions, time = positions[np.isfinite(positions)], np.arange(signal.shape[1])
    since = time - positions[np.searchsorted(positions - 0.6 * BEFORE_QRS, time).clip(1) - 1]
    rest = signal - fine.take(np.rint((since + BEFORE_QRS) * FINER).astype(int), axis=1, mode="clip")
    limit = 4 * np.median(np.abs(rest), axis=1, keepdims=True)
    # What a QRS leaves behind would look like an atrial wave, so a stretch from between beats stands in.
    residue: Floats = np.where(np.abs(since) < 7, np.roll(rest, -40, axis=1), rest).clip(-limit, limit)
    return residue


def _compose(templates: Templates, rng: Generator) -> tuple[Floats, ...]:
    timing = _draw_timing(rng)
    atrial, activity = _atrial_signal(timing, templates, rng)
    ventricular, centres_s, shapes = _ventricular_signal(timing, templates, rng)
    margin = round(_MARGIN_S * RATE_HZ)
    parts = condition(np.vstack([atrial, ventricular]), RATE_HZ, Conditioning(lowpass_hz=None))
    atrial, ventricular = np.split(parts[:, margin:-margin], 2)
    inside = (centres_s > 0) & (centres_s < STRIP_S - 1 / RATE_HZ)
    other_shape = shapes[inside] != np.bincount(shapes[inside]).argmax()
    beats = centre_on_energy(ventricular, centres_s[inside] * RATE_HZ)
    measures = measure_rhythm(activity, beats / RATE_HZ, float(other_shape.mean()))
    residue = templates.residues[rng.integers(len(templates.residues)), :, ::-1] * rng.uniform(0.2, 1.1)
    signal = (atrial + ventricular + residue).astype(np.float16)
    return signal, atrial.astype(np.float16), padded(beats), padded(other_shape), measures


def _draw_timing(rng: Generator) -> Timing:
    timing = draw_timing(rng.choice(list(RHYTHMS), p=_CHANCES / _CHANCES.sum()), STRIP_S + 2, rng)
    if rng.random() < 0.1:
        timing = _irregular_response(rng)
    if rng.random() < 0.12:
        timing = add_ventricular_beats(timing, rng)
    stretch = np.exp(rng.normal(0, 0.08))
    delay_s = rng.uniform(-0.04, 0.07) * (rng.random() < 0.25) * (timing.atrial_kind[0] != Atrial.RETROGRADE)
    return Timing(
        timing.atrial_s * stretch - delay_s, timing.atrial_kind, timing.beats_s * stretch, timing.beat_kind
    )


def _irregular_response(rng: Generator) -> Timing:
    """The RR intervals of fibrillation under other atrial waves, so that the waves have to be read."""
    beats = draw_timing("atrial-fibrillation", STRIP_S + 2, rng)
    if rng.random() < 0.35:
        kinds = rng.choice((Atrial.SINUS, Atrial.ECTOPIC), len(beats.beats_s))
        return replace(
            beats, atrial_s=beats.beats_s - rng.uniform(0.12, 0.18) + 0.02 * kinds, atrial_kind=kinds
        )
    atria = draw_timing("atrial-flutter", STRIP_S + 2, rng, bpm=rng.uniform(230, 370))
    return replace(beats, atrial_s=atria.atrial_s, atrial_kind=atria.atrial_kind)


def _ventricular_signal(timing: Timing, templates: Templates, rng: Generator) -> tuple[Floats, Floats, Ints]:
    """The signal, the centre of each QRS complex, and a number for each beat's shape."""
    shapes = np.maximum(timing.beat_kind, Beat.ATRIAL_ECTOPIC)  # conducted beats share one shape
    cycle_s = min(float(np.median(np.diff(timing.beats_s))), 1.5)
    sizes = 1 + rng.uniform(0, 0.08) * np.sin(timing.beats_s * rng.uniform(1, 2) + rng.uniform(0, 7))
    signal, centres_s = _silence(), timing.beats_s.copy()
    for shape in np.unique(shapes):
        of_shape = shapes == shape
        wave, qrs_s = _complex(templates, Beat(shape), cycle_s, rng)
        _add_train(
            signal,
            wave,
            timing.beats_s[of_shape] - 0.02,
            sizes[of_shape] * rng.normal(1, 0.015, of_shape.sum()),
        )
        centres_s[of_shape] += qrs_s / 2
    return signal, centres_s, shapes


def _complex(templates: Templates, kind: Beat, cycle_s: float, rng: Generator) -> tuple[Floats, float]:
    """A real QRS and T from 20 ms before their onset, refitted to the rate, and the QRS duration."""
    conducted = kind == Beat.ATRIAL_ECTOPIC
    row = rng.choice(templates.unhurried if conducted and rng.random() < 0.9 else templates.broad)
    marks = templates.beats.marks
    onset, offset, end = (mark[row] / _HZ for mark in (marks.qrs_onset, marks.qrs_offset, marks.t_end))
    qrs_s = min((offset - onset) * np.exp(rng.normal(0 if conducted else 0.1, 0.07)), 0.5 * cycle_s)
    repolarisation = (
        (end - offset) * (cycle_s / templates.beats.rr_s[row]) ** 0.45 * np.exp(rng.normal(0.02, 0.12))
    )
    # The tail holds the U wave, which must not pass for a P wave. It stops short of the template's next one.
    tail_s = np.clip(min(templates.beats.rr_s[row] - (end - onset) - 0.3, cycle_s - 0.55), 0.05, 0.2)
    knots = np.cumsum([0, 0.02, qrs_s, min(repolarisation, 0.9 * cycle_s - qrs_s), tail_s])
    wave = _warp(templates.beats.fine[row], knots, [onset - 0.02, onset, offset, end, end + tail_s])
    if rng.random() < 0.3:  # fast and diseased hearts have other ST segments than the templates
        along = np.interp(np.arange(wave.shape[1]) / _HZ, [0.02 + qrs_s / 2, knots[2], knots[3]], [0, 1, 0])
        wave += np.outer(FROM_VCG @ rng.normal(0, 0.08, 3), along)
    turn = rng.choice((0.1, 0.1, 0.7)) if conducted or kind == Beat.ABERRANT else 1.5
    wave = _turned(wave, turn, rng) * np.exp(rng.normal(0 if conducted else 0.15, 0.2))
    if kind == Beat.PACED:
        spike = np.exp(-0.5 * ((np.arange(wave.shape[1]) / _HZ - 0.022) / 0.005) ** 2)
        wave += np.outer(FROM_VCG @ rng.normal(0, 0.6 * rng.random(), 3), spike)
    return wave, qrs_s


def _atrial_signal(timing: Timing, templates: Templates, rng: Generator) -> tuple[Floats, AtrialActivity]:
    near = (timing.atrial_s > -0.7) & (timing.atrial_s < STRIP_S)
    if timing.atrial_kind[0] >= Atrial.FLUTTER:
        constancy = abs((timing.atrial_kind[0] == Atrial.FLUTTER) - 0.45 * rng.random() ** 4)
        signal = _continuous_waves(timing.atrial_s, constancy, templates, rng)
        size = float(np.linalg.norm(np.sqrt(8) * signal.std(axis=1)))
        return signal, AtrialActivity(timing.atrial_s[near], 1.0, constancy, size, 0.0)
    signal, counts = _silence(), np.bincount(timing.atrial_kind[near], minlength=len(Atrial))
    half_s = _P_HALF_S * np.exp(rng.normal(-0.03, 0.08))
    waves = {kind: _p_wave(templates, Atrial(kind), half_s, rng) for kind in np.unique(timing.atrial_kind)}
    for kind, wave in waves.items():
        onsets_s = timing.atrial_s[timing.atrial_kind == kind]
        _add_train(signal, wave, onsets_s - 0.01, rng.normal(1, 0.06, len(onsets_s)))
    commonest = waves[counts.argmax()]
    peak = commonest[:, commonest.shape[1] // 2]
    constancy, size = counts.max() / counts.sum(), float(np.linalg.norm(peak))
    return signal, AtrialActivity(
        timing.atrial_s[near] + half_s - 0.01, 0.11, constancy, size, polarity(peak)
    )


def _p_wave(templates: Templates, kind: Atrial, half_s: float, rng: Generator) -> Floats:
    row = rng.choice(templates.with_p)
    peak_s, qrs_s = templates.beats.marks.p_peak[row] / _HZ, templates.beats.marks.qrs_onset[row] / _HZ
    spans = [peak_s - _P_HALF_S, peak_s, min(peak_s + _P_HALF_S, qrs_s - 0.005)]
    wave = _warp(templates.beats.fine[row], np.array([0, half_s, 2 * half_s]), spans)
    turn, sign = {Atrial.SINUS: (0.1, 1), Atrial.ECTOPIC: (1.0, 1), Atrial.RETROGRADE: (0.3, -1)}[kind]
    return _turned(wave, turn, rng) * float(sign * np.exp(rng.normal(0, 0.2)))


def _continuous_waves(cycles_s: Floats, constancy: float, templates: Templates, rng: Generator) -> Floats:
    """A few harmonics of the atrial cycle along real P-wave directions, steady or ever changing."""
    phase = 2 * np.pi * np.interp(_TIME, cycles_s, np.arange(len(cycles_s)))
    harmonics = np.arange(1, 5)[:, None]
    directions = templates.beats.marks.p_wave[rng.choice(templates.with_p, 2)].T
    directions = _turned(directions * rng.choice((-1, 1), 2), 0.6, rng) + rng.normal(0, 0.012, (8, 2))
    directions[2] += rng.normal(0, 0.04, 2)  # V1 lies nearest the atria
    sources = []
    for _ in range(2):
        heights = rng.uniform(0.5, 1.2, harmonics.shape) / harmonics ** rng.uniform(1.1, 2.5)
        drift, swell = (
            (1 - constancy) * slow_noise(_TIME, rng),
            1 + (0.55 - 0.47 * constancy) * slow_noise(_TIME, rng),
        )
        offsets = rng.uniform(0, 7, harmonics.shape)
        sources.append(swell * (heights * np.sin(harmonics * (phase + 1.5 * drift) + offsets)).sum(axis=0))
    size = np.exp(rng.normal(np.log(0.2 + 0.5 * constancy), 0.5))
    waves: Floats = size * directions @ (np.array(sources) * [[1], [rng.uniform(0.2, 0.8)]])
    return waves.astype(np.float32)


def _warp(fine: Floats, knots_s: Floats, sources_s: list[float]) -> Floats:
    """Move the instants `sources_s` of a beat to `knots_s`, and bring both ends to zero."""
    at = np.interp(np.arange(round(knots_s[-1] * _HZ)) / _HZ, knots_s, sources_s) * _HZ
    wave = fine.take(np.rint(at).astype(int), axis=1, mode="clip").astype(np.float32)
    levelled: Floats = wave - np.linspace(wave[:, 0], wave[:, -1], wave.shape[1], axis=1)
    return levelled


def _turned(leads: Floats, spread_rad: float, rng: Generator) -> Floats:
    turn = Rotation.from_rotvec(rng.normal(0, spread_rad, 3)).as_matrix()
    turned: Floats = leads + FROM_VCG @ (turn - np.eye(3)) @ TO_VCG @ leads
    return turned


def _silence() -> Floats:
    return np.zeros((len(INDEPENDENT_LEADS), len(_TIME)), np.float32)


def _add_train(signal: Floats, wave: Floats, starts_s: Floats, sizes: Floats) -> None:
    for start, size in zip(np.rint((starts_s + _MARGIN_S) * _HZ).astype(int), sizes, strict=True):
        first, samples = -(-start // FINER), wave[:, -start % FINER :: FINER]
        if first >= 0 and first + samples.shape[1] <= signal.shape[1]:
            signal[:, first : first + samples.shape[1]] += size * samples
