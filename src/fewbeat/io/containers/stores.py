"""The variables in NumPy, MATLAB and HDF5 files, by their paths. Large arrays stay on disk where they can."""

import io
import math
import threading
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers.archives import check_method, check_unpacked
from fewbeat.io.containers.matlab import check_tags
from fewbeat.io.drafts import temporary_folder
from fewbeat.io.source import MAX_LOADED_BYTES, MAX_STREAMED_BYTES, check_complete, check_size, read_bytes
from fewbeat.io.text import as_text, listed

Variables = dict[str, Any]  # arrays and Stored

_NPY_HEADER_BYTES = 2**14
_SMALL_BYTES = 2**25
_PICKLES = (
    "pickled objects, which fewbeat never loads. Save texts with .astype(str), and pad records with NaN."
)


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


def open_variables(path: Path, wanted: Collection[str] = ()) -> tuple[str, Variables]:
    """The name of the file's format, and its variables. Pickles are passed over if others are `wanted`."""
    head, size = read_bytes(path, 0, 10), path.stat().st_size
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    if head.startswith(b"\x93NUMPY"):
        return "NumPy", dict(flatten("signal", _open_npy(path)))
    if head.startswith(b"PK"):
        return "NumPy", _Npz(path).variables(wanted)
    if head == b"MATLAB 7.3":
        return "MATLAB", _hdf5_variables(path)
    if head.startswith(b"MATLAB") or (path.suffix.lower() == ".mat" and not head.startswith(b"\x89HDF")):
        return "MATLAB", _load_mat(path)
    if path.suffix.lower() in (".npy", ".npz") and not head.startswith(b"\x89HDF"):
        raise FewbeatError("is not a NumPy file. Save it with numpy.save or numpy.savez.")
    return "HDF5", _hdf5_variables(path)


def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays in structures and cells, under paths such as `records/0/signal`."""
    dtype = getattr(value, "dtype", None)
    if isinstance(value, list | tuple):
        value = _from_cells(list(value))
    elif dtype is not None and dtype.kind == "O":
        value = _from_cells(list(whole(value).ravel()))
    elif dtype is not None and dtype.names:
        table = whole(value)
        value = {field: table[field] for field in dtype.names}
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from flatten(f"{name}/{key}".lstrip("/"), inner)
    else:
        yield name, value if isinstance(value, Stored) else np.asarray(value)


def _from_cells(cells: list[Any]) -> Any:
    """Single values become one array, and structures of single values an array for each field."""
    if all(map(np.isscalar, cells)):
        return np.array([as_text(cell) if isinstance(cell, bytes) else cell for cell in cells])
    if all(isinstance(cell, Mapping) and all(map(np.isscalar, cell.values())) for cell in cells):
        return {field: [cell.get(field, "") for cell in cells] for field in cells[0]}
    return dict(enumerate(cells))


def _open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        shape, is_fortran, dtype, offset = _npy_header(file, path.stat().st_size)
    if dtype.hasobject:
        raise FewbeatError(f"holds {_PICKLES}")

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
    if not dtype.hasobject:
        check_complete(math.prod(shape) * dtype.itemsize, size - head.tell(), "bytes")
    return shape, is_fortran, dtype, head.tell()


class _Npz:
    """A small file is loaded. A large one's arrays are unpacked to the disk when they are first read."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._unpacked: dict[str, Stored] = {}

    def variables(self, wanted: Collection[str]) -> Variables:
        arrays: Variables = {}
        with zipfile.ZipFile(self._path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_unpacked(size, self._path.stat().st_size)
            for member in archive.infolist():
                check_method(member)
                with archive.open(member) as file:
                    shape, _, dtype, _ = _npy_header(file, member.file_size)
                    file.seek(0)
                    name = member.filename.removesuffix(".npy")
                    if dtype.hasobject and (not wanted or name in wanted):
                        raise FewbeatError(
                            f"holds {listed([name])} as {_PICKLES} "
                            "Or leave it out, by naming the ECGs' arrays with --variables."
                        )
                    if dtype.hasobject:
                        arrays[name] = np.empty(0)
                    elif size <= _SMALL_BYTES:
                        arrays[name] = np.load(file)
                    else:
                        arrays[name] = Stored(shape, dtype, partial(self._read, member.filename))
        return dict(flatten("", arrays))

    def _read(self, name: str, index: Any) -> np.ndarray:
        with self._lock:
            if name not in self._unpacked:
                with zipfile.ZipFile(self._path) as archive:
                    self._unpacked[name] = _open_npy(Path(archive.extract(name, temporary_folder(self))))
        return self._unpacked[name][index]


def _hdf5_variables(path: Path) -> Variables:
    from fewbeat.io.containers.hdf5 import read_tree

    return {name.rstrip("/"): value for name, value in flatten("", read_tree(path))}


def _load_mat(path: Path) -> Variables:
    from scipy.io import loadmat, whosmat

    check_size(path.stat().st_size, MAX_LOADED_BYTES, "Save it with save(..., '-v7.3').")
    check_size(sum(8 * math.prod(shape) for _, shape, _ in whosmat(path)), MAX_LOADED_BYTES)
    check_tags(path, MAX_LOADED_BYTES)
    loaded = loadmat(path, simplify_cells=True)
    return dict(flatten("", {name: value for name, value in loaded.items() if not name.startswith("__")}))
