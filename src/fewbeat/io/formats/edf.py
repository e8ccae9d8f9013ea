"""EDF, EDF+ and BDF, read by edfio.

It is handed the header and a few data records at a time. Given the file, it would load a BDF whole, close
the gaps of an interrupted recording, and map an EDF into memory, where a share that drops kills the process.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from fewbeat.core.arrays import Floats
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

_CLOCK = "(timekeeping)  "  # edfio hides a signal that is labelled as annotations
_ONSET = re.compile(rb"[+-]\d+(?:\.\d*)?(?=[\x14\x15])")
_BYTES_AT_ONCE = 2**22


class _Records:
    """The file's data records, each holding a stretch of every signal."""

    def __init__(self, path: Path) -> None:
        self.path, self.header = path, _standard_header(path)
        self.sample_bytes = 3 if self.header[0] == 0xFF else 2
        self.edf = self.read(0, 0, 0)
        self.edges = self.sample_bytes * np.cumsum(
            [0, *(s.samples_per_data_record for s in self.edf.signals)]
        )
        self.size = int(self.edges[-1])

    def read(self, first: int, count: int, size: int) -> Any:
        data = read_bytes(self.path, len(self.header) + first * size, count * size)
        check_complete(count * size, len(data), "bytes")
        content = b"".join([self.header[:236], b"%-8d" % count, self.header[244:], data])
        return (edfio.read_bdf if self.sample_bytes == 3 else edfio.read_edf)(
            content, header_encoding="latin-1"
        )

    def load(self, rows: list[int], starts: Floats, start: int, stop: int) -> Floats:
        """Samples of signals that share a rate. Record i lies `starts[i]` records from the beginning."""
        width = self.edf.signals[rows[0]].samples_per_data_record
        first, last = np.searchsorted(starts, [start / width - 1, stop / width]).tolist()
        places = np.rint(starts[first:last] * width).astype(np.int64) - start
        breaks = np.flatnonzero(np.diff(places) != width) + 1
        edges = sorted({*range(0, len(places), max(1, _BYTES_AT_ONCE // self.size)), *breaks, len(places)})
        stretch = np.full((len(rows), stop - start), np.nan, np.float32)
        for low, high in pairwise(edges):
            signals, at = self.read(first + low, high - low, self.size).signals, places[low]
            for out, signal in zip(stretch[:, max(at, 0) :], (signals[row] for row in rows), strict=True):
                if np.ptp(signal.physical_range) * np.ptp(signal.digital_range) == 0:
                    raise FewbeatError(f"gives {signal.label} an empty range, so no scale. Export it again.")
                values = signal.data[max(-at, 0) :][: len(out)]
                out[: len(values)] = values
        return stretch

    def starts(self, count: int) -> Floats:
        """When each record starts, counted in records."""
        labels = [signal.label for signal in self.edf.signals]
        if self.edf.reserved[3:5] != "+D" or _CLOCK.strip() not in labels:
            return np.arange(count)
        first = len(self.header) + int(self.edges[labels.index(_CLOCK.strip())])

        def onsets(records: Sequence[int]) -> Floats:
            found = [
                _ONSET.match(read_bytes(self.path, first + record * self.size, 40)) for record in records
            ]
            if not all(found):
                raise FewbeatError("is interrupted but does not say when each part starts. Export it again.")
            seconds = np.array([float(onset[0]) for onset in found if onset])
            return np.asarray((seconds - seconds[0]) / self.edf.data_record_duration)

        if abs(onsets([0, count - 1])[1] - (count - 1)) < 1e-3:
            return np.arange(count)
        if np.any(np.diff(starts := onsets(range(count))) < 0.5):
            raise FewbeatError("has parts that overlap in time. Export it again.")
        return starts


def open_file(path: Path) -> Source:
    check_size(size := path.stat().st_size, MAX_STREAMED_BYTES, "Split it.")
    records = _Records(path)
    edf, held = records.edf, (size - len(records.header)) // records.size
    check_complete(max(count := int(records.header[236:244]), 1), held, "data records")
    starts = records.starts(count if count > 0 else held)  # -1 while a recording is under way
    rows = {row: s for row, s in enumerate(edf.signals) if s.label != _CLOCK.strip() and s.sampling_frequency}
    channels = [
        Channel(s.label, s.physical_dimension, s.sampling_frequency, round((starts[-1] + 1) * width))
        for s in rows.values()
        for width in [s.samples_per_data_record]
    ]

    def load(own: Sequence[int], start: int, stop: int) -> Floats:
        return records.load([list(rows)[row] for row in own], starts, start, stop)

    patient = edf.local_patient_identification.strip()  # in EDF+: code, sex, birth date, name
    format = "BDF" if records.sample_bytes == 3 else "EDF"
    return Source(format, channels, load, patient.split(" ")[0] if edf.reserved[3:4] == "+" else patient)


def _standard_header(path: Path) -> bytes:
    """The header without what devices write and edfio rejects: NULs, decimal commas, 250.0 for a count."""
    head = read_bytes(path, 0, 256).replace(b"\0", b" ")
    if not re.match(rb"(?s)(0 |\xffB).{234}[-\d ]{8}[-+\d.,eE ]{8} *\d+ *$", head):
        raise FewbeatError("has a damaged header, or is not EDF or BDF. Copy or export it again.")
    if float(head[244:252].replace(b",", b".")) <= 0:
        raise FewbeatError("holds annotations but no signal. Name the recording itself.")
    check_channel_count(count := int(head[252:]))
    header = bytearray(head + read_bytes(path, 256, 256 * count).replace(b"\0", b" "))
    check_complete(256 * (count + 1), len(header), "header bytes")
    header[184:192] = b"%-8d" % len(header)
    for at in (
        244,
        *range(256 + 96 * count, 256 + 136 * count, 8),
        *range(256 + 216 * count, len(header), 8),
    ):
        field = re.sub(rb"\xc2?\xb5|\xce\xbc|\x83\xca", b"u", header[at : at + 8].replace(b",", b"."))
        header[at : at + 8] = re.sub(rb"\.0*$", b"", field.strip()).ljust(8)
    return re.sub(rb"[EB]DF Annotations", _CLOCK.encode(), bytes(header))
