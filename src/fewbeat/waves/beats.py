"""Finding every heartbeat and naming its AAMI class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Floats
from fewbeat.core.card import SHIPPED
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.blocks import RATE_HZ
from fewbeat.waves.detection import SHAPE_REACH, Detections, detect
from fewbeat.waves.networks import WaveNetworks

if TYPE_CHECKING:
    import pandas as pd

Part = TypeVar("Part")

CLASSES = np.array(["N", "S", "V", "F", "Q"])
CLASSIFIER = SHIPPED / "beat-classifier"
SEEN_REACH = round(0.4 * RATE_HZ)  # the classifier sees this much of a shape; the rest is room to stretch
CONTEXT = 100  # no beat farther away than this sways a class
_BEATS_AT_ONCE = 400
# Of each class, to a doubtful tachycardia. Fast sinus rhythm with bundle-branch block can pass for one.
_RESISTANCE = np.array([2, 1, 1, 1, 2])


@dataclass(frozen=True)
class Beats:
    """The time of each R peak in seconds, its class, and the probability of that class.

    N is a normal or bundle-branch-block beat, S supraventricular ectopic, V ventricular ectopic,
    F a fusion of V and N, and Q paced. Ventricular flutter and fibrillation have no beats to count:
    `fibrillation_s` holds the start and end of each such stretch.
    """

    time_s: Floats
    label: NDArray[np.str_]
    confidence: Floats = field(default_factory=lambda: np.empty(0))
    fibrillation_s: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def __len__(self) -> int:
        return len(self.time_s)

    def table(self) -> "pd.DataFrame":
        """A row for each beat: time_s, label and confidence."""
        import pandas as pd

        return pd.DataFrame({"time_s": self.time_s, "label": self.label}).assign(
            confidence=pd.Series(self.confidence)
        )


def find_beats(recording: Readable, *, classify: bool = True, networks: WaveNetworks | None = None) -> Beats:
    """Find every heartbeat, in any leads and at any length.

    Args:
        recording: A recording or a file.
        classify: Name each beat's AAMI class. Without, labels are "".
        networks: Those that a saved model kept. By default, the shipped ones.

    Example:
        >>> import fewbeat
        >>> beats = find_beats(fewbeat.simulate("ventricular-bigeminy").recording)
        >>> "".join(beats.table()["label"][:4]) in ("NVNV", "VNVN")
        True
    """
    ecg, edges_s = ReadOptions().read(recording), list[float]()
    networks = networks or WaveNetworks.shipped()

    def noting_fibrillation(blocks: Iterable[tuple[Part, Floats]]) -> Iterator[Part]:
        for part, fibrillation_s in blocks:
            for edge_s in fibrillation_s.ravel().tolist():
                if edges_s and edges_s[-1] == edge_s:  # it goes on in this block
                    edges_s.pop()
                else:
                    edges_s.append(edge_s)
            yield part

    found = noting_fibrillation(detect(ecg, networks.detector, networks.rhythm))
    if classify:
        parts = list(name_beats(found, networks.classifier))
    else:
        parts = [Beats(part.time_s, np.full(len(part), ""), np.full(len(part), np.nan)) for part in found]
    parts.append(Beats(np.empty(0), CLASSES[:0]))
    columns = ((part.time_s, part.label, part.confidence) for part in parts)
    time_s, label, confidence = map(np.concatenate, zip(*columns, strict=True))
    return Beats(time_s, label, confidence, np.reshape(edges_s, (-1, 2)))


def name_beats(found: Iterable[Detections], classifier: Callable[..., Floats]) -> Iterator[Beats]:
    for beats, wanted in in_context(found):
        probabilities = class_probabilities(beats, classifier)[wanted]
        yield Beats(beats.time_s[wanted], CLASSES[probabilities.argmax(axis=1)], probabilities.max(axis=1))


def in_context(found: Iterable[Detections]) -> Iterator[tuple[Detections, slice]]:
    """A stream of beats in pieces that overlap by CONTEXT, and the part of each that is its own."""
    waiting, done = None, 0
    for part in found:
        waiting = part if waiting is None else waiting + part
        while len(waiting) >= done + _BEATS_AT_ONCE + CONTEXT:
            stop = done + _BEATS_AT_ONCE
            yield waiting[: stop + CONTEXT], slice(done, stop)
            waiting, done = waiting[stop - CONTEXT :], CONTEXT
    if waiting:
        yield waiting, slice(done, None)


def class_probabilities(beats: Detections, classifier: Callable[..., Floats]) -> Floats:
    """(beats, CLASSES). A ventricular tachycardia leaves no usual beat to compare with, so it overrules."""
    shapes = beats.shape[:, SHAPE_REACH - SEEN_REACH : SHAPE_REACH + SEEN_REACH]
    logits = classifier(*(values[None].astype(np.float32) for values in (shapes, beats.cycle_s, beats.lead)))
    odds = np.exp(logits[0] - logits[0].max(axis=1, keepdims=True))
    probabilities: Floats = (
        odds / odds.sum(axis=1, keepdims=True) * (1 - beats.ventricular[:, None] ** _RESISTANCE)
    )
    probabilities[:, CLASSES == "V"] += 1 - probabilities.sum(axis=1, keepdims=True)
    return probabilities
