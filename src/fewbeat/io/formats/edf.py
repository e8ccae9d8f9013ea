"""EDF, EDF+ and BDF, read by edfio.

It is handed the header and a few data records at a time. Given the file, it would load a BDF whole, close
the gaps of an interrupted recording, and map an EDF into memory, where a share that drops kills the process.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.io.source import (
    COMPARED_BYTES,
    UNREAD_END,
    Channel,
    Source,
    check_channel_count,
    check_complete,
    continues,
    length_notes,
    read_bytes,
)

_CLOCK = "(timekeeping)"  # edfio hides a signal that is labelled as annotations
_ONSET = re.compile(rb"[+-]\d+(?:\.\d*)?(?=[\x14\x15])")
_BYTES_AT_ONCE = 2**22


class _Records:
    """The file's data records, each holding a stretch of every signal."""

    def __init__(self, path: Path, file_size: int) -> None:
        self.path = path
        self.header, widths, stated_offset = _standard_header(path)
        self.is_bdf = self.header[0] == 0xFF
        sample_bytes = 3 if self.is_bdf else 2
        self.edges = [sample_bytes * edge for edge in accumulate(widths, initial=0)]
        self.size = max(self.edges[-1], 1)
        is_padded = (
            len(self.header) < stated_offset < file_size and (file_size - stated_offset) % self.size == 0
        )
        self.offset = stated_offset if is_padded else len(self.header)
        present = (file_size - self.offset) // self.size
        check_complete(1, present, "data records")
        self.count, self.notes = self._count(present, sample_bytes)
        self.edf = self._read(0, 0)
        self.starts = self._starts()

    def load(self, rows: list[int], start: int, stop: int) -> Floats:
        """Samples of signals that share a rate."""
        width = self.edf.signals[rows[0]].samples_per_data_record
        first, last = np.searchsorted(self.starts, [start / width - 1, stop / width]).tolist()
        places = np.rint(self.starts[first:last] * width).astype(np.int64) - start
        interruptions = np.flatnonzero(np.diff(places) != width) + 1
        records_at_once = max(1, _BYTES_AT_ONCE // self.size)
        edges = sorted({*range(0, len(places), records_at_once), *interruptions, len(places)})
        stretch = np.full((len(rows), stop - start), np.nan, np.float32)
        for low, high in pairwise(edges):
            signals, place = self._read(first + low, high - low).signals, places[low]
            for out, row in zip(stretch[:, max(place, 0) :], rows, strict=True):
                counts = signals[row].digital[max(-place, 0) :][: len(out)]
                out[: len(counts)] = _calibrated(counts, signals[row])
        return stretch

    def _count(self, present: int, sample_bytes: int) -> tuple[int, tuple[str, ...]]:
        """The records that hold signal, and a note if the header and the file disagree."""
        stated = self.header[236:244].strip()  # -1 while a recording is under way
        promised = int(stated) if stated.isdigit() else 0
        if 0 < promised < present:
            end, compared = self.offset + promised * self.size, min(self.size, COMPARED_BYTES)
            before, after = (
                read_bytes(self.path, end - self.size, compared),
                read_bytes(self.path, end, compared),
            )
            if not continues(before, after, sample_bytes):
                return promised, (UNREAD_END,)
        return present, length_notes(promised, present)

    def _read(self, first: int, count: int) -> Any:
        data = read_bytes(self.path, self.offset + first * self.size, count * self.size)
        check_complete(count * self.size, len(data), "bytes")
        content = b"".join([self.header[:236], b"%-8d" % count, self.header[244:], data])
        return (edfio.read_bdf if self.is_bdf else edfio.read_edf)(content, header_encoding="latin-1")

    def _starts(self) -> Floats:
        """When each record starts, counted in records."""
        labels = [signal.label for signal in self.edf.signals]
        if self.edf.reserved[3:5] != "+D" or _CLOCK not in labels:
            return np.arange(float(self.count))
        first = self.offset + self.edges[labels.index(_CLOCK)]

        def onsets(records: Sequence[int]) -> Floats:
            found = [_ONSET.match(read_bytes(self.path, first + at * self.size, 40)) for at in records]
            if not all(found):
                raise FewbeatError("is interrupted but does not say when each part starts. Export it again.")
            seconds = np.array([float(onset[0]) for onset in found if onset])
            return np.asarray((seconds - seconds[0]) / self.edf.data_record_duration)

        if abs(onsets([0, self.count - 1])[1] - (self.count - 1)) < 1e-3:
            return np.arange(float(self.count))
        if np.any(np.diff(starts := onsets(range(self.count))) < 0.5):
            raise FewbeatError("has parts that overlap in time. Export it again.")
        return starts


def open_file(path: Path) -> Source:
    records = _Records(path, path.stat().st_size)
    edf, span = records.edf, float(records.starts[-1] + 1)
    rows, channels = [], []
    for row, signal in enumerate(edf.signals):
        if signal.label != _CLOCK and (width := signal.samples_per_data_record):
            unit = signal.physical_dimension.strip() if _has_scale(signal) else "counts"
            length = round(span * width)
            channels.append(Channel(signal.label.strip(), unit, signal.sampling_frequency, length))
            rows.append(row)

    def load(wanted: Sequence[int], start: int, stop: int) -> Floats:
        return records.load([rows[row] for row in wanted], start, stop)

    patient = edf.local_patient_identification.strip()  # in EDF+: code, sex, birth date, name
    patient = patient.split(" ")[0] if edf.reserved[3:4] == "+" else patient
    return Source("BDF" if records.is_bdf else "EDF", channels, load, patient, notes=records.notes)


def _calibrated(counts: np.ndarray, signal: Any) -> Floats:
    """In single precision. edfio's `data` would convert a whole signal, and warn of one with no scale."""
    if not _has_scale(signal):
        return counts.astype(np.float32)
    gain = (signal.physical_max - signal.physical_min) / (signal.digital_max - signal.digital_min)
    offset = signal.physical_max / gain - signal.digital_max
    values: Floats = np.add(counts, offset, dtype=np.float32) * gain
    return values


def _has_scale(signal: Any) -> bool:
    try:
        return bool(signal.physical_min != signal.physical_max and signal.digital_min != signal.digital_max)
    except ValueError:
        return False


def _standard_header(path: Path) -> tuple[bytes, list[int], int]:
    """The header without what devices write and edfio rejects: NULs, decimal commas, 250.0 for a count.

    With it come each signal's samples in a record, and the length that the header claims to have.
    """
    head = read_bytes(path, 0, 256).replace(b"\0", b" ")
    if not re.fullmatch(rb" *\+?[\d.,]+([eE][-+]?\d+)? *\+?\d+ *", head[244:]) or len(head) < 256:
        raise FewbeatError("has a damaged header, or is not EDF or BDF. Copy or export it again.")
    if float(head[244:252].replace(b",", b".")) == 0:
        raise FewbeatError("holds annotations but no signal. Name the recording itself.")
    check_channel_count(count := int(head[252:]))
    header = bytearray(head + read_bytes(path, 256, 256 * count).replace(b"\0", b" "))
    check_complete(256 * (count + 1), len(header), "header bytes")
    header[184:192] = b"%-8d" % len(header)
    ranges, digital, widths = (
        slice(256 + first * count, 256 + last * count) for first, last in ((104, 136), (120, 136), (216, 224))
    )
    for fields in (slice(244, 252), ranges):
        header[fields] = header[fields].replace(b",", b".")
    for at in (at for fields in (digital, widths) for at in range(fields.start, fields.stop, 8)):
        header[at : at + 8] = header[at : at + 8].partition(b".")[0].ljust(8)
    samples = [int(header[at : at + 8]) for at in range(widths.start, widths.stop, 8)]
    renamed = re.sub(rb"[EB]DF Annotations", _CLOCK.encode().ljust(15), bytes(header))
    return renamed, samples, int(head[184:192]) if head[184:192].strip().isdigit() else 0
