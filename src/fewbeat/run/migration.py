"""Opening a run whose run.json has format version 1 or 2."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np

from fewbeat.io.labels import COLUMNS, Label
from fewbeat.pipeline.dataset import Dataset
from fewbeat.pipeline.labels import LabelRows, LabelSet
from fewbeat.pipeline.model import Model
from fewbeat.pipeline.parts.beat_classes import BeatClasses
from fewbeat.pipeline.parts.window_classes import WindowClasses
from fewbeat.pipeline.patients import named_patients
from fewbeat.pipeline.predictions import predict
from fewbeat.pipeline.targets import Stretch
from fewbeat.pipeline.units import Beats, Excerpt, Windows
from fewbeat.run.run import Run

Arrays = dict[str, np.ndarray]


def run_before_3(state: dict[str, Any], arrays: Arrays, dataset: Dataset, model: Model) -> Run:
    """`dataset` has the records, but no units yet."""
    rows = LabelRows(_rows(state["labels"]), _rows(state.get("rejections", [])), kinds=model.kinds)
    labels = rows.meaning()
    dataset = replace(dataset, patient_names=named_patients(rows.labels, dataset.metadata))
    if model.parts and isinstance(model.parts[0], BeatClasses):
        dataset = replace(dataset, beats=_beats(arrays, ""))
    else:
        beats = _beats(arrays, "beats.") if "beats.spans" in arrays else None
        dataset = replace(dataset, windows=_windows(state, arrays, model), beats=beats)
    return Run.of(dataset, labels, replace(model, identity=_identity(model, dataset, rows, labels)))


def _rows(stored: list[dict[str, Any]]) -> list[Label]:
    return [Label(*(fields[column] for column in COLUMNS)) for fields in stored]


def _beats(arrays: Arrays, prefix: str) -> Beats:
    return Beats(*(arrays[prefix + name] for name in ("first_piece", "spans", "embeddings")))


def _windows(state: dict[str, Any], arrays: Arrays, model: Model) -> Windows:
    """Excerpts were stored among the examples' embeddings, and a focus as its normal scores."""
    first, spans = arrays["first_piece"], arrays["spans"]
    windows = Windows(first, spans, arrays["embeddings"], model.encoder.card.window_s)
    excerpts = {
        Stretch(row, start_s, end_s): Excerpt(embedding, {})
        for (row, start_s, end_s, _), embedding in zip(state["examples"], arrays["examples"], strict=True)
        if not (spans[windows.of(row)] == (start_s, end_s)).all(axis=1).any()
    }
    windows = replace(windows, excerpts=excerpts)
    if "clip_of" in arrays:
        windows = replace(windows, clip_parts=arrays["clip_windows"], clip_of=arrays["clip_of"])
    for part in model.parts:
        if isinstance(part, WindowClasses) and part.scale.regions:
            windows = replace(windows, regions=part.scale.values(arrays["focus"]))
    return windows


def _identity(model: Model, dataset: Dataset, rows: LabelRows, labels: LabelSet) -> str:
    """The hash by which its stored evaluations name their model."""
    if not model.parts:
        return ""
    part = model.parts[0]
    is_tracked = part.units(dataset).is_tracked
    of_long_recordings = [
        verdict
        for record, row in dataset.row_of.items()
        if is_tracked[row]
        for verdict in labels.by_record.get(record, ())
    ]
    calls = predict(replace(model, parts=[part]), dataset, LabelSet(of_long_recordings)).records
    said = sorted(repr((label.record, label.label, label.start_s, label.end_s)) for label in rows.labels)
    return sha256(model.encoder.digest + repr(said).encode() + calls.present.tobytes()).hexdigest()[:16]
