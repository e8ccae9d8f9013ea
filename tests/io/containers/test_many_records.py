import gzip
import shutil
import zipfile
from itertools import permutations

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from fewbeat import FewbeatError, read, simulate
from fewbeat.io import ReadOptions
from fewbeat.io.cache import content_key
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels import read_labels


def read_all(path, **reading):
    options = ReadOptions(**{"fs": 100} | reading)
    found = scan(path, options=options)
    return {record: options.read(file) for record, file in found.files.items()}


def assert_holds(path, signals, ids=None, **reading):
    records = read_all(path, **reading)
    assert list(records) == (ids or [f"x/{row}" for row in range(len(signals))])
    for record, signal in zip(records.values(), signals, strict=True):
        np.testing.assert_allclose(record.signal, np.atleast_2d(signal), atol=1e-5)
    return list(records.values())


def save_hdf5(path, variables, **storage):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file.create_dataset(name, data=value, **storage if np.ndim(value) > 1 else {})


def save_mat73(path, variables):
    """As MATLAB does: axes reversed, text in 16 bits, and cells as references."""

    def put(group, name, value):
        if isinstance(value, list) and isinstance(value[0], dict):
            (struct := group.create_group(name)).attrs["MATLAB_class"] = np.bytes_("struct")
            for field in value[0]:
                del put(struct, field, [each[field] for each in value]).attrs["MATLAB_class"]
            return struct
        if isinstance(value, list):
            cells = [put(file.require_group("#refs#"), f"{name}{n}", v).ref for n, v in enumerate(value)]
            kind, values = "cell", np.array([cells], h5py.ref_dtype)
        elif isinstance(value, str):
            kind, values = "char", np.array([[*map(ord, value)]], "u2").T
        else:
            kind, values = "double", np.atleast_2d(value).T
        (dataset := group.create_dataset(name, data=values)).attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


SAVERS = {
    "x.npy": lambda path, array: np.save(path, array),
    "x.npz": lambda path, array: np.savez_compressed(path, X=array, y=np.arange(70) % 3),
    "x.mat": lambda path, array: savemat(path, {"ecgs": array, "fs": 100}),
    "x.MAT": lambda path, array: save_mat73(path, {"ecgs": array, "fs": 100.0}),
    "x.h5": lambda path, array: save_hdf5(path, {"traces": array}, compression="gzip", compression_opts=1),
}


@pytest.mark.parametrize("name", SAVERS)
def test_records_leads_and_time_in_any_order(tmp_path, stack, name):
    stack = stack[:, :4, :400]
    for order in permutations(range(3)):
        SAVERS[name](tmp_path / name, stack.transpose(order).copy())
        assert_holds(tmp_path / name, stack)
    for array in (stack[:, 1], stack[:, 1].T.copy(), stack[:, 1, :, None]):
        SAVERS[name](tmp_path / name, array)
        assert_holds(tmp_path / name, stack[:, 1])


@pytest.mark.parametrize("shape", [(3, 12), (12, 12), (12, 2), (2, 3)])
def test_few_records(tmp_path, stack, shape):
    few = stack[: shape[0], : shape[1]]
    for order in ((0, 1, 2), (0, 2, 1), (2, 1, 0), (1, 2, 0))[: 3 if shape == (12, 12) else 4]:
        np.save(tmp_path / "x.npy", few.transpose(order))
        assert_holds(tmp_path / "x.npy", few)


def test_an_ambiguous_array_names_the_option_that_settles_it(tmp_path, stack, cli):
    np.save(tmp_path / "x.npy", stack[:8, 1])
    status, printed = cli("inspect", tmp_path, "--fs", 100)
    assert (status, "--layout records,time or --layout leads,time" in printed) == (1, True)
    with pytest.raises(FewbeatError, match='layout="records,time"'):
        read(tmp_path / "x.npy", fs=100)
    assert_holds(tmp_path, stack[:8, 1], layout="records,time")
    assert_holds(tmp_path, stack[:8, 1], leads="II")
    assert_holds(tmp_path, [stack[:8, 1]], ["x"], layout="leads, samples")


def test_a_large_npz_is_read_from_the_disk(tmp_path, stack, monkeypatch):
    monkeypatch.setattr("fewbeat.io.containers.stores._SMALL_BYTES", 0)
    np.savez_compressed(tmp_path / "x.npz", X_train=stack[:2], X_test=stack[2:4], y_train=np.eye(30))
    assert_holds(tmp_path, stack[:4], ["x/X_train/0", "x/X_train/1", "x/X_test/0", "x/X_test/1"])


