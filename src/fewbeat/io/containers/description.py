"""What a file states about some records, applied to their samples; and what it states that is not applied."""

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import basename

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_AMPLITUDE_MV
from fewbeat.io.containers.axes import Axes, Hints
from fewbeat.io.containers.settings import (
    BASELINE,
    GAIN,
    IDS,
    MAYBE_RATE,
    NUMBERS,
    PATIENTS,
    RATE,
    TEXT,
    UNIT,
    ZERO,
    Settings,
    is_called,
    is_time,
)
from fewbeat.io.containers.stores import whole
from fewbeat.io.formats.exports import converter_span_mv
from fewbeat.io.source import Channel, Load, Source, from_arrays
from fewbeat.io.tables.timing import Column, on_clock
from fewbeat.io.tables.titles import Title, parse_title
from fewbeat.io.text import listed

_ABOUT_SCALE = re.compile(
    r".*(gain|scal(e|ing)|factor|multipl|resolution|sensitivity|calibr|lsb|unit|per([mu]?v|bit|count)).*|stds?"
)
_ABOUT_TIME = re.compile(r".*sampl.*(rate|freq|interval|period).*|fs.*|.*fs|isi|dt")
_ABOUT_RECORDS = re.compile(rf"{IDS.pattern}|.*len(gth)?s?|nsamples|index|indices|idx")
_DEVICE, _BITS = re.compile("device"), re.compile("resolution")


class Description:
    """The rate, scale, patient and clock of each of `count` records that have the same leads."""

    def __init__(
        self,
        format: str,
        settings: Settings,
        hints: Hints,
        count: int,
        leads: Sequence[str],
        length: int,
        axes: Axes | None = None,
    ) -> None:
        self.format, self.leads = format, list(leads)
        self._settings, self._hints = settings, hints
        self._patients = settings.per_record(PATIENTS, count)
        self._rates = settings.rates(count)
        self.clocks = self._read_clocks(length)
        self._units: np.ndarray | None = None  # like the gains and zeros, (records, leads)
        self._gains: np.ndarray | None = None
        self._zeros: np.ndarray | None = None
        try:
            self._read_scale((count, len(leads)), axes)
        except FewbeatError:
            if not hints.has_scale:
                raise
            self._units = self._gains = self._zeros = None
        unused = [name for name in settings.variables if name not in settings.used]
        self.left_out = tuple(dict.fromkeys(map(basename, unused)))
        doubts = [basename(name) for name in unused if not hints.variables and self._may_bear(name)]
        self._notes = (f"not applied: {listed(doubts)}",) if doubts else ()

    def source(self, row: int, samples: Floats) -> Source:
        """A record whose (leads, samples) are in memory."""
        units, zeros, gains = self._scale(row, samples)
        if zeros.any() or (gains != 1).any():
            samples = (samples - zeros) / gains
        if self.clocks:
            titles = [Title("signal", name, unit) for name, unit in zip(self.leads, units, strict=True)]
            leads = list(zip(titles, samples, strict=True))
            source = on_clock(self.format, leads, self.clocks, self.rate(row))
        else:
            source = from_arrays(self.format, samples, self.leads, units, self.rate(row))
        return self._described(row, source, gains)

    def lazy_source(self, row: int, length: int, load: Load, first_samples: Floats) -> Source:
        """A record that stays on disk."""
        units, zeros, gains = self._scale(row, first_samples)

        def load_scaled(rows: Sequence[int], start: int, stop: int) -> Floats:
            return (load(rows, start, stop) - zeros[[*rows]]) / gains[[*rows]]

        named = zip(self.leads, units, strict=True)
        channels = [Channel(name, unit, self.rate(row), length) for name, unit in named]
        return self._described(row, Source(self.format, channels, load_scaled), gains)

    def rate(self, row: int) -> float | None:
        rate = np.nan if self._rates is None else float(self._rates[row])
        return None if np.isnan(rate) else rate

    def _described(self, row: int, source: Source, gains: Floats) -> Source:
        notes, left_out = (*source.notes, *self._notes), self.left_out
        if self._gains is not None and (gains != self._gains[row, :, None]).any():
            left_out = (*left_out, "gain")
            is_small = (np.abs(self._gains[row]) < MAX_AMPLITUDE_MV).all()  # so the result may be mV too
            if is_small and self._gains[row].any() and not (self._hints.variables or self._hints.has_scale):
                notes = (*notes, "not applied: gain")
        return replace(
            source,
            patient_id=self._patients[row] if self._patients else None,
            notes=notes,
            left_out=left_out,
            may_be_padded=True,
        )

    def _read_clocks(self, length: int) -> list[Column]:
        clocks = []
        for name, array in self._settings.variables.items():
            if array.size == length and array.dtype.kind in NUMBERS and is_time(name):
                self._settings.used.add(name)
                clocks.append((parse_title(basename(name)), whole(array).ravel().astype(float)))
        return clocks

    def _read_scale(self, shape: tuple[int, int], axes: Axes | None) -> None:
        def find(pattern: re.Pattern[str], kinds: str = NUMBERS) -> np.ndarray | None:
            return self._settings.per_record_and_lead(pattern, kinds, shape, axes)

        self._units, self._gains = find(UNIT, TEXT), find(GAIN)
        if self._units is None and (units := self._settings.first(UNIT)):
            raise FewbeatError(f"has {shape[1]} leads but {len(units)} units. Give one, or one for each.")
        if self._gains is not None:
            self._zeros = find(BASELINE)
            if self._zeros is None:
                self._zeros = find(ZERO)
            return
        devices = [str(whole(array).ravel()[0]) for _, array in self._settings.matching(_DEVICE, TEXT)]
        if devices and (span_mv := converter_span_mv(devices[0])) and (bits := find(_BITS)) is not None:
            self._gains, self._zeros = 2.0**bits / span_mv, 2.0**bits / 2

    def _scale(self, row: int, samples: Floats) -> tuple[list[str], Floats, Floats]:
        """Units, and (leads, 1) zeros and gains. As in WFDB, (count - zero) / gain is in the unit or mV."""
        ones = np.ones((len(self.leads), 1))
        units = [""] * len(self.leads) if self._units is None else self._units[row].astype(str).tolist()
        units = [unit.strip() for unit in units]
        gains = 0 * ones if self._gains is None else self._gains[row, :, None] * ones
        # Tools that convert counts to millivolts keep the header, gain and all.
        if not (np.abs(gains) > 0).all() or any(map(_is_in_millivolts, samples)):
            return units, 0 * ones, ones
        zeros = 0 * ones if self._zeros is None else self._zeros[row, :, None] * ones
        return [unit or "mV" for unit in units], zeros, gains

    def _may_bear(self, name: str) -> bool:
        """Whether a variable that was not used may change the scale, the rate or which record is which."""
        array = self._settings.variables[name]
        if is_called(_ABOUT_RECORDS, name):
            return bool(array.size > 1)
        if is_called(_ABOUT_SCALE, name) and not self._hints.has_scale:
            harmless = 1.0
        elif any(is_called(pattern, name) for pattern in (_ABOUT_TIME, RATE, MAYBE_RATE)):
            harmless = self.rate(0) or self._hints.fs or np.nan
        else:
            return False
        return array.dtype.kind not in NUMBERS or not (whole(array) == harmless).all()


def _is_in_millivolts(lead: np.ndarray) -> bool:
    values = lead[np.isfinite(lead)]
    return bool((values % 1).any() and np.ptp(values) < MAX_AMPLITUDE_MV)
