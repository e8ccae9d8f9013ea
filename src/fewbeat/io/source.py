"""What the reader of each format hands over: channels as the file states them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import MAX_CHANNELS

MAX_DAYS = 100
MAX_STREAMED_BYTES = 500 * 10**9  # formats that stay on disk
MAX_LOADED_BYTES = 2 * 10**9  # arrays that are read whole
MAX_TEXT_BYTES = 10**9
MAX_DOCUMENT_BYTES = 100 * 10**6  # the formats of resting ECGs, and tables of labels
MOST_LEADS = 20  # without names; an array or table with more is likelier to hold many records
UNREAD_END = "end of file not read: it is no signal"
COMPARED_BYTES = 2**15
_MOST_ROUGHER = 10
NO_SAMPLE = -32768  # how 16-bit formats mark a gap, which their exports keep

# (channels, start, stop) to (channels, samples), each in its own unit. The channels share one rate.
Load = Callable[[Sequence[int], int, int], Floats]


class Channel(NamedTuple):
    """None stands for what the file does not state."""

    name: str | None
    unit: str | None
    fs: float | None
    n_samples: int
    rows_per_sample: int = 1  # of a table in which it is slower than another column


@dataclass(frozen=True)
class Source:
    format: str
    channels: Sequence[Channel]
    load: Load
    patient_id: str | None = None
    why_no_rate: str = "states no sampling rate"
    notes: tuple[str, ...] = ()  # what was wrong with the file, though it could be read
    left_out: tuple[str, ...] = ()  # the names of what else it holds, besides channels
    may_be_padded: bool = False  # to the length of other records, so that NaN at its end is no gap
    may_stack_records: bool = False  # its channels are a table's columns, which may be patients
    is_standardised: bool = False  # the records of its file have the spread of z-scores


def from_arrays(
    format: str,
    arrays: Sequence[np.ndarray] | np.ndarray,
    names: Sequence[str | None],
    units: Sequence[str | None],
    fs: float | None,
    patient_id: str | None = None,
    notes: tuple[str, ...] = (),
) -> Source:
    """A source of channels that are in memory and start together. Shorter ones end in a gap."""
    check_channel_count(len(arrays))
    length = max(map(len, arrays), default=0)

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        stretch = np.empty((len(rows), stop - start), np.float32)
        for out, row in zip(stretch, rows, strict=True):
            values = arrays[row][start:stop]
            out[: len(values)], out[len(values) :] = values, np.nan
        return stretch

    channels = [Channel(name, unit, fs, length) for name, unit in zip(names, units, strict=True)]
    return Source(format, channels, load, patient_id, notes=notes)


def check_channel_count(count: int) -> None:
    if count > MAX_CHANNELS:
        raise FewbeatError(f"has {count:,} channels, past the limit of {MAX_CHANNELS}. Export the ECG alone.")


def check_size(size: int, limit: int, remedy: str = "Split it, or convert it to EDF or WFDB.") -> None:
    if size > limit:
        raise FewbeatError(
            f"holds {size / 1e6:,.0f} MB, past the limit of {limit / 1e6:,.0f} MB for its format. {remedy}"
        )


def check_complete(promised: int, present: int, what: str = "samples") -> None:
    if promised > present:
        raise FewbeatError(
            f"is cut short or has a wrong header: it promises {promised:,} {what} and holds "
            f"{max(present, 0):,}. Copy or export it again."
        )


def length_notes(promised: int, present: int) -> tuple[str, ...]:
    """For a file that is read to its end, whatever its header says."""
    if promised <= 0 or promised == present:
        return ()
    return ("file cut short" if promised > present else "file longer than its header says",)


def continues(before: bytes, after: bytes, sample_bytes: int, width: int = 1) -> bool:
    """Whether the bytes past the length that a header states go on as the little-endian samples before them.

    A recorder that stopped early leaves a header that is too short, but a report or filler may follow too.
    `width` channels take turns.
    """

    def usual_step(data: bytes) -> float:
        frame_bytes = sample_bytes * width
        frames = np.frombuffer(data, np.uint8, len(data) // frame_bytes * frame_bytes).reshape(
            -1, sample_bytes
        )
        highest = frames[:, -2:].copy().view("<i2").reshape(-1, width).astype(float)
        return float(np.abs(np.diff(highest, axis=0)).mean()) if len(highest) > 1 else 0.0

    is_text = all(map(str.isprintable, after.decode("utf-8", "surrogateescape").replace("\0", " ").split()))
    return not is_text and 0 < usual_step(after) < _MOST_ROUGHER * (usual_step(before) + 1)


def read_bytes(path: Path | str, offset: int, count: int) -> bytes:
    """Part of a file, or as much of that part as there is."""
    with open(path, "rb") as file:  # noqa: PTH123
        file.seek(offset)
        return file.read(count)
