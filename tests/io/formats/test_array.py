import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fewbeat import FewbeatError, read
from fewbeat.io.formats import open_source

LAYOUTS = {
    "leads first": lambda counts: counts,
    "samples first": lambda counts: counts.T.copy(),
    "Fortran order": lambda counts: np.asfortranarray(counts),
    "transposed": lambda counts: counts.T,
    "a batch of one, big-endian": lambda counts: counts[None].astype(">f4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_in_memory_or_in_a_file(tmp_path, ecg, check, layout):
    array = LAYOUTS[layout](ecg.counts)
    np.save(tmp_path / "a.npy", array)
    for source in (array, array.tolist(), tmp_path / "a.npy"):
        check(source, fs=250, unit="uV", leads=ecg.leads)
    np.testing.assert_array_equal(
        open_source(tmp_path / "a.npy").load([2, 0], 7, 90), ecg.counts[[2, 0], 7:90]
    )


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
    refused(tmp_path / "new.mat", "-v7")
    with pytest.raises(FewbeatError, match="different lengths"):
        read([[0.0] * 100, [0.0] * 99], fs=250)


def test_a_header_that_lies_about_its_size(tmp_path, refused):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
        )
    refused(tmp_path / "a.npy", "cut short", fs=250)
