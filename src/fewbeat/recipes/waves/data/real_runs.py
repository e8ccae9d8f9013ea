"""Real recordings as material for the beat classifier."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.recording import Recording
from fewbeat.datasets.mitdb import Annotated, WithRhythms
from fewbeat.recipes.waves.data.marked import STORED_HZ, Marked
from fewbeat.recipes.waves.data.rule_labels import hand_held_labels, rule_labels
from fewbeat.recipes.waves.data.runs import ANYTHING, Labelled, Run, RunMaker, one_of
from fewbeat.signal.peaks import around
from fewbeat.waves.classes import OUTCOMES

_EXCERPT_S = 180
_TACHYCARDIA_CYCLE_S = 0.5
_MOST_SPEED = 1.2
_FASTEST = 2.6  # times the recorded speed
_HURRIED_BPM = (125, 235)
_AROUND_TACHYCARDIA_S, _TACHYCARDIA_EXCERPT_S, _MOST_TACHYCARDIAS = 8, 20, 25


def mitdb_classes(annotated: Annotated, is_paced: bool) -> Bools:
    """(beats, OUTCOMES) what each beat may be. Without a pacemaker, Q means unclassifiable."""
    allowed: Bools = annotated.labels[:, None] == OUTCOMES
    if not is_paced:
        allowed[annotated.labels == "Q"] = ANYTHING
    return allowed


def svdb_classes(annotated: Annotated) -> Bools:
    """Its records differ on whether an early beat, or a lasting tachycardia, is N or S. Either will do."""
    allowed = mitdb_classes(annotated, is_paced=False)
    cycles_s = np.diff(annotated.beats_s, prepend=annotated.beats_s[0])
    beats = np.arange(len(cycles_s))
    before_s, _, after_s = around(cycles_s, beats, 1, 1).T
    is_early = (cycles_s < 0.85 * before_s) & (after_s > 1.15 * cycles_s)
    is_fast = np.median(around(cycles_s, beats, 4, 4), axis=1) < _TACHYCARDIA_CYCLE_S
    allowed[(annotated.labels == "N") & (is_early | is_fast)] = one_of("N", "S")
    allowed[(annotated.labels == "S") & is_fast & ~is_early] = one_of("N", "S")
    return allowed


def holter_runs(annotated: Annotated, allowed: Bools, maker: RunMaker, noisy_copies: int) -> list[Run]:
    """Each few minutes as recorded, and with noise at other speeds. The first channel counts twice."""
    runs = []
    for excerpt in _excerpts(annotated, allowed):
        versions = [maker.runs(excerpt)]
        for _ in range(noisy_copies):
            speed = _MOST_SPEED ** maker.rng.uniform(-1, 1)
            versions.append(maker.runs(_one_lead(excerpt, maker.rng).faster(speed), noisy_share=1))
        runs += versions[0][:1] + [run for version in versions for run in version]
    return runs


def _excerpts(annotated: Annotated, allowed: Bools) -> Iterator[Labelled]:
    """Without those that hold ventricular flutter, in which no beat is marked."""
    for start_s in range(0, int(annotated.recording.duration_s) - _EXCERPT_S + 1, _EXCERPT_S):
        end_s = start_s + _EXCERPT_S
        if any(first_s < end_s and last_s > start_s for first_s, last_s in annotated.unmarked_s):
            continue
        inside = (annotated.beats_s >= start_s) & (annotated.beats_s < end_s)
        recording = _cut(annotated.recording, start_s, end_s)
        yield Labelled(recording, annotated.beats_s[inside] - start_s, allowed[inside])


def _cut(recording: Recording, start_s: float, end_s: float) -> Recording:
    start, stop = round(start_s * recording.fs), round(end_s * recording.fs)
    return Recording(recording.samples(start, stop), recording.fs)


def _one_lead(labelled: Labelled, rng: Generator) -> Labelled:
    """The first channel, or a blend of the channels, which is how a lead between them would look."""
    signal = labelled.recording.signal
    blend: Floats = rng.normal(0, 0.5, len(signal)) * (rng.random() < 0.6)
    blend[0] = 1
    return replace(labelled, recording=Recording(blend @ signal, labelled.recording.fs))


def resting_strip(marked: Marked, rng: Generator, leads: int) -> Labelled:
    """Some leads of a strip, labelled by rules. The first is often lead II."""
    rows = rng.permutation(len(marked.signal))[:leads]
    if 0 not in rows and rng.random() < 0.5:
        rows[0] = 0
    recording = Recording(marked.signal[rows].astype(np.float32), STORED_HZ)
    return Labelled(recording, marked.beats_s, rule_labels(marked))


def hurried_runs(marked: Marked, maker: RunMaker) -> list[Run]:
    """A strip with P waves, played at the rate of exercise or of an infant."""
    assert marked.spans is not None
    usual_bpm = 60 / float(np.median(np.diff(marked.beats_s)))
    speed = maker.rng.uniform(*_HURRIED_BPM) / usual_bpm
    if len(marked.spans["P"]) < 0.8 * len(marked.beats_s) or not 1 < speed < _FASTEST:
        return []
    return maker.runs(resting_strip(marked, maker.rng, leads=2).faster(speed), noisy_share=0.2)


def hand_held_runs(recording: Recording, record_label: str, maker: RunMaker) -> list[Run]:
    """A record of CinC 2017, whose label says what its beats cannot be."""
    beats = maker.detect(recording)
    if len(beats) < 4:
        return []
    return [Run.in_lead(beats, 0, hand_held_labels(beats, record_label))]


def tachycardia_runs(annotated: WithRhythms, maker: RunMaker) -> list[Run]:
    """Excerpts of a record of vfdb. Beats within its marks of tachycardia are V; the rest are not known."""
    stretches = annotated.stretches("VT")
    starts_s = [
        start_s
        for onset_s, end_s in stretches
        for start_s in np.arange(max(onset_s - _AROUND_TACHYCARDIA_S, 0), end_s - 1, _TACHYCARDIA_EXCERPT_S)
    ]
    runs = []
    for start_s in maker.rng.permutation(starts_s)[:_MOST_TACHYCARDIAS]:
        excerpt = _cut(annotated.recording, start_s, start_s + _TACHYCARDIA_EXCERPT_S)
        for lead in excerpt.signal:
            beats = maker.detect(Recording(lead, excerpt.fs))
            time_s = start_s + beats.time_s
            allowed = np.tile(ANYTHING, (len(beats), 1))
            for onset_s, end_s in stretches:
                allowed[(time_s > onset_s + 0.2) & (time_s < end_s - 0.5)] = one_of("V")
            if not allowed.all():
                runs.append(Run.in_lead(beats, 0, allowed))
    return runs