def test_a_files_own_ids_patients_and_rates(tmp_path, stack):
    about = {"exam_id": [907, 2, 31], "patient_id": [5, 5, 6], "fs": [100, 200, 100]}
    save_hdf5(tmp_path / "x.hdf5", about | {"tracings": stack[:3].transpose(0, 2, 1)})
    first, second, third = assert_holds(tmp_path, stack[:3], ["907", "2", "31"])
    assert first.patient == second.patient != third.patient
    assert (first.fs, second.fs) == (100, 200)
    with pytest.raises(FewbeatError, match="not among"):  # a position is no name where there are ids
        read_labels({"1": "af"}, scan(tmp_path).files)
    save_hdf5(tmp_path / "y.h5", {"ids": ["2", "../up", "a", "a"], "signal": stack[:4, 1]})
    assert list(read_all(tmp_path)) == ["907", "x/2", "31", "y/2", "_/up", "a", "a#2"]


def test_a_variable_a_group_or_a_cell_for_each_record(tmp_path, stack):
    signals, ids = [stack[0], stack[1, :, :700], stack[2]], ["a", "b", "c"]
    np.savez(tmp_path / "x.npz", **dict(zip(ids, signals, strict=True)))
    assert_holds(tmp_path / "x.npz", signals, ids)
    groups = {f"all/{name}/ecg": signal for name, signal in zip(ids, signals, strict=True)}
    save_hdf5(tmp_path / "x.h5", groups | {"all/b/fs": 70})
    assert [each.fs for each in assert_holds(tmp_path / "x.h5", signals, ids)] == [100, 70, 100]
    savemat(tmp_path / "x.mat", {"r": [{"id": i, "signal": s} for i, s in zip(ids, signals, strict=True)]})
    assert_holds(tmp_path / "x.mat", signals, ids)
    each = [{"id": i, "signal": s, "fs": len(s.T) / 10} for i, s in zip(ids, signals, strict=True)]
    save_mat73(tmp_path / "x.mat", {"r": each})
    assert [each.fs for each in assert_holds(tmp_path / "x.mat", signals, ids)] == [100, 70, 100]
    save_mat73(tmp_path / "x.mat", {"ecgs": signals, "unit": "mV"})
    assert_holds(tmp_path / "x.mat", signals)
    save_mat73(tmp_path / "x.mat", {"ecgs": signals, "ids": ids})
    assert_holds(tmp_path / "x.mat", signals, ids)


def test_a_structure_or_a_group_for_each_channel(tmp_path, stack):
    first, second = stack[0, :2]
    each = [
        {"name": "I", "data": first, "fs": 100.0, "unit": "mV"},
        {"name": "ABP", "data": 90 + second[::2], "fs": 50.0, "unit": "mmHg"},
        {"name": "II", "data": second * 1000, "fs": 100.0, "unit": "uV"},
    ]
    savemat(tmp_path / "x.mat", {"channels": each})
    save_mat73(tmp_path / "x.MAT", {"channels": each})
    save_hdf5(
        tmp_path / "x.h5",
        {f"{channel['name']}/{key}": channel[key] for channel in each for key in [*channel][1:]},
    )
    for name in ("x.mat", "x.MAT", "x.h5"):
        assert assert_holds(tmp_path / name, [stack[0, :2]], ["x"], fs=None)[0].leads == ["I", "II"]


def test_a_few_vectors_are_leads_only_if_they_beat_together(tmp_path, stack, refused):
    names = list("abcdefgh")
    np.savez(tmp_path / "x.npz", **dict(zip(names, stack[0], strict=False)))
    assert_holds(tmp_path, [stack[0, :8]], ["x"])
    np.savez(tmp_path / "x.npz", **dict(zip(names, stack[:, 1], strict=False)))
    refused(tmp_path / "x.npz", "--layout records,time", fs=100)
    assert_holds(tmp_path, stack[:8, 1], names, layout="records,time")


