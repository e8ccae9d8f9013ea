"""Measuring the stretches that a run's pieces and examples cover."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.io import ReadOptions
from fewbeat.waves.measurements import Measurements
from fewbeat.waves.measurements.files import measure_pieces

Stretch = tuple[int, float, float]  # a row of the folder's records, and its start and end in seconds


def stretches_of(folder: EmbeddedFolder, pieces: Iterable[int]) -> list[Stretch]:
    return [(int(folder.owner[at]), float(folder.spans[at, 0]), float(folder.spans[at, 1])) for at in pieces]


def measure_stretches(
    folder: EmbeddedFolder,
    stretches: Sequence[Stretch],
    options: ReadOptions,
    cluster: str | None = None,
) -> Iterator[tuple[int, Measurements]]:
    """Yield (place in `stretches`, its measurements). Those of a file that cannot be read are left out."""
    places = defaultdict(list)
    for place, (row, _, _) in enumerate(stretches):
        places[folder.records[row].record].append(place)
    files, spans = {}, {}
    for record, own in places.items():
        info, times = folder.records[folder.row_of[record]], np.array([stretches[place][1:] for place in own])
        files[record] = Path(info.path)
        if len(own) > 1 or np.ptp(times) < info.duration_s - 0.01:  # the whole is kept as `measure` keeps it
            spans[record] = times
    with suppress(FewbeatError):  # that no file could be read
        for record, pieces in measure_pieces(files, spans, options, [], cluster):
            yield from zip(places[record], pieces, strict=True)
