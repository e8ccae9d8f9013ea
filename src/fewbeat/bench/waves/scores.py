"""Scoring beats and wave boundaries against reference marks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from fewbeat.bench import Result
from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.core.metrics import (
    Interval,
    bootstrap_interval,
    f1_of_counts,
    patient_weights,
    weighted_mean,
)
from fewbeat.datasets.ludb import Marks

Spans = Mapping[str, Floats]  # P, QRS and T: (waves, 2) onsets and offsets in seconds

LOOSE_S = 0.15
TIGHT_S = {("P", 0): 0.05, ("P", 1): 0.05, ("QRS", 0): 0.04, ("QRS", 1): 0.04, ("T", 0): 0.05, ("T", 1): 0.1}
STEPS_A_SECOND = 10
_LONGEST_RECORD_S = 2101
_SIDES = ("onset", "offset")
_SAMPLE_S = 0.002


def match(reference_s: Floats, found_s: Floats, tolerance_s: float) -> tuple[Ints, Ints]:
    """The positions of the pairs that are each other's nearest, within the tolerance. Both are in order."""
    if not len(reference_s) or not len(found_s):
        return np.empty(0, int), np.empty(0, int)
    nearest, back = (
        np.searchsorted((a[1:] + a[:-1]) / 2, b) for a, b in ((found_s, reference_s), (reference_s, found_s))
    )
    mutual = back[nearest] == np.arange(len(reference_s))
    paired = np.flatnonzero(mutual & (np.abs(found_s[nearest] - reference_s) <= tolerance_s + 1e-9))
    return paired, nearest[paired]


def boundary_counts(marks: Marks, found: Spans, tight: bool) -> tuple[Floats, list[Floats]]:
    """(6, 3) hits, misses and false finds of each boundary, and the hits' errors in seconds.

    A find outside the marked stretch is no error, since the first and last beats are unmarked.
    """
    counts = []
    errors: list[Floats] = []
    for (wave, side), tolerance_s in TIGHT_S.items():
        true, ours = (
            np.sort(times[np.isfinite(times)]) for times in (marks.spans[wave][:, side], found[wave][:, side])
        )
        hit, used = match(true, ours, tolerance_s if tight else LOOSE_S)
        spare = np.delete(ours, used)
        false = np.sum((spare >= marks.marked_s[0]) & (spare <= marks.marked_s[1]))
        counts.append((len(hit), len(true) - len(hit), false))
        errors.append(ours[used] - true[hit])
    return np.array(counts), errors


def sample_counts(marks: Marks, found: Spans) -> Floats:
    """(3, 3) samples of P, QRS and T that are hit, missed and falsely marked, in the marked stretch."""
    time_s = np.arange(*marks.marked_s, _SAMPLE_S)
    counts = []
    for wave, spans in marks.spans.items():
        true, ours = (((time_s >= s[:, :1]) & (time_s < s[:, 1:])).any(axis=0) for s in (spans, found[wave]))
        counts.append(((true & ours).sum(), (true & ~ours).sum(), (ours & ~true).sum()))
    return np.array(counts)


def wave_results(method: str, setting: str, pairs: Sequence[tuple[Marks, Spans]]) -> Iterator[Result]:
    """Every measure of the protocol, from one (reference, found) pair a record. Intervals resample records.

    Per-sample F1 pools the records' samples; Dice is the same ratio for each record, averaged.
    """
    tight, loose = ([boundary_counts(*pair, tight) for pair in pairs] for tight in (True, False))
    samples = np.array([sample_counts(*pair) for pair in pairs])
    pooled = {
        "tight F1": np.array([counts for counts, _ in tight]),
        "150 ms F1": np.array([counts for counts, _ in loose]),
        "sample F1": samples,
    }
    for metric, counts in pooled.items():
        yield Result(method, setting, metric, *macro_f1(counts))
    dice = (f1_of_counts(samples).sum(axis=1) / samples.any(axis=2).sum(axis=1)).astype(float)
    yield Result(
        method, setting, "Dice", *bootstrap_interval(weighted_mean(dice, patient_weights(len(dice))))
    )
    for place, (wave, side) in enumerate(TIGHT_S):
        boundary = f"{setting}, {wave} {_SIDES[side]}"
        errors_ms = 1000 * np.concatenate([errors[place] for _, errors in loose])
        yield Result(method, boundary, "tight F1", *macro_f1(pooled["tight F1"][:, place]))
        if len(errors_ms):
            yield Result(method, boundary, "error mean ms", float(errors_ms.mean()))
            yield Result(method, boundary, "error SD ms", float(errors_ms.std()))


def covered(stretches: Iterable[Sequence[float] | Floats]) -> Bools:
    """Each tenth of a second of a half-hour record that lies in one of these."""
    steps = np.zeros(_LONGEST_RECORD_S * STEPS_A_SECOND, bool)
    for start_s, end_s in stretches:
        steps[round(start_s * STEPS_A_SECOND) : round(end_s * STEPS_A_SECOND)] = True
    return steps


def pooled_share(counts: Sequence[Sequence[float]]) -> Interval:
    """Of (records, 2) hits and cases. The interval resamples records."""
    hits, cases = (patient_weights(len(counts)) @ np.array(counts, float)).T
    return bootstrap_interval(hits / cases)


def macro_f1(counts: Floats) -> Interval:
    """The mean F1 of (records, ..., 3) counts, pooled over records."""
    scores = f1_of_counts(np.tensordot(patient_weights(len(counts)), counts, 1))
    return bootstrap_interval(scores.reshape(len(scores), -1).mean(axis=1))
