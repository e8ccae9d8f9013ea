"""What an answer is about (a record, or a stretch of one), and the folder's pieces that match it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fewbeat.core.arrays import Bools
from fewbeat.core.errors import FewbeatError
from fewbeat.core.recording import Recording
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.io.labels import Label
from fewbeat.run.events.beat_classes import BRIEF_S
from fewbeat.run.run import Run
from fewbeat.signal.fingerprint import fingerprint

_ROUNDING_S = 0.002  # by which neighbours may seem to overlap


class Target(NamedTuple):
    record: str
    start_s: float | None = None
    end_s: float | None = None

    def overlaps(self, other: "Target") -> bool:
        start_s = max(self.start_s or 0, other.start_s or 0)
        end_s = min(self.end_s or math.inf, other.end_s or math.inf)
        return self.record == other.record and start_s + _ROUNDING_S < end_s

    @property
    def is_brief(self) -> bool:
        """Of a beat or a few."""
        return (self.end_s or math.inf) - (self.start_s or 0) < BRIEF_S


def read_as_taught(run: Run, row: int) -> Recording:
    """A record from its file, which must still hold the signal that the run scored."""
    info = run.folder.records[row]
    with suppress(FewbeatError):
        if fingerprint(recording := run.read(row)) == info.fingerprint:
            return recording
    raise FewbeatError(
        f"{info.path} has moved or changed. Put it back, or teach again with --overwrite: answers are kept."
    )


def target_of(folder: EmbeddedFolder, piece: int) -> Target:
    """All of a short record, or one window of a long one."""
    row = int(folder.owner[piece])
    own = folder.pieces(row)
    span = folder.spans[piece].round(3).tolist() if own.stop - own.start > 1 else ()
    return Target(folder.records[row].record, *span)


def pieces_of(folder: EmbeddedFolder, row: int, start_s: float | None, end_s: float | None) -> slice:
    """The pieces of a record whose middle lies in a stretch or, for a brief one, the piece that holds it."""
    own = folder.pieces(row)
    if start_s is None or end_s is None:
        return own
    first, stop = np.searchsorted(folder.middles_s[own], (start_s, end_s)).tolist()
    if first == stop:
        first = max(0, int(np.searchsorted(folder.spans[own, 0], (start_s + end_s) / 2)) - 1)
        stop = first + 1
    return slice(own.start + first, own.start + stop)


def unanswered(folder: EmbeddedFolder, answered: Iterable[Target | Label]) -> Bools:
    """For each piece, whether it is usable and outside all of these."""
    is_open = folder.usable.copy()
    for each in answered:
        if each.record in folder.row_of:
            is_open[pieces_of(folder, folder.row_of[each.record], each.start_s, each.end_s)] = False
    return is_open


def called_pieces(run: Run, label: str) -> Bools:
    """Where the model says yes: `is_<class>` of a short record, the episodes of a long one."""
    folder, column = run.folder, run.model.classes.index(label)
    if folder.of_beats:
        return run.predictions.called[:, column].copy()
    called: Bools = run.predictions.present[folder.owner, column]
    called[np.isin(folder.owner, folder.long_rows)] = False
    for episode in run.predictions.episodes:
        if episode.label == label:
            called[pieces_of(folder, episode.row, episode.start_s, episode.end_s)] = True
    return called
