"""What a model says of each record in a folder."""

from dataclasses import dataclass

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.classifier import NO_CLASS, Classifier
from fewbeat.io.labels import NONE
from fewbeat.run.model import Model
from fewbeat.run.segments import Segment, find_stretches, record_log_odds


@dataclass(frozen=True)
class Predictions:
    """One row for each of the folder's records. Scores are NaN for a record with no usable signal."""

    classes: list[str]
    scores: Floats  # (records, classes) log-odds; for a number, one column of values
    choice: Ints  # a position in `classes`, or NO_CLASS
    confidence: Floats
    present: Bools  # (records, classes): the independent yes or no
    piece_scores: Floats  # the same as `scores`, for each of the folder's pieces
    episodes: list[Segment]  # in long recordings

    @property
    def labels(self) -> list[str]:
        names = [*self.classes, NONE]
        return [names[choice] for choice in self.choice]


def predict_folder(model: Model, folder: EmbeddedFolder) -> Predictions:
    piece_scores = model.scores(folder.embeddings)
    scores = piece_scores[folder.first_piece[:-1]]
    choice, confidence = model.decide(scores)
    episodes: list[Segment] = []
    for row in folder.long_rows.tolist():
        own = piece_scores[folder.pieces(row)]
        if not folder.usable[folder.pieces(row)].any():
            continue
        if model.classes:
            episodes += _episodes(row, _evidence(own, model), folder.spans[folder.pieces(row)], model.classes)
        scores[row], choice[row], confidence[row] = _judge_long(own, model)
    columns = np.arange(len(model.classes))
    present = (scores[:, columns] > 0) | (choice[:, None] == columns)
    for episode in episodes:
        present[episode.row, model.classes.index(episode.label)] = True
    return Predictions(model.classes, scores, choice, confidence, present, piece_scores, episodes)


def _judge_long(window_scores: Floats, model: Model) -> tuple[Floats, int, float]:
    """A long recording has the class of its strongest episode. Closed, it has its prevailing class."""
    if model.closed or not model.classes:
        scores = np.nanmean(window_scores, axis=0)
        choice, confidence = model.decide(scores[None])
        return scores, choice[0], confidence[0]
    scores = np.array([record_log_odds(column) for column in _evidence(window_scores, model).T])
    return (
        scores,
        int(scores.argmax()) if scores.max() > 0 else NO_CLASS,
        float(sigmoid(np.abs(scores.max()))),
    )


def _evidence(window_scores: Floats, model: Model) -> Floats:
    """For each window and class, log-odds that are above 0 where the window alone would get the class."""
    chances = model.probabilities(window_scores)[:, :-1].clip(1e-9, 1 - 1e-9)
    assert isinstance(model.head, Classifier)
    bar = np.asarray(model.head.bar)
    evidence: Floats = np.maximum(np.log(chances / (1 - chances) * (1 - bar) / bar), window_scores)
    return evidence


def _episodes(row: int, evidence: Floats, spans: Floats, classes: list[str]) -> list[Segment]:
    found = [
        Segment(
            row,
            name,
            float(spans[start, 0]),
            float(spans[stop - 1, 1]),
            float(np.nanmean(sigmoid(own[start:stop]))),
        )
        for name, own in zip(classes, evidence.T, strict=True)
        for start, stop in find_stretches(own)
    ]
    return sorted(found, key=lambda episode: episode.start_s)
