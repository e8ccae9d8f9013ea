"""HDF5 and MATLAB 7.3 files, as a tree of variables. Nothing that lies in another file is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fewbeat.core.errors import FewbeatError
from fewbeat.io.containers.stores import Stored, whole
from fewbeat.io.source import MAX_STREAMED_BYTES, check_size
from fewbeat.io.text import as_text

_MOST_DEPTH = 16
_NOTHING = np.empty(0)  # in place of what is empty or cannot be read, so that it is still named
_FILTERS = {307: "bzip2", 32001: "Blosc", 32004: "LZ4", 32008: "bitshuffle", 32015: "zstd", 32026: "Blosc2"}


def read_tree(path: Path) -> Any:
    """Groups are mappings and cells are lists. An array with attributes is a mapping, with itself at ""."""
    with _opened(path) as file:
        return _Tree(path).content(file, 0)


class _Tree:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: set[Any] = set()

    def content(self, item: Any, depth: int) -> Any:
        if item.id in self._seen or depth > _MOST_DEPTH:
            return {}
        if isinstance(item, h5py.Group):
            self._seen.add(item.id)
            return self._group(item, depth)
        try:
            return self._dataset(item, depth) if isinstance(item, h5py.Dataset) else {}
        except TypeError:  # a type that NumPy does not have
            return _NOTHING

    def _group(self, group: Any, depth: int) -> Any:
        fields = {}
        for name in group:
            if name not in ("#refs#", "#subsystem#"):  # where MATLAB keeps the contents of cells and objects
                is_here = isinstance(group.get(name, getlink=True), h5py.HardLink)
                fields[as_text(name)] = self.content(group[name], depth + 1) if is_here else _NOTHING
        # MATLAB stores an array of structures as a list for each field. Unlike cells, they have no class.
        are_lists = fields and all(isinstance(value, list) for value in fields.values())
        if are_lists and not any("MATLAB_class" in group[name].attrs for name in fields):
            return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
        return _attributes(group) | fields

    def _dataset(self, dataset: Any, depth: int) -> Any:
        matlab_class = as_text(dataset.attrs.get("MATLAB_class"))
        if dataset.attrs.get("MATLAB_empty"):  # it holds its shape, in place of values
            return "" if matlab_class == "char" else _NOTHING
        if not dataset.size or dataset.external or dataset.is_virtual:
            return _NOTHING
        check_size(dataset.nbytes, MAX_STREAMED_BYTES, "Split it.")
        if h5py.check_ref_dtype(dataset.dtype):  # one of MATLAB's cells
            references = whole(dataset).ravel()
            return [self.content(dataset.file[cell], depth + 1) if cell else _NOTHING for cell in references]
        if matlab_class == "char":
            rows = ["".join(map(chr, row)) for row in np.atleast_2d(whole(dataset).T)]
            return rows[0] if len(rows) == 1 else rows
        if dataset.size == 1 and dataset.dtype.kind in "iuf":
            value = dataset[()].item()
        else:
            order = -1 if matlab_class else 1  # MATLAB stores its axes last to first
            chunks = dataset.chunks or (1, *dataset.shape[1:])
            read = partial(_read, self._path, dataset.name, order)
            value = Stored(dataset.shape[::order], dataset.dtype, read, chunks[::order])
        attributes = _attributes(dataset)
        return {"": value} | attributes if attributes else value


def _attributes(item: Any) -> dict[str, Any]:
    attributes = {}
    for name in item.attrs:
        if not as_text(name).startswith(("MATLAB_", "H5PATH", "DIMENSION_LIST", "REFERENCE_LIST")):
            try:
                value = item.attrs[name]
            except (OSError, TypeError, ValueError):  # of a type that h5py cannot convert
                value = _NOTHING
            attributes[as_text(name)] = _NOTHING if isinstance(value, h5py.Empty) else value
    return attributes


def _read(path: Path, name: str, order: int, index: Any) -> np.ndarray:
    with _opened(path) as file:  # not kept open, since its owner may want to write to it
        dataset = file[name]
        try:
            return np.asarray(dataset[index[::-1]]).T if order < 0 else np.asarray(dataset[index])
        except OSError:
            _check_filters(dataset)
            raise


def _check_filters(dataset: Any) -> None:
    storage = dataset.id.get_create_plist()
    for place in range(storage.get_nfilters()):
        if not h5py.h5z.filter_avail(code := storage.get_filter(place)[0]):
            raise FewbeatError(
                f"is compressed with {_FILTERS.get(code, 'a plugin')} (HDF5 filter {code}), which h5py "
                "lacks. Save it with gzip compression, as by: h5repack -f GZIP=4 old.h5 new.h5"
            )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        file = h5py.File(path)
    except OSError as error:
        if "already open for write" in str(error):  # by a flag in the file, where no lock is held
            raise FewbeatError(
                "is open in another program, or was not closed by it. Close it there."
            ) from None
        raise
    with file:
        yield file
