"""Choosing a source's ECG leads, and bringing them to millivolts at one rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import LIMB_LEADS, canonical_lead, complete_limb_leads, unique_leads, unnamed_leads
from fewbeat.core.recording import MAX_AMPLITUDE_MV, MIN_AMPLITUDE_MV, checked_rate
from fewbeat.io.channels import ecg_rows, is_lead, is_other_unit, millivolts_per
from fewbeat.io.source import MAX_DAYS, MOST_LEADS, Source
from fewbeat.io.text import printable

if TYPE_CHECKING:
    from fewbeat.io.reading import ReadOptions

_UNIT_CHECK_S = 60
_ADVICE_ON_COUNTS = "Pass --gain with the counts in one mV, such as --gain 200"
_LEAST_MICROVOLTS = 250  # peak to peak in the largest lead; an ECG in counts is often smaller


class _Lead(NamedTuple):
    row: int
    name: str
    fs: float
    millivolts: float


@dataclass(frozen=True)
class Selection:
    """Loads the `stored` leads and gives `leads`, which may be derived from them."""

    source: Source
    stored: list[_Lead]
    leads: list[str]
    fs: float
    n_samples: int
    notes: tuple[str, ...]

    def load(self, start: int, stop: int) -> Floats:
        rates = [lead.fs for lead in self.stored]
        signal = np.empty((len(self.stored), stop - start), np.float32)
        for rate in set(rates):
            own = [lead for lead in self.stored if lead.fs == rate]
            values = self._at_common_rate([lead.row for lead in own], rate, start, stop)
            if any(lead.millivolts != 1 for lead in own):
                values = values * np.array([lead.millivolts for lead in own])[:, None]
            if own == self.stored:
                signal = np.require(values, np.float32, ["C", "W", "O"])  # copied only where it must be
            else:
                signal[np.equal(rates, rate)] = values
        signal[np.isinf(signal)] = np.nan
        names = [lead.name for lead in self.stored]
        if names == self.leads:
            return signal
        completed, all_names = complete_limb_leads(signal, names)
        return completed[[all_names.index(name) for name in self.leads]]

    def _at_common_rate(self, rows: list[int], rate: float, start: int, stop: int) -> Floats:
        """Interpolate slower leads, and average faster ones over each new sample's span."""
        if rate == self.fs:
            return self.source.load(rows, start, stop)
        step, length = rate / self.fs, self.source.channels[rows[0]].n_samples
        spread = np.arange(round(step)) - (round(step) - 1) / 2 if step > 1.5 else np.zeros(1)
        places = np.arange(start, stop)[:, None] * step + spread
        first = int(np.clip(math.floor(places.min()), 0, length - 1))
        last = int(np.clip(math.ceil(places.max()) + 1, first + 1, length))
        leads = self.source.load(rows, first, last)
        return np.array([np.interp(places, np.arange(first, last), lead).mean(axis=1) for lead in leads])


def select(source: Source, options: "ReadOptions") -> Selection:
    names, use_leads = _channel_names(source, options.leads), options.use_leads
    asked = {name.casefold() for name in use_leads or ()}
    rows = list(ecg_rows(names))
    rows += [row for row, name in enumerate(names) if name.casefold() in asked and row not in rows]
    sizes = {row: size for row in rows if (size := _millivolts(source.channels[row].unit, options))}
    named = [row for row in rows if is_lead(names[row]) or names[row].casefold() in asked]
    unscaled = [row for row in named if row not in sizes]
    if unscaled and (not sizes or asked & {names[row].casefold() for row in unscaled}):
        unit = source.channels[unscaled[0]].unit
        raise FewbeatError(f"gives its leads in {unit!r}, which is not a voltage. {_ADVICE_ON_COUNTS}.")
    if not sizes:
        raise FewbeatError(
            f"holds no ECG lead among its channels ({printable(', '.join(names))[:200]}). "
            "If one is the ECG, name it with --use-leads."
        )
    stored = [
        _Lead(row, name, _rate(source, row, options.fs), sizes[row])
        for row, name in zip(sizes, unique_leads([names[row] for row in sizes]), strict=True)
    ]
    wanted = [lead.name for lead in stored]
    if use_leads:
        wanted = _wanted(use_leads, stored)
        derives = not set(wanted) <= {lead.name for lead in stored}
        stored = [lead for lead in stored if lead.name in wanted or (derives and lead.name in LIMB_LEADS)]
    rates = [lead.fs for lead in stored]
    rate = max(set(rates), key=lambda rate: (rates.count(rate), rate))
    length = source.channels[stored[rates.index(rate)].row].n_samples
    _check_length(length, rate)
    notes = [f"left out for its unit: {names[row]}" for row in unscaled if not use_leads]
    selection = Selection(source, stored, wanted, rate, length, (*source.notes, *notes))
    unitless = [lead for lead in stored if not millivolts_per(source.channels[lead.row].unit or "")]
    if unitless and not (options.gain or options.force_unit):
        as_stored = [lead._replace(millivolts=1) for lead in unitless]
        doubts = _check_scale(
            replace(selection, stored=as_stored, leads=[lead.name for lead in unitless]), options.unit
        )
        return replace(selection, notes=(*selection.notes, *doubts))
    return selection


