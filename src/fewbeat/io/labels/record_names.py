"""Matching what people type in a table to the ids of the records that were found."""

import difflib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from fewbeat.core.errors import FewbeatError
from fewbeat.io.folder.ids import split_extension


class RecordNames:
    """Finds a record by its id, its bare file name or its path, with or without the extension."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.files = files

    def find(self, name: str) -> str | None:
        """The record's id, or None if there is no such record. An ambiguous name is an error."""
        if record := self._match(name):
            if self._is_repeated(record):
                raise FewbeatError(
                    f"names {name!r}, an id that several records in one file have. "
                    f"Write {record}#1 for the first, {record}#2 for the second."
                )
            return record
        first = self._match(name.removesuffix("#1")) if name.endswith("#1") else None
        return first if first and self._is_repeated(first) else None

    def _is_repeated(self, record: str) -> bool:
        second = self.files.get(f"{record}#2")
        return second is not None and unquote(str(second)) == f"{unquote(str(self.files[record]))}#2"

    def _match(self, name: str) -> str | None:
        if name in self.files:
            return name
        typed = _normal(name)
        matches = self._by_path(typed, str) or self._by_path(typed.casefold(), str.casefold)
        if not matches and (number := typed.removesuffix(".0")).isdecimal():
            matches = self._by_number.get(number, [])  # a spreadsheet turns 00123 into 123
        if len(matches) > 1:
            raise FewbeatError(
                f"names {name!r}, which could be {' or '.join(matches[:3])}. Write the one that is meant."
            )
        return matches[0] if matches else None

    def advice(self, name: str) -> str:
        close = difflib.get_close_matches(name, list(self.files)[:20_000], n=1, cutoff=0.7)
        if close:
            return f"Did you mean {close[0]!r}? Correct or remove that row."
        example = next(iter(self.files), "ward3/0412")
        return f"A record is named by its path below the folder, without the extension, such as {example!r}."

    def _by_path(self, typed: str, fold: Callable[[str], str]) -> list[str]:
        """Records whose path ends as typed, or failing that, whose id is the end of a longer path."""
        stem, extension = split_extension(typed)
        named = self._by_stem.get(stem.rpartition("/")[2].casefold(), [])
        candidates = [
            (record, split_extension(fold(_normal(record)))[0], split_extension(fold(path))[0])
            for record, path in named
            if _has_extension(path, extension)
        ]
        return (
            [record for record, id_stem, _ in candidates if id_stem == stem]
            or [record for record, _, path in candidates if f"/{path}".endswith(f"/{stem}")]
            or [record for record, id_stem, _ in candidates if stem.endswith(f"/{id_stem}")]
        )

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, str]]]:
        index = defaultdict(list)
        for record, path in self.files.items():
            whole = _normal(os.path.abspath(path))  # noqa: PTH100
            index[split_extension(whole)[0].rpartition("/")[2].casefold()].append((record, whole))
        return index

    @cached_property
    def _by_number(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for stem, named in self._by_stem.items():
            if stem.isdecimal():
                index[stem.lstrip("0") or "0"] += [record for record, _ in named]
        return index


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/").removeprefix("./")


def _has_extension(path: str, extension: str) -> bool:
    """A WFDB record also goes by the name of its signal file."""
    actual = split_extension(path)[1]
    return extension in ("", actual) or (actual == ".hea" and extension in (".dat", ".mat"))
