"""Labels and metadata of records."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from fewbeat.core.errors import FewbeatError
from fewbeat.io.folder.ids import printable_name
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels.annotation_file import LabelledStretch, is_annotation_file, read_annotation_labels
from fewbeat.io.labels.record_names import RecordNames
from fewbeat.io.labels.sheet import read_sheet
from fewbeat.io.reading import naming
from fewbeat.io.tables.cells import is_decimal_mark, numbers
from fewbeat.io.text import as_text

NONE = "none"  # none of the classes, however it is capitalised
COLUMNS = ("record", "label", "patient", "start_s", "end_s")
_NOT_GIVEN = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_SEPARATORS = re.compile(r"[ _]|[.,;]$|(?<=[^\W\d])-(?=\w)")

_Row = tuple[str, dict[str, str]]  # where it stands, for messages, and its cells


@dataclass(frozen=True)
class Label:
    """A record's class. `start_s` and `end_s`, both or neither, confine it to a stretch."""

    record: str
    label: str
    patient: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    asked: bool = field(default=False, compare=False)  # an answer in review, so no sample of its class


def class_key(name: str) -> str:
    """Equal for spellings of one class: case, spaces and punctuation between words do not count."""
    return _SEPARATORS.sub("", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def match_class(name: str, classes: Iterable[str] = ()) -> str:
    """The one of `classes` (or none) that a name spells, or else the name, tidied."""
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    known = [*classes, NONE]
    return (
        tidy
        if tidy in known
        else next((spelling for spelling in known if class_key(spelling) == class_key(tidy)), tidy)
    )


def read_labels(source: Any, files: Mapping[str, Path], classes: Sequence[str] = ()) -> list[Label]:
    """Read labels, and match each to one of the record ids in `files`.

    `source` is a CSV, TSV or xlsx file or a DataFrame with the columns `record` and `label`; a folder
    with one subfolder for each class; a WFDB annotation file;
    a mapping from records to one label or several; or Labels.
    A row whose label is empty is not labelled yet, and is passed over. Labels take the spelling of `classes`.
    """
    source = _given(source)
    with naming(str(source) if isinstance(source, Path) else "The table of labels"):
        rows = [(where, cells) for where, cells in _label_rows(source, files) if cells["label"]]
        if not rows:
            raise FewbeatError("holds no labels. Add rows of record,label.")
        records = _match_records(rows, RecordNames(files))
        times = "\n".join(cells.get(column, "") for _, cells in rows for column in COLUMNS[3:])
        names = {name: match_class(name, classes) for name in {cells["label"] for _, cells in rows}}
        labels = [_label(record, *row, names, times) for record, row in zip(records, rows, strict=True)]
        if not classes:
            _check_spelling(labels)
        _check_patients(labels)
    return list(dict.fromkeys(labels))


def read_metadata(source: Any, files: Mapping[str, Path]) -> dict[str, dict[str, str]]:
    """Each record's other columns, as text. Rows about records that are not in `files` are passed over."""
    source = _given(source)
    names = RecordNames(files)
    metadata: dict[str, dict[str, str]] = {}
    with naming(str(source) if isinstance(source, Path) else "The table of metadata"):
        for line, cells in read_sheet(source, required=("record",)):
            record = names.find(cells.pop("record"))
            if "patient" in cells:
                cells["patient"] = _patient(cells) or ""
            if record is not None and metadata.setdefault(record, cells) != cells:
                raise FewbeatError(
                    f"line {line} describes {record} again, differently. Keep one of the rows."
                )
        if not metadata:
            raise FewbeatError(f"names none of the records that were found. {names.advice('')}")
    return metadata


def _given(source: Any) -> Any:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _label_rows(source: Any, files: Mapping[str, Path]) -> list[_Row]:
    if isinstance(source, Path) and source.is_dir():
        return _folder_rows(source, files)
    if isinstance(source, Path) and is_annotation_file(source):
        return _annotation_rows(source, files)
    if isinstance(source, Path) or hasattr(source, "columns"):
        return [(f"line {line} ", cells) for line, cells in read_sheet(source, COLUMNS[:2])]
    if hasattr(source, "items"):
        several = (list, tuple, set, frozenset)
        entries = [
            (record, label)
            for record, labels in source.items()
            for label in (sorted(labels) if isinstance(labels, several) else [labels])
        ]
    elif isinstance(source, list | tuple) and all(isinstance(item, Label | tuple) for item in source):
        entries = [astuple(item) if isinstance(item, Label) else item for item in source]
    else:
        raise FewbeatError("must be a file, a folder, a DataFrame or a mapping from records to labels.")
    return [("", dict(zip(COLUMNS, map(as_text, entry), strict=False))) for entry in entries]


def _folder_rows(folder: Path, files: Mapping[str, Path]) -> list[_Row]:
    """The files in a class's subfolder are records themselves, or links to records, or copies of them."""
    by_path = {os.path.abspath(path): record for record, path in files.items()}  # noqa: PTH100
    rows = []
    for own_id, path in scan(folder).files.items():
        label, *below = path.relative_to(folder).parts
        if below and (folder / label).is_dir():
            label, name = printable_name(label), own_id.removeprefix(f"{label}/")
            record = by_path.get(os.path.abspath(path)) or by_path.get(os.path.realpath(path)) or name  # noqa: PTH100
            rows.append((f"subfolder {label} ", {"record": record, "label": label}))
    if not rows:
        raise FewbeatError("has no subfolder with ECG files. Make one for each class, or give a table.")
    return rows


def read_qualified_nones(source: Any, files: Mapping[str, Path]) -> tuple[list[Label], list[Label]]:
    """An annotation file's stretches of normal rhythm, and the classes that each `none` leaves open.

    `read_labels` gives no such stretch, since as a plain `none` it would rule out the ectopic beats in it.
    """
    source = _given(source)
    if not (isinstance(source, Path) and is_annotation_file(source)):
        return [], []
    record = _annotated_record(source, files)

    def as_label(stretch: LabelledStretch) -> Label:
        return Label(record, stretch.label or NONE, None, round(stretch.start_s, 4), round(stretch.end_s, 4))

    _, normal_rhythm, left_open = read_annotation_labels(source, files[record])
    return list(map(as_label, normal_rhythm)), list(map(as_label, left_open))


def _annotated_record(path: Path, files: Mapping[str, Path]) -> str:
    """It has the same name, and in case of doubt lies beside it."""
    names = RecordNames(files)
    record = names.find(str(path.absolute().with_suffix(""))) or names.find(path.stem)
    if record is None:
        raise FewbeatError(f"annotates the record {path.stem!r}, which is not among the ECG files.")
    return record


def _annotation_rows(path: Path, files: Mapping[str, Path]) -> list[_Row]:
    record = _annotated_record(path, files)
    rows = []
    for label, start_s, end_s in read_annotation_labels(path, files[record]).stretches:
        cells = {
            "record": record,
            "label": label or NONE,
            "start_s": f"{start_s:.4f}",
            "end_s": f"{end_s:.4f}",
        }
        rows.append(("", cells))
    return rows


def _match_records(rows: list[_Row], names: RecordNames) -> list[str]:
    records = [names.find(cells["record"]) for _, cells in rows]
    unknown = [row for row, record in zip(rows, records, strict=True) if record is None]
    if unknown:
        where, cells = unknown[0]
        more = f" (nor are those of {len(unknown) - 1} more rows)" if len(unknown) > 1 else ""
        raise FewbeatError(
            f"{where}names the record {cells['record']!r}, which is not among the ECG files{more}. "
            + names.advice(cells["record"])
        )
    return [record for record in records if record is not None]


def _label(record: str, where: str, cells: dict[str, str], names: dict[str, str], all_times: str) -> Label:
    start_s, end_s = (_seconds(cells.get(column, ""), column, where, all_times) for column in COLUMNS[3:])
    if (start_s is None) != (end_s is None):
        raise FewbeatError(f"{where}has only one of start_s and end_s. Give both, or neither.")
    if start_s is not None and end_s is not None and end_s <= start_s:
        raise FewbeatError(f"{where}has a stretch that ends before it starts. Correct start_s or end_s.")
    return Label(record, names[cells["label"]], _patient(cells), start_s, end_s)


def _patient(cells: dict[str, str]) -> str | None:
    """A placeholder would make one patient of all who have it."""
    patient = unicodedata.normalize("NFC", cells.get("patient", ""))  # a Mac writes ü as two characters
    return None if patient.casefold() in _NOT_GIVEN else patient


def _seconds(text: str, column: str, where: str, all_times: str) -> float | None:
    if text.casefold() in _NOT_GIVEN:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and not any(is_decimal_mark(m, all_times) for m in ".,"):
        raise FewbeatError(
            f"{where}has the {column} {text!r}, whose comma is ambiguous. Use a decimal point."
        )
    try:
        parts = numbers(unicodedata.normalize("NFKC", text).rstrip("s ").split(":"), all_times).tolist()
    except ValueError:
        parts = []
    if len(parts) not in (1, 3) or not all(0 <= part < math.inf for part in parts):
        raise FewbeatError(f"{where}has the {column} {text!r}. Give seconds from the start, or h:mm:ss.")
    return float(sum(part * 60**power for power, part in enumerate(reversed(parts))))


def _check_spelling(labels: list[Label]) -> None:
    """A slip of the shift key must not make a class, yet Af and AF are two rhythms in some countries."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(label.label for label in labels):
        if (other := spellings.setdefault(class_key(name), name)) != name:
            raise FewbeatError(
                f"has the labels {other!r} and {name!r}, which differ only in case or punctuation. "
                "Spell them alike if they are one class, or rename one."
            )


def _check_patients(labels: list[Label]) -> None:
    patients: dict[str, str] = {}
    for label in labels:
        if label.patient and patients.setdefault(label.record, label.patient) != label.patient:
            raise FewbeatError(f"gives the record {label.record} two patients. Correct one of its rows.")
