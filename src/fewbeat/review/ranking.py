"""One fit of the model, with everything that the page asks of it worked out beforehand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.report.examples import Judged, judge_examples
from fewbeat.run.examples import Example
from fewbeat.run.review import queues
from fewbeat.run.review.audit import model_mark
from fewbeat.run.review.targets import found_besides
from fewbeat.run.run import Run


@dataclass(frozen=True)
class Ranking:
    run: Run
    mark: str
    judged: Judged
    informative: Floats  # a priority for each piece
    unlike: Floats
    found: dict[str, int]

    @classmethod
    def of(cls, run: Run) -> Self:
        folder, predictions = run.folder, run.predictions
        farness = queues.unlike(folder.embeddings, run.examples.embeddings)
        # Noise is unlike everything, and would fill that queue.
        is_flagged = np.array([info.quality != "ok" for info in folder.records])[folder.owner]
        unlike = farness - is_flagged * np.nanmax(farness)
        informative = queues.informative(run.model.probabilities(predictions.piece_scores))
        return cls(run, model_mark(run), judge_examples(run), informative, unlike, found_besides(run))

    def likeliest(self, label: str) -> Floats:
        model = self.run.model
        return queues.likeliest(self.run.predictions.piece_scores, model.classes.index(label), model.closed)

    def probabilities(self, pieces: slice) -> Floats:
        """(pieces, classes)."""
        return self.run.model.probabilities(self.run.predictions.piece_scores[pieces])[:, :-1]

    def nearest_example(self, embedding: Floats, label: str | None, apart_from: int) -> Example | None:
        """Of the class if one is named, and from another record than `apart_from` where there is one."""
        examples = self.run.examples
        if not np.isfinite(embedding[0]):
            return None
        is_other = np.array([item.row != apart_from for item in examples.items])
        is_wanted = np.array([label in item.labels for item in examples.items])
        order = np.lexsort((queues.like(examples.embeddings, embedding), is_wanted, is_other))
        return examples.items[int(order[-1])]
