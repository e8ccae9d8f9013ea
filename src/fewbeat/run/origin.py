"""When, by what and from what a run was made."""

import os
import secrets
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Self

from fewbeat.core.version import __version__


class Origin(NamedTuple):
    """What an earlier release did not store is empty."""

    day: str = ""
    version: str = ""  # of fewbeat
    labels_file: str = ""  # its name alone, for a report is shared
    quantity: str = ""  # what a numeric label measures
    is_revised: bool = False  # the labels are no longer those of the file
    stamp: str = ""  # changes when the folder is taught again
    answers: int = 0  # of its review, that hold
    lost_answers: int = 0  # that are about signals which the run no longer has
    efforts: dict[str, list[Any]] | None = None  # for each class, the `Effort` of teaching and confirming

    @classmethod
    def now(cls, label_sources: Iterable[object] = (), quantity: str | None = None) -> Self:
        """A quantity with no name takes that of its file, as from age.csv."""
        paths = [Path(source).resolve() for source in label_sources if isinstance(source, str | os.PathLike)]
        named = next((path.stem for path in paths if "label" not in path.stem.casefold()), "")
        files = ", ".join(path.name for path in paths)
        return cls(
            date.today().isoformat(), __version__, files, quantity or named, stamp=secrets.token_hex(8)
        )

    def revised(self) -> Self:
        return self._replace(day=date.today().isoformat(), version=__version__, is_revised=True)
