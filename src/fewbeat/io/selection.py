"""Choosing a source's ECG leads, and bringing them to millivolts at one rate."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import (
    LIMB_LEADS,
    STANDARD_LEADS,
    canonical_lead,
    complete_limb_leads,
    unique_leads,
    unnamed_leads,
)
from fewbeat.core.recording import NOT_IN_MILLIVOLTS, checked_rate
from fewbeat.io import scale
from fewbeat.io.channels import ecg_rows, is_lead, is_other_unit, millivolts_per
from fewbeat.io.containers.axes import LOOK_AT, records_or_leads
from fewbeat.io.containers.likeness import beat_together
from fewbeat.io.source import MAX_DAYS, MOST_LEADS, Source
from fewbeat.io.tables.titles import AS_RECORDS
from fewbeat.io.text import listed

if TYPE_CHECKING:
    from fewbeat.io.reading import ReadOptions

_UNIT_CHECK_S = 60
_PADDING_AT_ONCE = 2**18  # samples
_NO_POSITION = re.compile(r"(e[ck]g|ch(annel)?)[\W_]*(\d+[a-z]?|signal|raw)?", re.IGNORECASE)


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
    left_out: tuple[str, ...]

    def load(self, start: int, stop: int) -> Floats:
        rates = [lead.fs for lead in self.stored]
        signal = np.empty((len(self.stored), stop - start), np.float32)
        for rate in set(rates):
            alike = [lead for lead in self.stored if lead.fs == rate]
            values = self._at_common_rate([lead.row for lead in alike], rate, start, stop)
            if any(lead.millivolts != 1 for lead in alike):
                values = values * np.array([lead.millivolts for lead in alike])[:, None]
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
    names = _channel_names(source, options)
    sizes, unscaled = _millivolts_by_row(source, names, options)
    stored = [
        _Lead(row, name, _rate(source, row, options.fs), sizes[row])
        for row, name in zip(sizes, unique_leads([names[row] for row in sizes]), strict=True)
    ]
    wanted = [lead.name for lead in stored]
    notes = [*source.notes]
    if options.use_leads:
        wanted = _wanted(options.use_leads, stored)
        derives = not set(wanted) <= {lead.name for lead in stored}
        stored = [lead for lead in stored if lead.name in wanted or (derives and lead.name in LIMB_LEADS)]
    else:
        notes += [f"left out for its unit: {names[row]}" for row in unscaled]
    rates = [lead.fs for lead in stored]
    rate = max(set(rates), key=lambda rate: (rates.count(rate), rate))
    length = source.channels[stored[rates.index(rate)].row].n_samples
    _check_length(length, rate)
    left_out = (*(name for row, name in enumerate(names) if row not in sizes), *source.left_out)
    selection = Selection(source, stored, wanted, rate, length, tuple(notes), left_out)
    if source.may_stack_records and not options.layout and len(wanted) > 1 and options.version > 1:
        _check_one_heart(selection)
    if source.may_be_padded:
        selection = replace(selection, n_samples=recorded_length(selection.load, length))
    return replace(selection, notes=(*notes, *_doubts_of_scale(selection, options)))


def recorded_length(load: Callable[[int, int], Floats], length: int) -> int:
    """Without the NaN that pads every lead at the end. A record that is nothing else keeps its length."""
    if np.isfinite(load(length - 1, length)).any():
        return length
    for stop in range(length, 0, -_PADDING_AT_ONCE):
        start = max(0, stop - _PADDING_AT_ONCE)
        if len(recorded := np.flatnonzero(np.isfinite(load(start, stop)).any(axis=0))):
            return start + int(recorded[-1]) + 1
    return length


def with_given_leads(names: Sequence[str], options: "ReadOptions") -> list[str]:
    """A name such as ECG or CH1 states no position, so --leads may give it one."""
    rows = ecg_rows(tuple(names))
    asked = {name.casefold() for name in options.use_leads or ()}
    given = options.leads or ()
    is_open = all(_NO_POSITION.fullmatch(names[row]) and names[row].casefold() not in asked for row in rows)
    if not is_open or len(rows) != len(given) or options.version == 1:
        return list(names)
    return [given[rows.index(row)] if row in rows else name for row, name in enumerate(names)]


def _channel_names(source: Source, options: "ReadOptions") -> tuple[str, ...]:
    names, given = [channel.name or "" for channel in source.channels], options.leads
    titles_of_r = [f"V{row + 1}" for row in range(len(names))]
    if len(names) > 9 and names == titles_of_r:  # more than there are chest leads
        names = [""] * len(names)
    if not (unnamed := names.count("")):
        return tuple(with_given_leads(names, options) if given else names)
    if given and len(given) != unnamed:
        raise FewbeatError(
            f"has {unnamed} unnamed channel(s), but --leads names {len(given)}. Give one name for each."
        )
    if unnamed > MOST_LEADS and not given and source.format in ("CSV", "Parquet"):
        raise FewbeatError(
            f"has {unnamed} columns or rows with no title. If they are leads, name them in the file or with "
            f"--leads. {AS_RECORDS}"
        )
    if given or unnamed == len(names):
        spare = iter(given or unnamed_leads(unnamed))
    else:
        spare = (f"channel {row + 1}" for row, name in enumerate(names) if not name)
    return tuple(name or next(spare) for name in names)


def _millivolts_by_row(
    source: Source, names: tuple[str, ...], options: "ReadOptions"
) -> tuple[dict[int, float], list[int]]:
    """The size of each lead's values, and the leads whose unit gives none."""
    asked = {name.casefold() for name in options.use_leads or ()}
    asked_rows = [row for row, name in enumerate(names) if name.casefold() in asked]
    rows = list(dict.fromkeys([*ecg_rows(names), *asked_rows]))
    sizes = {row: size for row in rows if (size := _millivolts(source.channels[row].unit, options))}
    unscaled = [row for row in rows if row not in sizes and (is_lead(names[row]) or row in asked_rows)]
    if unscaled and (not sizes or set(unscaled) & set(asked_rows)):
        unit = source.channels[unscaled[0]].unit
        raise FewbeatError(f"gives its leads in {unit!r}, which is not a voltage. {scale.ADVICE_ON_COUNTS}.")
    if not sizes:
        as_records = f" {AS_RECORDS}" if source.may_stack_records else ""
        raise FewbeatError(
            f"holds no ECG lead among its channels ({listed(names, most=20)}). "
            f"If one is the ECG, name it with --use-leads.{as_records}"
        )
    return sizes, unscaled


