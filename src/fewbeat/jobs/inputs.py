"""The arguments that the jobs share."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewbeat.io.folder.scan import PathLike

if TYPE_CHECKING:
    pass

Paths = PathLike | Iterable[PathLike]
LeadNames = str | Sequence[str] | None


def files_among(*sources: Any) -> list[Path]:
    return [
        Path(source) for source in sources if isinstance(source, str | os.PathLike) and Path(source).is_file()
    ]
