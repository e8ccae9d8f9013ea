"""What the speed benchmark runs on: public ECGs, laid out as a user's folders."""

import shutil
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewbeat.bench.speed.timing import empty_cache
from fewbeat.core.arrays import Floats
from fewbeat.core.folders import dataset_folder
from fewbeat.core.recording import Recording
from fewbeat.datasets import ptbxl
from fewbeat.io import read
from fewbeat.io.output import write_csv
from fewbeat.jobs.teach import teach

FEW_RECORDS, FEW_HOURS = 200, 2.4  # the large inputs are ten times these
HOLTER_HZ, _STRIP_HZ = 360, 120
_CLASSES, _EXAMPLES = ("a", "b", "c", "d"), 5


class Inputs:
    """Each is made when first asked for. A folder's labels lie beside it; for speed, any labels will do."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def resting(self, count: int) -> Path:
        """A folder of PTB-XL's first records: 12 leads, 10 s, 100 Hz."""
        folder = self.scratch / f"resting-{count}"
        if not folder.exists():
            folder.mkdir()
            headers = ptbxl.paths(ptbxl.records().head(count))
            for header in headers:
                for suffix in (".hea", ".dat"):
                    shutil.copy(header.with_suffix(suffix), folder)
            label_some(labels_of(folder), (header.stem for header in headers))
        return folder

    def holter(self, hours: float) -> Path:
        """A folder with one recording of one lead, in which ten stretches are labelled."""
        folder = self.scratch / f"holter-{hours:g}h"
        if not folder.exists():
            folder.mkdir()
            write_wfdb(folder / "holter.hea", self.holter_lead(hours * 3600)[None], HOLTER_HZ, ["II"])
            starts = np.linspace(0, 3600 * hours - 30, 2 * _EXAMPLES).round(-1).tolist()
            rows = (("holter", _CLASSES[place % 2], start, start + 20) for place, start in enumerate(starts))
            write_csv(labels_of(folder), ("record", "label", "start_s", "end_s"), rows)
        return folder

    def holter_lead(self, seconds: float) -> Floats:
        """The first lead of MIT-BIH's records, end to end. The 48 make a day."""
        parts, missing = [], round(seconds * HOLTER_HZ)
        for header in cycle(sorted(dataset_folder("mitdb").glob("???.hea"))):
            if not missing:
                break
            parts.append(read(header).signal[0, :missing])
            missing -= len(parts[-1])
        return np.concatenate(parts)

    def archive(self, count: int) -> Path:
        """A folder of short strips, a thousand to a subfolder."""
        folder = self.scratch / f"archive-{count}"
        names = [f"{number // 1000:03}/{number:06}" for number in range(count)]
        for name, strip in zip(names, self._short_strips(count), strict=True):
            (header := folder / f"{name}.hea").parent.mkdir(parents=True, exist_ok=True)
            write_wfdb(header, strip, _STRIP_HZ, ["II"])
        label_some(labels_of(folder), names[:: count // 20])
        return folder

    def hdf5(self, count: int) -> Path:
        """The same strips in one file."""
        with h5py.File(path := self.scratch / f"strips-{count}.h5", "w") as file:
            file.update(signal=self._short_strips(count), fs=_STRIP_HZ, unit="mV", leads=["II"])
        label_some(labels_of(path), map(str, range(0, count, count // 20)))
        return path

    def _short_strips(self, count: int) -> Floats:
        """(count, 1, samples): 3 s of lead II, no two alike."""
        strips = sliding_window_view(self.holter_lead(86_400)[:: HOLTER_HZ // _STRIP_HZ], 3 * _STRIP_HZ)
        return strips[np.linspace(0, len(strips) - 1, count, dtype=int), None]

    @cached_property
    def strips(self) -> list[Recording]:
        return [read(header) for header in sorted(self.resting(FEW_RECORDS).glob("*.hea"))]

    def taught(self, use_leads: str | None = None) -> Path:
        folder, run = self.resting(FEW_RECORDS), self.scratch / f"taught-{use_leads}"
        if not run.exists():
            with empty_cache():
                teach(folder, labels_of(folder), run, use_leads=use_leads)
        return run


def labels_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-labels.csv")


def label_some(path: Path, records: Iterable[str], per_class: int = _EXAMPLES) -> Path:
    write_csv(path, ("record", "label"), zip(records, _CLASSES * per_class, strict=False))
    return path


def write_wfdb(header: Path, millivolts: Floats, fs: float, leads: Sequence[str]) -> None:
    header.with_suffix(".dat").write_bytes(np.rint(1000 * millivolts.T).astype("<i2").tobytes())
    lines = [f"{header.stem} {len(leads)} {fs:g} {millivolts.shape[1]}"]
    lines += [f"{header.stem}.dat 16 1000/mV 16 0 0 0 0 {lead}" for lead in leads]
    header.write_text("\n".join(lines) + "\n")
