"""Which of a file's arrays are its ECGs, and which others might be."""

import re
from collections.abc import Collection
from posixpath import basename, dirname
from typing import Any

from fewbeat.core.errors import FewbeatError
from fewbeat.io.channels import is_lead, is_other_signal
from fewbeat.io.containers import released
from fewbeat.io.containers.axes import FEWEST_SAMPLES, Hints
from fewbeat.io.containers.settings import (
    BASELINE,
    GAIN,
    IDS,
    LABELS,
    MAYBE_RATE,
    NUMBERS,
    PATIENTS,
    RATE,
    TEXT,
    UNIT,
    ZERO,
    is_called,
    is_time,
)
from fewbeat.io.containers.stacks import may_cut, rank
from fewbeat.io.containers.stores import Variables, whole
from fewbeat.io.text import as_text, listed

SIGNAL = re.compile(r"(e[ck]g)?(data|signals?|sig)?|ecgs|x|tracings?|waveforms?|psignal")
_SENSOR = re.compile("sensor|modality|type|kind")
_SETTINGS = (IDS, PATIENTS, RATE, MAYBE_RATE, GAIN, ZERO, BASELINE, UNIT)
_SHORTEST_SIGNAL = 16  # an array with fewer values is a setting
_NEARLY_ALL = 0.9  # of a file's values


def choose_signals(variables: Variables, hints: Hints) -> Variables:
    """Those that the user names, or the file marks as ECGs or calls as signals are called, or the largest."""
    numeric = {name: array for name, array in variables.items() if array.dtype.kind in NUMBERS}
    arrays = {name: array for name, array in numeric.items() if array.size >= _SHORTEST_SIGNAL}
    if not arrays:
        others = f" It holds {listed(variables)}." if variables else ""
        raise FewbeatError(f"holds no array of real numbers that is long enough to be a signal.{others}")
    if hints.variables and len(arrays) > 1:
        return _asked_for(arrays, hints.variables)
    arrays = {
        name: array for name, array in arrays.items() if not _is_list_of_settings(name, array)
    } or arrays
    if hints.version == 1:
        return _named(arrays, released.SIGNAL) or _largest(arrays)
    chosen = _named(arrays, SIGNAL) or marked_as_ecg(arrays, variables) or _largest(_without_cuts(arrays))
    # A record is read however short it is beside the others, and whatever its number of leads.
    families = set(map(_family, chosen))

    def is_sibling(name: str, array: Any) -> bool:
        may_be_record = name in arrays or ("/" in name and array.size != 1)
        return (
            _family(name) in families and may_be_record and not any(map(is_other_quantity, name.split("/")))
        )

    return {name: array for name, array in numeric.items() if name in chosen or is_sibling(name, array)}


def marked_as_ecg(arrays: Variables, variables: Variables) -> Variables:
    """By an attribute such as sensor="ECG"."""
    marked = {
        dirname(name)
        for name, text in variables.items()
        if text.dtype.kind in TEXT and text.size == 1 and is_called(_SENSOR, name)
        if is_lead(as_text(whole(text).item()))
    }
    return {name: array for name, array in arrays.items() if name in marked}


def may_be_signal(name: str, array: Any, record_counts: Collection[int] = ()) -> bool:
    """Whether an array has an axis that may be time, and no name that says it is something else."""
    is_long = any(size >= FEWEST_SAMPLES and size not in record_counts for size in array.shape)
    if not is_long or array.dtype.kind not in NUMBERS:
        return False
    return not (is_time(name) or is_called(LABELS, name) or _is_list_of_settings(name, array))


def is_setting(name: str) -> bool:
    return any(is_called(pattern, name) for pattern in _SETTINGS)


def is_other_quantity(name: str) -> bool:
    """As `resp` or `peaks` is. The words of `patient_2` or `record_b` say nothing against an ECG."""
    return is_other_signal(re.sub("(?i)record|patient|subject|id", "", basename(name)))


def _asked_for(arrays: Variables, wanted: Collection[str]) -> Variables:
    def is_wanted(name: str) -> bool:
        return any(f"/{part.strip('/')}/" in f"/{name}/" for part in wanted)

    if chosen := {name: array for name, array in arrays.items() if is_wanted(name)}:
        return chosen
    raise FewbeatError(f"has no array {listed(wanted)}. Choose --variables from: {listed(arrays)}.")


def _is_list_of_settings(name: str, array: Any) -> bool:
    return rank(array) <= 1 and (is_time(name) or is_setting(name))


def _named(arrays: Variables, pattern: re.Pattern[str]) -> Variables:
    return {name: array for name, array in arrays.items() if is_called(pattern, name)}


def _without_cuts(arrays: Variables) -> Variables:
    length = max(max(array.shape) for array in arrays.values())
    return {name: array for name, array in arrays.items() if not may_cut(name, array, length)}


def _largest(arrays: Variables) -> Variables:
    """Those with the most axes, or a matrix that is nearly the whole file."""
    most_axes = max(map(rank, arrays.values()))
    if most_axes == 1:
        return arrays
    arrays = {name: array for name, array in arrays.items() if not is_called(LABELS, name)} or arrays
    largest = max(arrays, key=lambda name: arrays[name].size)
    total_size = sum(array.size for array in arrays.values())
    if most_axes == 2 and arrays[largest].size > _NEARLY_ALL * total_size:
        return {largest: arrays[largest]}
    return {name: array for name, array in arrays.items() if rank(array) == most_axes} or arrays


def _family(name: str) -> tuple[int, str]:
    """Alike for `rec1` and `rec2`, for the cells `ecgs/0` and `ecgs/1`, and for `a/trace` and `b/trace`."""
    without_numbers = re.sub(r"\d+", "", name).rstrip("/_")
    return name.count("/"), basename(without_numbers)
