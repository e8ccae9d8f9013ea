import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fewbeat import FewbeatError, read
from fewbeat.io.containers import open_record
from fewbeat.io.containers.axes import Hints

LAYOUTS = {
    "leads first": lambda counts: counts,
    "samples first": lambda counts: counts.T.copy(),
    "Fortran order": lambda counts: np.asfortranarray(counts),
    "transposed": lambda counts: counts.T,
    "a batch of one, big-endian": lambda counts: counts[None].astype(">f4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_in_memory_or_in_a_file(tmp_path, ecg, check, layout, monkeypatch):
    array = LAYOUTS[layout](ecg.counts)
    np.save(tmp_path / "a.npy", array)
    for source in (array, array.tolist(), tmp_path / "a.npy"):
        check(source, fs=250, unit="uV", leads=ecg.leads)
    monkeypatch.setattr("fewbeat.io.containers.stacks._LOAD_AT_ONCE", 100)
    stretch = open_record(tmp_path / "a.npy", Hints()).load([2, 0], 7, 90)
    np.testing.assert_array_equal(stretch, ecg.counts[[2, 0], 7:90])


VARIABLES = {
    "one matrix": lambda e: {"signal": e.counts, "fs": 250, "units": "uV", "leads": e.leads},
    "among others": lambda e: {"ECG": e.mv.T, "Fs": 250.0, "lead_names": e.leads, "peaks": np.arange(40)},
    "a vector a lead": lambda e: {**dict(zip(e.leads, e.mv, strict=True)), "sampling_rate": 250},
    "with times": lambda e: {"data": e.mv, "t": np.arange(1500) / 250, "channels": e.leads},
}


@pytest.mark.parametrize("variables", VARIABLES)
def test_named_variables(tmp_path, ecg, check, variables):
    content = VARIABLES[variables](ecg)
    np.savez_compressed(tmp_path / "a.npz", **content)
    savemat(tmp_path / "a.mat", content)
    savemat(tmp_path / "structure.mat", {"recording": content | {"name": ecg.name}}, do_compression=True)
    for name in ("a.npz", "a.mat", "structure.mat"):
        check(tmp_path / name, fs=1000)


@pytest.mark.parametrize("clock", ["column", "index", "dates", "attribute"])
def test_frames_and_parquet(tmp_path, ecg, check, clock):
    frame, seconds = pd.DataFrame(ecg.mv.T, columns=ecg.leads).assign(note="x"), np.arange(1500) / 250
    if clock == "column":
        frame["time_ms"] = seconds * 1000
    elif clock == "attribute":
        frame.attrs["fs"] = 250
    else:
        frame.index = seconds if clock == "index" else pd.to_datetime(seconds, unit="s")
    frame.to_parquet(tmp_path / "a.parquet")
    check(frame)
    assert check(tmp_path / "a.parquet").format == "Parquet"


@pytest.mark.parametrize("is_converted", [False, True])
def test_names_and_gains_in_a_matlab_header(tmp_path, ecg, check, is_converted):
    counts = np.vstack([np.arange(1500) % 90, ecg.counts * 2 + 7]).T.astype("i2")
    names, signal = ["ABP", *ecg.leads], (counts - 7) / 2000 if is_converted else counts
    header = {"desc": names, "freq": 250, "gain": [2000] * 4, "adczero": [7] * 4, "nsig": 4}
    savemat(tmp_path / "kit.mat", {"signal": signal, "header": header})
    each = np.array(
        [(name, 2000.0, 7.0) for name in names], [("Description", "O"), ("Gain", "O"), ("Baseline", "O")]
    )
    savemat(tmp_path / "each.mat", {"signal": signal, "Fs": 250, "siginfo": each})
    check(tmp_path / "kit.mat")
    check(tmp_path / "each.mat")


def test_hdf5_with_one_record(tmp_path, ecg, check):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["ecg"] = ecg.mv
    check(tmp_path / "a.h5", fs=250, leads=ecg.leads)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("rest/trace", data=ecg.counts.T).attrs.update(leads=ecg.leads, unit="uV")
        file.attrs["sampling_rate"] = 250
    assert check(tmp_path / "a.h5").format == "HDF5"


def test_hdf5_reads_nothing_from_other_files(tmp_path, ecg, refused):
    ecg.mv.tofile(tmp_path / "raw")
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["ecg"] = ecg.mv
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["ecg"] = h5py.ExternalLink(tmp_path / "other.h5", "ecg")
        file.create_dataset(
            "signal", ecg.mv.shape, "f8", external=[(str(tmp_path / "raw"), 0, ecg.mv.nbytes)]
        )
        file["loop"] = file["/"]
    refused(tmp_path / "a.h5", "holds no array", fs=250)


def test_pickles_are_never_loaded(tmp_path, ecg, refused):
    np.save(tmp_path / "a.npy", np.array([{"signal": ecg.mv}]))
    np.savez(tmp_path / "a.npz", signal=ecg.mv, notes=np.array([{}]))
    for name in ("a.npy", "a.npz"):
        refused(tmp_path / name, "pickled", fs=250)


def test_arrays_that_are_not_one_recording(tmp_path, ecg, refused):
    np.save(tmp_path / "many.npy", np.zeros((4, 12, 100)))
    refused(tmp_path / "many.npy", "not one recording", fs=250)
    np.savez(tmp_path / "two.npz", before=ecg.mv, after=ecg.mv)
    refused(tmp_path / "two.npz", "holds 2 arrays", fs=250)
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(600))
    refused(tmp_path / "new.mat", "damaged")
    with pytest.raises(FewbeatError, match="different lengths"):
        read([[0.0] * 100, [0.0] * 99], fs=250)


def test_a_header_that_lies_about_its_size(tmp_path, refused):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
        )
    refused(tmp_path / "a.npy", "cut short", fs=250)
