"""From a file or an array to a Recording."""

import errno
import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from fewbeat.core.arrays import Floats
from fewbeat.core.errors import FewbeatError
from fewbeat.core.leads import split_leads
from fewbeat.core.recording import Recording, checked_rate
from fewbeat.io.channels import millivolts_per
from fewbeat.io.containers import open_record, outer_file
from fewbeat.io.containers.axes import Hints, checked_layout
from fewbeat.io.containers.memory import from_memory, is_held
from fewbeat.io.privacy import patient_hash
from fewbeat.io.selection import Selection, recorded_length, select, with_given_leads
from fewbeat.io.source import Source
from fewbeat.io.text import listed, printable

Readable: TypeAlias = str | os.PathLike[str] | Recording | ArrayLike
LEFT_OUT_LOG = logging.getLogger("fewbeat.left_out")
_LOAD_AT_ONCE = 2_000_000  # samples of all leads; a longer recording is loaded a stretch at a time


class ReadKeywords(TypedDict, total=False):
    """The fields of ReadOptions, as the keywords of every function that reads ECGs."""

    fs: float | None
    unit: str | None
    leads: str | Sequence[str] | None
    use_leads: str | Sequence[str] | None
    layout: str | None
    gain: float | None
    force_unit: str | None
    variables: str | Sequence[str] | None


@dataclass(frozen=True)
class ReadOptions:
    """`fs`, `unit` and `leads` fill in what a file does not state. `use_leads` keeps those leads only."""

    fs: float | None = None
    unit: str | None = None
    leads: str | Sequence[str] | None = None
    use_leads: str | Sequence[str] | None = None
    layout: str | None = None  # the order of an array's axes
    gain: float | None = None  # counts in one mV
    force_unit: str | None = None  # whatever the file states
    variables: str | Sequence[str] | None = None  # the arrays that hold the ECGs, in a file of several
    version: int = 2  # of the rules that name a file's records. A stored run keeps those of its paths

    def __post_init__(self) -> None:
        if self.layout is not None:
            object.__setattr__(self, "layout", checked_layout(self.layout))
        if self.fs is not None:
            object.__setattr__(self, "fs", checked_rate(self.fs))
        for flag, unit in (("--unit", self.unit), ("--force-unit", self.force_unit)):
            if unit is not None and millivolts_per(str(unit)) is None:
                raise FewbeatError(f"{unit!r} is not a unit of voltage. Pass {flag} V, mV or uV.")
            if unit and self.gain and millivolts_per(unit) != 1:
                raise FewbeatError(f"A gain is in counts per mV, not per {unit}. Leave out --gain or {flag}.")
        if (gain := self.gain) is not None:
            if not (isinstance(gain, Real) and 0 < gain < np.inf):
                raise FewbeatError(f"The gain is {gain!r}. Give the counts in one mV, such as --gain 200.")
            object.__setattr__(self, "gain", float(gain))
        for field in ("leads", "use_leads", "variables"):
            if (names := getattr(self, field)) is not None:
                object.__setattr__(self, field, split_leads(names) or None)

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any]) -> Self:
        """From what `dataclasses.asdict` gave, in this release or an earlier one."""
        return cls(**{"version": 1, **fields})

    @property
    def hints(self) -> Hints:
        return Hints(
            self.layout,
            n_leads=len(self.leads or ()),
            fs=self.fs,
            variables=tuple(self.variables or ()),
            has_scale=bool(self.gain or self.unit or self.force_unit),
            version=self.version,
        )

    def read(self, path: Readable) -> Recording:
        name = "The input" if isinstance(path, Mapping) else "The array"
        content: Any = path
        if isinstance(path, str | os.PathLike):
            name = f"The record {Path(path).name}" if is_held(str(path)) else str(path)
            with naming(name):
                content = open_record(Path(path), self.hints)
        if isinstance(content, Recording):
            return self._from_recording(content, name)
        with naming(name):
            source = content if isinstance(content, Source) else from_memory(content, self.hints)
            selection = self._select(source)
        recording = _record(selection, name)
        recording.notes, recording.left_out = selection.notes, selection.left_out
        recording.patient = patient_hash(source.patient_id)
        log_left_out(path if isinstance(path, str | os.PathLike) else name, recording.left_out)
        return recording

    def _select(self, source: Source) -> Selection:
        try:
            return select(source, self)
        except FewbeatError as error:
            if not source.left_out:
                raise
            raise FewbeatError(f"{error.message} Not used: {listed(source.left_out)}.") from None

    def _from_recording(self, given: Recording, name: str) -> Recording:
        """The recording itself, unless it is padded or the options change its leads."""
        is_array = given.format == "array" and given.n_samples > 0
        is_padded = is_array and recorded_length(given.samples, given.n_samples) < given.n_samples
        if not (
            is_padded or self.use_leads or (self.leads and with_given_leads(given.leads, self) != given.leads)
        ):
            return given
        with naming(name):
            source = replace(from_memory(given, self.hints), may_be_padded=is_padded)
            recording = _record(select(source, replace(self, force_unit=None)), name)
        recording.notes, recording.left_out, recording.patient = given.notes, given.left_out, given.patient
        return recording


