"""WFDB records. The commonest layouts are decoded here, and the others by the wfdb library.

Importing the library adds 0.6 s to a command, and it takes twice as long for each record.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import millivolts_per
from fewbeat.io.formats.wfdb_header import GAP, Header, Signal, beside, read_header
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
    signals_in: dict[str, list[Signal]] = {}
    for signal in header.signals:
        signals_in.setdefault(signal.file, []).append(signal)
    files = {name: beside(path, name) for name in signals_in if name != GAP}
    held = [_frames_held(file, signals_in[name], header.n_frames) for name, file in files.items()]
    fewest_held = min(held, default=header.n_frames or 0)
    n_frames = header.n_frames or fewest_held
    check_complete(n_frames, fewest_held)
    is_plain = all(
        signal.format in _MISSING and signal.per_frame == 1 and not signal.skew and signal.file != GAP
        for signal in header.signals
    )
    load = partial(_decode, files) if is_plain else partial(_decode_with_library, path, files)
    # The header's length counts, since a signal file may be shared or padded.
    has_more = fewest_held - n_frames >= (header.fs or 1)
    notes = ("end of signal file not in its header",) if has_more else ()
    channels = _channels(header.signals, header.fs, n_frames)
    return Source("WFDB", channels, partial(load, header.signals), notes=notes)


def _channels(signals: Sequence[Signal], fs: float | None, n_frames: int) -> list[Channel]:
    return [Channel(s.name, s.unit, fs and fs * s.per_frame, n_frames * s.per_frame) for s in signals]


def _frames_held(file: str, signals: list[Signal], promised: int | None) -> int:
    first = signals[0]
    if not os.path.isfile(file):  # noqa: PTH113
        raise FewbeatError(f"needs the signal file {first.file}, which is missing. Put it beside the header.")
    size = os.path.getsize(file)  # noqa: PTH202
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    if any(signal.format != first.format for signal in signals) or first.format not in (*_BLOCKS, *_FLAC):
        raise FewbeatError("names a sample format that WFDB does not have. Repair the header.")
    if first.format in _FLAC:
        import soundfile

        return promised or int(soundfile.info(file).frames - first.offset) // first.per_frame
    block_bytes, block_samples = _BLOCKS[first.format]
    return (size - first.offset) * block_samples // block_bytes // sum(s.per_frame for s in signals)


def _decode(
    files: dict[str, str], signals: list[Signal], rows: Sequence[int], start: int, stop: int
) -> Floats:
    counts: dict[int, np.ndarray] = {}
    for name in {signals[row].file for row in rows}:
        stored = [row for row, signal in enumerate(signals) if signal.file == name]
        first = signals[stored[0]]
        frames = _read_counts(files[name], first, len(stored), start, stop)
        if frames.min() == _MISSING[first.format]:
            frames = np.where(frames == _MISSING[first.format], np.nan, frames)
        counts.update(zip(stored, frames.T, strict=True))
    values = np.array([counts[row] for row in rows], np.float64)
    values -= np.array([[signals[row].baseline] for row in rows], np.float64)
    values *= 1 / np.array([[signals[row].gain] for row in rows])
    return values


def _read_counts(file: str, first: Signal, width: int, start: int, stop: int) -> Ints:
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


def _read_flac(file: str, width: int, start: int, stop: int) -> Ints:
    import soundfile

    with soundfile.SoundFile(file) as sound:
        if (sound.format, sound.subtype, sound.channels) != ("FLAC", "PCM_16", width):
            raise FewbeatError(f"does not describe what {Path(file).name} holds. Copy the record again.")
        check_complete(stop, sound.frames)
        if start:
            sound.seek(start)
        return np.frombuffer(sound.buffer_read(stop - start, dtype="int16"), np.int16)


def _decode_with_library(
    path: Path, files: dict[str, str], signals: list[Signal], rows: Sequence[int], start: int, stop: int
) -> Floats:
    import wfdb

    per_frame = signals[rows[0]].per_frame
    first, last = start // per_frame, -(-stop // per_frame)
    with _under_exact_names(path, files) as header:
        # The uniform layout would average each frame's samples, and so lower the ECG's rate.
        record = wfdb.read_record(header, layout="expanded", start=first, stop=last, channels=list(rows))
    return np.array(record.signals.values)[:, start - first * per_frame : stop - first * per_frame]


@contextmanager
def _under_exact_names(header: Path, files: dict[str, str]) -> Iterator[Path]:
    """The library finds no file whose name differs in case, so it is given links to those."""
    exact = header.absolute().with_suffix(".hea")
    if all(exact.with_name(name).exists() for name in (exact.name, *files)):
        yield exact
        return
    with TemporaryDirectory() as folder:
        for name, file in {**files, exact.name: str(header)}.items():
            Path(folder, name).symlink_to(Path(file).absolute())
        yield Path(folder, exact.name)


def _join_segments(path: Path, header: Header) -> Source:
    """Each segment has its own signals, gains and units. The library would mix uV with mV."""
    lengths = [n_frames for _, n_frames in header.segments]
    check_complete(header.n_frames or 0, sum(lengths))
    layout: list[Signal] = []
    segments: list[Source | None] = []
    for name, n_frames in header.segments:
        file, stated = (None, header) if name == GAP else _read_segment(path, name)
        if stated.fs != header.fs or n_frames < 0:
            raise FewbeatError(
                "has segments that disagree with it on the rate or length. Repair the headers."
            )
        layout = layout or stated.signals
        segments.append(
            _open_segment(file, stated._replace(n_frames=n_frames)) if file and n_frames else None
        )
    channels = _channels(layout, header.fs, sum(lengths))
    edges = list(accumulate(lengths, initial=0))
    has_layout_segment = not lengths[0]

    def load(rows: Sequence[int], start: int, stop: int) -> Floats:
        bounds = [edge * layout[rows[0]].per_frame for edge in edges]
        values = np.full((len(rows), stop - start), np.nan)
        for index in range(bisect_right(bounds, start) - 1, bisect_right(bounds, stop - 1)):
            low, high = max(start, bounds[index]), min(stop, bounds[index + 1])
            segment = segments[index]
            if segment and (found := _find_signals(segment, channels, rows, by_name=has_layout_segment)):
                places, segment_rows, factors = map(list, zip(*found, strict=True))
                part = segment.load(segment_rows, low - bounds[index], high - bounds[index])
                values[places, low - start : high - start] = part * np.array(factors)[:, None]
        return values

    return Source("WFDB", channels, load)


def _read_segment(path: Path, name: str) -> tuple[Path, Header]:
    file = Path(beside(path, f"{name}.hea"))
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
        segment_row = row if not by_name and names[row] == wanted.name else names.index(wanted.name)
        stored = segment.channels[segment_row]
        if stored.fs != wanted.fs:
            raise FewbeatError(f"changes the rate of {wanted.name} between segments. Read them one by one.")
        stored_mv, wanted_mv = (millivolts_per(channel.unit or "") or np.nan for channel in (stored, wanted))
        found.append((place, segment_row, 1.0 if stored.unit == wanted.unit else stored_mv / wanted_mv))
    return found
