"""A WFDB annotation file as labels: its beats are kinds of beat, and its rhythms are stretches."""

import os
import shutil
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.reading import ReadOptions

# The class of each beat symbol. Lower-case symbols get words, since a class's case does not count.
BEAT_CLASSES = {symbol: symbol for symbol in "VSAFJELR"} | {
    "/": "paced",
    "B": "BBB",
    "a": "aberrant",
    "e": "atrial escape",
    "f": "paced fusion",
    "j": "junctional escape",
    "n": "supraventricular escape",
    "r": "R-on-T",
}
NORMAL, UNCLASSIFIED, RHYTHM_CHANGE = "N", "Q", "+"
ARTEFACT_NOTE = "artefact"
_BEAT_REACH_S = 0.05


class Annotation(NamedTuple):
    time_s: float
    symbol: str
    note: str = ""
    number: int = 0  # rhythms of different numbers may overlap
    channel: int = 0


class LabelledStretch(NamedTuple):
    label: str | None  # None for normal
    start_s: float
    end_s: float


def is_annotation_file(path: Path) -> bool:
    """The format has any extension and no signature, but ends in two zero bytes, as only a workbook does."""
    if not path.is_file() or path.stat().st_size < 2:
        return False
    with path.open("rb") as file:
        is_workbook = file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
        file.seek(-2, os.SEEK_END)
        return file.read() == b"\0\0" and not is_workbook


class AnnotationLabels(NamedTuple):
    """Normal rhythm holds ectopic beats, and bigeminy normal ones. So a `none` leaves some classes open."""

    stretches: list[LabelledStretch]
    normal_rhythm: Sequence[LabelledStretch] = ()  # of a file that marks ectopic beats
    left_open: Sequence[LabelledStretch] = ()  # normal beats and stretches, with a class that they may have


def read_annotation_labels(path: Path, record_file: Path) -> AnnotationLabels:
    """The labels that an annotation file gives to the record in `record_file`."""
    recording = None
    with suppress(FewbeatError):  # a table that needs --fs; the annotations may state their own rate
        recording = ReadOptions().read(record_file)
    annotations = _read(path, recording.fs if recording else None)
    last_s = annotations[-1].time_s if annotations else 0
    duration_s = recording.duration_s if recording else last_s
    if last_s > duration_s + 1:
        raise FewbeatError(
            f"has annotations up to {last_s:,.0f} s, but {record_file.name} lasts {duration_s:,.0f} s. "
            "Give the annotation file of that record."
        )
    beats = _beats(annotations)
    rhythms = _rhythms(annotations, duration_s)
    kinds_of_beat = sorted({beat.label for beat in beats if beat.label})
    if not kinds_of_beat:
        return AnnotationLabels(rhythms or beats)
    named = [rhythm for rhythm in rhythms if rhythm.label]
    normal = [rhythm for rhythm in rhythms if not rhythm.label]
    left_open = [stretch._replace(label=kind) for stretch in normal for kind in kinds_of_beat]
    normal_beats = [beat for beat in beats if not beat.label]
    starts_s = [beat.start_s for beat in normal_beats]
    for name, start_s, end_s in named:
        within = normal_beats[bisect_left(starts_s, start_s) : bisect_left(starts_s, end_s)]
        left_open += [beat._replace(label=name) for beat in within]
    return AnnotationLabels(beats + named, normal, left_open)


def _read(path: Path, record_fs: float | None) -> list[Annotation]:
    import wfdb

    with TemporaryDirectory() as folder:
        plain = Path(folder) / "record.ann"  # wfdb refuses most of the names that users' files have
        shutil.copyfile(path, plain)
        if (header := path.with_suffix(".hea")).is_file():  # it states the rate, if the file does not
            shutil.copyfile(header, plain.with_suffix(".hea"))
        try:
            stored = wfdb.read_annotations(plain)
        except Exception as error:  # wfdb raises whatever its parser runs into
            raise FewbeatError(f"is not a WFDB annotation file that can be read ({error}).") from error
    if not (fs := stored.fs or record_fs):
        raise FewbeatError("states no sampling rate, nor does its record. Give the labels as a table.")
    times_s = (stored.sample / fs).tolist()
    rows = zip(times_s, stored.symbol, map(_text, stored.aux_note), stored.num.tolist(), strict=True)
    return sorted((Annotation(*row) for row in rows), key=lambda annotation: annotation.time_s)


def _text(note: str | None) -> str:
    """wfdb gives a note's bytes as Latin-1. Ours are UTF-8."""
    note = (note or "").strip("\0 ")
    try:
        return note.encode("latin-1").decode()
    except UnicodeError:
        return note


def _beats(annotations: list[Annotation]) -> list[LabelledStretch]:
    """A note that starts with "=" names the beat's class, as in the files that fewbeat writes."""
    beats = []
    for time_s, symbol, note, *_ in annotations:
        is_named = note.startswith("=") and symbol in (*BEAT_CLASSES, NORMAL, UNCLASSIFIED)
        if is_named or symbol == NORMAL or symbol in BEAT_CLASSES:
            label = note[1:] if is_named else BEAT_CLASSES.get(symbol)
            beats.append(LabelledStretch(label, max(time_s - _BEAT_REACH_S, 0), time_s + _BEAT_REACH_S))
    return beats


def _rhythms(annotations: list[Annotation], duration_s: float) -> list[LabelledStretch]:
    """A rhythm, such as "(AFIB", lasts until the next with its number. "(N" is normal."""
    onsets = defaultdict(list)
    for annotation in annotations:
        if annotation.symbol == RHYTHM_CHANGE and annotation.note.startswith("("):
            onsets[annotation.number].append(annotation)
    stretches = []
    for changes in onsets.values():
        ends_s = [*(change.time_s for change in changes[1:]), duration_s]
        for change, end_s in zip(changes, ends_s, strict=True):
            name = change.note[1:].strip()
            is_normal = name in (NORMAL, "NSR")
            # Beside another number's rhythms, "(N" only ends an episode.
            if name and end_s > change.time_s and not (is_normal and len(onsets) > 1):
                stretches.append(LabelledStretch(None if is_normal else name, change.time_s, end_s))
    return stretches
