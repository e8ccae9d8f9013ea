"""Text as people and spreadsheets save them."""

import re

from fewbeat.core.errors import FewbeatError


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


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