def _rate(source: Source, row: int, given: float | None) -> float:
    channel = source.channels[row]
    rate = channel.fs or (given and given / channel.rows_per_sample)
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
        is_open = all(map(_NO_POSITION.fullmatch, available))
        raise FewbeatError(
            f"has no lead {', '.join(missing)}. Choose --use-leads from: {', '.join(available)}."
            + (" Or say which leads those are with --leads." if is_open else "")
        )
    return list(dict.fromkeys(by_spelling[canonical_lead(name).casefold()] for name in use_leads))


def _check_length(n_samples: int, fs: float) -> None:
    if n_samples <= 0:
        raise FewbeatError("holds no samples. Export it again.")
    if (days := n_samples / fs / 86_400) > MAX_DAYS:
        raise FewbeatError(
            f"lasts {days:,.0f} days, past the limit of {MAX_DAYS}. Check its clock, or split it."
        )


def _check_one_heart(selection: Selection) -> None:
    """A table's columns may be patients, unless they are named as leads."""
    n_standard = len(set(selection.leads) & set(STANDARD_LEADS))
    if 2 * n_standard >= len(selection.leads):
        return
    signals = selection.load(0, min(selection.n_samples, LOOK_AT))
    if beat_together(signals[:, 1:]) is False:  # the first row may be ids that are numbers
        raise records_or_leads(len(selection.leads), time_is_first=True)


def _doubts_of_scale(selection: Selection, options: "ReadOptions") -> tuple[str, ...]:
    """Notes on the leads whose unit the file does not state, from their start, middle and end."""
    channels = selection.source.channels
    unitless = [lead for lead in selection.stored if not millivolts_per(channels[lead.row].unit or "")]
    given_size = millivolts_per(options.unit) if options.unit else None
    if not unitless or options.gain or options.force_unit or given_size not in (None, 1e-3):
        return ()
    names = [lead.name for lead in unitless]
    as_stored = replace(selection, stored=[lead._replace(millivolts=1) for lead in unitless], leads=names)
    length = min(selection.n_samples, round(_UNIT_CHECK_S * selection.fs))
    starts = sorted({round(share * (selection.n_samples - length)) for share in (0, 0.5, 1)})
    stretches = [as_stored.load(start, start + length) for start in starts]
    signal = np.concatenate(stretches, axis=1)
    if given_size:
        return ("may be raw counts, not uV",) if scale.looks_like_counts(signal, selection.fs) else ()
    scale.check_millivolts(signal, selection.fs)
    is_standardised = (
        selection.source.is_standardised
        or scale.is_standardised(signal, selection.fs, names)
        or (len(stretches) > 1 and scale.are_standardised_together(stretches))
    )
    return (NOT_IN_MILLIVOLTS,) if is_standardised else ()
