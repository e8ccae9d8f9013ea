"""ISHNE 1.0 Holter files, which stay on disk."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.io.source import NO_SAMPLE, Channel, Source, check_complete, length_notes, read_bytes

_HEADER_BYTES = 522
_LEADS = dict(enumerate(("X", "Y", "Z", *STANDARD_LEADS, "ES", "AS", "AI"), start=2))


def open_file(path: Path) -> Source:
    size, head = path.stat().st_size, read_bytes(path, 0, _HEADER_BYTES)
    check_complete(_HEADER_BYTES, size, "header bytes")
    promised, _, offset = struct.unpack_from("<3I", head, 14)
    (width,), (fs,) = struct.unpack_from("<h", head, 156), struct.unpack_from("<H", head, 272)
    if not head.startswith(b"ISHNE1.0") or not 1 <= width <= 12 or offset < _HEADER_BYTES:
        raise FewbeatError("has a damaged ISHNE header. Copy or export it again.")
    codes, nanovolts = (np.frombuffer(head, "<i2", width, at) for at in (158, 206))
    if nanovolts.min() <= 0:
        raise FewbeatError("states no amplitude resolution for a lead. Export it again.")
    length = (size - offset) // (2 * width)
    check_complete(1, length)
    notes = () if promised == length * width else length_notes(promised, length)  # some count all leads

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        raw = read_bytes(path, offset + 2 * width * start, 2 * width * (stop - start))
        counts = np.frombuffer(raw, "<i2").reshape(-1, width).T[[*rows]]
        return np.where(counts == NO_SAMPLE, np.nan, counts * (nanovolts[[*rows], None] / 1e3))

    channels = [Channel(_LEADS.get(code), "uV", fs or None, length) for code in codes.tolist()]
    return Source("ISHNE", channels, load, head[108:128].partition(b"\0")[0].decode("latin-1"), notes=notes)
