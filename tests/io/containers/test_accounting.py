"""Every array and variable of a file is read, or is named as left out, or the file is refused."""

import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fewbeat
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.recording import NOT_IN_MILLIVOLTS


def numbered(prefix, signals):
    return {f"{prefix}/{row}": signal for row, signal in enumerate(signals)}


@pytest.mark.parametrize("leads", [slice(2), 1])
def test_train_val_and_test_are_all_read(tmp_path, stack, holds, leads):
    splits = {"train": stack[:30, leads], "val": stack[30:32, leads], "test": stack[32:34, leads]}
    np.savez(tmp_path / "x.npz", **splits)
    expected = {key: signal for name in splits for key, signal in numbered(f"x/{name}", splits[name]).items()}
    assert not holds(tmp_path, expected).skipped


def test_an_array_that_another_hides_is_named_by_every_command(tmp_path, stack, holds, cli):
    np.savez(path := tmp_path / "x.npz", X=stack[:6, :2], X_test=stack[6:8, :2], y=np.arange(6), fs=100)
    assert list(holds(path, numbered("x", stack[:6, :2])).skipped) == ["x/X_test"]
    (tmp_path / "labels.csv").write_text("record,label\n0,a\n1,a\n")
    for command in (["inspect"], ["teach", "--labels", tmp_path / "labels.csv", "-o", tmp_path / "run"]):
        printed = cli(*command, path)[1]
        assert "Skipped x/X_test" in printed and printed.count(": X_test, y.") == 1
    assert "X_test" in (tmp_path / "run/skipped.csv").read_text()
    both = numbered("x/X", stack[:6, :2]) | numbered("x/X_test", stack[6:8, :2])
    assert not holds(path, both, variables="X,X_test").skipped


def test_a_second_array_of_one_record(tmp_path, stack, holds, refused):
    np.savez(path := tmp_path / "x.npz", ecg=stack[0, 0], ecg2=stack[0, 1])
    refused(path, "2 arrays, ecg and ecg2.*--variables", fs=100)
    holds(path, {"x": stack[0, 1]}, variables="ecg2")
    holds(path, {"x": stack[0, :2]}, variables="ecg,ecg2", layout="leads,time")
    refused(path, "no array other. Choose --variables from: ecg, ecg2", fs=100, variables="other")
    np.savez(path, signal=stack[0], filtered=stack[0], resp=stack[0, 0])
    record = holds(path, {"x": stack[0]}).records["x"]
    assert (record.notes, record.left_out) == (("arrays not read: filtered",), ("filtered", "resp"))


def test_no_record_hides_or_stops_another(tmp_path, stack, holds):
    cells = np.empty(4, object)
    cells[:] = [np.tile(stack[0], 40), np.empty(0), stack[2, 1], stack[3]]
    savemat(tmp_path / "x.mat", {"traces": cells, "ids": np.array([*"abcd"], object)})
    found = holds(tmp_path, {"a": cells[0], "c": cells[2], "d": cells[3]})
    assert "no samples" in found.skipped["b"]


def test_a_list_of_ids_follows_the_numbers_of_hdf5_groups(tmp_path, stack, holds):
    ids = [f"id{row}" for row in range(12)]
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update({f"records/{row}/signal": stack[row] for row in range(12)} | {"ids": ids})
    holds(tmp_path, dict(zip(ids, stack, strict=False)))


def test_a_gain_for_each_record_or_lead(tmp_path, stack, holds, refused):
    gains, path = np.arange(1, 9) * 1000, tmp_path / "x.npz"
    np.savez(path, signal=np.rint(stack[:8, :3] * gains[:, None, None]), gain=gains)
    holds(path, numbered("x", stack[:8, :3]))
    counts = np.rint(stack[:8, :8] * gains[:, None, None])
    np.savez(path, signal=counts, gain=gains)
    refused(path, "8 values of gain, which may belong to its records or to its leads", fs=100)
    holds(path, numbered("x", counts / 1000), gain=1000)
    np.savez(path, signal=counts, gain=np.repeat(gains[:, None], 8, axis=1))
    holds(path, numbered("x", stack[:8, :8]))


