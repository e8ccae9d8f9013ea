"""Heads as named tensors, so that loading one runs no code."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import count
from typing import Any, TypeVar, get_args, get_origin

import numpy as np

from fewbeat.heads.beat_head import BeatHead
from fewbeat.heads.closed import ClosedHead
from fewbeat.heads.interface import Head
from fewbeat.heads.nearby import NearbyHead
from fewbeat.heads.open import OpenHead
from fewbeat.heads.stored.heads import CurvesHead, KernelHead, TablesHead
from fewbeat.heads.stored.version_2 import as_version_3

T = TypeVar("T")
Tensors = Mapping[str, np.ndarray]

# A kind's place is what is stored, so a new one goes last.
_KINDS: tuple[type[Head], ...] = (
    OpenHead,
    BeatHead,
    ClosedHead,
    NearbyHead,
    KernelHead,
    CurvesHead,
    TablesHead,
)
_RENAMED = {"coverage": "any_class_offset"}  # from a tensor's name in earlier models to its field's


def head_tensors(head: Head) -> dict[str, np.ndarray]:
    return {"kind": np.array(_KINDS.index(type(head))), **to_tensors(head)}


def load_head(tensors: Tensors, model_version: int, of_beats: bool) -> Head:
    """From the tensors of a model with this format version. From version 4 on, they name their kind."""
    tensors = {_RENAMED.get(name, name): tensor for name, tensor in tensors.items()}
    if model_version >= 4:
        return from_tensors(_KINDS[int(tensors["kind"])], tensors)
    if of_beats:
        return from_tensors(BeatHead, tensors)
    if model_version == 2:
        tensors = as_version_3(tensors)
    if _holds(tensors, "search"):
        return from_tensors(TablesHead, tensors)
    if _holds(tensors, "released"):
        return from_tensors(CurvesHead, tensors)
    return from_tensors(KernelHead, tensors)


def to_tensors(value: Any, name: str = "") -> dict[str, np.ndarray]:
    """Flatten nested dataclasses and tuples of arrays and numbers. A field that is None leaves no tensor."""
    if value is None:
        return {}
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple):
        parts = {str(place): part for place, part in enumerate(value)}
    else:
        return {name: np.array(value, order="C")}
    tensors: dict[str, np.ndarray] = {}
    for part_name, part in parts.items():
        tensors |= to_tensors(part, _joined(name, part_name))
    return tensors


def from_tensors(kind: type[T], tensors: Tensors, name: str = "") -> T:
    """The dataclass `kind`. Tensors for which it has no field are passed over."""
    values = {
        field.name: _value(field.type, tensors, _joined(name, field.name))
        for field in fields(kind)  # type: ignore[arg-type]
        if _holds(tensors, _joined(name, field.name))
    }
    return kind(**values)


def _value(annotation: Any, tensors: Tensors, name: str) -> Any:
    if name in tensors:
        return tensors[name] if tensors[name].ndim else tensors[name].item()
    if get_origin(annotation) is tuple:
        length = next(place for place in count() if not _holds(tensors, f"{name}.{place}"))
        return tuple(_value(get_args(annotation)[0], tensors, f"{name}.{place}") for place in range(length))
    kind: Any = annotation if is_dataclass(annotation) else get_args(annotation)[0]  # such as Novelty | None
    return from_tensors(kind, tensors, name)


def _holds(tensors: Tensors, name: str) -> bool:
    return name in tensors or any(key.startswith(f"{name}.") for key in tensors)


def _joined(name: str, part: str) -> str:
    return f"{name}.{part}" if name else part
