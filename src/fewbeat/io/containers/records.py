"""The records in one file."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers.archives import safe_name
from fewbeat.io.source import Source

MAX_RECORDS = 5_000_000


class Records(NamedTuple):
    """In the file's order. A file that is one record has the one name ""."""

    rows: dict[str, int]  # by name
    open: Callable[[int], Source]
    has_ids: bool = False  # the names mean something outside the file, as a row's number does not
    unread: tuple[str, ...] = ()  # arrays that are left out, and may be ECGs


def rows_by_name(names: Iterable[str]) -> dict[str, int]:
    """A name that is repeated gets a number, as in "a#2", but never another record's own name."""
    rows: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    safe_names = list(map(safe_name, names))
    stated = set(safe_names)
    for row, name in enumerate(safe_names):
        unique = name
        while unique in rows or (unique != name and unique in stated):
            repeats[name] += 1
            unique = f"{name}#{repeats[name] + 1}"
        rows[unique] = row
    return rows


def check_record_count(count: int) -> None:
    if count > MAX_RECORDS:
        raise FewbeatError(f"holds {count:,} records, past the limit of {MAX_RECORDS:,}. Split it.")