@pytest.mark.parametrize("name", ["scale_factor", "mv_per_bit", "orig_sample_rate"])
def test_a_variable_that_may_bear_on_scale_or_rate_is_flagged(tmp_path, stack, account, name):
    np.savez(tmp_path / "x.npz", signal=stack[0], age=61, **{name: 500})
    record = account(tmp_path).records["x"]
    assert (record.notes, record.left_out) == ((f"not applied: {name}",), ("age", name))
    assert account(tmp_path, variables="signal").records["x"].notes == ()


@pytest.mark.parametrize(
    "cuts",
    [
        {"datastart": [1.0, 1001.0], "dataend": [1000.0, 2000.0]},
        {"n": [1000, 1000]},
        {"offsets": [0, 1000, 2000]},
        {"record": np.repeat([7, 8], 1000)},
    ],
)
def test_an_array_that_another_variable_cuts_is_refused(tmp_path, stack, holds, refused, cuts):
    savemat(path := tmp_path / "x.mat", {"data": stack[0, :2].ravel(), "r_peaks": [0, 900, 1800]} | cuts)
    refused(path, f"holds {next(iter(cuts))}, which may cut data", fs=100)
    holds(path, {"x": stack[0, :2].ravel()}, variables="data")


def test_rates_under_other_names(tmp_path, stack, refused):
    lead, path = stack[0, 1], tmp_path / "x.mat"
    channels = [
        {"name": "ECG", "data": lead, "samples_per_second": 250.0, "units": "mV"},
        {"name": "EDA", "data": np.repeat(lead, 2), "samples_per_second": 500.0, "units": "microsiemens"},
    ]
    for variables in (
        {"data": lead, "isi": 4, "isi_units": "ms"},
        {"data": lead, "dt": 0.004},
        {"data": lead, "fs": "250 Hz"},
        {"feats": stack[0], "curr_sample_rate": 250},
        {"samples_per_second": 500.0, "channels": channels},
        {"data": lead, "fs": 250, "filter": {"freq": 50}},
    ):
        savemat(path, variables)
        assert fewbeat.read(path, fs=500).fs == 250
    savemat(path, {"data": lead, "fs": 250, "sample_rate": 500})
    refused(path, "no sampling rate.*Not used: fs, sample_rate")
    savemat(path, {"ecg": {"data": stack[0]}, "resp": {"values": lead, "fs": 25}})
    refused(path, "no sampling rate")


def test_the_array_that_a_file_marks_as_its_ecg(tmp_path, stack, account):
    counts = np.rint((stack[0, 1, :, None] * 1019 / 3000 + 0.5) * 2**16).astype("u2")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        device = file.create_group("00:07")
        device.attrs.update({"device": "biosignalsplux", "resolution": [16], "sampling rate": 200})
        device.update(
            {"digital/digital_1": 0 * counts, "raw/nSeq": np.arange(1000), "zoom/mean": counts[::10]}
        )
        device.create_dataset("raw/channel_1", data=counts).attrs["sensor"] = "ECG"
    record = account(tmp_path).records["x"]
    np.testing.assert_allclose(record.signal[0], stack[0, 1], atol=1e-4)
    assert (record.fs, record.notes) == (200, ()) and {"digital_1", "nSeq", "mean"} < set(record.left_out)


def test_what_h5py_cannot_read_stops_nothing_else(tmp_path, stack, holds):
    with h5py.File(path := tmp_path / "x.mat", "w", userblock_size=512) as file:
        file.create_dataset("ecg", data=stack[0].T).attrs["MATLAB_class"] = np.bytes_("double")
        empty = file.create_dataset("comment", data=np.zeros(2, "u8"))
        empty.attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_empty=np.uint8(1))
        space = h5py.h5s.create(h5py.h5s.SCALAR)
        h5py.h5a.create(file.id, b"made", h5py.h5t.UNIX_D32LE, space)
        h5py.h5d.create(file.id, b"when", h5py.h5t.UNIX_D32LE, space)
        file.attrs["nothing"] = h5py.Empty("f4")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert set(holds(path, {"x": stack[0]}).records["x"].left_out) == {"comment", "made", "when", "nothing"}


