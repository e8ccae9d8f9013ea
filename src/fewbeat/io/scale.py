"""Whether values of no stated unit may be taken for millivolts."""

from collections.abc import Iterable, Sequence

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import LIMB_LEADS
from fewbeat.core.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV
from fewbeat.signal.gaps import mark_padding

ADVICE_ON_COUNTS = "Pass --gain with the counts in one mV, such as --gain 200"
RECORDS_POOLED = 32
_LEAST_MICROVOLTS = 250  # peak to peak in the largest lead; an ECG in counts is often smaller
_SPAN_S = 2  # holds a beat
_FEWEST_POOLED = 3


def check_millivolts(signal: Floats, fs: float) -> None:
    """Units lie a thousandfold apart, so (leads, samples) are mV only if an ECG in mV fits them."""
    spans = _spans(signal, fs)
    if not (spans > 0).any():
        return
    span, is_whole = np.median(spans[spans > 0]), _is_whole(signal)
    if not is_whole and MIN_AMPLITUDE_MV <= span <= MAX_AMPLITUDE_MV:
        return
    what = "whole numbers are" if is_whole and span <= MAX_AMPLITUDE_MV else f"amplitude of {span:.4g} is"
    if span < 1:
        advice = "Pass --unit, such as --unit V"
    else:
        advice = ADVICE_ON_COUNTS + ("" if looks_like_counts(signal, fs) else ", or --unit uV for microvolts")
    raise FewbeatError(f"states no unit, and its {what} implausible in mV. {advice}.")


def looks_like_counts(signal: Floats, fs: float) -> bool:
    """Whole numbers that are small for microvolts, or never negative."""
    spans = _spans(signal, fs)
    if not (spans > 0).any() or not _is_whole(signal):
        return False
    largest_lead = np.fmax.reduce(spans)
    is_small = np.median(largest_lead[largest_lead > 0]) < _LEAST_MICROVOLTS
    return bool(is_small or 0 < np.nanmin(signal) < np.nanmax(signal) < 2**12)


def is_standardised(signal: Floats, fs: float, leads: Sequence[str]) -> bool:
    """Whether (leads, samples) were scaled to a spread or a range of 1, or each lead by its own factor."""
    signal = mark_padding(signal, fs)
    recorded = [lead[np.isfinite(lead)] for lead in signal]
    live = [lead for lead in recorded if len(lead) and np.ptp(lead)]
    if not live:
        return False
    values = np.concatenate(live)
    has_unit_spread = all(abs(lead.std() - 1) < 0.005 for lead in live) or abs(values.std() - 1) < 0.001
    low, high = values.min(), values.max()
    in_whole_microvolts = np.abs(values * 1000 - np.rint(values * 1000)).max() < 0.01  # 1 mV may be chance
    has_unit_range = (low in (0, -1) and high == 1) or (max(-low, high) == 1 and not in_whole_microvolts)
    return bool(has_unit_spread or has_unit_range or _breaks_einthoven(signal, leads))


def are_standardised_together(records: Iterable[Floats]) -> bool:
    """Whether a set of records has the mean and spread of z-scores. In mV, few sets spread by over 0.5."""
    known = [record[np.isfinite(record)].astype(float) for record in records]
    known = [values for values in known if len(values)]
    if len(known) < _FEWEST_POOLED:
        return False
    values = np.concatenate(known)
    is_typical = np.median([values.std() for values in known]) > 0.55  # and not the work of one artefact
    return bool(is_typical and abs(values.mean()) < 0.1 and 0.7 < values.std() < 1.4)


def _breaks_einthoven(signal: Floats, leads: Sequence[str]) -> bool:
    """Any limb lead is a known sum of two others. If it is their sum by other weights, each was rescaled."""
    limbs = [name for name in LIMB_LEADS if name in leads]
    if len(names := limbs[:3]) < 3:
        return False
    values = signal[[leads.index(name) for name in names]].astype(float)
    values = values[:, np.isfinite(values).all(axis=0)]
    if not values.size:
        return False
    values -= values.mean(axis=1, keepdims=True)
    first, second, third = (LIMB_LEADS[name] for name in names)
    expected = np.linalg.solve(np.transpose([first, second]), third)
    fitted = np.linalg.lstsq(values[:2].T, values[2])[0]
    fitted_error, expected_error = (
        np.std(values[2] - weights @ values[:2]) for weights in (fitted, expected)
    )
    is_their_sum = fitted_error < 0.1 * values[2].std() and expected_error > 3 * fitted_error
    keeps_signs = (fitted * expected > 0).all()  # leads in another order than their names mostly change them
    return bool(is_their_sum and keeps_signs and not np.allclose(fitted, expected, rtol=0.05))


def _spans(signal: Floats, fs: float) -> Floats:
    """(leads, stretches) from peak to peak."""
    starts = np.arange(0, signal.shape[1], round(_SPAN_S * fs))
    spans: Floats = np.fmax.reduceat(signal, starts, axis=1) - np.fmin.reduceat(signal, starts, axis=1)
    return spans


def _is_whole(signal: Floats) -> bool:
    return not np.any(signal % 1 > 0)
