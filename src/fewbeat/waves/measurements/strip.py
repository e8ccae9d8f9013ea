"""Measuring a strip of about ten seconds, as a cart does: on the median of its dominant beats."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from fewbeat.core.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV, Recording
from fewbeat.signal.gaps import mark_padding
from fewbeat.signal.pacing import bridge_spikes, find_spikes
from fewbeat.signal.quality import Quality, assess
from fewbeat.waves.beats import Beats, find_beats
from fewbeat.waves.blocks import preferred_rows
from fewbeat.waves.measurements.mains import without_hum
from fewbeat.waves.measurements.obvious import obvious_beats
from fewbeat.waves.measurements.rhythm import Rhythm, measure_activity
from fewbeat.waves.measurements.rules import rules_of
from fewbeat.waves.measurements.shape import Shape, dominant_shape
from fewbeat.waves.networks import WaveNetworks

_UNEVEN = 0.85  # the ratio of two cycles in a row, past which one may end in an ectopic beat
_WIDE_MS = 120
_FLUTTER_BPM = 180  # from about here, a ventricular complex and its T wave are one wave
_PACED_S = (-0.04, 0.16)  # from a spike to the peak of the complex that it sets off


class Strip(NamedTuple):
    values: dict[str, float]  # what cannot be trusted is NaN or left out
    shape: Shape | None
    quality: Quality


def measure_strip(
    signal: Floats, fs: float, leads: Sequence[str], networks: WaveNetworks, quality: Quality | None = None
) -> Strip:
    """From (leads, samples) in mV, with NaN in gaps, and its `quality` if that is known."""
    quality = quality or assess(signal, fs, leads)
    is_readable = bool(quality.usable.any())
    rows = _rows_to_read(leads, quality.usable if is_readable else _plausible_leads(signal))
    if not rows or "too short" in quality.flags:
        return Strip({}, None, quality)
    recorded = Recording(mark_padding(signal[rows], fs), fs, [leads[row] for row in rows])
    values, shape = _rhythm_and_shape(recorded, is_readable, networks)
    if shape and "heart_rate_bpm" in values and not _is_flutter(values):
        return Strip(values | shape.values, shape, quality)
    return Strip(values, None, quality)


def _rhythm_and_shape(
    recorded: Recording, is_readable: bool, networks: WaveNetworks
) -> tuple[dict[str, float], Shape | None]:
    fs = recorded.fs
    spikes = find_spikes(recorded.signal, fs)
    spikes_s = spikes / fs
    unpaced = bridge_spikes(recorded.signal, fs, spikes)
    strip = Recording(
        without_hum(unpaced, fs, rules_of(networks.delineator).faintest_hum_mv), fs, recorded.leads
    )
    activity = measure_activity(strip.signal, fs)

    def rhythm_of(beats: Beats) -> Rhythm:
        return Rhythm.of(_named_paced(beats, spikes_s), activity, np.full(len(beats), is_readable))

    # In most strips all beats stand out and are alike. Sparing them the networks saves a third of the time.
    obvious_s = obvious_beats(strip.signal, fs)
    rhythm = rhythm_of(Beats(obvious_s, np.full(len(obvious_s), "N")))
    shape = dominant_shape(strip, rhythm, spikes_s, networks.delineator, all_alike=True)
    if shape is None or _may_be_ectopic(rhythm, shape):
        rhythm = rhythm_of(find_beats(strip, networks=networks))
        shape = shape or dominant_shape(strip, rhythm, spikes_s, networks.delineator)
    if shape is None and len(spikes):  # a slow paced complex may be known by its spike alone
        rhythm = rhythm_of(find_beats(recorded, networks=networks))
        shape = dominant_shape(strip, rhythm, spikes_s, networks.delineator)
    signal_s = np.isfinite(activity).mean() * strip.duration_s
    return rhythm.describe(signal_s), shape


def _plausible_leads(signal: Floats) -> Bools:
    """A strip that is mostly a pause looks like no ECG, so its leads are tried all the same."""
    highest_mv = np.fmax.reduce(signal, axis=1, initial=-np.inf)
    lowest_mv = np.fmin.reduce(signal, axis=1, initial=np.inf)
    range_mv = highest_mv - lowest_mv
    plausible: Bools = (range_mv > MIN_AMPLITUDE_MV) & (range_mv < MAX_AMPLITUDE_MV)
    return plausible


def _rows_to_read(leads: Sequence[str], usable: Bools) -> list[int]:
    """The usable leads, best first, without the limb leads that follow from I and II."""
    rows = [row for row in preferred_rows(list(leads)) if usable[row]]
    if {"I", "II"} <= {leads[row] for row in rows}:
        rows = [row for row in rows if leads[row] in INDEPENDENT_LEADS or leads[row] not in STANDARD_LEADS]
    return rows


def _named_paced(beats: Beats, spikes_s: Floats) -> Beats:
    delays_s = beats.time_s[:, None] - spikes_s
    earliest_s, latest_s = _PACED_S
    is_paced = ((delays_s > earliest_s) & (delays_s < latest_s)).any(axis=1)
    return replace(beats, label=np.where(is_paced, "Q", beats.label))


def _may_be_ectopic(rhythm: Rhythm, shape: Shape) -> bool:
    """Alike beats can be early among sinus beats, or all ventricular. Without P waves, uneven is normal."""
    is_wide = shape.values["qrs_ms"] > _WIDE_MS
    is_very_fast = rhythm.usual_cycle_s < 60 / _FLUTTER_BPM
    if (is_wide or is_very_fast) and math.isnan(shape.values["pr_ms"]):
        return True
    ratios = rhythm.cycle_s[2:] / rhythm.cycle_s[1:-1]
    is_uneven = (ratios < _UNEVEN) | (ratios > 1 / _UNEVEN)
    return shape.shows_p and bool(is_uneven.any())


def _is_flutter(values: dict[str, float]) -> bool:
    return values.get("v_burden_percent", 0) > 50 and values["heart_rate_bpm"] > _FLUTTER_BPM
