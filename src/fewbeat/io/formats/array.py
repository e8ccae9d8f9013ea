"""Arrays: in memory, and in NumPy and MATLAB files."""

import io
import math
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import STANDARD_LEADS, canonical_lead
from fewbeat.core.recording import Recording, leads_first
from fewbeat.io.source import (
    MAX_LOADED_BYTES,
    MAX_STREAMED_BYTES,
    Channel,
    Source,
    check_complete,
    check_size,
    from_arrays,
    read_bytes,
)
from fewbeat.io.tables.columns import from_columns, from_frame
from fewbeat.io.tables.titles import Title, parse_title

_RATE = re.compile(r"fs|sfreq|srate|sr|freq(uency)?|(sampl(e|ing))?(rate|freq(uency)?)(hz)?|fshz")
_UNIT = re.compile(r"units?")
_NAMES = re.compile(r"(leads?|channels?|ch|sig(nal)?)(names?|labels?)?")
_SIGNAL = re.compile(r"(e[ck]g)?(data|signals?|sig)?|val|x")
_NPY_HEADER_BYTES = 2**14
_SHORTEST_SIGNAL = 16  # an array with fewer values is a setting


def from_memory(signal: Any) -> Source:
    if isinstance(signal, Recording):
        channels = [Channel(name, "mV", signal.fs, signal.n_samples) for name in signal.leads]
        return Source(signal.format, channels, lambda rows, start, stop: signal.samples(start, stop)[[*rows]])
    if hasattr(signal, "to_frame") or hasattr(signal, "columns"):
        return from_frame("array", signal.to_frame() if hasattr(signal, "to_frame") else signal)
    try:
        values = signal.astype(float).filled(np.nan) if hasattr(signal, "filled") else np.asarray(signal)
    except ValueError:
        raise FewbeatError("has leads of different lengths. Give it as (leads, samples).") from None
    return _from_variables("array", {"signal": values})


def open_file(path: Path) -> Source:
    head = read_bytes(path, 0, 10)
    if head.startswith(b"\x93NUMPY"):
        return _open_npy(path)
    check_size(path.stat().st_size, MAX_LOADED_BYTES)
    if head.startswith(b"PK"):
        return _from_variables("NumPy", _load_npz(path))
    if path.suffix.lower() != ".mat" and not head.startswith(b"MATLAB"):
        raise FewbeatError("is not a NumPy file. Save it with numpy.save or numpy.savez.")
    if head == b"MATLAB 7.3":
        raise FewbeatError("is a MATLAB 7.3 (HDF5) file. Save it again with save(..., '-v7').")
    return _from_variables("MATLAB", _load_mat(path))


def _open_npy(path: Path) -> Source:
    size = path.stat().st_size
    check_size(size, MAX_STREAMED_BYTES, "Split it.")
    with path.open("rb") as file:
        shape, fortran_order, dtype, offset = _npy_header(file, size)
    if dtype.names:
        check_size(size, MAX_LOADED_BYTES)
        table = np.load(path)
        return _from_variables("NumPy", {name: table[name] for name in dtype.names})
    _check_numeric(dtype)
    n_leads, length = leads_first(np.broadcast_to(0, shape)).shape
    lead_by_lead = (n_leads == next((n for n in shape if n > 1), 1)) != fortran_order

    def values_at(index: int, count: int) -> np.ndarray:
        return np.frombuffer(read_bytes(path, offset + index * dtype.itemsize, count * dtype.itemsize), dtype)

    def load(rows: Any, start: int, stop: int) -> Floats:
        if lead_by_lead:
            return np.array([values_at(row * length + start, stop - start) for row in rows])
        frames = values_at(start * n_leads, (stop - start) * n_leads).reshape(-1, n_leads)
        return frames.T[[*rows]]

    return Source("NumPy", [Channel(None, None, None, length)] * n_leads, load)


