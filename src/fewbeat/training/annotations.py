"""Each cached window's beats and hand-made features, kept beside the cache."""

import math
import time

import numpy as np
from filelock import FileLock

from fewbeat.core.arrays import Ints
from fewbeat.core.progress import progress_bar
from fewbeat.nn.beat_ssl.annotations import (
    Annotations,
    Annotator,
    beat_networks,
    beats_of,
    fill_row,
    row_type,
)
from fewbeat.nn.layers import EightLeads
from fewbeat.training.cache import WindowCache

FORMAT_VERSION = 2
_ROW = row_type(most_beats=40)
_ROWS_TO_FIT = 4096


def annotate(cache: WindowCache, windows: Ints, deadline: float = math.inf) -> np.ndarray:
    """A memory-mapped table with a row for each of the cache's windows, `done` for these `windows`.

    Work stops at `deadline` (by `time.monotonic`), and a later call goes on from there.
    """
    path = cache.folder / f"beats-{FORMAT_VERSION}-{beat_networks().digest}.rows"
    eight_leads = EightLeads()
    with FileLock(cache.folder / "beats.lock"):
        with path.open("ab") as file:
            file.truncate(len(cache) * _ROW.itemsize)
        table = np.asarray(np.memmap(path, _ROW, "r+"))
        missing = windows[~table["done"][windows]]
        with progress_bar("Finding beats", len(missing)) as advance:
            for window in missing:
                has_two = table["done"][windows[:2]].all()
                if has_two and time.monotonic() >= deadline:
                    break
                signal = cache.crops(np.array([window]), np.array([0]), cache.length[window])
                strip = eight_leads(signal)[0].numpy()
                fill_row(table[window], strip, beats_of(strip, cache.rate_hz), cache.rate_hz)
                advance(1)
    return table


class AnnotatedWindows:
    """The annotations of a run's windows, with features on the scale of an even `sample` of them."""

    def __init__(self, table: np.ndarray, windows: Ints) -> None:
        self._table = table
        self.sample = windows[:: math.ceil(len(windows) / _ROWS_TO_FIT)]
        self._annotator = Annotator(table[self.sample])

    def __getitem__(self, windows: Ints) -> Annotations:
        return self._annotator(self._table[windows])