@pytest.mark.parametrize("suffix", ["csv", "npy"])
@pytest.mark.parametrize(("order", "words"), [("C", "end to end"), ("F", "interleaved")])
def test_flattened_leads_are_not_taken_for_one_long_lead(suffix, order, words, tmp_path, refused):
    ecgs = [simulate("sinus", seed=seed, fs=100).recording.signal for seed in range(30)]
    flattened = np.array([ecg.ravel(order) for ecg in ecgs])
    path = tmp_path / f"x.{suffix}"
    np.save(path, flattened) if suffix == "npy" else np.savetxt(path, flattened, "%.6f", ",")
    refused(path, f"12 leads of 1,000 samples, {words}", fs=100)
    assert_holds(tmp_path, flattened, layout="records,time")


def test_a_steady_rhythm_is_not_taken_for_leads_laid_end_to_end(tmp_path):
    time_s = np.arange(12_000) / 100
    at_60_bpm = np.array([np.exp(-(((time_s % 1 - 0.02 * row - 0.2) / 0.02) ** 2)) for row in range(30)])
    np.save(tmp_path / "x.npy", at_60_bpm)
    assert_holds(tmp_path, at_60_bpm)


def test_rows_of_single_beats_are_no_records(tmp_path, stack, refused):
    np.savetxt(tmp_path / "x.csv", np.c_[stack[:, 1, :187], np.arange(70) % 5], "%.3f", ",")
    refused(tmp_path / "x.csv", r"70 rows of 187 samples \(1.5 s\): single beats", fs=125)
    assert_holds(tmp_path, stack[:, 1, :187], layout="records,time")


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}])
def test_a_table_with_a_record_in_each_row(tmp_path, stack, dialect):
    rows, path = stack[:30, 1, :300], tmp_path / "x.csv"
    frame, ids = pd.DataFrame(rows), [f"{row:03}" for row in range(30)]
    frame.assign(label=np.arange(30.0) % 3).to_csv(path, index=False, header=False, **dialect)
    assert_holds(tmp_path, rows)
    frame.to_csv(path, **dialect)
    assert_holds(tmp_path, rows)
    pd.concat([pd.Series(np.arange(30) % 2), frame], axis=1).to_csv(
        path, index=False, header=False, **dialect
    )
    assert_holds(tmp_path, rows)
    frame.add_prefix("s").assign(record=ids, label="N", age=61.5).set_index(["record", "label"])[:5].to_csv(
        path, **dialect
    )
    assert_holds(tmp_path, rows[:5], ids[:5])


@pytest.mark.parametrize("leads", [["II"], ["I", "V1", "V2"]])
def test_titles_give_each_samples_lead_and_place(tmp_path, stack, leads):
    signals = stack[:5, : len(leads), :300]
    titles = [f"{lead}_{sample}" for lead in leads for sample in range(300)]
    frame = pd.DataFrame(signals.reshape(5, -1), pd.Index([*"abcde"], name="id"), titles)
    frame.sort_index(axis=1).assign(label=1).to_csv(tmp_path / "x.csv")
    assert assert_holds(tmp_path, signals, [*"abcde"])[0].leads == leads


@pytest.mark.parametrize(("count", "title"), [(5, "record"), (30, None)])
def test_ids_that_say_ecg_name_no_leads(tmp_path, stack, count, title):
    ids = [f"ecg_{row}" for row in range(count)]
    pd.DataFrame(stack[:count, 1], pd.Index(ids, name=title)).to_csv(tmp_path / "x.csv", header=bool(title))
    assert_holds(tmp_path, stack[:count, 1], ids)


def test_twelve_rows_are_leads_only_if_they_beat_together(tmp_path, stack, refused):
    np.savetxt(tmp_path / "x.csv", stack[0], "%.3f", ",")
    assert_holds(tmp_path, stack[:1], ["x"])
    np.savetxt(tmp_path / "x.csv", stack[:12, 1], "%.3f", ",")
    refused(tmp_path / "x.csv", "--layout records,time", fs=100)


def test_a_mapping_of_ids_to_files(tmp_path, stack):
    np.save(tmp_path / "x.npy", stack[0])
    assert_holds({"a": tmp_path / "x.npy"}, stack[:1], ["a"])
    with pytest.raises(FewbeatError, match="mapping, not one recording"):
        read({"a": tmp_path / "x.npy"})


def test_parquet_with_a_record_in_each_row(tmp_path, stack):
    ids, path = ["a", "b", "c"], tmp_path / "x.parquet"
    pd.DataFrame(stack[:3, 1]).rename(columns=str).assign(id=ids).to_parquet(path)
    assert_holds(path, stack[:3, 1], ids)
    pd.DataFrame({"ecg_id": ids, "signal": stack[:3].tolist()}).to_parquet(path)
    assert_holds(path, stack[:3], ids)
    pd.DataFrame({"ecg_id": ids, "I": stack[:3, 0].tolist(), "II": stack[:3, 1].tolist()}).to_parquet(path)
    assert assert_holds(path, stack[:3, :2], ids)[0].leads == ["I", "II"]


