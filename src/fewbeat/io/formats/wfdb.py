"""WFDB records. The commonest layouts are decoded here, and the others by the wfdb library.

Importing the library adds 0.6 s to a command, and it takes twice as long for each record.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import millivolts_per
from fewbeat.io.formats.wfdb_header import GAP, Header, Signal, read_header
from fewbeat.io.source import MAX_STREAMED_BYTES, Channel, Source, check_complete, check_size, read_bytes

# Format: (bytes, samples) of its smallest block.
_BLOCKS = {8: (1, 1), 80: (1, 1), 16: (2, 1), 61: (2, 1), 160: (2, 1), 24: (3, 1), 32: (4, 1)}
_BLOCKS |= {212: (3, 2), 310: (4, 3), 311: (4, 3)}
_FLAC = (508, 516, 524)
# The formats decoded here, with the value that marks a missing sample.
_MISSING = {16: -32768, 212: -2048, 516: -32768}


def open_file(path: Path) -> Source:
    header = read_header(path)
    return _join_segments(path, header) if header.segments else _open_segment(path, header)


def _open_segment(path: Path, header: Header) -> Source:
    files: dict[str, list[Signal]] = {}
    for signal in header.signals:
        files.setdefault(signal.file, []).append(signal)
    held = [_frames_held(path.parent / name, signals, header.n_frames) for name, signals in files.items()]
    n_frames = header.n_frames or min(held, default=0)
    check_complete(n_frames, min(held, default=n_frames))
    plain = GAP not in files and all(
        s.format in _MISSING and s.per_frame == 1 and not s.skew for s in header.signals
    )
    load = partial(_decode if plain else _decode_with_library, path, header.signals)
    # The header's length counts, since a signal file may be shared or padded.
    has_more = min(held, default=0) - n_frames >= (header.fs or 1)
    notes = ("end of signal file not in its header",) * has_more
    return Source("WFDB", _channels(header.signals, header.fs, n_frames), load, notes=notes)


def _channels(signals: Sequence[Signal], fs: float | None, n_frames: int) -> list[Channel]:
    return [Channel(s.name, s.unit, fs and fs * s.per_frame, n_frames * s.per_frame) for s in signals]


def _frames_held(file: Path, signals: list[Signal], promised: int | None) -> int:
    first = signals[0]
    if first.file == GAP:
        return promised or 0
    if not file.is_file():
        raise FewbeatError(f"needs the signal file {file.name}, which is missing. Put it beside the header.")
    size = file.stat().st_size
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    if any(signal.format != first.format for signal in signals) or first.format not in (*_BLOCKS, *_FLAC):
        raise FewbeatError("names a sample format that WFDB does not have. Repair the header.")
    if first.format in _FLAC:
        import soundfile

        return promised or int(soundfile.info(file).frames - first.offset) // first.per_frame
    block_bytes, block_samples = _BLOCKS[first.format]
    return (size - first.offset) * block_samples // block_bytes // sum(s.per_frame for s in signals)


def _decode(path: Path, signals: list[Signal], rows: Sequence[int], start: int, stop: int) -> Floats:
    wanted = [signals[row] for row in rows]
    values = np.empty((len(rows), stop - start))
    for file in {signal.file for signal in wanted}:
        stored = [row for row, signal in enumerate(signals) if signal.file == file]
        first = signals[stored[0]]
        counts = _read_counts(path.parent / file, first, len(stored), start, stop).T
        if counts.min() == _MISSING[first.format]:
            counts = np.where(counts == _MISSING[first.format], np.nan, counts)
        own = slice(None) if stored == rows else [stored.index(row) for row in rows if row in stored]
        values[slice(None) if stored == rows else [row in stored for row in rows]] = counts[own]
    if any(signal.baseline for signal in wanted):
        values -= np.array([signal.baseline for signal in wanted], float)[:, None]
    values *= 1 / np.array([signal.gain for signal in wanted])[:, None]
    return values


def _read_counts(file: Path, first: Signal, width: int, start: int, stop: int) -> Ints:
    """Frames `start` to `stop` of a file of `width` signals: (frames, signals)."""
    count = (stop - start) * width
    if first.format == 16:
        counts = np.frombuffer(read_bytes(file, first.offset + 2 * start * width, 2 * count), "<i2")
    elif first.format == 212:
        pair, skipped = divmod(start * width, 2)
        size = (skipped + count + 1) // 2 * 3
        counts = _unpack_212(read_bytes(file, first.offset + 3 * pair, size))[skipped : skipped + count]
    else:
        counts = _read_flac(file, width, first.offset + start, first.offset + stop)
    check_complete(stop, start + len(counts) // width)
    return counts.reshape(-1, width)


def _unpack_212(packed: bytes) -> Ints:
    """Two 12-bit samples in every three bytes, the middle byte holding the high bits of both."""
    triples = np.frombuffer(packed + bytes(-len(packed) % 3), np.uint8).reshape(-1, 3).astype(np.int16)
    pairs = np.stack([triples[:, 1] << 12, triples[:, 1] >> 4 << 12], axis=1) >> 4 | triples[:, ::2]
    counts: Ints = pairs.ravel()[: len(packed) * 2 // 3]
    return counts


def _read_flac(file: Path, width: int, start: int, stop: int) -> Ints:
    import soundfile

    with soundfile.SoundFile(file) as sound:
        if (sound.format, sound.subtype, sound.channels) != ("FLAC", "PCM_16", width):
            raise FewbeatError(f"does not describe what {file.name} holds. Copy the record again.")
        check_complete(stop, sound.frames)
        if start:
            sound.seek(start)
        return np.frombuffer(sound.buffer_read(stop - start, dtype="int16"), np.int16)


def _decode_with_library(
    path: Path, signals: list[Signal], rows: Sequence[int], start: int, stop: int
) -> Floats:
    import wfdb

    per_frame = signals[rows[0]].per_frame
    first, last = start // per_frame, -(-stop // per_frame)
    # The uniform layout would average each frame's samples, and so lower the ECG's rate.
    record = wfdb.read_record(path.absolute(), layout="expanded", start=first, stop=last, channels=list(rows))
    return np.array(record.signals.values)[:, start - first * per_frame : stop - first * per_frame]


def _join_segments(path: Path, header: Header) -> Source:
    """Each segment has its own signals, gains and units. The library would mix uV with mV."""
    parts = [None if name == GAP else _read_segment(path, name) for name, _ in header.segments]
    lengths = [frames for _, frames in header.segments]
    check_complete(header.n_frames or 0, sum(lengths))
    layout = next((part[1].signals for part in parts if part), [])
    sources = [
        _open_segment(part[0], part[1]._replace(n_frames=frames)) if part and frames else None
        for part, frames in zip(parts, lengths, strict=True)
    ]
    if any(part and part[1].fs != header.fs for part in parts) or min(lengths) < 0:
        raise FewbeatError("has segments that disagree with it on the rate or length. Repair the headers.")
    channels = _channels(layout, header.fs, sum(lengths))
    edges = list(accumulate(lengths, initial=0))

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        bounds = [edge * layout[rows[0]].per_frame for edge in edges]
        values = np.full((len(rows), stop - start), np.nan)
        for index in range(bisect_right(bounds, start) - 1, bisect_right(bounds, stop - 1)):
            low, high = max(start, bounds[index]), min(stop, bounds[index + 1])
            source = sources[index]
            if source and (found := _find_signals(source, channels, rows, by_name=not lengths[0])):
                places, own_rows, factors = map(list, zip(*found, strict=True))
                part = source.load(own_rows, low - bounds[index], high - bounds[index])
                values[places, low - start : high - start] = part * np.array(factors)[:, None]
        return values

    return Source("WFDB", channels, load)


def _read_segment(path: Path, name: str) -> tuple[Path, Header]:
    file = path.with_name(f"{name}.hea")
    if not file.is_file() or (header := read_header(file)).segments:
        raise FewbeatError(f"needs the segment {file.name}, which is missing. Put it beside the header.")
    return file, header


def _find_signals(
    segment: Source, channels: list[Channel], rows: Sequence[int], by_name: bool
) -> list[tuple[int, int, float]]:
    """For each of `rows` that a segment holds: its place in `rows`, its row there, and its unit's factor."""
    names = [channel.name for channel in segment.channels]
    found = []
    for place, row in enumerate(rows):
        wanted = channels[row]
        if wanted.name not in names:
            continue
        own_row = row if not by_name and names[row] == wanted.name else names.index(wanted.name)
        own = segment.channels[own_row]
        if own.fs != wanted.fs:
            raise FewbeatError(f"changes the rate of {wanted.name} between segments. Read them one by one.")
        sizes = [millivolts_per(channel.unit or "") or np.nan for channel in (own, wanted)]
        found.append((place, own_row, 1.0 if own.unit == wanted.unit else sizes[0] / sizes[1]))
    return found
