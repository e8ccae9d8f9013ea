"""Marking the records that hold the same signal."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Ints
from fewbeat.core.parallel import map_in_threads
from fewbeat.io import ReadOptions, cache
from fewbeat.pipeline.records import RecordInfo
from fewbeat.signal.copies import find_copies, landmarks


class Landmarks:
    """Those of record after record, in one buffer."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._ends = [0]

    def append(self, of_record: Ints) -> None:
        self._buffer += of_record.tobytes()
        self._ends.append(self._ends[-1] + len(of_record))

    def by_row(self) -> dict[int, Ints]:
        """Records without any are left out."""
        every = np.frombuffer(self._buffer, np.int32).reshape(-1, 2)
        edges = enumerate(pairwise(self._ends))
        return {row: every[start:stop] for row, (start, stop) in edges if stop > start}


def mark_copies(
    records: list[RecordInfo], options: ReadOptions, known: Mapping[int, Ints]
) -> list[RecordInfo]:
    """Fill in `copy_of`. `known` holds the landmarks of any rows that need not be read for them."""
    if len(records) < 2:
        return records
    settings = cache.code_digest() + repr(("landmarks", options)).encode()

    def read_landmarks(row: int) -> Ints:
        path = Path(records[row].path)
        key = cache.content_key(path, settings)
        return cache.recall_or_make(key, lambda: cache.Entry(None, [landmarks(options.read(path))])).arrays[0]

    missing = [row for row in range(len(records)) if row not in known]
    by_row = {**known, **dict(zip(missing, map_in_threads(read_landmarks, missing), strict=True))}
    in_order = [by_row[row] for row in range(len(records))]
    firsts = find_copies(in_order, lambda row: options.read(records[row].path))
    return [
        info if first == row else info._replace(copy_of=records[first].record)
        for row, (info, first) in enumerate(zip(records, firsts, strict=True))
    ]