def test_a_compression_that_is_not_at_hand_is_named(tmp_path, account, refused):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        ecg = file.create_dataset(
            "ecg", (3000,), "f8", chunks=(3000,), compression=32015, allow_unknown_filter=True
        )
        ecg.id.write_direct_chunk((0,), bytes(100))
    refused(tmp_path / "x.h5", "compressed with zstd", fs=250)
    with zipfile.ZipFile(tmp_path / "y.zip", "w") as archive:
        archive.writestr("a.csv", "1\n")
        archive.getinfo("a.csv").compress_type = 9
    assert "Deflate64" in account(tmp_path).skipped["y/a.csv"]


def test_a_file_that_another_program_is_writing(tmp_path, stack, refused):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["ecg"] = stack[0]
    code = "import h5py; file = h5py.File('x.h5', 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        refused(tmp_path / "x.h5", "open in another program", fs=100)
        writer.communicate(b"\n")


SCALINGS = {
    "each lead of each record": lambda x: (x - x.mean(2, keepdims=True)) / x.std(2, keepdims=True),
    "each record": lambda x: x / x.std((1, 2), keepdims=True),
    "each lead over all records": lambda x: (
        (x - x.mean((0, 2), keepdims=True)) / x.std((0, 2), keepdims=True)
    ),
    "all at once": lambda x: (x - x.mean()) / x.std(),
    "from 0 to 1": lambda x: (x - x.min(2, keepdims=True)) / np.ptp(x, axis=2, keepdims=True),
    "by the largest": lambda x: x / np.abs(x).max((1, 2), keepdims=True),
}


@pytest.mark.parametrize("scaling", SCALINGS)
def test_standardised_values_are_not_passed_off_as_millivolts(tmp_path, stack, account, scaling):
    def notes(signals, **reading):
        np.save(tmp_path / "x.npy", signals)
        return {
            record.notes for record in account(tmp_path, leads=STANDARD_LEADS, **reading).records.values()
        }

    assert notes(stack[:14]) == {()}
    assert notes(SCALINGS[scaling](stack[:14])) == {(NOT_IN_MILLIVOLTS,)}
    assert notes(SCALINGS[scaling](stack[:14]), unit="mV") == {()}


def test_one_record_of_a_standardised_set_is_known_by_its_limb_leads(stack):
    scaled = SCALINGS["each lead over all records"](stack)[3]
    assert fewbeat.read(scaled, fs=100, leads=STANDARD_LEADS).notes == (NOT_IN_MILLIVOLTS,)


def test_padding_with_nan_changes_no_result(tmp_path, stack):
    clean = stack[0, :2]
    padded = np.pad(clean, [(0, 0), (0, 500)], constant_values=np.nan)
    np.save(tmp_path / "a.npy", padded)
    pd.DataFrame(padded.T).to_csv(tmp_path / "b.csv", index=False, header=False)
    expected = fewbeat.measure(fewbeat.Recording(clean, 100, "I,II"))
    assert expected["qt_ms"] > 300
    pd.testing.assert_series_equal(fewbeat.measure(fewbeat.Recording(padded, 100, "I,II")), expected)
    for _, row in fewbeat.measure(tmp_path, fs=100, leads="I,II").iterrows():
        pd.testing.assert_series_equal(row[1:], expected, check_names=False, check_dtype=False)


@pytest.mark.parametrize("noise_mv", [0, 0.1])
@pytest.mark.parametrize("count", [2, 8])
def test_noise_does_not_turn_patients_into_leads(tmp_path, holds, refused, count, noise_mv):
    hearts = np.array([fewbeat.simulate(fs=500, seed=seed).recording.signal for seed in range(count)])
    hearts = (hearts + np.random.default_rng(0).normal(0, noise_mv, hearts.shape)).round(3)
    titles, path = [f"case_{row}" for row in range(count)], tmp_path / "x.csv"
    pd.DataFrame(hearts[:, 1].T, columns=titles).to_csv(path, index=False)
    refused(path, "--layout time,records", fs=500)
    holds(path, dict(zip(titles, hearts[:, 1], strict=True)), layout="time,records")
    pd.DataFrame(hearts[0, -count:].T, columns=titles).to_csv(path, index=False)
    holds(path, {"x": hearts[0, -count:]})


