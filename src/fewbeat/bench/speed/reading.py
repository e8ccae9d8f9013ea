"""The speed of reading each format, beside the library that a user would otherwise call."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import edfio
import h5py
import numpy as np
import pandas as pd
import pydicom
import wfdb
from scipy.io import loadmat, savemat

from fewbeat.bench import Result
from fewbeat.bench.speed.inputs import FEW_RECORDS, HOLTER_HZ, Inputs, write_wfdb
from fewbeat.bench.speed.timing import against, warm_call
from fewbeat.core.errors import require
from fewbeat.core.folders import data_root
from fewbeat.core.recording import Recording
from fewbeat.io import read
from fewbeat.io.folder.scan import scan
from fewbeat.jobs.demo import write_edf

_LONG_S = 3600


def _vendor(module: str, parser: str, path: Path) -> object:
    return getattr(import_module(f"ecgdatakit.parsing.parsers.{module}"), parser)().parse(path)


Peer = tuple[str, Callable[[Path], object]]
_WFDB: Peer = ("wfdb", lambda path: wfdb.read_record(path, layout="uniform").signals.values)
# Format: (suffix, peer) of the files that are written here.
_WRITTEN: dict[str, tuple[str, Peer | None]] = {
    "WFDB": (".hea", _WFDB),
    "EDF": (".edf", ("edfio", lambda path: [signal.data for signal in edfio.read_edf(path).signals])),
    "CSV": (".csv", None),
    "Parquet": (".parquet", None),
    "NumPy": (".npy", ("numpy", np.load)),
}
# Format: (files below the data folder, peer) of those that cannot be. A format with no such file is left out.
_FOUND: dict[str, tuple[str, Peer | None]] = {
    "WFDB FLAC": ("chapman-partial/records/*.hea", _WFDB),
    "WFDB 212": ("mitdb/100.hea", _WFDB),
    "DICOM": ("formats/dicom/*.dcm", ("pydicom", lambda path: pydicom.dcmread(path).waveform_array(0))),
    "aECG": ("formats/aecg/*.xml", ("ecgdatakit", partial(_vendor, "hl7_aecg", "HL7aECGParser"))),
    "MUSE": ("formats/muse/*.xml", ("ecgdatakit", partial(_vendor, "ge_muse_xml", "GEMuseXMLParser"))),
    "Sierra": ("formats/sierra/*.xml", ("ecgdatakit", partial(_vendor, "sierra_xml", "SierraXMLParser"))),
    "SCP-ECG": ("formats/scp/*.scp", ("ecgdatakit", partial(_vendor, "scp_ecg", "SCPECGParser"))),
    "ISHNE": ("formats/ishne/*.ecg", ("ecgdatakit", partial(_vendor, "ishne_holter", "ISHNEHolterParser"))),
    "Apple Watch": ("formats/apple_watch/en*.csv", None),
    "Polar": ("formats/polar_h10/*.csv", None),
    "OpenSignals": ("formats/opensignals/*.txt", None),
}
_CONTAINERS: dict[str, tuple[str, Peer | None]] = {
    "NumPy": (".npz", ("numpy", lambda path: np.load(path)["signal"])),
    "MATLAB": (".mat", ("scipy", loadmat)),
    "HDF5": (".h5", ("h5py", lambda path: h5py.File(path)["signal"][()])),
    "ZIP": (".zip", None),
}


def formats(inputs: Inputs, runs: int) -> Iterator[Result]:
    require("pyarrow", extra="parquet")
    long = Recording(inputs.holter_lead(_LONG_S), HOLTER_HZ, ["II"])
    for size, ecg, repeats in (("10 s", inputs.strips[0], 21), ("1 h", long, 3)):
        stem = _write_each(ecg, inputs.scratch / f"read-{ecg.n_samples}")
        for name, (suffix, peer) in _WRITTEN.items():
            yield from _compare(
                f"read {name}, {size}", stem.with_suffix(suffix), peer, repeats * runs, ecg.fs
            )
    for name, (pattern, other) in _FOUND.items():
        path = min(data_root().glob(pattern), default=None)
        if path and (other is None or find_spec(other[0])):
            yield from _compare(f"read {name}, {read(path).duration_s:.0f} s", path, other, 5 * runs)


def containers(inputs: Inputs, runs: int) -> Iterator[Result]:
    """Listing and reading every record of one file. The peers load its bare array."""
    first, signals = inputs.strips[0], np.stack([ecg.signal for ecg in inputs.strips])
    variables: dict[str, Any] = {"signal": signals, "fs": first.fs, "unit": "mV", "leads": list(first.leads)}
    stem, folder = inputs.scratch / "many", inputs.resting(FEW_RECORDS)
    np.savez(stem.with_suffix(".npz"), **variables)
    savemat(stem.with_suffix(".mat"), variables)
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file.update(variables)
    shutil.make_archive(str(stem), "zip", folder)

    def read_all(path: Path) -> object:
        path.touch()  # or it would stay open from the last call
        return [read(file).signal for file in scan(path).files.values()]

    for name, (suffix, peer) in _CONTAINERS.items():
        path = stem.with_suffix(suffix)
        peers = {peer[0]: warm_call(partial(peer[1], path), 3 * runs)} if peer else {}
        of_fewbeat = warm_call(partial(read_all, path), 3 * runs)
        yield from against(f"read {name}, {len(signals)} records", of_fewbeat, peers)


def _compare(
    setting: str, path: Path, peer: Peer | None, runs: int, fs: float | None = None
) -> Iterator[Result]:
    peers = {peer[0]: warm_call(partial(peer[1], path), runs)} if peer else {}
    return against(setting, warm_call(lambda: read(path, fs=fs).signal, runs), peers)


def _write_each(ecg: Recording, stem: Path) -> Path:
    table = pd.DataFrame(ecg.signal.T.astype(float).round(3), columns=ecg.leads)
    write_wfdb(stem.with_suffix(".hea"), ecg.signal, ecg.fs, ecg.leads)
    write_edf(ecg, stem.with_suffix(".edf"))
    table.to_csv(stem.with_suffix(".csv"), index=False)
    table.to_parquet(stem.with_suffix(".parquet"), index=False)
    np.save(stem.with_suffix(".npy"), ecg.signal)
    return stem
