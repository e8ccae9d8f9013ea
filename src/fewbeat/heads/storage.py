"""Heads as named tensors, so that loading one runs no code."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args

import numpy as np

T = TypeVar("T")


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
