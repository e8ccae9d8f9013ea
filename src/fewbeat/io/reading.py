"""From a file or an array to a Recording."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypedDict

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


@dataclass(frozen=True)
class ReadOptions:
    """`fs`, `unit` and `leads` fill in what a file does not state. `use_leads` keeps those leads only."""

    fs: float | None = None
    unit: str | None = None
    leads: str | Sequence[str] | None = None
    use_leads: str | Sequence[str] | None = None
    layout: str | None = None  # the order of an array's axes

    def __post_init__(self) -> None:
        if self.layout is not None:
            object.__setattr__(self, "layout", checked_layout(self.layout))
        if self.fs is not None:
            object.__setattr__(self, "fs", checked_rate(self.fs))
        if self.unit is not None and millivolts_per(str(self.unit)) is None:
            raise FewbeatError(f"{self.unit!r} is not a unit of voltage. Pass --unit V, mV or uV.")
        for field in ("leads", "use_leads"):
            if (names := getattr(self, field)) is not None:
                object.__setattr__(self, field, split_leads(names) or None)

    @property
    def hints(self) -> Hints:
        return Hints(self.layout, len(self.leads or ()))

    def read(self, path: Readable) -> Recording:
        name = "The array"
        if isinstance(path, str | os.PathLike):
            name = f"The record {Path(path).name}" if is_held(str(path)) else str(path)
            with naming(name), np.errstate(all="ignore"):
                path = open_record(Path(path), self.hints)
        if isinstance(path, Recording) and not self.use_leads:
            return path
        with naming(name), np.errstate(all="ignore"):
            source = path if isinstance(path, Source) else from_memory(path, self.hints)
            selection = select(source, self.fs, self.unit, self.leads, self.use_leads)
        recording = _record(selection, name)
        recording.format = source.format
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
) -> Recording:
    """Read the ECG leads of a file, or of an array or DataFrame, in mV and under canonical names.

    `fs` (Hz), `unit` (V, mV or uV) and `leads` fill in what the file does not state. `use_leads`
    keeps those leads only, deriving limb leads where it must.

    >>> read(np.zeros(5000), fs=500, unit="uV", leads="Lead II")
    <Recording: 10 s at 500 Hz, leads II>
    """
    return ReadOptions(fs, unit, leads, use_leads, layout=layout).read(path)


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