def _npy_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether it is in Fortran order, the type, and where the values start."""
    head = io.BytesIO(file.read(_NPY_HEADER_BYTES))  # so that a wrong length reserves no memory
    npy: Any = np.lib.format  # has no types
    read = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(head)
    if dtype.hasobject:
        raise FewbeatError("holds pickled objects, which fewbeat never loads. Save plain arrays of numbers.")
    check_complete(math.prod(shape) * dtype.itemsize, size - head.tell(), "bytes")
    return shape, fortran_order, dtype, head.tell()


def _load_npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), MAX_LOADED_BYTES)
        for member in archive.infolist():
            with archive.open(member) as file:
                _npy_header(file, member.file_size)
    with np.load(path) as arrays:
        return dict(arrays)


def _load_mat(path: Path) -> dict[str, Any]:
    """The variables, with the fields of structures among them."""
    from scipy.io import loadmat, whosmat

    check_size(sum(8 * math.prod(shape) for _, shape, _ in whosmat(path)), MAX_LOADED_BYTES)
    variables, pending = {}, list(loadmat(path, simplify_cells=True).items())
    for name, value in pending:
        if isinstance(value, dict):
            pending.extend(value.items())
        elif not name.startswith("__") and not isinstance(value, list):  # a list holds more structures
            variables[name] = value
    return variables


def _from_variables(format: str, variables: Mapping[str, Any]) -> Source:
    """Find the signal, and its rate, unit and lead names, by what such variables are usually called."""
    arrays = {name: np.asarray(value) for name, value in variables.items()}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "iuf" and array.size}
    fs = next((float(array.flat[0]) for array in _called(_RATE, numeric)), None)
    signals = {name: array for name, array in numeric.items() if array.size >= _SHORTEST_SIGNAL}
    times = {name: signals.pop(name).ravel() for name in list(signals) if parse_title(name).kind == "time"}
    names, leads = _named_leads(signals, _texts(_NAMES, arrays))
    units = _texts(_UNIT, arrays) or [""]
    if len(units) not in (1, len(leads)):
        raise FewbeatError(f"has {len(leads)} leads but {len(units)} units. Give one, or one for each.")
    units *= len(leads) // len(units)
    clocks = [(parse_title(name), a.astype(float)) for name, a in times.items() if len(a) == len(leads[0])]
    if not clocks:
        return from_arrays(format, leads, names, units, fs)
    titles = [Title("signal", name, unit) for name, unit in zip(names, units, strict=True)]
    return from_columns(format, [*clocks, *zip(titles, leads, strict=True)], fs)


def _named_leads(signals: Mapping[str, np.ndarray], names: list[str]) -> tuple[list[str], list[np.ndarray]]:
    """The rows of the one matrix that is the signal, or else vectors that are each a lead."""
    if not signals:
        raise FewbeatError("holds no array of real numbers that is long enough to be a signal.")
    candidates = list(signals.values()) if len(signals) == 1 else _called(_SIGNAL, signals)
    if not candidates and all(array.ndim == 1 for array in signals.values()):
        return list(signals), list(signals.values())
    if len(candidates) != 1:
        raise FewbeatError(f"holds {len(signals)} arrays. Call the one with the ECG 'signal'.")
    leads = list(leads_first(candidates[0]))
    if names and len(names) != len(leads):
        raise FewbeatError(f"has {len(leads)} leads but names {len(names)}. Give one name for each.")
    if len(leads) == len(signals) == 1 and canonical_lead(*signals) in STANDARD_LEADS:
        return list(signals), leads
    return names or [""] * len(leads), leads


def _called(pattern: re.Pattern[str], arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return [array for name, array in arrays.items() if pattern.fullmatch(name.lower().replace("_", ""))]


def _texts(pattern: re.Pattern[str], arrays: Mapping[str, np.ndarray]) -> list[str]:
    found = [array for array in _called(pattern, arrays) if array.dtype.kind in "USO"]
    return [text.strip() for text in found[0].ravel().astype(str).tolist()] if found else []


def _check_numeric(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "iuf":
        raise FewbeatError(f"holds values of type {dtype}. Save the signal as real numbers.")