def read(
    path: Readable,
    fs: float | None = None,
    unit: str | None = None,
    leads: str | Sequence[str] | None = None,
    use_leads: str | Sequence[str] | None = None,
    *,
    layout: str | None = None,
    gain: float | None = None,
    force_unit: str | None = None,
    variables: str | Sequence[str] | None = None,
) -> Recording:
    """Read the ECG leads of a file, an array or a DataFrame, in mV and under their standard names.

    A file that is read despite a fault gives a warning.

    Args:
        path: A file, a record inside one (``exams.h5/590673``), an array or a DataFrame.
        fs: The sampling rate in Hz, if the file states none.
        unit: "V", "mV" or "uV", if the file states none.
        leads: Names for the file's unnamed channels, or those called ECG, in order.
        use_leads: Keep only these leads. Two limb leads give the other four.
        layout: The axes of an array, such as "records,leads,time", if they are ambiguous.
        gain: The counts in one mV, for a file of raw counts.
        force_unit: A unit that overrules the file's.
        variables: The arrays that hold the ECG, in a file of several.

    Example:
        >>> read(np.zeros(5000), fs=500, unit="uV", leads="Lead II")
        <Recording: 10 s at 500 Hz, leads II>
    """
    recording = ReadOptions(fs, unit, leads, use_leads, layout, gain, force_unit, variables).read(path)
    if recording.notes and isinstance(path, str | os.PathLike):
        warnings.warn(f"{path}: {'; '.join(recording.notes)}.", stacklevel=2)
    return recording


def log_left_out(path: str | os.PathLike[str], left_out: Sequence[str]) -> None:
    if left_out and LEFT_OUT_LOG.isEnabledFor(logging.INFO):
        file = outer_file(Path(path))[0]
        LEFT_OUT_LOG.info("Left out of %s: %s.", printable(str(file)), listed(left_out, most=20))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn any failure into a FewbeatError about `name`. Readers raise the rest of that sentence."""
    try:
        with np.errstate(all="ignore"):
            yield
    except FewbeatError as error:
        joint = ": " if error.message[:1].isupper() else " "
        raise FewbeatError(f"{name}{joint}{error.message}") from None
    except FileNotFoundError:
        raise FewbeatError(f"{name} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise FewbeatError(f"{name} cannot be opened ({error.strerror}). Check the path.") from None
    except BlockingIOError:
        raise FewbeatError(f"{name} is open in another program, which has locked it. Close that.") from None
    except MemoryError:
        raise FewbeatError(
            f"{name} has a wrong size in its header, or does not fit in memory. "
            "Export it again, as EDF or WFDB if it is long."
        ) from None
    except Exception as error:
        if (
            isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL
        ):  # as from a wrong offset
            raise FewbeatError(f"{name} cannot be read ({os.strerror(error.errno)}).") from error
        # A library's own message may quote the header, patient's name and all.
        raise FewbeatError(
            f"{name} is damaged or of an unknown layout ({type(error).__name__}). Copy or export it again."
        ) from error


def _record(selection: Selection, name: str) -> Recording:
    def load(start: int, stop: int) -> Floats:
        with naming(name):
            return selection.load(start, stop)

    length = selection.n_samples
    if length * len(selection.leads) <= _LOAD_AT_ONCE:
        recording = Recording(load(0, length), selection.fs, selection.leads)
    else:
        load(length - 1, length)  # a file that ends early is refused now, not after hours of work
        recording = Recording.lazy(load, length, selection.fs, selection.leads)
    recording.format = selection.source.format
    return recording
