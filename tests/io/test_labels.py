from dataclasses import astuple
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbeat import FewbeatError
from fewbeat.io.folder.scan import scan
from fewbeat.io.labels import COLUMNS, NONE, Label, read_labels, read_metadata
from fewbeat.io.output import write_csv

NAMES = ["00123.hea", "ward3/Müller.edf", "ward3/a.csv", "ward4/a.csv", "NA.csv"]
FILES = {name.rpartition(".")[0]: Path("/ecgs") / name for name in NAMES}
ROWS = [["record", "label"], ["00123", "NA"], ["ward3/Müller", "AV block"], ["NA", "None"], ["00123", "AF"]]
LABELS = [Label("00123", "NA"), Label("ward3/Müller", "AV block"), Label("NA", NONE), Label("00123", "AF")]


def table(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return folder / "labels.csv"


def joined(delimiter=",", end="\n", cell="{}"):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in ROWS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (joined(), "utf-8"),
        (joined(";", "\r\n"), "cp1252"),
        (joined("\t", "\r\n"), "utf-16"),
        ("".join(f'"{line}"\r\n' for line in joined().splitlines()), "utf-8"),
        (joined(", ", cell='"{}"'), "utf-8-sig"),
        (joined(end=",,\n\n,,\n", cell=" {} "), "utf-8"),
        ("My labels; March\n\n" + joined().replace("record,label", "Record ID,Label"), "utf-8"),
        (joined() + "# checked\nrecord,label\nward3/a,\n00123,AF", "utf-8"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    assert read_labels(table(tmp_path, text, encoding), FILES) == LABELS


def test_a_workbook_a_frame_and_a_mapping(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Labels"], [], *ROWS[:-1], [123, "AF"]]:
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert read_labels(tmp_path / "labels.xlsx", FILES) == LABELS
    assert read_labels(pd.DataFrame(ROWS[1:], columns=ROWS[0]), FILES) == LABELS
    assert set(
        read_labels({"00123": ["NA", "AF"], Path("Müller.edf"): "AV block", "NA": "none"}, FILES)
    ) == set(LABELS)


def test_a_folder_for_each_class(tmp_path):
    for name in ("AF/a.csv", "AF/deep/b.csv", "none/a.csv", "unsorted.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1\n")
    expected = [Label("AF/a", "AF"), Label("AF/deep/b", "AF"), Label("none/a", NONE)]
    assert read_labels(tmp_path, scan(tmp_path).files) == expected


@pytest.mark.parametrize(
    ("typed", "record"),
    [
        ("00123.dat", "00123"),
        ("123", "00123"),
        ("Mu\u0308ller", "ward3/Müller"),
        ("müller.EDF", "ward3/Müller"),
        ("ward4\\a.csv", "ward4/a"),
        ("./ward3/a", "ward3/a"),
        ("/ecgs/ward3/a.csv", "ward3/a"),
        ("D:\\study\\ward4\\a.csv", "ward4/a"),
    ],
)
def test_a_record_goes_by_its_file_name_or_path(typed, record):
    assert read_labels({typed: "AF"}, FILES) == [Label(record, "AF")]


def test_patients_and_stretches(tmp_path):
    text = "record;label;patient;start_s;end_s\n00123;AF;007;1,5;1.200\n00123;VT;n/a;1:00:00;3610\n"
    expected = [Label("00123", "AF", "007", 1.5, 1200), Label("00123", "VT", None, 3600, 3610)]
    assert read_labels(table(tmp_path, text), FILES) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("record,label\n00132,AF\nzz,AF", "line 2 names the record '00132'.* 1 more .* Did you mean '00123'"),
        ("record,label\nward5/Müller,AF", "not among the ECG files"),
        ("record,label\na,AF", "could be ward3/a or ward4/a"),
        ("00123,AF", "needs a header row"),
        ("", "is empty"),
        ("record,label\n", "holds no labels"),
        ("record,label,Label\n00123,AF,VT", "two columns called label"),
        ("record,label\n00123,AF,VT", "line 2 has more cells"),
        ('record,label\n00123,"AF\nNA,VT', "quotation mark"),
        ("record,label\n00123,AF\nNA,Af", "differ only in case"),
        ("record,label,start_s\n00123,AF,5", "only one of start_s and end_s"),
        ("record,label,start_s,end_s\n00123,AF,5,2", "ends before it starts"),
        ("record,label,start_s,end_s\n00123,AF,1:30,2:00", "seconds from the start"),
        ("record;label;start_s;end_s\n00123;AF;5;1,200", "comma is ambiguous"),
        ("record,label,patient\n00123,AF,1\n00123,VT,2", "two patients"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, text, cause):
    with pytest.raises(FewbeatError, match=f"labels.csv.*{cause}"):
        read_labels(table(tmp_path, text), FILES)


TEXT = st.text("=+-@'\",;#1aü", min_size=1, max_size=5)


@given(record=TEXT, label=TEXT, patient=st.sampled_from([None, "=1", "007"]), start_s=st.floats(0, 1e6))
def test_written_labels_read_back_the_same(tmp_path_factory, record, label, patient, start_s):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    labels = [Label(record, label, patient, start_s, start_s + 10), Label(record, NONE)]
    write_csv(path, COLUMNS, [astuple(label)[:5] for label in labels])
    assert read_labels(path, {record: Path("a.csv")}) == labels


def test_metadata_stays_text_and_may_cover_other_records(tmp_path):
    text = "File name,Patient ID,age\n00123.hea,007,061\nNA,?,NA\nelsewhere,9,9\n"
    expected = {"00123": {"patient": "007", "age": "061"}, "NA": {"patient": "", "age": "NA"}}
    assert read_metadata(table(tmp_path, text), FILES) == expected


@pytest.mark.parametrize(("rows", "cause"), [("zz,1", "names none of the records"), ("NA,1\nNA,2", "line 3")])
def test_bad_metadata(tmp_path, rows, cause):
    with pytest.raises(FewbeatError, match=cause):
        read_metadata(table(tmp_path, f"record,patient\n{rows}"), FILES)
