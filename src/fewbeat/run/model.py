"""A taught model: an encoder, a head and the names of its classes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewbeat.core.arrays import Floats, Ints
from fewbeat.core.card import read_versioned
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import INDEPENDENT_LEADS
from fewbeat.core.parallel import map_in_threads
from fewbeat.encoder.background import background
from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.encoder.lead_sets import LeadSet, lead_sets_of
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.beat_head import BeatHead
from fewbeat.heads.classifier import NO_CLASS, Classifier, fit_classifier
from fewbeat.heads.kernel import evenly
from fewbeat.heads.ranking import MOST_IN_POPULATION
from fewbeat.heads.regressor import Regressor, fit_regressor
from fewbeat.heads.released import from_version_2
from fewbeat.heads.storage import from_tensors, to_tensors
from fewbeat.io.labels import NONE
from fewbeat.run.examples import Examples
from fewbeat.run.measured.focus import Focus

FORMAT_VERSION = 3
Task = Literal["classes", "number"]
_MODEL_FILE, _HEAD_FILE, _ENCODER_FOLDER = "model.json", "head.safetensors", "encoder"
_BEATS_FOLDER = "beats"
_ROWS_AT_ONCE = 2048
_MOST_UNLABELLED = 4000
_FEWEST_NUMBERS = 5
_SMALLEST_CODE = 10_000  # whole numbers this large are codes, such as SNOMED's


@dataclass(frozen=True)
class Model:
    encoder: SavedEncoder
    head: Classifier | Regressor | None  # None in a run that was explored, not taught
    classes: list[str]  # none for a regressor
    use_leads: Sequence[str] | None = None  # new files are cut to the leads that it was taught on
    # In a model of beats, for each class: 1 for a kind of beat, or how many in a row make a run.
    min_beats: Mapping[str, int] = field(default_factory=dict)
    beats: "Model | None" = None  # for the classes of beats, in a model that has classes of windows too
    lead_sets: Sequence[LeadSet] = ()  # of its examples
    event_costs: Sequence[float] = ()  # see clips.py. Without them, a clip is judged by its mean alone
    focus: Focus | None = None  # its columns follow the embedding in whatever is scored
    episode_margins: Sequence[float] = ()  # taken off each window's evidence for an episode

    @property
    def task(self) -> Task | Literal["none"]:
        return "none" if self.head is None else "number" if isinstance(self.head, Regressor) else "classes"

    @property
    def closed(self) -> bool:
        return isinstance(self.head, Classifier) and self.head.closed

    def require_taught(self) -> None:
        if self.head is None:
            raise FewbeatError(
                "This run has no classes: it was explored, not taught. Label some ECGs in fewbeat review."
            )

    def decide(self, scores: Floats) -> tuple[Ints, Floats]:
        """Each row's class and the chance that it is right: NO_CLASS and NaN where there can be none."""
        choice, confidence = np.full(len(scores), NO_CLASS), np.full(len(scores), np.nan)
        if isinstance(self.head, Classifier):
            usable = np.isfinite(scores[:, 0])
            choice[usable], confidence[usable] = self.head.decide(scores[usable])
        return choice, confidence

    def probabilities(self, scores: Floats) -> Floats:
        """(rows, classes + 1), adding up to 1: the last column is for none of the classes."""
        assert isinstance(self.head, Classifier)
        return self.head.probabilities(scores)

    def evidence(self, scores: Floats) -> Floats:
        """For each row and class, log-odds that are above 0 where the row would get the class."""
        assert isinstance(self.head, Classifier)
        odds = 1 / (1 / self.probabilities(scores)[:, :-1].clip(1e-9, 1 - 1e-9) - 1)
        evidence: Floats = np.maximum(np.log(odds * (1 / np.asarray(self.head.threshold) - 1)), scores)
        return evidence

    def scores(self, embeddings: Floats) -> Floats:
        """The log-odds of each class, or one column of values. NaN where the embedding is."""
        usable = np.isfinite(embeddings[:, 0])
        if self.head is None:
            return np.where(usable, 0, np.nan)[:, None]
        score = self.head.values if isinstance(self.head, Regressor) else self.head.log_odds
        scores = np.full((len(embeddings), max(1, len(self.classes))), np.nan)
        blocks = np.array_split(np.flatnonzero(usable), 1 + len(usable) // _ROWS_AT_ONCE)
        dtype = np.promote_types(embeddings.dtype, np.float32)
        scored = map_in_threads(lambda rows: score(embeddings[rows].astype(dtype, copy=False)), blocks)
        scores[usable] = np.concatenate(list(scored))
        return scores

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / _ENCODER_FOLDER)
        self._save_head(folder)
        if self.beats:
            (folder / _BEATS_FOLDER).mkdir()
            self.beats._save_head(folder / _BEATS_FOLDER)

    def _save_head(self, folder: Path) -> None:
        if self.head:
            (folder / _HEAD_FILE).write_bytes(save(to_tensors(self.head)))
        card = {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "classes": self.classes,
            "use_leads": self.use_leads,
            "lead_sets": self.lead_sets,
            "episode_margins": self.episode_margins,
            "event_costs": self.event_costs,
            "focus": self.focus and asdict(self.focus),
            "min_beats": self.min_beats,
            "has_beats": self.beats is not None,
        }
        (folder / _MODEL_FILE).write_text(json.dumps(card, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: Path, encoder: SavedEncoder | None = None) -> Self:
        """From a run's folder, or from its `model` folder alone."""
        folder = path / "model" if (path / "model").is_dir() else path
        if not (folder / _MODEL_FILE).exists():
            raise FewbeatError(f"{path} is not a run. Give the folder that fewbeat teach wrote with -o.")
        card = read_versioned(folder / _MODEL_FILE, FORMAT_VERSION, oldest=2)
        try:
            encoder, min_beats = (
                encoder or SavedEncoder.open(folder / _ENCODER_FOLDER),
                card.get("min_beats", {}),
            )
            if card["task"] == "none":
                return cls(encoder, None, [], card["use_leads"])
            tensors = load_file(folder / _HEAD_FILE)
            if card["format_version"] == 2:
                tensors = from_version_2(tensors)
            head = (
                from_tensors(Regressor, tensors)
                if card["task"] == "number"
                else from_tensors(BeatHead if min_beats else Classifier, tensors)
            )
            beats = cls.load(folder / _BEATS_FOLDER, encoder) if card.get("has_beats") else None
            leads = [tuple(own) for own in card.get("lead_sets", [])]
            costs, margins = card.get("event_costs", ()), card.get("episode_margins", ())
            focus = Focus(**card["focus"]) if card.get("focus") else None
            return cls(
                encoder,
                head,
                card["classes"],
                card["use_leads"],
                min_beats,
                beats,
                leads,
                costs,
                focus,
                margins,
            )
        except (SafetensorError, OSError, KeyError, TypeError) as error:
            raise FewbeatError(
                f"The model in {folder} is damaged ({error}). Restore it or teach it again."
            ) from error


def fit_model(
    encoder: SavedEncoder,
    examples: Examples,
    folder: EmbeddedFolder,
    closed: bool,
    task: Task,
    focus: Focus | None = None,
) -> Model:
    """With a `focus`, the examples and the folder have its columns."""
    leads = lead_sets_of(folder, {item.row for item in examples.items})
    if task == "number":
        regressor = fit_regressor(examples.embeddings, numbers(examples), examples.groups)[0]
        return Model(encoder, regressor, [], lead_sets=leads)
    if closed and any(NONE in item.labels for item in examples.items):
        raise FewbeatError(
            "Some records are labelled none, but --closed says that every record has a class. "
            "Leave out --closed, or give those records a class."
        )
    pieces, usable = _unlabelled(folder, examples), np.flatnonzero(folder.usable)
    head = fit_classifier(
        examples.embeddings,
        examples.members,
        examples.groups,
        folder.features(pieces[evenly(len(pieces), _MOST_UNLABELLED)]).astype(
            examples.embeddings.dtype, copy=False
        ),
        closed,
        asked=examples.asked,
        known=examples.known,
        focus=focus.mask(examples.classes) if focus else None,
        folder_size=len(pieces),
        population=folder.embedded(usable[evenly(len(usable), MOST_IN_POPULATION)]),
        background=lambda: background(encoder, max(leads, key=len, default=INDEPENDENT_LEADS)),
    )
    return Model(encoder, head, examples.classes, lead_sets=leads, focus=focus)


def _unlabelled(folder: EmbeddedFolder, examples: Examples) -> Ints:
    """The usable pieces that are not examples."""
    unlabelled, is_long = folder.usable.copy(), set(folder.long_rows.tolist())
    unlabelled[folder.first_piece[[item.row for item in examples.items if item.row not in is_long]]] = False
    for row, start_s, end_s, _ in (item for item in examples.items if item.row in is_long):
        spans = folder.spans[folder.pieces(row)]
        unlabelled[folder.pieces(row)] &= (spans[:, 1] <= start_s) | (spans[:, 0] >= end_s)
    return np.flatnonzero(unlabelled)


def guess_task(labels: list[str]) -> Task:
    """Numbers are a quantity unless they look like codes: few, consecutive from 0 or 1, or very large."""
    values = sorted({as_number(label) for label in labels})
    if len(values) < _FEWEST_NUMBERS or not all(map(math.isfinite, values)):
        return "classes"
    if not all(value.is_integer() for value in values):
        return "number" if len(values) > min(20, len(labels) / 2) else "classes"
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1 and len(values) <= 20
    are_codes = counts_up or values[0] >= _SMALLEST_CODE or len(values) <= min(20, len(labels) / 2)
    return "classes" if are_codes else "number"


def numbers(examples: Examples) -> Floats:
    for item in examples.items:
        if len(item.labels) > 1 or not math.isfinite(as_number(item.labels[0])):
            raise FewbeatError(
                f"A record is labelled {' and '.join(item.labels)}, but one number is expected. "
                "Correct it, or pass --task classes."
            )
    if len(set(examples.groups)) < 2:
        raise FewbeatError("A number cannot be learned from one patient. Label more records.")
    return np.array([as_number(item.labels[0]) for item in examples.items])


def as_number(label: str) -> float:
    """NaN for text. A decimal comma is read as a point."""
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return math.nan
