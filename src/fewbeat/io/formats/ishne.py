"""ISHNE 1.0 Holter files, which stay on disk."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.io.source import (
    COMPARED_BYTES,
    NO_SAMPLE,
    UNREAD_END,
    Channel,
    Source,
    check_complete,
    continues,
    length_notes,
    read_bytes,
)

_HEADER_BYTES = 522
_LEADS = dict(enumerate(("X", "Y", "Z", *STANDARD_LEADS, "ES", "AS", "AI"), start=2))


def open_file(path: Path) -> Source:
    size, head = path.stat().st_size, read_bytes(path, 0, _HEADER_BYTES)
    check_complete(_HEADER_BYTES, size, "header bytes")
    promised, _, offset = struct.unpack_from("<3I", head, 14)
    (width,) = struct.unpack_from("<h", head, 156)
    (fs,) = struct.unpack_from("<H", head, 272)
    if not head.startswith(b"ISHNE1.0") or not 1 <= width <= 12 or offset < _HEADER_BYTES:
        raise FewbeatError("has a damaged ISHNE header. Copy or export it again.")
    codes = np.frombuffer(head, "<i2", width, 158)
    nanovolts = np.frombuffer(head, "<i2", width, 206)
    if nanovolts.min() <= 0:
        raise FewbeatError("states no amplitude resolution for a lead. Export it again.")
    present = (size - offset) // (2 * width)
    check_complete(1, present)
    length, notes = _length(path, offset, width, promised, present)

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        raw = read_bytes(path, offset + 2 * width * start, 2 * width * (stop - start))
        counts = np.frombuffer(raw, "<i2").reshape(-1, width).T[[*rows]]
        return np.where(counts == NO_SAMPLE, np.nan, counts * (nanovolts[[*rows], None] / 1e3))

    channels = [Channel(_LEADS.get(code), "uV", fs or None, length) for code in codes.tolist()]
    patient_id = head[108:128].partition(b"\0")[0].decode("latin-1")
    return Source("ISHNE", channels, load, patient_id, notes=notes)


def _length(path: Path, offset: int, width: int, promised: int, present: int) -> tuple[int, tuple[str, ...]]:
    """The samples of each lead, and a note if the header and the file disagree."""
    # Some writers count the samples of all leads.
    for stated in (promised, promised // width if promised % width == 0 else promised):
        if 0 < stated <= present:
            if stated == present:
                return present, ()
            end = offset + 2 * width * stated
            compared = min(2 * width * stated, COMPARED_BYTES // (2 * width) * 2 * width)
            before, after = read_bytes(path, end - compared, compared), read_bytes(path, end, COMPARED_BYTES)
            if not continues(before, after, 2, width):
                return stated, (UNREAD_END,)
    return present, length_notes(promised, present)
