"""When, by what and from what a run was made."""

import os
from datetime import date
from pathlib import Path
from typing import NamedTuple, Self

from fewbeat.core.version import __version__


class Origin(NamedTuple):
    """What is not known, as of a run that version 0.1 stored, is empty."""

    day: str = ""
    version: str = ""  # of fewbeat
    labels_file: str = ""  # its name alone, for a report is shared
    quantity: str = ""  # what a numeric label measures
    is_revised: bool = False  # the labels are no longer those of the file

    @classmethod
    def now(cls, labels: object = None, quantity: str | None = None) -> Self:
        """A quantity with no name takes that of its file, as from age.csv."""
        path = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else Path()
        named = "" if "label" in path.stem.casefold() else path.stem
        return cls(date.today().isoformat(), __version__, path.name, quantity or named)

    def revised(self) -> Self:
        return self.now()._replace(labels_file=self.labels_file, quantity=self.quantity, is_revised=True)
