"""Which leads of a stretch can be trusted, and why not the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV
from fewbeat.signal.gaps import GAP_S, close_gaps, mark_padding
from fewbeat.signal.heartbeats import (
    BLOCK_S,
    Trace,
    is_fast_rhythm,
    measure,
    roughness,
    run_means,
    shows_heartbeats,
    standardised,
)

_USUAL_AMPLITUDE_MV = (0.1, 12.0)  # peak to peak; a lead outside is flagged, and used while still possible
_SHORT_S = 5.0
_BRIEFEST_LEAD_S = 2.0  # on paper, each lead is shown for 2.5 s
_CLIPPED, _BADLY_CLIPPED, _SQUARE = 0.008, 0.03, 0.6  # shares of the samples that lie on a rail
_FUZZ, _FUZZ_MV = 0.07, 0.03
_DISTINCT = 8.0  # kurtosis
_DOWNWARD_SKEWNESS = -0.7
_WANDER_MV = 1.5
_BEYOND_ANY_ECG_MV = 1e6


@dataclass(frozen=True)
class Quality:
    flags: tuple[str, ...]  # each a problem, or "problem: lead"
    usable: Bools  # one for each lead


def assess(signal: Floats, fs: float, leads: Sequence[str]) -> Quality:
    """Judge one stretch of a few seconds: (leads, samples) in mV, with NaN in gaps."""
    return assess_all(signal[None], fs, leads)[0]


def assess_all(stretches: Floats, fs: float, leads: Sequence[str]) -> list[Quality]:
    """Judge each of (stretches, leads, samples) on its own. Together they take half the time."""
    length = stretches.shape[2]
    if length < int(BLOCK_S * fs):
        return [Quality(("too short",), np.zeros(len(leads), bool)) for _ in stretches]
    usable, problems = _judge(np.ascontiguousarray(stretches, np.float32).reshape(-1, length), fs, leads)
    flags = [["short"] if length < _SHORT_S * fs else [] for _ in stretches]
    for problem, has in problems.items():
        for row in has.nonzero()[0].tolist():
            flags[row // len(leads)].append(f"{problem}: {leads[row % len(leads)]}")
    return list(map(Quality, map(tuple, flags), usable.reshape(-1, len(leads))))


def quality_text(window_flags: Iterable[Sequence[str]]) -> str:
    """A record's `quality`, from the flags of each of its windows: "ok" when there are none.

    >>> quality_text([("flat: V1", "flat: V2", "noisy: I"), ("flat: V1", "flat: V2")])
    'flat: V1, V2; noisy: I (50% of the time)'
    """
    windows = 0
    counts: Counter[str] = Counter()  # of windows, by problem
    leads: dict[str, dict[str, None]] = defaultdict(dict)
    for flags in window_flags:
        windows += 1
        named = [flag.partition(": ") for flag in flags]
        counts.update(list(dict.fromkeys(problem for problem, _, _ in named)))
        for problem, _, lead in named:
            leads[problem][lead] = None
    parts = []
    for problem, count in counts.most_common():
        names = ", ".join(filter(None, leads[problem]))
        text = f"{problem}: {names}" if names else problem
        share = f"{min(count / windows, 0.99):.0%}" if 100 * count >= windows else "under 1%"
        parts.append(text if count == windows else f"{text} ({share} of the time)")
    return "; ".join(parts) or "ok"


def _judge(signal: Floats, fs: float, leads: Sequence[str]) -> tuple[Bools, dict[str, Bools]]:
    """Which rows are usable, and which have each problem. The rows are the leads of each stretch in turn."""
    signal, length = mark_padding(signal, fs), signal.shape[1]
    low, high = signal.min(axis=1), signal.max(axis=1)
    missing, present = np.zeros(len(signal), int), np.ones(len(signal), bool)
    if not max(-low.min(), high.max()) < _BEYOND_ANY_ECG_MV:  # also true of NaN
        known = np.isfinite(signal)
        missing = length - np.count_nonzero(known, axis=1)
        in_any_lead = known.reshape(-1, len(leads), length).any(axis=1)
        covered = in_any_lead.sum(axis=1).repeat(len(leads))
        is_stretch_covered = covered >= max(length / 2, int(BLOCK_S * fs))
        present = is_stretch_covered & (length - missing >= _BRIEFEST_LEAD_S * fs)
        signal = _within_reach(close_gaps(signal))
        low, high = signal.min(axis=1), signal.max(axis=1)
    trace = measure(signal, fs, len(leads))
    faint = trace.amplitude < MIN_AMPLITUDE_MV
    huge = trace.amplitude > MAX_AMPLITUDE_MV
    on_rails = _share_on_rails(signal, low, high, present & ~faint)
    beating = shows_heartbeats(trace, present & (trace.amplitude > 0) & (on_rails < _SQUARE))
    if (faint & beating).any():  # a converter's last bit flickers in sharp peaks too
        beating &= ~faint | (np.mean(signal[:, 1:] == signal[:, :-1], axis=1) < 0.8)
    usable = beating & ~faint & ~huge
    flat = present & faint & ~(beating & ~trace.in_any_lead(usable))
    intact = usable & (on_rails < _BADLY_CLIPPED)
    usable = np.where(trace.in_any_lead(intact), intact, usable)  # a clipped lead is better than none
    return usable, {
        "gaps": (missing > GAP_S * fs),
        "flat": flat,
        "non-ECG": present & ~faint & ~beating,
        "implausible amplitude": present & ~flat & (faint | huge | _is_unusual(trace, usable)),
        "clipped": on_rails > _CLIPPED,
        "noisy": present & ~faint & (_is_noisy(trace, signal) | _is_indistinct(trace, usable)),
        "probably reversed": _reversed(trace, leads, usable),
    }


def _within_reach(signal: Floats) -> Floats:
    """Keep squares from overflowing. The values stay far past any plausible amplitude."""
    limited: Floats = np.clip(signal, -_BEYOND_ANY_ECG_MV, _BEYOND_ANY_ECG_MV)
    return limited


def _share_on_rails(signal: Floats, low: Floats, high: Floats, rows: Bools) -> Floats:
    """The share of each lead's samples that an amplifier's limit has cut off."""
    shares = np.zeros(len(signal))
    at_extremes = (signal == low[:, None]) | (signal == high[:, None])
    for row in rows.nonzero()[0]:
        if np.count_nonzero(at_extremes[row]) > _CLIPPED * signal.shape[1]:
            shares[row] = sum(
                _cut_off(signal[row], rail, high[row] - low[row]) for rail in (low[row], high[row])
            )
    return shares


def _cut_off(lead: Floats, rail: float, span: float) -> float:
    """A lead runs into a rail at speed. It settles gently on a baseline or on a coarse converter's step."""
    on_rail = lead == rail
    steps = np.abs(np.diff(lead))
    arrivals = steps[on_rail[1:] != on_rail[:-1]]
    finest = steps[steps > 0].min()
    is_abrupt = arrivals.mean() > max(0.004 * span, 1.5 * finest) or finest > span / 2
    return float(on_rail.mean()) if is_abrupt and 2 * on_rail.sum() > len(arrivals) + 2 else 0.0


