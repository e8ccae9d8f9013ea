"""Which leads of a stretch can be trusted, and why not the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Bools, Floats
from fewbeat.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV
from fewbeat.signal.conditioning import bridge_gaps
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
_GAP_S = 0.05
_CLIPPED, _BADLY_CLIPPED, _SQUARE = 0.008, 0.03, 0.6  # shares of the samples that lie on a rail
_FUZZ, _FUZZ_MV = 0.07, 0.03
_DISTINCT = 8.0  # kurtosis
_WANDER_MV = 1.5
_BEYOND_ANY_ECG_MV = 1e6


@dataclass(frozen=True)
class Quality:
    flags: tuple[str, ...]  # each a problem, or "problem: lead"
    usable: Bools  # one for each lead


def assess(signal: Floats, fs: float, leads: Sequence[str]) -> Quality:
    """Judge one stretch of a few seconds: (leads, samples) in mV, with NaN in gaps."""
    length = signal.shape[1]
    if length < int(BLOCK_S * fs):
        return Quality(("too short",), np.zeros(len(leads), bool))
    signal = np.ascontiguousarray(signal, dtype=np.float32)
    low, high = signal.min(axis=1), signal.max(axis=1)
    missing = np.zeros(len(leads), int)
    if not max(-low.min(), high.max()) < _BEYOND_ANY_ECG_MV:  # also true of NaN
        missing = np.count_nonzero(~np.isfinite(signal), axis=1)
        signal = _within_reach(bridge_gaps(signal))
        low, high = signal.min(axis=1), signal.max(axis=1)
    trace = measure(signal, fs)
    present = length - missing >= max(length / 2, int(BLOCK_S * fs))
    faint = trace.amplitude < MIN_AMPLITUDE_MV
    huge = trace.amplitude > MAX_AMPLITUDE_MV
    on_rails = _share_on_rails(signal, low, high, present & ~faint)
    beating = shows_heartbeats(trace, present & (trace.amplitude > 0) & (on_rails < _SQUARE))
    if (faint & beating).any():  # a converter's last bit flickers in sharp peaks too
        beating &= ~faint | (np.mean(signal[:, 1:] == signal[:, :-1], axis=1) < 0.8)
    usable = beating & ~faint & ~huge
    flat = present & faint & ~(beating & ~usable.any())
    if (usable & (on_rails < _BADLY_CLIPPED)).any():  # a clipped lead is better than none
        usable &= on_rails < _BADLY_CLIPPED
    clipped = on_rails > _CLIPPED
    problems = {
        "gaps": (missing > _GAP_S * fs),
        "flat": flat,
        "non-ECG": present & ~faint & ~beating,
        "implausible amplitude": present & ~flat & (faint | huge | _is_unusual(trace.amplitude, usable)),
        "clipped": clipped,
        "noisy": present & ~faint & (_is_noisy(trace, signal) | _is_indistinct(trace, usable)),
        "probably reversed": _reversed(trace, leads, usable),
    }
    flags = [f"{problem}: {leads[row]}" for problem, has in problems.items() for row in has.nonzero()[0]]
    return Quality(("short", *flags) if length < _SHORT_S * fs else tuple(flags), usable)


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
        share = f"{min(count / windows, 0.99):.0%}" if 100 * count >= windows else "under 1%"
        parts.append(
            problem + (names and f": {names}") + (f" ({share} of the time)" if count < windows else "")
        )
    return "; ".join(parts) or "ok"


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


def _is_unusual(amplitude: Floats, usable: Bools) -> Bools:
    """One lead may be small because it lies across the heart's axis, but not all of them."""
    smallest, largest = _USUAL_AMPLITUDE_MV
    unusual: Bools = usable & ((amplitude > largest) | (amplitude.max() < smallest))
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
    doubtful = usable.any() and trace.kurtosis[usable].max() < _DISTINCT
    return usable & bool(doubtful and not is_fast_rhythm(trace, usable).any())


def _reversed(trace: Trace, leads: Sequence[str], usable: Bools) -> Bools:
    """Leads I, II and V6 look at the heart from the same side, and are normally upright.

    Swapped electrodes turn I or II against V6. Without V6, the sign is that QRS and T both point down.
    """
    verdict = np.zeros(len(leads), bool)
    rows = {name: row for row, name in enumerate(leads) if name in ("I", "II", "V6") and usable[row]}
    if not rows.keys() & {"I", "II"}:
        return verdict
    waves = dict(zip(rows, standardised(trace.waves(list(rows.values()))), strict=True))
    down = {name for name, lead in waves.items() if np.square(lead) @ lead * np.sqrt(len(lead)) < -0.7}
    for name in down - {"V6"}:
        against_v6 = "V6" in rows and waves[name] @ waves["V6"] < (-0.5 if name == "I" else -0.8)
        agreed = down == set(rows) or (name == "I" and "V6" not in rows)
        if against_v6 or (agreed and _t_waves_point_down(trace, rows[name])):
            verdict[rows[name]] = True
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
