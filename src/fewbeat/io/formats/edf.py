"""EDF, EDF+ and BDF.

Decoded here because edfio (0.4) would not do for long recordings. It loads a BDF file whole, joins the parts
of an interrupted EDF+ recording without their gaps, and maps an EDF file into memory, where a file that
shrinks or a share that drops kills the process. The tests compare the two.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.io.source import (
    MAX_STREAMED_BYTES,
    Channel,
    Source,
    check_channel_count,
    check_complete,
    check_size,
    read_bytes,
)

# Label, transducer, unit, physical minimum and maximum, digital minimum and maximum, filters, samples.
_FIELD_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8)
_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")
_ONSET = re.compile(rb"[+-]\d+(?:\.\d*)?(?=\x14)")
_BYTES_AT_ONCE = 2**24


@dataclass(frozen=True)
class _Signal:
    label: str
    unit: str
    ranges: Sequence[str]  # parsed on loading, since other channels than the ECG may have none
    per_record: int
    first: int  # its place in a record, in samples

    def scale(self, counts: Ints, out: Floats) -> None:
        low, high, lowest, highest = map(_number, self.ranges)
        if low == high or lowest == highest:
            raise FewbeatError(
                f"gives {self.label} an empty range, so its scale is unknown. Export it again."
            )
        np.subtract(counts, lowest, out=out)
        out *= (high - low) / (highest - lowest)
        out += low


@dataclass(frozen=True)
class _Records:
    """The file's data records, each holding a stretch of every signal."""

    path: Path
    offset: int
    sample_bytes: int
    size: int

    def counts(self, signals: Sequence[_Signal], first: int, last: int) -> Ints:
        """Signals of one rate in records `first` to `last`: (signals, samples)."""
        step = max(1, _BYTES_AT_ONCE // self.size)
        parts = [self._part(signals, at, min(step, last - at)) for at in range(first, last, step)]
        return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    def _part(self, signals: Sequence[_Signal], first: int, count: int) -> Ints:
        raw = read_bytes(self.path, self.offset + first * self.size, count * self.size)
        samples = np.frombuffer(raw, np.uint8).reshape(count, -1, self.sample_bytes)
        own = np.stack([samples[:, s.first : s.first + s.per_record] for s in signals])
        own = own.reshape(len(signals), -1)
        if self.sample_bytes == 2:
            return own.view("<i2")
        counts: Ints = own[:, 2::3].view(np.int8).astype(np.int32) << 16  # the top byte holds the sign
        return counts | own[:, 1::3].astype(np.int32) << 8 | own[:, ::3]

    def onset_s(self, annotations: _Signal, record: int) -> float:
        at = self.offset + record * self.size + annotations.first * self.sample_bytes
        if not (onset := _ONSET.match(read_bytes(self.path, at, 40))):
            raise FewbeatError("is interrupted but does not say when each part starts. Export it again.")
        return float(onset[0])


def open_file(path: Path) -> Source:
    size, head = path.stat().st_size, read_bytes(path, 0, 256)
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    if not head.startswith((b"0 ", b"\xffBIOSEMI")):
        raise FewbeatError("does not start with an EDF or BDF header. Copy or export it again.")
    check_complete(256, size, "header bytes")
    text, is_bdf = head.decode("latin-1"), head[0] == 0xFF
    signals = _read_signals(path, int(_number(text[252:256])))
    sample_bytes, record_s = 3 if is_bdf else 2, _number(text[244:252])
    ordinary = [signal for signal in signals if signal.label not in _ANNOTATIONS and signal.per_record]
    if not ordinary or record_s <= 0:
        raise FewbeatError("holds annotations but no signal. Name the recording itself.")
    records = _Records(
        path, 256 * (len(signals) + 1), sample_bytes, sample_bytes * sum(s.per_record for s in signals)
    )
    held, count = (size - records.offset) // records.size, int(_number(text[236:244]))
    check_complete(max(count, 1), held, "data records")
    count = count if count > 0 else held  # -1 while a recording is under way
    interrupted = text[192:197] in ("EDF+D", "BDF+D")
    starts = _record_starts(records, signals, count, record_s) if interrupted else np.arange(count)

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        return _load(records, [ordinary[row] for row in rows], starts, start, stop)

    channels = [
        Channel(s.label, s.unit, s.per_record / record_s, round(float(starts[-1] + 1) * s.per_record))
        for s in ordinary
    ]
    patient = text[8:88].strip()
    is_plus = text[192:196] in ("EDF+", "BDF+")  # then the field is: code, sex, birth date, name
    return Source("BDF" if is_bdf else "EDF", channels, load, patient.split(" ")[0] if is_plus else patient)


def _read_signals(path: Path, count: int) -> list[_Signal]:
    check_channel_count(count)
    raw = read_bytes(path, 256, 256 * max(count, 0))
    check_complete(256 * count, len(raw), "header bytes")
    fields = [
        [raw[count * start + width * row :][:width].strip(b" \0") for row in range(count)]
        for start, width in zip(accumulate(_FIELD_WIDTHS, initial=0), _FIELD_WIDTHS, strict=False)
    ]
    signals, first = [], 0
    for label, _, unit, *ranges, _, samples in zip(*fields, strict=True):
        if (per_record := int(_number(samples.decode("latin-1")))) < 0:
            raise FewbeatError("has a damaged header. Copy or export it again.")
        unit = re.sub(rb"\xc2?\xb5|\xce\xbc|\x83\xca", b"u", unit)  # the micro sign, though EDF is ASCII
        texts = [value.decode("latin-1") for value in (label, unit, *ranges)]
        signals.append(_Signal(texts[0], texts[1], texts[2:], per_record, first))
        first += per_record
    return signals


@lru_cache(maxsize=256)
def _number(text: str) -> float:
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", text := text.strip(" \0")):
        raise FewbeatError("has a damaged header. Copy or export it again.")
    return float(text.replace(",", "."))


def _record_starts(records: _Records, signals: Sequence[_Signal], count: int, record_s: float) -> np.ndarray:
    """When each record of an interrupted recording starts, counted in records."""
    clock = next((signal for signal in signals if signal.label in _ANNOTATIONS), signals[0])
    origin = records.onset_s(clock, 0)
    if abs((records.onset_s(clock, count - 1) - origin) / record_s - (count - 1)) < 1e-3:
        return np.arange(count)
    starts: Floats = (
        np.array([records.onset_s(clock, record) for record in range(count)]) - origin
    ) / record_s
    if np.any(np.diff(starts) < 0.5):
        raise FewbeatError("has parts that overlap in time. Export it again.")
    return starts


def _load(records: _Records, signals: Sequence[_Signal], starts: np.ndarray, start: int, stop: int) -> Floats:
    width = signals[0].per_record
    first = max(0, int(np.searchsorted(starts, start // width, side="right")) - 1)
    last = max(first + 1, int(np.searchsorted(starts, -(-stop // width))))
    counts = records.counts(signals, first, last)
    values = np.empty(counts.shape)
    for signal, own, out in zip(signals, counts, values, strict=True):
        signal.scale(own, out)
    if (
        starts[last - 1] == last - 1
        and starts[first] == first
        and first * width <= start < stop <= last * width
    ):
        return values[:, start - first * width : stop - first * width]  # there has been no interruption
    places = (np.rint(starts[first:last, None] * width).astype(np.int64) + np.arange(width)).ravel() - start
    inside = (places >= 0) & (places < stop - start)
    stretch = np.full((len(signals), stop - start), np.nan)
    stretch[:, places[inside]] = values[:, inside]
    return stretch
