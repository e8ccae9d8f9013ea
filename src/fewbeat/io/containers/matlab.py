"""Checking a MATLAB 5 file before SciPy reads it, since a damaged tag crashes the process there."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from fewbeat.core.errors import FewbeatError

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_PARTS = {4: 4, 5: 6} | dict.fromkeys(range(6, 16), 4)  # by class: flags, shape, name, then the values
_OPAQUE = 17  # the class of strings, tables and other objects, which state no shape
_COMPLEX = 0x800
_DAMAGED = "is a damaged MATLAB file. Copy or export it again."


def check_tags(path: Path, most_bytes: int) -> None:
    """Every array must hold as many parts as its class says, each of a type of value."""
    data = memoryview(path.read_bytes())
    if 0 in data[:4]:  # version 4, which has no tags
        return
    order = "<" if bytes(data[126:_HEADER_BYTES]) == b"IM" else ">"

    _check_elements(data[_HEADER_BYTES:], order, most_bytes)


def _check_elements(data: memoryview, order: str, most_bytes: int) -> None:
    for kind, body in _elements(data, order):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, most_bytes)
            _check_elements(memoryview(unpacked), order, most_bytes)
        elif kind == _MATRIX and body:
            _check_matrix(body, order, most_bytes)


def _check_matrix(body: memoryview, order: str, most_bytes: int) -> None:
    _, flags_bytes, flags, _, shape_type, shape_bytes = struct.unpack_from(f"{order}6I", body)
    array_class = flags & 0xFF
    has_shape = shape_bytes >= 4 or shape_type >> 16
    if flags_bytes != 8 or not (has_shape or array_class == _OPAQUE):
        raise FewbeatError(_DAMAGED)
    if array_class not in _PARTS:  # a cell or a structure, which holds other arrays
        _check_elements(body, order, most_bytes)
        return
    kinds = [kind for kind, _ in _elements(body, order)]
    n_parts = _PARTS[array_class] + bool(flags & _COMPLEX)
    if len(kinds) != n_parts or not _VALUE_TYPES.issuperset(kinds):
        raise FewbeatError(_DAMAGED)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # a small element, whose values lie within its tag
            kind, size = kind & 0xFFFF, 0
        yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
