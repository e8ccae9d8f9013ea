"""Chapman-Shaoxing in both published forms, and the smaller `chapman-partial` folder."""

from pathlib import Path

import pandas as pd

from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import dataset_folder
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.io import ReadOptions

CREDIT = "CC BY 4.0; Zheng et al. 2020"
# The split of the STCP-Net paper, in the names of Diagnostics.xlsx: AF is atrial flutter.
COMMON_CLASSES = ("SB", "SR", "AFIB", "ST", "AF", "SA", "SVT")
RARE_CLASSES = ("AT", "AVNRT", "AVRT", "SAAWR")
PARTIAL_TRAIN_CLASSES = ("SB", "SR", "AFIB", "ST")
PARTIAL_TEST_CLASSES = ("AT", "SVT", "AFL", "SA")

# What Figshare's CSV files leave unsaid. PhysioNet's files state all three.
READ_OPTIONS = ReadOptions(fs=500, unit="uV", leads=STANDARD_LEADS)
_FIGSHARE_FOLDERS = ("ECGData", "ECGDataDenoised")  # the raw signals are preferred


def records() -> pd.DataFrame:
    """One row for each record at hand, indexed by its file's name: `path`, `label` and `patient`.

    The rhythm comes from Diagnostics.xlsx in both forms, since PhysioNet's headers drop one class
    and merge two others. PhysioNet's JSn is the table's row n.
    """
    folder = dataset_folder("chapman")
    diagnostics = folder / "Diagnostics.xlsx"
    if not diagnostics.is_file():
        raise FewbeatError(
            f"{diagnostics}, which holds the rhythms, is missing. Run: fewbeat data get chapman"
        )
    table = pd.read_excel(diagnostics, usecols=["FileName", "Rhythm"])
    files = {path.stem: path for path in folder.rglob("JS*.hea")}
    for name in reversed(_FIGSHARE_FOLDERS):
        files |= {path.stem: path for path in (folder / name).rglob("*.csv")}
    paths = [files.get(name) or files.get(f"JS{row:05}") for row, name in enumerate(table["FileName"], 1)]
    present = table.assign(path=paths).dropna(subset="path")
    return _table(list(present["path"]), list(present["Rhythm"]))


def partial_records() -> pd.DataFrame:
    """The same table for `chapman-partial`."""
    folder = dataset_folder("chapman-partial")
    table = pd.read_csv(folder / "labels.csv", dtype=str)
    return _table([folder / "records" / f"{name}.hea" for name in table["record"]], list(table["label"]))


def cart_values() -> pd.DataFrame:
    """`chapman-partial`'s records from PhysioNet: `path`, and their row of Diagnostics.xlsx."""
    sources = pd.read_csv(dataset_folder("chapman-partial") / "labels.csv", index_col="record")["source_id"]
    rows = sources[sources.str.startswith("JS")].str[2:].astype(int) - 1
    table = pd.read_excel(dataset_folder("chapman") / "Diagnostics.xlsx").loc[rows].set_index(rows.index)
    return table.assign(path=partial_records()["path"])


def _table(paths: list[Path], labels: list[str]) -> pd.DataFrame:
    names = [path.stem for path in paths]  # the set has one record for each patient
    return pd.DataFrame({"path": paths, "label": labels, "patient": names}, index=names)
