"""Text files and the rows of tables, as people and spreadsheets save them."""

import csv
import io
import re

from fewbeat.core.errors import FewbeatError

DELIMITERS = ("\t", ";", ",", "|")


def encoding_of(data: bytes) -> str:
    """UTF-8, or what Windows writes: UTF-16 and its Western code page."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    if not matches:
        raise FewbeatError("is not text in a known encoding. Save it as CSV in UTF-8.")
    # Valid UTF-8 is no accident, though a table may look tidier in the code page.
    return (
        "utf_8" if any("utf_8" in match.could_be_from_charset for match in matches) else matches[0].encoding
    )


def decode(data: bytes) -> str:
    """The text, without the invisible marks that exports and copying leave in it."""
    return re.sub("[\0\x1a\u200b\u200e\u200f\ufeff]|\x1b\\[[\\d;]*m", "", data.decode(encoding_of(data)))


def split_rows(text: str, delimiter: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def plain(title: str) -> str:
    """A column's title without case, spaces or punctuation: "Record ID" gives "recordid"."""
    return re.sub(r"[\W_]+", "", title.casefold())


def printable(text: str) -> str:
    """Text from a file or its name, without the control characters that would steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
