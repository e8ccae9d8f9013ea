"""From a file or an array to a Recording."""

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
from fewbeat.io.containers import open_record
from fewbeat.io.containers.axes import Hints, checked_layout
from fewbeat.io.containers.memory import from_memory, is_held
from fewbeat.io.privacy import patient_hash
from fewbeat.io.selection import Selection, select
from fewbeat.io.source import Source

Readable: TypeAlias = str | os.PathLike[str] | Recording | ArrayLike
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
        return Hints(self.layout, len(self.leads or ()), fs=self.fs)

    def read(self, path: Readable) -> Recording:
        name = "The input" if isinstance(path, Mapping) else "The array"
        if isinstance(path, str | os.PathLike):
            name = f"The record {Path(path).name}" if is_held(str(path)) else str(path)
            with naming(name), np.errstate(all="ignore"):
                path = open_record(Path(path), self.hints)
        if isinstance(path, Recording) and not self.use_leads:
            return path
        with naming(name), np.errstate(all="ignore"):
            source = path if isinstance(path, Source) else from_memory(path, self.hints)
            options = replace(self, force_unit=None) if isinstance(path, Recording) else self
            selection = select(source, options)
        recording = _record(selection, name)
        recording.format = source.format
        recording.notes = path.notes if isinstance(path, Recording) else selection.notes
        recording.patient = path.patient if isinstance(path, Recording) else patient_hash(source.patient_id)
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
) -> Recording:
    """Read the ECG leads of a file, an array or a DataFrame, in mV and under their standard names.

    A file that is read despite a fault gives a warning.

    Args:
        path: A file, a record inside one (``exams.h5/590673``), an array or a DataFrame.
        fs: The sampling rate in Hz, if the file states none.
        unit: "V", "mV" or "uV", if the file states none.
        leads: Names for the file's unnamed channels, in order.
        use_leads: Keep only these leads. Two limb leads give the other four.
        layout: The axes of an array, such as "records,leads,time", if they are ambiguous.
        gain: The counts in one mV, for a file of raw counts.
        force_unit: A unit that overrules the file's.

    Example:
        >>> read(np.zeros(5000), fs=500, unit="uV", leads="Lead II")
        <Recording: 10 s at 500 Hz, leads II>
    """
    recording = ReadOptions(fs, unit, leads, use_leads, layout, gain, force_unit).read(path)
    if recording.notes and isinstance(path, str | os.PathLike):
        warnings.warn(f"{path}: {'; '.join(recording.notes)}.", stacklevel=2)
    return recording


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn any failure into a FewbeatError about `name`. Readers raise the rest of that sentence."""
    try:
        yield
    except FewbeatError as error:
        joint = ": " if error.message[:1].isupper() else " "
        raise FewbeatError(f"{name}{joint}{error.message}") from None
    except FileNotFoundError:
        raise FewbeatError(f"{name} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise FewbeatError(f"{name} cannot be opened ({error.strerror}). Check the path.") from None
    except MemoryError:
        raise FewbeatError(
            f"{name} has a wrong size in its header, or does not fit in memory. "
            "Export it again, as EDF or WFDB if it is long."
        ) from None
    except Exception as error:
        # A library's own message may quote the header, patient's name and all.
        raise FewbeatError(
            f"{name} is damaged or of an unknown layout ({type(error).__name__}). Copy or export it again."
        ) from error


def _record(selection: Selection, name: str) -> Recording:
    def load(start: int, stop: int) -> Floats:
        with naming(name), np.errstate(all="ignore"):
            return selection.load(start, stop)

    length = selection.n_samples
    if length * len(selection.leads) <= _LOAD_AT_ONCE:
        return Recording(load(0, length), selection.fs, selection.leads)
    load(length - 1, length)  # a file that ends early is refused now, not after hours of work
    return Recording.lazy(load, length, selection.fs, selection.leads)
