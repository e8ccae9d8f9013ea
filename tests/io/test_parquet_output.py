import math

import pyarrow.parquet as pq
import pytest

from fewbeat.io import parquet_output
from fewbeat.io.folder.scan import scan
from fewbeat.io.output import write_table


def test_rows_keep_their_types_and_their_text_from_group_to_group(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_output, "_GROUP", 2)
    rows = [("007", math.nan, 1, None), ("=A1", math.nan, 0, None), ("c", 0.5, 1, "late")]
    write_table(tmp_path / "t.parquet", ("record", "score", "is", "reason"), iter(rows))
    table = pq.read_table(tmp_path / "t.parquet")
    assert list(map(str, table.schema.types)) == ["string", "double", "int64", "string"]
    assert table.to_pydict() == {
        "record": ["007", "=A1", "c"],
        "score": [None, None, 0.5],
        "is": [1, 0, 1],
        "reason": [None, None, "late"],
    }


def test_a_result_even_without_rows_has_its_columns_and_is_not_taken_for_an_ecg(tmp_path, write_ecg):
    write_table(tmp_path / "beats.parquet", ("record", "time_s"), [])
    assert pq.read_table(tmp_path / "beats.parquet").column_names == ["record", "time_s"]
    write_ecg(tmp_path / "a.edf")
    assert list(scan(tmp_path).files) == ["a"]


def test_a_failure_leaves_the_earlier_table(tmp_path):
    write_table(path := tmp_path / "t.parquet", ["n"], [(1,)])
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["n"], ((1 / n,) for n in (1, 0)))
    assert (list(tmp_path.iterdir()), pq.read_table(path).to_pydict()) == ([path], {"n": [1]})
