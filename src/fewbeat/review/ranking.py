"""One fit of the model, and what the page asks of it."""

from functools import cached_property
from itertools import compress

import numpy as np

from fewbeat.core.arrays import Bools, Floats
from fewbeat.encoder.embed import mean_embedding
from fewbeat.heads.classifier import Classifier
from fewbeat.heads.grouping import measure_oddness
from fewbeat.run.examples import Example
from fewbeat.run.review import queues
from fewbeat.run.review.audit import model_mark
from fewbeat.run.review.targets import Target, called_pieces, pieces_of
from fewbeat.run.run import Run

_MOST_RANGES = 60
_PATIENCE, _LITTLE = 20, 0.1  # fits, and the share of a count by which they must move its range to matter

Range = tuple[int, int, int]  # of a class's count: low, high and likeliest


class Part:
    """The classes of one resolution: those of windows, or those of beats. Its arrays are over its pieces."""

    def __init__(self, run: Run) -> None:
        self.run, self.folder, self.classes = run, run.folder, run.model.classes
        self.is_of_beats = bool(run.model.min_beats)
        self.scores = run.predictions.piece_scores

    @cached_property
    def probabilities(self) -> Floats:
        """(pieces, classes)."""
        return self.run.model.probabilities(self.scores)[:, :-1] if self.classes else self.scores[:, :0]

    @cached_property
    def called(self) -> dict[str, Bools]:
        return {label: called_pieces(self.run, label) for label in self.classes}

    @cached_property
    def edge(self) -> Floats:
        probabilities = self.run.model.probabilities(self.scores)
        return queues.edge(probabilities, self.folder.embeddings, self.run.examples.embeddings)

    @cached_property
    def unlike(self) -> Floats:
        """Unlike the examples or, before there are any, unlike the rest of the folder."""
        folder = self.folder
        if self.classes:
            farness = queues.unlike(folder.embeddings, self.run.examples.embeddings)
        else:
            farness, usable = np.zeros(len(folder.usable)), folder.usable
            patients = self.run.patients[folder.owner[usable]]
            farness[usable] = np.nan_to_num(measure_oddness(folder.embedded(usable), patients))
        # Noise is unlike everything, and would fill that queue.
        is_flagged = np.array([info.quality != "ok" for info in folder.records])[folder.owner]
        priority: Floats = farness - is_flagged * np.nanmax(farness)
        return priority

    def count(self, label: str) -> int:
        """The records with `is_<class>`; or the beats or runs found."""
        found = self.run.predictions
        counts = found.counts if self.is_of_beats else found.present
        return int(np.nansum(counts[:, self.classes.index(label)]))

    def likeliest(self, label: str) -> Floats:
        return queues.likeliest(self.scores, self.classes.index(label), self.run.model.closed)

    def pieces(self, target: Target) -> slice:
        return pieces_of(self.folder, self.folder.row_of[target.record], target.start_s, target.end_s)

    def embedding(self, target: Target) -> Floats:
        return mean_embedding(self.folder.embedded(self.pieces(target)))

    def nearest_example(self, target: Target, label: str | None) -> Example | None:
        """Of the class if one is named, and from another record where there is one."""
        examples, embedding = self.run.examples, self.embedding(target)
        if not examples.items or not np.isfinite(embedding[0]):
            return None
        row = self.folder.row_of[target.record]
        is_other = np.array([item.row != row for item in examples.items])
        is_wanted = np.array([label in item.labels for item in examples.items])
        order = np.lexsort((queues.like(examples.embeddings, embedding), is_wanted, is_other))
        return examples.items[int(order[-1])]


class Ranking:
    def __init__(self, run: Run, earlier: "Ranking | None" = None) -> None:
        self.run, self.parts = run, [Part(part) for part in run.parts]
        self.classes = [label for part in self.parts for label in part.classes]
        self.ranges: dict[str, list[Range]] = {}  # after each fit
        self.settled: set[str] = set()
        for part in self.parts:
            head = part.run.model.head
            if isinstance(head, Classifier) and head.prevalence is not None and head.settled is not None:
                counts = (head.prevalence * part.folder.usable.sum()).round().astype(int).tolist()
                for label, (low, middle, high) in zip(part.classes, counts, strict=True):
                    before = earlier.ranges.get(label, []) if earlier else []
                    self.ranges[label] = [*before[-_MOST_RANGES:], (low, high, middle)]
                self.settled.update(compress(part.classes, head.settled))
        self.settled.update(label for label, own in self.ranges.items() if _is_at_rest(own))
        self.found = {label: self.part(label).count(label) for label in self.classes}

    @cached_property
    def mark(self) -> str:
        return model_mark(self.run)

    def part(self, label: str | None) -> Part:
        return next((part for part in self.parts if label in part.classes), self.parts[0])

    def part_for(self, target: Target) -> Part:
        return self.parts[-1 if target.is_brief else 0]


def _is_at_rest(ranges: list[Range]) -> bool:
    """The last answers have hardly moved either end."""
    recent = np.array(ranges[-_PATIENCE - 1 :])
    return len(recent) > _PATIENCE and bool(np.ptp(recent, axis=0).max() <= _LITTLE * recent[-1, 2])
