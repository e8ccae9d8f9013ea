"""Generated records, written in every layout, come back under their own ids or are refused."""

import csv
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.io import savemat

ODD_IDS = [
    "NA",
    "null",
    "nan",
    "None",
    "Mean",
    "total",
    "007",
    "7",
    "0",
    "1e3",
    "-1",
    "a,b",
    "a;b",
    'a"b',
    "a b",
]
ODD_IDS += ["Jörg", "=1+1", "#3", "id", "a.csv", "time", "2024-01-01", "ecg_1"]


@st.composite
def record_sets(draw):
    """For each id, the row of the stack, and the length: 0 for a blank record."""
    ids = draw(st.lists(st.sampled_from(ODD_IDS), min_size=2, max_size=9, unique=True))
    lengths = st.sampled_from([0, 300, 400, 400, 400, 555, 1000])
    return {record: (row * 3, draw(lengths)) for row, record in enumerate(ids)}


def padded(signals):
    table = np.full((len(signals), max(64, *map(len, signals.values()))), np.nan)
    for row, signal in zip(table, signals.values(), strict=True):
        row[: len(signal)] = signal
    return table


def frame(signals):
    return pd.DataFrame(padded(signals), pd.Index(list(signals), name="id")).add_prefix("s")


def lists(signals):
    return pd.DataFrame({"record": list(signals), "signal": [signal.tolist() for signal in signals.values()]})


def save_ragged(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        file.update(variables)


def save_zip(path, signals):
    with zipfile.ZipFile(path, "w") as archive:
        for record, signal in signals.items():
            with archive.open(f"{record}.npy", "w") as member:
                np.save(member, signal)


def cells(values):
    array = np.empty(len(values), object)
    for place, value in enumerate(values):
        array[place] = value
    return array


# Each writes to the path, or returns what stands for it in memory.
WITH_IDS = {
    "rows.csv": lambda path, s: frame(s).to_csv(path),
    "commas.csv": lambda path, s: frame(s).assign(note='x; "y"').to_csv(path, sep=";", decimal=","),
    "nan.tsv": lambda path, s: (
        frame(s).assign(label=1).to_csv(path, sep="\t", na_rep="NaN", encoding="utf-16")
    ),
    "index.csv": lambda path, s: frame(s).rename_axis(None).to_csv(path, quoting=csv.QUOTE_ALL),
    "ragged.csv": lambda path, s: save_ragged(path, [["id", *range(1000)], *([key, *s[key]] for key in s)]),
    "lists.csv": lambda path, s: lists(s).to_csv(path),
    "columns.csv": lambda path, s: frame(s).T.to_csv(path, index=False),
    "rows.parquet": lambda path, s: frame(s).to_parquet(path),
    "lists.parquet": lambda path, s: lists(s).to_parquet(path),
    "columns.parquet": lambda path, s: frame(s).T.to_parquet(path, index=False),
    "stack.npz": lambda path, s: np.savez(path, signal=padded(s), ids=list(s)),
    "stack.h5": lambda path, s: save_hdf5(path, {"tracings": padded(s).T, "ids": list(s)}),
    "groups.h5": lambda path, s: save_hdf5(path, {f"{key}/ecg": s[key] for key in s}),
    "cells.mat": lambda path, s: savemat(path, {"ecgs": cells([*s.values()]), "ids": cells([*s])}),
    "structs.mat": lambda path, s: savemat(path, {"r": [{"id": key, "signal": s[key]} for key in s]}),
    "files.zip": save_zip,
    "frame": lambda path, s: frame(s),
    "lists": lambda path, s: lists(s),
    "mapping": lambda path, s: s,
}
BY_POSITION = {
    "bare.csv": lambda path, s: np.savetxt(path, padded(s), "%.3f", ","),
    "bare-ragged.csv": lambda path, s: save_ragged(path, s.values()),
    "bare.npy": lambda path, s: np.save(path, padded(s)),
    "array": lambda path, s: padded(s),
}


@pytest.fixture(scope="module")
def leads(stack):
    return lambda row: stack[row, 1]


@pytest.mark.parametrize("name", [*WITH_IDS, *BY_POSITION])
@settings(max_examples=15)
@given(record_sets(), st.booleans())
def test_each_record_comes_back_under_its_id(tmp_path_factory, leads, account, name, drawn, is_told):
    signals = {record: leads(row)[:length].astype(float).round(3) for record, (row, length) in drawn.items()}
    if not any(map(len, signals.values())):
        signals["last"] = leads(69).astype(float).round(3)
    assume(name != "columns.csv" or "nan" not in signals)  # with numbers, it makes a header a row of samples
    path = tmp_path_factory.mktemp("trip") / name
    in_memory = (WITH_IDS | BY_POSITION)[name](path, signals)
    if name in BY_POSITION:
        signals = dict(zip(map(str, range(len(signals))), signals.values(), strict=True))
    layout = "time,records" if name.startswith(("columns", "stack.h5")) else "records,time"
    needs_layout = name.startswith("columns") or name in BY_POSITION
    reading = {"layout": layout} if is_told or name.startswith("columns") else {}
    found = account(path if in_memory is None else in_memory, **reading)
    if needs_layout and not reading and list(found.records | found.skipped) in ([path.stem], ["0"]):
        assert all(record.signal.shape[0] <= len(signals) for record in found.records.values())
        return  # nothing says that the rows are records, so they are refused, or a few are taken for leads
    read = {record.removeprefix(f"{path.stem}/"): ecg.signal for record, ecg in found.records.items()}
    for record, signal in signals.items():
        if len(signal):
            np.testing.assert_allclose(read.pop(record), signal[None], atol=1e-6, err_msg=str(found.skipped))
        else:
            assert not np.isfinite(read.pop(record, np.nan)).any()
    assert not read
