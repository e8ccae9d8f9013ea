"""PTB-XL 1.0.3: its table, statements and files."""

import ast
from functools import cache
from pathlib import Path

import pandas as pd

from fewbeat.core.errors import FewbeatError
from fewbeat.core.folders import dataset_folder

CREDIT = "CC BY 4.0; Wagner et al. 2020"
SUPERCLASSES = ("NORM", "MI", "STTC", "CD", "HYP")
# The classes of the ptbxl-rare protocol, with the statements that make each.
RARE_CLASSES = {"SVT": {"SVTAC", "PSVT"}} | {
    name: {name} for name in ("AFLT", "BIGU", "TRIGU", "2AVB", "3AVB", "PACE", "WPW", "LNGQT", "RVH", "LPFB")
}
_OLDEST_AGE = 90  # ages over 89 are stored as 300


def records() -> pd.DataFrame:
    """A row a record, by id: the published columns and sets `statements`, `superclasses`, `rare`."""
    return _read_records(dataset_folder("ptbxl")).copy()


def statements() -> pd.DataFrame:
    """The published table of SCP statements, indexed by code."""
    return pd.read_csv(dataset_folder("ptbxl") / "scp_statements.csv", index_col=0)


def paths(table: pd.DataFrame, rate_hz: int = 100) -> list[Path]:
    """The header file of each row, at 100 or 500 Hz."""
    folder = dataset_folder("ptbxl")
    found = [folder / f"{name}.hea" for name in table["filename_lr" if rate_hz == 100 else "filename_hr"]]
    if missing := sum(not path.exists() for path in found):
        raise FewbeatError(
            f"{missing} PTB-XL records at {rate_hz} Hz are not in {folder}. Run: fewbeat data get ptbxl"
        )
    return found


@cache
def _read_records(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "ptbxl_database.csv", index_col="ecg_id")
    superclass = statements()["diagnostic_class"].dropna().to_dict()
    found = [frozenset(ast.literal_eval(codes)) for codes in table["scp_codes"]]
    return table.assign(
        age=table["age"].clip(upper=_OLDEST_AGE),
        statements=found,
        superclasses=[frozenset(superclass[code] for code in codes if code in superclass) for codes in found],
        rare=[
            frozenset(name for name, its_codes in RARE_CLASSES.items() if its_codes & codes)
            for codes in found
        ],
    )