@pytest.mark.parametrize("title", ["{1}_{0}", "{0}_{1}"])
def test_each_split_has_its_own_ids_and_gain(tmp_path, stack, holds, title):
    variables = {}
    for split, rows, gain in (("train", slice(3), 1000), ("test", slice(3, 6), 2000)):
        variables[f"X_{split}"] = np.rint(stack[rows] * gain)
        variables |= {title.format(split, "ids"): [*"abcdef"][rows], title.format(split, "gain"): gain}
    np.savez(tmp_path / "x.npz", **variables)
    holds(tmp_path, dict(zip("abcdef", stack, strict=False)))


def test_ids_and_gains_that_go_unused_are_named(tmp_path, stack, account):
    np.savez(tmp_path / "x.npz", train=stack[:3], test=stack[3:6], ids=[*"abc"], gain=2)
    record = account(tmp_path).records["x/train/0"]
    assert (set(record.left_out), record.notes) == ({"ids", "gain"}, ("not applied: gain",))


@pytest.mark.parametrize("shape", [(8, 1, 1), (1, 8, 1)])
def test_a_gain_that_is_shaped_to_multiply_the_array(tmp_path, stack, holds, shape):
    gains = np.arange(1, 9).reshape(shape) * 1000
    np.savez(tmp_path / "x.npz", signal=np.rint(stack[:8, :8] * gains), gain=gains)
    holds(tmp_path, numbered("x", stack[:8, :8]))


def test_ids_and_classes_beside_a_matrix_are_no_samples(tmp_path, stack, holds):
    ids, signals = np.arange(30, 0, -1), np.pad(stack[:30, 1], [(0, 0), (0, 100)])
    matrix = np.c_[ids, signals, ids % 3]
    np.save(tmp_path / "x.npy", matrix)
    found = holds(tmp_path / "x.npy", dict(zip(map(str, ids), signals, strict=True)))
    assert found.records["30"].left_out == ("column 1102",)
    np.savetxt(tmp_path / "x.csv", matrix, delimiter=",")
    holds(tmp_path / "x.csv", {f"x/{number}": signal for number, signal in zip(ids, signals, strict=True)})
    np.save(tmp_path / "x.npy", counts := np.rint(signals * 1000))
    holds(tmp_path / "x.npy", numbered("x", counts / 1000), unit="uV")


def test_a_pickle_is_named_and_can_be_left_out(tmp_path, stack, holds, refused):
    np.savez(path := tmp_path / "x.npz", X=stack[:3], y=np.array([*"abc"], object))
    refused(path, "holds y as pickled objects.*--variables", fs=100)
    assert holds(path, numbered("x", stack[:3]), variables="X").records["x/0"].left_out == ("y",)


def test_a_label_says_which_record_of_a_repeated_id_it_means(tmp_path, stack, holds):
    pd.DataFrame(stack[:4, 1], pd.Index(["a", "a", "b", "b"], name="id")).to_csv(path := tmp_path / "x.csv")
    with pytest.raises(fewbeat.FewbeatError, match="a#1 for the first, a#2 for the second"):
        fewbeat.teach(path, {"a": "x", "b#2": "x"}, fs=100)
    table = fewbeat.teach(path, {"a#1": "x", "b#2": "x"}, fs=100).table()
    assert table.record[table.taught_as == "x"].tolist() == ["a", "b#2"]
    pd.DataFrame(stack[:3, 1], pd.Index(["a", "a", "a#2"], name="id")).to_csv(path)
    holds(path, dict(zip(["a", "a#3", "a#2"], stack[:, 1], strict=False)))


def test_what_is_left_out_is_named_from_the_cache_and_in_the_report(tmp_path, stack, cli):
    (ecgs := tmp_path / "ecgs").mkdir()
    for row in range(4):
        pd.DataFrame({"II": stack[row, 1], "RESP": stack[row, 0]}).to_csv(ecgs / f"{row}.csv", index=False)
    (labels := tmp_path / "labels.csv").write_text("record,label\n0,a\n1,a\n")
    for command in (["measure"], ["beats"], ["embed"], ["teach", "--labels", labels]):
        for turn in ("first", "cached"):
            output = tmp_path / (command[0] + turn + {"teach": "", "embed": ".npz"}.get(command[0], ".csv"))
            assert cli(*command, ecgs, "--fs", 100, "-o", output)[1].count(": RESP.") == 1
    assert "<td>RESP<td>0" in (output / "report.html").read_text()
    assert fewbeat.Run.load(output).dataset.records[0].left_out == "RESP"
