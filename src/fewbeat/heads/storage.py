"""Heads as named tensors, so that loading one runs no code."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args

import numpy as np

from fewbeat.heads.beat_head import BeatHead
from fewbeat.heads.classifier import Classifier
from fewbeat.heads.interface import Head
from fewbeat.heads.released import from_version_2

T = TypeVar("T")
_KINDS: tuple[type[Head], ...] = (Classifier, BeatHead)  # a kind's place is stored: only append


def head_tensors(head: Head) -> dict[str, np.ndarray]:
    return {"kind": np.array(_KINDS.index(type(head))), **to_tensors(head)}


def load_head(
    tensors: Mapping[str, np.ndarray], model_version: int, of_beats: bool, focus_columns: int
) -> Head:
    """From the tensors of a model with this format version. From version 4 on, they name their kind."""
    if model_version >= 4:
        return from_tensors(_KINDS[int(tensors["kind"])], tensors)
    if model_version == 2:
        tensors = from_version_2(tensors)
    return from_tensors(BeatHead if of_beats else Classifier, tensors)


def to_tensors(value: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """Flatten nested dataclasses of arrays and numbers. A field that is None leaves no tensor."""
    if value is None:
        return {}
    if not is_dataclass(value):
        return {prefix[:-1]: np.array(value, order="C")}
    parts = (to_tensors(getattr(value, field.name), f"{prefix}{field.name}.") for field in fields(value))
    return {name: tensor for part in parts for name, tensor in part.items()}


def from_tensors(kind: type[T], tensors: Mapping[str, np.ndarray], prefix: str = "") -> T:
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        name = prefix + field.name
        nested = [
            each
            for each in (field.type, *get_args(field.type))
            if isinstance(each, type) and is_dataclass(each)
        ]
        if name in tensors:
            values[field.name] = tensors[name] if tensors[name].ndim else tensors[name].item()
        elif nested and any(key.startswith(f"{name}.") for key in tensors):
            values[field.name] = from_tensors(nested[0], tensors, f"{name}.")
    return kind(**values)
