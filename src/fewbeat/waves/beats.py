"""Finding every heartbeat and naming its AAMI class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats
from fewbeat.core.card import SHIPPED
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.blocks import RATE_HZ
from fewbeat.waves.detection import DETECTOR, SHAPE_REACH, Detections, detect
from fewbeat.waves.evidence import load_model

CLASSES = np.array(["N", "S", "V", "F", "Q"])
CLASSIFIER = SHIPPED / "beat-classifier"
SEEN_REACH = round(0.4 * RATE_HZ)  # the classifier sees this much of a shape; the rest is room to stretch
CONTEXT = 100  # no beat farther away than this sways a class
_BEATS_AT_ONCE = 400


@dataclass(frozen=True)
class Beats:
    """The time of each R peak in seconds, and its class.

    N is a normal or bundle-branch-block beat, S supraventricular ectopic, V ventricular ectopic,
    F a fusion of V and N, and Q paced.
    """

    time_s: Floats
    label: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.time_s)


def find_beats(recording: Readable, *, classify: bool = True) -> Beats:
    """Find the beats of a recording or file of any length, from any leads. Without `classify`, labels are "".

    >>> from fewbeat.datasets.simulator import simulate
    >>> "".join(find_beats(simulate("ventricular-bigeminy").recording).label[:4]) in ("NVNV", "VNVN")
    True
    """
    found = detect(ReadOptions().read(recording), load_model(DETECTOR))
    if classify:
        parts = list(name_beats(found, load_model(CLASSIFIER)))
    else:
        parts = [Beats(part.time_s, np.full(len(part), "")) for part in found]
    parts.append(Beats(np.empty(0), CLASSES[:0]))
    return Beats(
        np.concatenate([part.time_s for part in parts]), np.concatenate([part.label for part in parts])
    )


def name_beats(found: Iterable[Detections], classifier: Callable[..., Floats]) -> Iterator[Beats]:
    """Classify a stream of beats in pieces that overlap by CONTEXT, which is the same as all at once."""
    waiting, done = None, 0
    for part in found:
        waiting = part if waiting is None else waiting + part
        while len(waiting) >= done + _BEATS_AT_ONCE + CONTEXT:
            stop = done + _BEATS_AT_ONCE
            yield _named(waiting[: stop + CONTEXT], slice(done, stop), classifier)
            waiting, done = waiting[stop - CONTEXT :], CONTEXT
    if waiting:
        yield _named(waiting, slice(done, None), classifier)


def _named(beats: Detections, wanted: slice, classifier: Callable[..., Floats]) -> Beats:
    shapes = beats.shape[:, SHAPE_REACH - SEEN_REACH : SHAPE_REACH + SEEN_REACH]
    logits = classifier(*(values[None].astype(np.float32) for values in (shapes, beats.cycle_s, beats.lead)))
    return Beats(beats.time_s[wanted], CLASSES[logits[0, wanted].argmax(axis=1)])
