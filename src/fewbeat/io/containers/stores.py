"""The variables in NumPy, MATLAB and HDF5 files, by their paths. Large arrays stay on disk where they can."""

import io
import math
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers.archives import check_unpacked
from fewbeat.io.containers.matlab import check_tags
from fewbeat.io.drafts import temporary_folder
from fewbeat.io.source import MAX_LOADED_BYTES, MAX_STREAMED_BYTES, check_complete, check_size, read_bytes
from fewbeat.io.text import as_text

Variables = dict[str, Any]  # arrays and Stored

_NPY_HEADER_BYTES = 2**14
_SMALL_BYTES = 2**25
_MOST_DEPTH = 16


@dataclass(frozen=True)
class Stored:
    """An array on disk. Along each axis, `together` values cost little more to read than one."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Any], np.ndarray]
    together: tuple[int, ...] | None = None

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.read(index)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def whole(array: Any) -> np.ndarray:
    check_size(array.size * array.dtype.itemsize, MAX_LOADED_BYTES)
    return np.asarray(array[()])


def open_variables(path: Path) -> tuple[str, Variables]:
    """The name of the file's format, and its variables."""
    head, size = read_bytes(path, 0, 10), path.stat().st_size
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    if head.startswith(b"\x93NUMPY"):
        return "NumPy", dict(flatten("signal", _open_npy(path)))
    if head.startswith(b"PK"):
        return "NumPy", _Npz(path).variables()
    if head == b"MATLAB 7.3":
        return "MATLAB", _open_hdf5(path)
    if head.startswith(b"MATLAB") or (path.suffix.lower() == ".mat" and not head.startswith(b"\x89HDF")):
        return "MATLAB", _load_mat(path)
    if path.suffix.lower() in (".npy", ".npz") and not head.startswith(b"\x89HDF"):
        raise FewbeatError("is not a NumPy file. Save it with numpy.save or numpy.savez.")
    return "HDF5", _open_hdf5(path)


def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays in structures and cells, under paths such as `records/0/signal`."""
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == object:  # noqa: E721
        items = list(whole(value).ravel() if hasattr(value, "shape") else value)
        if all(map(np.isscalar, items)):
            value = np.array([as_text(item) if isinstance(item, bytes) else item for item in items])
        elif all(isinstance(item, Mapping) and all(map(np.isscalar, item.values())) for item in items):
            value = {key: [item.get(key, "") for item in items] for key in items[0]}  # one for each lead
        else:
            value = dict(enumerate(items))
    elif fields := getattr(getattr(value, "dtype", None), "names", None):
        table = whole(value)
        value = {field: table[field] for field in fields}
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from flatten(f"{name}/{key}".lstrip("/"), inner)
    else:
        yield name, value if isinstance(value, Stored) else np.asarray(value)


def _open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        shape, is_fortran, dtype, offset = _npy_header(file, path.stat().st_size)

    def read(index: Any) -> np.ndarray:
        # Mapped for one read only, or the pages of all reads would add up in memory.
        return np.array(np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran else "C")[index])

    outermost = len(shape) - 1 if is_fortran else 0
    return Stored(shape, dtype, read, tuple(1 if axis == outermost else n for axis, n in enumerate(shape)))


def _npy_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether it is in Fortran order, the type, and where the values start."""
    head = io.BytesIO(file.read(_NPY_HEADER_BYTES))  # so that a wrong length reserves no memory
    npy: Any = np.lib.format  # has no types
    read = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(head)
    if dtype.hasobject:
        raise FewbeatError("holds pickled objects, which fewbeat never loads. Save plain arrays of numbers.")
    check_complete(math.prod(shape) * dtype.itemsize, size - head.tell(), "bytes")
    return shape, is_fortran, dtype, head.tell()


class _Npz:
    """A small file is loaded. A large one's arrays are unpacked to the disk when they are first read."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._unpacked: dict[str, Stored] = {}

    def variables(self) -> Variables:
        arrays: Variables = {}
        with zipfile.ZipFile(self._path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_unpacked(size, self._path.stat().st_size)
            for member in archive.infolist():
                with archive.open(member) as file:
                    shape, _, dtype, _ = _npy_header(file, member.file_size)
                    file.seek(0)
                    name, stored = member.filename, Stored(shape, dtype, partial(self._read, member.filename))
                    arrays[name.removesuffix(".npy")] = np.load(file) if size <= _SMALL_BYTES else stored
        return dict(flatten("", arrays))

    def _read(self, name: str, index: Any) -> np.ndarray:
        with self._lock:
            if name not in self._unpacked:
                with zipfile.ZipFile(self._path) as archive:
                    self._unpacked[name] = _open_npy(Path(archive.extract(name, temporary_folder(self))))
        return self._unpacked[name][index]


def _load_mat(path: Path) -> Variables:
    from scipy.io import loadmat, whosmat

    check_size(path.stat().st_size, MAX_LOADED_BYTES, "Save it with save(..., '-v7.3').")
    check_size(sum(8 * math.prod(shape) for _, shape, _ in whosmat(path)), MAX_LOADED_BYTES)
    check_tags(path, MAX_LOADED_BYTES)
    loaded = loadmat(path, simplify_cells=True)
    return dict(flatten("", {name: value for name, value in loaded.items() if not name.startswith("__")}))


def _open_hdf5(path: Path) -> Variables:
    """An attribute counts as a variable below its owner. Nothing that lies in another file is read."""
    import h5py

    def read(name: str, order: int, index: Any) -> np.ndarray:
        with h5py.File(path) as file:  # not kept open, since its owner may want to write to it
            return np.asarray(file[name][index[::-1]]).T if order < 0 else np.asarray(file[name][index])

    def content(item: Any, depth: int = 0) -> Any:
        if item.id in seen or depth > _MOST_DEPTH:
            return {}
        if isinstance(item, h5py.Group):
            seen.add(item.id)
            names = [n for n in item if n[0] != "#" and isinstance(item.get(n, getlink=True), h5py.HardLink)]
            fields = {name: content(item[name], depth + 1) for name in names}
            # MATLAB stores an array of structures as a list for each field. Unlike cells, they have no class.
            if names and all(
                isinstance(fields[n], list) and not item[n].attrs.get("MATLAB_class") for n in names
            ):
                return [dict(zip(names, each, strict=True)) for each in zip(*fields.values(), strict=True)]
            return fields | attributes(item)
        if not isinstance(item, h5py.Dataset) or not item.size or item.external or item.is_virtual:
            return {}
        check_size(item.nbytes, MAX_STREAMED_BYTES, "Split it.")
        if h5py.check_ref_dtype(item.dtype):  # one of MATLAB's cells
            return [content(item.file[reference], depth + 1) for reference in whole(item).ravel()]
        if (kind := item.attrs.get("MATLAB_class")) == b"char":
            rows = ["".join(map(chr, row)) for row in whole(item).T]
            return rows[0] if len(rows) == 1 else rows
        order = -1 if kind else 1  # MATLAB stores its axes last to first
        chunks = item.chunks or (1, *item.shape[1:])
        stored = Stored(item.shape[::order], item.dtype, partial(read, item.name, order), chunks[::order])
        value = item[()].item() if item.size == 1 and item.shape and item.dtype.kind in "iuf" else stored
        return {"": value} | own if (own := attributes(item)) else value

    def attributes(item: Any) -> dict[str, Any]:
        return {name: item.attrs[name] for name in item.attrs if not name.startswith(("MATLAB_", "H5PATH"))}

    seen: set[Any] = set()
    with h5py.File(path) as file:
        tree = content(file)
    return {name.rstrip("/"): value for name, value in flatten("", tree)}