def _is_unusual(trace: Trace, usable: Bools) -> Bools:
    """One lead may be small because it lies across the heart's axis, but not all of them."""
    smallest, largest = _USUAL_AMPLITUDE_MV
    unusual: Bools = usable & ((trace.amplitude > largest) | ~trace.in_any_lead(trace.amplitude >= smallest))
    return unusual


def _is_noisy(trace: Trace, signal: Floats) -> Bools:
    """Fuzz between the beats, or a baseline that swings by more than they are tall."""
    baseline = run_means(trace.values, round(trace.fs / 2))
    wander = baseline.max(axis=1) - baseline.min(axis=1)
    fuzz_mv = np.maximum(trace.fuzz * trace.amplitude, roughness(signal))
    noisy: Bools = (fuzz_mv > _FUZZ * trace.amplitude) & (fuzz_mv > _FUZZ_MV)
    noisy |= (wander > _WANDER_MV) & (wander > 4 * trace.qrs.max(axis=1))
    return noisy


def _is_indistinct(trace: Trace, usable: Bools) -> Bools:
    """Bursts of muscle and electrode noise pass for beats, but in no lead do they stand out or repeat."""
    doubtful: Bools = usable & ~trace.in_any_lead(usable & (trace.kurtosis >= _DISTINCT))
    is_fast = np.zeros_like(doubtful)
    if doubtful.any():
        is_fast[doubtful] = is_fast_rhythm(trace, doubtful)
    return doubtful & ~trace.in_any_lead(is_fast)


def _reversed(trace: Trace, leads: Sequence[str], usable: Bools) -> Bools:
    """Leads I, II and V6 look at the heart from the same side, and are normally upright.

    Swapped electrodes turn I or II against V6. Without V6, the sign is that QRS and T both point down.
    """
    verdict, points_down = np.zeros_like(usable), np.zeros_like(usable)
    places = {name: place for place, name in enumerate(leads) if name in ("I", "II", "V6")}
    telling = usable & np.tile([name in places for name in leads], len(usable) // len(leads))
    if not (places.keys() & {"I", "II"} and telling.any()):
        return verdict
    waves = np.zeros_like(trace.values)
    waves[telling] = standardised(trace.waves(telling))
    skewness = np.vecdot(np.square(waves[telling]), waves[telling]) * np.sqrt(waves.shape[1])
    points_down[telling] = skewness < _DOWNWARD_SKEWNESS
    for row in points_down.nonzero()[0].tolist():
        first, name = row - row % len(leads), leads[row % len(leads)]
        rows = {other: first + place for other, place in places.items() if usable[first + place]}
        if name != "V6":
            against_v6 = "V6" in rows and waves[row] @ waves[rows["V6"]] < (-0.5 if name == "I" else -0.8)
            agreed = points_down[list(rows.values())].all() or (name == "I" and "V6" not in rows)
            verdict[row] = against_v6 or (agreed and _t_waves_point_down(trace, row))
    return verdict


def _t_waves_point_down(trace: Trace, row: int) -> bool:
    """A wide or oddly directed QRS complex has its T wave on the other side. A reversed one has not."""
    lead = trace.waves([row], (0.5, 28))[0]
    start, stop = round(0.12 * trace.fs), round(0.32 * trace.fs)
    troughs = np.flatnonzero(lead[:-stop] < 0.6 * np.percentile(lead, 0.5))
    if not len(troughs):
        return False
    after = lead[troughs[:, None] + np.arange(start, stop)].mean(axis=0)
    after -= lead[troughs - round(0.07 * trace.fs)].mean()  # the PR segment
    return bool(-after.min() > after.max())