def _channel_names(source: Source, given: Sequence[str] | None) -> tuple[str, ...]:
    names = [channel.name for channel in source.channels]
    if len(names) > 9 and names == [
        f"V{row + 1}" for row in range(len(names))
    ]:  # R's titles, not chest leads
        names = [None] * len(names)
    unnamed = sum(not name for name in names)
    if unnamed and given and len(given) != unnamed:
        raise FewbeatError(
            f"has {unnamed} unnamed channel(s), but --leads names {len(given)}. Give one name for each."
        )
    if unnamed > MOST_LEADS and not given and source.format in ("CSV", "Parquet"):
        raise FewbeatError(
            f"has {unnamed} columns or rows with no title, which may be leads or samples of many records. "
            "If they are leads, name them in the file or with --leads."
        )
    if given or unnamed == len(names):
        spare = iter(given or unnamed_leads(unnamed))
    else:
        spare = (f"channel {row + 1}" for row, name in enumerate(names) if not name)
    return tuple(name or next(spare) for name in names)


def _rate(source: Source, row: int, given: float | None) -> float:
    rate = source.channels[row].fs or given
    if rate is None:
        raise FewbeatError(f"{source.why_no_rate}. Pass --fs, such as --fs 500.")
    return checked_rate(rate)


def _millivolts(stated: str | None, options: "ReadOptions") -> float | None:
    """The size of a channel's values. None for mmHg and the like, and for counts that no option explains."""
    size = millivolts_per(stated or "")
    if size and not options.force_unit:
        return size
    given = options.force_unit or options.unit
    if stated and not size and (is_other_unit(stated) or not (given or options.gain)):
        return None
    return (millivolts_per(given or "") or 1.0) / (options.gain or 1.0)


def _wanted(use_leads: Sequence[str], stored: Sequence[_Lead]) -> list[str]:
    available = [lead.name for lead in stored]
    if sum(name in LIMB_LEADS for name in available) >= 2:
        available += [name for name in LIMB_LEADS if name not in available]
    by_spelling = {name.casefold(): name for name in available}
    if missing := [name for name in use_leads if canonical_lead(name).casefold() not in by_spelling]:
        raise FewbeatError(
            f"has no lead {', '.join(missing)}. Choose --use-leads from: {', '.join(available)}."
        )
    return list(dict.fromkeys(by_spelling[canonical_lead(name).casefold()] for name in use_leads))


def _check_length(n_samples: int, fs: float) -> None:
    if n_samples <= 0:
        raise FewbeatError("holds no samples. Export it again.")
    if (days := n_samples / fs / 86_400) > MAX_DAYS:
        raise FewbeatError(
            f"lasts {days:,.0f} days, past the limit of {MAX_DAYS}. Check its clock, or split it."
        )


def _check_scale(unitless: Selection, unit: str | None) -> tuple[str, ...]:
    """Units lie a thousandfold apart, so values of no stated unit are mV only if an ECG in mV fits them.

    Counts may pass for microvolts, so where the `unit` that was given is in doubt there is a note.
    """
    if unit and millivolts_per(unit) != 1e-3:
        return ()
    length = min(unitless.n_samples, round(_UNIT_CHECK_S * unitless.fs))
    starts = {round(share * (unitless.n_samples - length)) for share in (0, 0.5, 1)}
    signal = np.concatenate([unitless.load(start, start + length) for start in starts], axis=1)
    seconds = np.arange(0, signal.shape[1], round(2 * unitless.fs))
    spans = np.fmax.reduceat(signal, seconds, axis=1) - np.fmin.reduceat(signal, seconds, axis=1)
    if not (spans > 0).any():
        return ()
    span, is_whole = np.median(spans[spans > 0]), not np.any(signal % 1 > 0)
    is_small = np.median(np.fmax.reduce(spans)[(spans > 0).any(axis=0)]) < _LEAST_MICROVOLTS
    looks_raw = is_whole and (is_small or 0 < np.nanmin(signal) < np.nanmax(signal) < 2**12)
    if unit:
        return ("may be raw counts, not uV",) if looks_raw else ()
    if is_whole or not MIN_AMPLITUDE_MV <= span <= MAX_AMPLITUDE_MV:
        what = "whole numbers are" if span <= MAX_AMPLITUDE_MV and is_whole else f"amplitude of {span:.4g} is"
        advice = _ADVICE_ON_COUNTS + ("" if looks_raw else ", or --unit uV for microvolts")
        advice = advice if span >= 1 else "Pass --unit, such as --unit V"
        raise FewbeatError(f"states no unit, and its {what} implausible in mV. {advice}.")
    return ()