@pytest.fixture
def folder(tmp_path, ecg, write):
    (ward := tmp_path / "plain" / "ward").mkdir(parents=True)
    write.wfdb(ward / "a", ecg.counts)
    write.edf(ward / "b.edf", ecg.counts)
    np.savez(ward / "c.npz", signal=[ecg.mv, ecg.mv], leads=ecg.leads, fs=250)
    (ward / "labels.csv").write_text("record,label\n")
    return ward.parent


IDS = ["ward/a", "ward/b", "ward/c/0", "ward/c/1"]


def test_archives_read_as_their_folder(tmp_path, folder, ecg, check):
    shutil.make_archive(tmp_path / "zipped/ecgs", "zip", folder)
    assert_holds(tmp_path / "zipped/ecgs.zip", [ecg.mv] * 4, IDS)
    assert_holds(tmp_path / "zipped", [ecg.mv] * 4, [f"ecgs/{record}" for record in IDS])
    shutil.copy(tmp_path / "zipped/ecgs.zip", folder)
    check(folder / "ecgs.zip/ward/a.hea")
    assert list(read_all(folder)) == IDS  # an archive beside its own contents adds nothing
    (folder / "ecgs.zip").unlink()
    for path in list(folder.rglob("[abc].*")):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert_holds(folder, [ecg.mv] * 4, IDS)
    assert read_labels({"b.edf": "af"}, scan(folder).files)[0].record == "ward/b"


def test_no_name_in_an_archive_leads_outside_it(tmp_path, folder, monkeypatch):
    (scratch := tmp_path / "deep/scratch").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    names = ["../../up.edf", str(tmp_path / "root.edf"), "..\\..\\back.edf", "C:/drive.edf"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ["good.edf", *names]:
            archive.writestr(name, (folder / "ward/b.edf").read_bytes())
    found = scan(tmp_path / "a.zip")
    assert (list(found.files), len(found.skipped)) == (["good"], 4)
    assert sorted(path.name for path in tmp_path.rglob("*.edf")) == ["b.edf", "good.edf"]


def test_an_archive_that_swells_is_refused(tmp_path, refused, monkeypatch):
    monkeypatch.setattr("fewbeat.io.containers.archives._ANY_RATIO_BYTES", 10**6)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(bytes(10**7)))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(10**7))
    for name in ("a.csv.gz", "a.zip/a.csv"):
        refused(tmp_path / name, "past the limit")


def test_each_record_of_a_file_has_its_own_key_which_follows_the_file(tmp_path, stack):
    np.save(tmp_path / "x.npy", stack[:3])
    before = {content_key(path, b"").digest for path in scan(tmp_path).files.values()}
    np.save(tmp_path / "x.npy", stack[1:4])
    assert len(before | {content_key(path, b"").digest for path in scan(tmp_path).files.values()}) == 6


@pytest.fixture(scope="module")
def samples(tmp_path_factory, stack):
    folder, few = tmp_path_factory.mktemp("samples"), stack[:3, :2, :200]
    for name, save in SAVERS.items():
        save(folder / name, few)
    pd.DataFrame(stack[:25, 1, :80]).to_csv(folder / "x.csv")
    (folder / "x.npy.gz").write_bytes(gzip.compress((folder / "x.npy").read_bytes(), mtime=0))
    with zipfile.ZipFile(folder / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "x.npy", "x.npy")
    return folder


@pytest.mark.parametrize("name", [*SAVERS, "x.csv", "x.npy.gz", "x.zip"])
@given(
    st.lists(st.tuples(st.integers(-300, 2500), st.integers(0, 255)), max_size=6),
    st.none() | st.integers(0, 3000),
)
def test_a_damaged_file_is_read_or_refused(samples, tmp_path_factory, name, changes, length):
    data = bytearray((samples / name).read_bytes())
    for place, value in changes:
        data[place % len(data)] = value
    (path := tmp_path_factory.mktemp("damaged") / name).write_bytes(data[:length])
    try:
        assert all(record.signal.ndim == 2 for record in read_all(path).values())
    except FewbeatError as error:
        assert name in str(error)
