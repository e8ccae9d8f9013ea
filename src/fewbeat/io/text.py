"""Text as people and spreadsheets save them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from fewbeat.core.errors import FewbeatError
from fewbeat.io.source import read_bytes

UNKNOWN_FORMAT = (
    "is not in a format that fewbeat reads. Export it as WFDB, EDF, DICOM, aECG, SCP-ECG, CSV or NumPy."
)
_HEAD_BYTES = 2**16


def open_text(path: Path) -> TextIO:
    head = read_bytes(path, 0, _HEAD_BYTES)
    if not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        if b"\0" in head.rstrip(b"\0"):
            raise FewbeatError(UNKNOWN_FORMAT)
        head = head.rstrip(bytes(range(128, 256))) if len(head) == _HEAD_BYTES else head  # whole characters
    encoding = encoding_of(head)
    return path.open(encoding="utf_8_sig" if encoding == "utf_8" else encoding, errors="replace")


def encoding_of(data: bytes) -> str:
    """UTF-8, or what Windows writes: UTF-16 and its Western code page."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    if not matches:
        raise FewbeatError("is not text in a known encoding. Save it as CSV in UTF-8.")
    # Valid UTF-8 is no accident, though a table may look tidier in the code page.
    is_utf_8 = any("utf_8" in match.could_be_from_charset for match in matches)
    return "utf_8" if is_utf_8 else matches[0].encoding


def plain(title: str) -> str:
    """A column's title without case, spaces or punctuation: "Record ID" gives "recordid"."""
    return re.sub(r"[\W_]+", "", title.casefold())


def printable(text: str) -> str:
    """Text from a file or its name, without the control characters that would steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(value: object) -> str:
    """A cell or a variable. Whole numbers lose the point that a spreadsheet or MATLAB gave them."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if value is None or value != value:
        return ""
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names from a file, for one line of a message."""
    distinct = [printable(name[:60]) for name in dict.fromkeys(names)]
    rest = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest


def lines_of_text(count: int) -> tuple[str, ...]:
    """How a file's other lines are named as left out. They are never quoted, for they may name a patient."""
    return (counted(count, "line of text", "lines of text"),) if count > 0 else ()


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
