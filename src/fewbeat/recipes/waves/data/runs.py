"""What the beat classifier learns from: the detector's own finds in a recording whose beats are known."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from numpy.random import Generator

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.recording import Recording
from fewbeat.recipes.waves.data.noise import Noise
from fewbeat.signal.peaks import around
from fewbeat.waves.blocks import RATE_HZ
from fewbeat.waves.classes import OUTCOMES
from fewbeat.waves.detection import Detections, detect
from fewbeat.waves.evidence import Network

_SAME_BEAT_S = 0.15
_NOISE_SPELL = 8 * RATE_HZ  # samples for which the kind and loudness of noise stay the same
_QRS_REACH = round(0.1 * RATE_HZ)
_SWAMPED = 0.7  # noise that swings by this share of the complexes' height hides a beat's class


def one_of(*names: str) -> Bools:
    return np.isin(OUTCOMES, names)


ANYTHING = one_of(*OUTCOMES)
ARTEFACT = one_of("artefact")


def surely(allowed: Bools, name: str) -> Bools:
    """The beats of (beats, OUTCOMES) that may be nothing else."""
    is_sure: Bools = (allowed == one_of(name)).all(axis=1)
    return is_sure


@dataclass(frozen=True)
class Run:
    """Consecutive detections in one lead, and what each may be."""

    shapes: Floats  # (beats, samples)
    cycle_s: Floats
    cues: Floats  # (beats, 2)
    allowed: Bools  # (beats, OUTCOMES)

    @classmethod
    def in_lead(cls, beats: Detections, rank: int, allowed: Bools) -> "Run":
        return cls(beats.views[:, rank].astype(np.float16), beats.cycle_s, beats.view_cues[:, rank], allowed)

    def __len__(self) -> int:
        return len(self.cycle_s)

    @cached_property
    def ectopic(self) -> Ints:
        return np.flatnonzero(surely(self.allowed, "S") | surely(self.allowed, "V"))


@dataclass(frozen=True)
class Labelled:
    """A recording with all its beats, and (beats, OUTCOMES) what each may be."""

    recording: Recording
    beats_s: Floats
    allowed: Bools

    def faster(self, speed: float) -> "Labelled":
        """Played faster, an adult's ECG is much like a child's."""
        fs = round(self.recording.fs * speed)
        beats_s = self.beats_s * self.recording.fs / fs
        return replace(self, recording=Recording(self.recording.signal, fs), beats_s=beats_s)


@dataclass(frozen=True)
class RunMaker:
    """Detects beats as `find_beats` does, so that the classifier learns from the same misses and errors."""

    detector: Network
    noise: Noise
    rng: Generator
    rhythm_network: Network | None = None  # needed where tachycardias are too smooth for the detector

    def detect(self, recording: Recording) -> Detections:
        return reduce(add, (result.beats for result in detect(recording, self.detector, self.rhythm_network)))

    def runs(self, labelled: Labelled, noisy_share: float = 0.0) -> list[Run]:
        """One for each lead. That share of the calls add noise first. A false detection is artefact."""
        recording = labelled.recording
        noise = self._noise_for(recording) * (self.rng.random() < noisy_share)
        beats = self.detect(_with_noise(labelled, noise))
        if len(beats) < 2 or not len(labelled.beats_s):
            return []
        allowed = _allowed(beats.time_s, labelled)
        places = np.rint(beats.time_s * RATE_HZ).astype(int)
        runs = []
        for rank, lead_noise in enumerate(noise[: beats.views.shape[1]]):
            is_swamped = np.ptp(around(lead_noise, places, _QRS_REACH, _QRS_REACH), axis=1) > _SWAMPED
            runs.append(Run.in_lead(beats, rank, allowed | np.outer(is_swamped, ARTEFACT)))
        return runs

    def _noise_for(self, recording: Recording) -> Floats:
        """(leads, samples) at RATE_HZ, in heights of a QRS complex."""
        leads = len(recording.leads)
        spells = int(recording.duration_s * RATE_HZ) // _NOISE_SPELL + 1
        noise = self.noise.draw((leads * spells, _NOISE_SPELL), self.rng)
        from_edge = np.minimum(np.arange(_NOISE_SPELL), np.arange(_NOISE_SPELL)[::-1])
        fade = np.minimum(from_edge / (RATE_HZ / 4), 1)
        joined: Floats = (noise * fade).reshape(leads, -1)
        return joined


def _with_noise(labelled: Labelled, noise: Floats) -> Recording:
    """Its leads lose their names, so that they keep their order."""
    signal, fs = labelled.recording.signal.astype(np.float32), labelled.recording.fs
    if noise.any():
        beats = np.rint(labelled.beats_s * fs).astype(int)
        reach = round(0.06 * fs)
        places = np.arange(signal.shape[1]) * RATE_HZ / fs
        for lead, lead_noise in zip(signal, noise, strict=True):
            height = np.median(np.ptp(around(lead, beats, reach, reach), axis=1))
            lead += height * np.interp(places, np.arange(len(lead_noise)), lead_noise)
    return Recording(signal, fs)


def _allowed(found_s: Floats, labelled: Labelled) -> Bools:
    """Each detection takes the label of the beat that it is nearest to, unless another is nearer."""
    true_s = labelled.beats_s
    nearest_true = np.searchsorted((true_s[1:] + true_s[:-1]) / 2, found_s)
    nearest_found = np.searchsorted((found_s[1:] + found_s[:-1]) / 2, true_s)
    is_mutual = nearest_found[nearest_true] == np.arange(len(found_s))
    is_true = is_mutual & (np.abs(true_s[nearest_true] - found_s) <= _SAME_BEAT_S)
    allowed = np.where(is_true[:, None], labelled.allowed[nearest_true], ARTEFACT)
    is_past_marks = (found_s < true_s[0]) | (found_s > true_s[-1])
    allowed[is_past_marks & ~is_true] = ANYTHING
    return allowed
