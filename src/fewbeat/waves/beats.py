"""Finding every heartbeat and naming its AAMI class."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewbeat.core.arrays import Bools, Floats
from fewbeat.io import ReadOptions
from fewbeat.io.reading import Readable
from fewbeat.waves.classes import CLASSES, OUTCOMES, in_context, outcome_probabilities
from fewbeat.waves.detection import BlockResult, Detections, detect
from fewbeat.waves.networks import SavedNetwork, WaveNetworks

if TYPE_CHECKING:
    import pandas as pd

_LABEL_OF_OUTCOME = np.array([*CLASSES, "Q"])  # AAMI's Q also holds what cannot be classified


@dataclass(frozen=True)
class Beats:
    """The time of each R peak in seconds, its class, and the probability of that class.

    N is a normal or bundle-branch-block beat, S supraventricular ectopic, V ventricular ectopic,
    F a fusion of V and N, and Q paced or unclassifiable. `artefact` marks the Q that cannot be told
    from noise, and so may be no beats at all. Ventricular flutter and fibrillation have no beats
    to count: `fibrillation_s` holds the start and end of each such stretch.
    """

    time_s: Floats
    label: NDArray[np.str_]
    confidence: Floats = field(default_factory=lambda: np.empty(0))
    fibrillation_s: Floats = field(default_factory=lambda: np.empty((0, 2)))
    artefact: Bools = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        if not len(self.artefact):
            object.__setattr__(self, "artefact", np.zeros(len(self.time_s), bool))

    def __len__(self) -> int:
        return len(self.time_s)

    def table(self) -> "pd.DataFrame":
        """A row for each beat: time_s, label, confidence and artefact."""
        import pandas as pd

        table = pd.DataFrame({"time_s": self.time_s, "label": self.label})
        return table.assign(confidence=pd.Series(self.confidence), artefact=self.artefact)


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
    networks = networks or WaveNetworks.shipped()
    results = detect(ReadOptions().read(recording), networks.detector, networks.rhythm)
    fibrillation_s: list[list[float]] = []
    found = _noting_fibrillation(results, fibrillation_s)
    batches = list(_named(found, networks.classifier) if classify else map(_unnamed, found))
    batches.append(Beats(np.empty(0), CLASSES[:0]))  # there may be no other
    return Beats(
        time_s=np.concatenate([batch.time_s for batch in batches]),
        label=np.concatenate([batch.label for batch in batches]),
        confidence=np.concatenate([batch.confidence for batch in batches]),
        fibrillation_s=np.reshape(fibrillation_s, (-1, 2)),
        artefact=np.concatenate([batch.artefact for batch in batches]),
    )


def _noting_fibrillation(
    results: Iterable[BlockResult], stretches_s: list[list[float]]
) -> Iterator[Detections]:
    """Each block's beats. Its fibrillation is added to `stretches_s`, joined to that of the block before."""
    for result in results:
        for start_s, end_s in result.fibrillation_s.tolist():
            if stretches_s and stretches_s[-1][1] == start_s:
                stretches_s[-1][1] = end_s
            else:
                stretches_s.append([start_s, end_s])
        yield result.beats


def _named(found: Iterable[Detections], classifier: SavedNetwork) -> Iterator[Beats]:
    for beats, rows in in_context(found):
        probabilities = outcome_probabilities(beats, classifier)[rows]
        outcome = probabilities.argmax(axis=1)
        yield Beats(
            time_s=beats.time_s[rows],
            label=_LABEL_OF_OUTCOME[outcome],
            confidence=probabilities.max(axis=1),
            artefact=OUTCOMES[outcome] == "artefact",
        )


def _unnamed(beats: Detections) -> Beats:
    return Beats(beats.time_s, np.full(len(beats), ""), np.full(len(beats), np.nan))
