"""What a model says of each record in a folder."""

from dataclasses import dataclass

import numpy as np

from fewbeat.arrays import Bools, Floats, Ints
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.classifier import NO_CLASS, decide, probabilities
from fewbeat.io.labels import NONE
from fewbeat.teaching.episodes import Episode, find_stretches, record_log_odds
from fewbeat.teaching.model import Model


@dataclass(frozen=True)
class Predictions:
    """One row for each of the folder's records. Scores are NaN for a record with no usable signal."""

    classes: list[str]
    scores: Floats  # (records, classes) log-odds; for a number, one column of values
    choice: Ints  # a position in `classes`, or NO_CLASS
    confidence: Floats
    present: Bools  # (records, classes): the independent yes or no
    piece_scores: Floats  # the same as `scores`, for each of the folder's pieces
    episodes: list[Episode]  # in long recordings

    @property
    def labels(self) -> list[str]:
        names = [*self.classes, NONE]
        return [names[choice] for choice in self.choice]


def predict_folder(model: Model, folder: EmbeddedFolder) -> Predictions:
    piece_scores = model.scores(folder.embeddings)
    scores = piece_scores[folder.first_piece[:-1]]
    episodes: list[Episode] = []
    long_rows = [int(row) for row in folder.long_rows if folder.usable[folder.pieces(row)].any()]
    for row in long_rows:
        own = piece_scores[folder.pieces(row)]
        if model.classes:
            episodes += _episodes(row, own, folder.spans[folder.pieces(row)], model)
        whole = model.closed or not model.classes
        scores[row] = np.nanmean(own, axis=0) if whole else [record_log_odds(column) for column in own.T]
    usable = np.isfinite(scores[:, 0]) & bool(model.classes)
    choice, confidence = np.full(len(scores), NO_CLASS), np.full(len(scores), np.nan)
    choice[usable], confidence[usable] = decide(scores[usable], model.closed)
    columns = np.arange(len(model.classes))
    present = (scores[:, columns] > 0) | (choice[:, None] == columns)
    for episode in episodes:
        present[episode.row, model.classes.index(episode.label)] = True
    return Predictions(model.classes, scores, choice, confidence, present, piece_scores, episodes)


def _episodes(row: int, log_odds: Floats, spans: Floats, model: Model) -> list[Episode]:
    if model.closed:  # a class must then beat all the others together
        chances = probabilities(log_odds, closed=True)[:, :-1].clip(1e-9, 1 - 1e-9)
        log_odds = np.log(chances / (1 - chances))
    found = [
        Episode(
            row, name, float(spans[start, 0]), float(spans[stop - 1, 1]), _mean_chance(column[start:stop])
        )
        for name, column in zip(model.classes, log_odds.T, strict=True)
        for start, stop in find_stretches(column)
    ]
    return sorted(found, key=lambda episode: episode.start_s)


def _mean_chance(log_odds: Floats) -> float:
    return float(np.nanmean(0.5 + 0.5 * np.tanh(log_odds / 2)))
