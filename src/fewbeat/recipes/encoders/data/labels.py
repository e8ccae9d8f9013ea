"""The record-level labels that `base` learns, as columns with NaN where a label is not known."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fewbeat.datasets import cinc2017, holdout, ptbxl
from fewbeat.heads.calibration import sigmoid

TRAITS = ("sex", "age")
_FEWEST_RECORDS = 15
_WEIGHTS = {"superclass": 1.0, "CinC": 1.0, "sex": 2.0, "age": 5.0}  # by a label's first word
_STATEMENT_WEIGHT = 0.25


def clinical_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Superclasses, sex, age from 0 to 1, and statements but for test classes."""
    # Sinus arrhythmia counts as sinus rhythm, or the gap in that column would name it.
    found = table["statements"].map(lambda codes: codes | {"SR"} if "SARRH" in codes else codes)
    counts = found.explode().value_counts()
    codes = sorted(set(counts.index[counts >= _FEWEST_RECORDS]) - holdout.TEST_CLASSES)
    columns = {
        f"superclass {name}": [name in given if given else np.nan for given in table["superclasses"]]
        for name in ptbxl.SUPERCLASSES
    }
    columns |= {"sex": list(table["sex"]), "age": list(sigmoid((table["age"].to_numpy() - 60) / 16))}
    columns |= {code: [code in given for given in found] for code in codes}
    return pd.DataFrame(columns, dtype=np.float32)


def hand_held_labels(table: pd.DataFrame) -> pd.DataFrame:
    columns = {f"CinC 2017 {name}": (table["label"] == name).to_numpy() for name in cinc2017.CLASSES}
    return pd.DataFrame(columns, dtype=np.float32)


def label_weights(names: Collection[str]) -> list[float]:
    return [_WEIGHTS.get(name.split()[0], _STATEMENT_WEIGHT) for name in names]
