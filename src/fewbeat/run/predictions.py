"""What a model says of each record in a folder."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.classifier import NO_CLASS
from fewbeat.io.labels import NONE, Label
from fewbeat.run.events.beat_classes import labels_for
from fewbeat.run.events.clips import with_events
from fewbeat.run.events.segments import (
    Segment,
    Track,
    beat_track,
    episode_margins,
    record_log_odds,
    window_track,
)
from fewbeat.run.model import Model


@dataclass(frozen=True)
class Predictions:
    """One row for each of the folder's records. Scores are NaN for a record with no usable signal."""

    classes: list[str]
    scores: Floats  # (records, classes) log-odds; for a number, one column of values
    choice: Ints  # a position in `classes`, or NO_CLASS
    confidence: Floats
    present: Bools  # (records, classes): the independent yes or no
    piece_scores: Floats  # the same as `scores`, for each of the folder's pieces
    called: Bools  # (pieces, classes) in a folder of beats: those that lie in a segment
    episodes: list[Segment]  # in long recordings: episodes, runs or beats
    counts: Floats  # (records, classes): how many of those. NaN for a record that is judged as a whole
    burdens: Floats  # their share of the usable time or, for a kind of beat, of the beats

    @property
    def labels(self) -> list[str]:
        names = [*self.classes, NONE]
        return [names[choice] for choice in self.choice]

    def joined(self, beats: Self) -> Self:
        """With the classes of beats after these. They name a record only where these do not."""
        takes = (self.choice == NO_CLASS) & (beats.choice != NO_CLASS)
        columns = ("scores", "present", "counts", "burdens")
        return replace(
            self,
            classes=self.classes + beats.classes,
            choice=np.where(takes, len(self.classes) + beats.choice, self.choice),
            confidence=np.where(takes, beats.confidence, self.confidence),
            episodes=sorted(self.episodes + beats.episodes, key=_place),
            **{name: np.hstack([getattr(self, name), getattr(beats, name)]) for name in columns},
        )


def predict_folder(
    model: Model, folder: EmbeddedFolder, labels: Sequence[Label] = (), rejections: Sequence[Label] = ()
) -> Predictions:
    """In long recordings, `labels` overrule the model, as does each of `rejections` for its class."""
    piece_scores = model.scores(folder.features())
    raised = with_events(piece_scores, model, folder)
    piece_scores = piece_scores if model.closed else raised  # a closed run names the prevailing class
    scores, columns = piece_scores[folder.first_piece[:-1]], np.arange(len(model.classes))
    choice, confidence = model.decide(scores)
    present = (raised[folder.first_piece[:-1]][:, columns] > 0) | (choice[:, None] == columns)
    counts, burdens = np.full((2, *present.shape), np.nan)
    called = np.zeros((len(piece_scores) * folder.of_beats, len(columns)), bool)
    episodes: list[Segment] = []
    labels_of, rejections_of = defaultdict(list), defaultdict(list)
    for label in rejections:
        rejections_of[label.record].append(label)
    for label in labels_for(labels, (model.beats or model).min_beats, folder.of_beats):
        labels_of[label.record].append(label)
    for row in folder.long_rows.tolist():
        if not folder.usable[folder.pieces(row)].any():
            continue
        own = piece_scores[folder.pieces(row)]
        scores[row] = np.nanmean(own, axis=0)
        if not model.classes:
            continue
        record = folder.records[row].record
        tracks, strongest = _tracks(model, folder, row, own, labels_of[record], rejections_of[record])
        found = [track.segments(row, name) for name, track in zip(model.classes, tracks, strict=True)]
        episodes += sorted((segment for each in found for segment in each), key=_place)
        counts[row], burdens[row] = list(map(len, found)), [track.burden for track in tracks]
        present[row] = counts[row] > 0
        if folder.of_beats:
            called[folder.pieces(row)] = np.column_stack([track.called for track in tracks])
        if model.closed:
            choice[row], confidence[row] = (each[0] for each in model.decide(scores[[row]]))
            present[row, choice[row]] = True
        else:  # the class of its strongest episode
            scores[row], best = strongest, int(np.where(present[row], strongest, -np.inf).argmax())
            choice[row] = best if present[row].any() else NO_CLASS
            agrees = (strongest.max() > 0) == present[row].any()
            confidence[row] = sigmoid(np.abs(strongest.max())) if agrees else 1.0
    return Predictions(
        model.classes, scores, choice, confidence, present, piece_scores, called, episodes, counts, burdens
    )


def _tracks(
    model: Model,
    folder: EmbeddedFolder,
    row: int,
    scores: Floats,
    labels: list[Label],
    rejections: list[Label],
) -> tuple[list[Track], Floats]:
    """For each class of a long recording: where it is, and the log-odds that it is anywhere."""
    tracks, strongest = [], []
    is_run = np.array([model.min_beats.get(name, 1) > 1 for name in model.classes])
    if folder.of_beats:
        evidence = _beat_evidence(scores, is_run, model.closed)
    else:
        evidence = model.evidence(scores) - episode_margins(model, len(scores))
    for name, own, scale in zip(model.classes, evidence.T, is_run, strict=True):
        rivals = {NONE, *np.array(model.classes)[is_run == scale].tolist()} - {name}
        # A class given to a whole recording says that it is there, but not where.
        yes = [label for label in labels if label.label == name and label.start_s is not None]
        no = [label for label in labels if label.label in rivals and (label.end_s or label.label == NONE)]
        no += [label for label in rejections if label.label == name]
        if folder.of_beats:
            track, best = beat_track(folder, row, own, model.min_beats[name], yes, no)
        else:
            track, best = window_track(folder.spans[folder.pieces(row)], own, yes, no), record_log_odds(own)
        tracks.append(track)
        strongest.append(best)
    return tracks, np.array(strongest)


def _beat_evidence(scores: Floats, is_run: Bools, closed: bool) -> Floats:
    """Above 0 for at most one kind of beat and one kind of run. If `closed`, every beat has a kind."""
    evidence = scores.copy()
    for column, scale in enumerate(is_run):
        rivals = scores[:, (is_run == scale) & (np.arange(len(is_run)) != column)]
        none = -math.inf if closed and rivals.size and not scale else 0
        evidence[:, column] -= rivals.max(axis=1, initial=none)
    return evidence


def _place(segment: Segment) -> tuple[int, float]:
    return segment.row, segment.start_s
