"""Tables with a record in each row or column: each record keeps its own id and samples."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.io import ReadOptions


@pytest.fixture
def rows(stack):
    return stack[:30, 1, :400]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.csv"


def as_line(values):
    return ",".join(f"{value:.3f}" for value in values)


@pytest.mark.parametrize("blank", ["", "," * 399, ",".join(["nan"] * 400)])
@pytest.mark.parametrize("lost", [0, 3])
def test_a_blank_row_is_counted_and_named(path, rows, holds, blank, lost):
    path.write_text("\n".join(blank if row == lost else as_line(rows[row]) for row in range(30)) + "\n\n")
    found = holds(path, {f"x/{row}": rows[row] for row in range(30) if row != lost})
    assert list(found.skipped) == [f"x/{lost}"] and "blank" in found.skipped[f"x/{lost}"]


def test_the_blank_row_under_a_title_is_no_record(path, rows, holds):
    path.write_text("\n".join(["Export" + "," * 399, "," * 399, *map(as_line, rows)]))
    assert not holds(path, {f"x/{row}": rows[row] for row in range(30)}).skipped


def test_an_empty_line_after_every_row_is_spacing(path, rows, holds):
    path.write_text("".join(f"{as_line(row)}\r\r\n" for row in rows), newline="")
    assert not holds(path, {f"x/{row}": rows[row] for row in range(30)}).skipped


@pytest.mark.parametrize("dropped", [[2, 4], [0, 1], range(5, 27)])
def test_an_index_is_the_id_wherever_it_starts(tmp_path, path, rows, holds, dropped):
    frame = pd.DataFrame(rows).rename(columns=str).drop(index=dropped)
    holds(frame, {str(row): rows[row] for row in frame.index})
    expected = {f"x/{row}": rows[row] for row in frame.index}
    frame.to_parquet(tmp_path / "x.parquet")
    holds(tmp_path / "x.parquet", expected)
    for header in (True, False):
        frame.to_csv(path, header=header)
        holds(path, expected)
    frame.to_csv(path)
    pd.read_csv(path).to_csv(path, index=False)  # which calls it "Unnamed: 0"
    holds(path, expected)


def test_labels_land_on_their_own_rows_and_one_long_row_changes_no_other(path, rows):
    frame = pd.concat([pd.DataFrame(rows), pd.DataFrame([np.tile(rows[0], 20)], [30])]).drop(index=[2, 4])
    frame.to_csv(path)
    run = fewbeat.teach(path, {"5": "a", "x/7": "a"}, fs=100).table().set_index("record")
    assert run.index[run["taught_as"] == "a"].tolist() == ["x/5", "x/7"]
    np.testing.assert_allclose(fewbeat.read(path / "5", fs=100).signal[0], rows[5], atol=1e-6)
    assert set(run["quality"][:-1]) == {"short"}


def test_text_stays_text(path, rows, holds):
    ids = ["NA", "null", "Mean", "total", "007", "1e5", "a,b", 'say "x"', "nan", "#4"]
    notes = ["fast, irregular", "two\nlines", *[""] * 8]
    frame = pd.DataFrame(rows[:10]).add_prefix("s")
    pd.concat([pd.DataFrame({"id": ids, "note": notes}), frame], axis=1).to_csv(path, index=False)
    found = holds(path, dict(zip(ids, rows, strict=False)))
    assert found.records["NA"].left_out == ("note",)


def test_a_bad_row_is_skipped_alone(path, rows, holds):
    lines = [f"r{row},{as_line(rows[row])},N" for row in range(5)]
    lines[1] = lines[1].replace(",", ",#REF!,", 1).replace(f",{rows[1, -1]:.3f},N", ",N")
    lines[3] = f"r3,{as_line(rows[3, :300])},1"
    header = ",".join(["record", *map(str, range(400)), "label"])
    path.write_text("\n".join(["Export", "", header, *lines, "", "End of export"]))
    found = holds(path, {f"r{row}": rows[row] for row in (0, 2, 4)})
    assert "text in its cell 2" in found.skipped["r1"] and "302 cells" in found.skipped["r3"]
    assert found.records["r0"].left_out == ("label", "1 line of text")


def test_a_quotation_mark_that_swallows_rows_is_refused(path, rows, refused):
    path.write_text("\n".join(f"{chr(34) * (row == 2)}r{row},{as_line(rows[row])}" for row in range(9)))
    refused(path, "line 3 has a quotation mark", fs=100)


def test_rows_of_any_length_keep_it_and_lose_their_class(path, rows, holds):
    lengths = [400, 300, 350, 399]
    path.write_text(
        "\n".join(f"{as_line(rows[row, :length])},{row % 3}" for row, length in enumerate(lengths))
    )
    found = holds(path, {f"x/{row}": rows[row, :length] for row, length in enumerate(lengths)})
    assert len(found.records["x/0"].left_out) == 1


@pytest.mark.parametrize("spell", [list, np.array2string, lambda row: ",".join(map(str, row))])
def test_the_samples_in_one_cell(path, rows, holds, spell):
    counts = np.rint(rows[:3] * 1000).astype(int)
    frame = pd.DataFrame({"date": ["2000-01-01 10:00:00"] * 3, "frequency": 300})
    frame.assign(signal=[spell(row) for row in counts], doctor="").to_csv(path, index=False)
    found = holds(path, {f"x/{row}": rows[row] for row in range(3)}, unit="uV")
    assert found.records["x/0"].fs == 300


def test_a_list_that_numpy_shortened_is_named(path, stack, account):
    pd.DataFrame({"id": ["a", "b"], "signal": [stack[0].ravel(), stack[1].ravel()]}).to_csv(path, index=False)
    assert "shortened" in account(path).skipped["a"]


def test_each_row_has_its_own_rate_gain_and_unit(path, rows, holds):
    about = pd.DataFrame({"id": ["a", "b"], "fs": [100, 200], "gain": [1, 2000], "unit": ["uV", "mV"]})
    counts = np.rint(rows[:2] * [[1000], [2000]])
    pd.concat([about, pd.DataFrame(counts)], axis=1).to_csv(path, index=False)
    found = holds(path, {"a": rows[0], "b": rows[1]})
    assert [record.fs for record in found.records.values()] == [100, 200]


@pytest.mark.parametrize("title", ["patient_{}", "p{}", "Ecg{}", "{}01"])
@pytest.mark.parametrize("count", [2, 10])
def test_a_column_for_each_patient_is_never_one_ecg(path, stack, holds, refused, title, count):
    signals = {title.format(row + 1): stack[row, 1] for row in range(count)}
    frame = pd.DataFrame(signals)
    frame.to_csv(path, index=False)
    refused(path, "--layout time,records", fs=100)
    expected = {f"x/{name}" if name.isdecimal() else name: signal for name, signal in signals.items()}
    holds(path, expected, layout="time,records")
    holds(frame, signals, layout="time,records")
    frame.set_axis(pd.Index(frame.index / 200, name="time")).to_csv(path)
    assert {record.fs for record in holds(path, expected, layout="time,records").records.values()} == {200}


def test_a_row_for_each_lead_is_one_record(path, stack, holds):
    for frame in (pd.DataFrame(stack[0]), pd.DataFrame(stack[0, :3, :300], ["I", "II (mV)", "III"])):
        frame.to_csv(path)
        holds(path, {"x": frame.to_numpy()})
    path.write_text(f"Sample rate: 250 Hz\n[{as_line(stack[0, 1])}]\n")
    assert holds(path, {"x": stack[0, 1]}).records["x"].fs == 250


def test_a_first_column_of_patients_or_of_letters_is_the_id(path, rows, holds):
    for index in (pd.Index(range(1, 13), name="patient_id"), pd.Index([*"ABCDEFGHIJKL"])):
        pd.DataFrame(rows[:12], index).to_csv(path)
        holds(path, dict(zip(map(str, index), rows, strict=False)))


def test_many_columns_of_patients_need_no_layout(path, stack, holds):
    signals = {f"p{row}": stack[row, 1] for row in range(70)}
    pd.DataFrame(signals).to_csv(path, index=False)
    holds(path, signals)


def released_options():
    stored = {
        key: value
        for key, value in asdict(ReadOptions(fs=100)).items()
        if key not in ("version", "variables")
    }
    return ReadOptions.from_stored(json.loads(json.dumps(stored)))


def test_the_paths_in_a_released_run_open_the_rows_that_they_did(tmp_path, path, rows):
    frame = pd.DataFrame(rows).rename(columns=str).drop(index=[2, 4])
    frame.to_parquet(tmp_path / "x.parquet")
    frame.loc[1] = np.nan
    frame.to_csv(path)
    frame[1:].to_csv(tmp_path / "later.csv")
    frame.to_csv(tmp_path / "bare.csv", index=False, header=False)
    np.savez(tmp_path / "splits.npz", train=rows[:6, None].repeat(2, 1), val=rows[6:9, None].repeat(2, 1))
    for inner, row in {
        "x.parquet/3": 5,
        "x.csv/3": 6,
        "bare.csv/3": 6,
        "later.csv/3": 3,
        "splits.npz/1": 7,
    }.items():
        np.testing.assert_allclose(released_options().read(tmp_path / inner).signal[0], rows[row], atol=1e-6)
    assert ReadOptions.from_stored(asdict(ReadOptions(fs=100))) == ReadOptions(fs=100)
