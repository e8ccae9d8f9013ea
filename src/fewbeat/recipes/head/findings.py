"""The findings on which the heads' numbers are chosen: PTB-XL's common statements, at several prevalences.

No record is from fold 10 or has a rare finding, and no statement is a class that encoders are tested on.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from fewbeat.core.arrays import Bools, Floats, Ints
from fewbeat.datasets import ptbxl

FOLDER_SIZE = 2000
_ORDINARY = 5000  # records from which the rest of each folder is drawn
# For each statement: its shares of a folder, and where a cardiologist would look for it.
_STATEMENTS = {
    "AFIB": ((0.006, 0.02, 0.17, 0.4), "rhythm"),
    "STACH": ((0.01, 0.04, 0.22), "heart_rate_bpm"),
    "SBRAD": ((0.04, 0.2), "heart_rate_bpm"),
    "SR": ((0.3,), "rhythm"),
    "PVC": ((0.006, 0.03, 0.2), "rhythm"),
    "PAC": ((0.02, 0.08), "rhythm"),
    "1AVB": ((0.01, 0.04, 0.15), "pr_ms"),
    "CRBBB": ((0.005, 0.03, 0.12), "qrs_ms V1 QRS"),
    "CLBBB": ((0.01, 0.08), "qrs_ms V1 V6 QRS"),
    "IRBBB": ((0.015, 0.1), "V1 QRS"),
    "LAFB": ((0.02, 0.12), "qrs_axis_deg"),
    "LVH": ((0.04, 0.2), "sokolow_lyon_mv cornell_mv"),
    "LVOLT": ((0.03,), "limb_voltage_mv"),
    "ASMI": ((0.02, 0.12), "V1 V2 V3 QRS"),
    "IMI": ((0.1,), "II III aVF QRS"),
    "ISC_": ((0.015, 0.1), "V4 V5 V6 ST T"),
    "ISCAL": ((0.04,), "I aVL V5 V6 T"),
    "INJAS": ((0.02,), "V1 V2 V3 ST"),
    "NDT": ((0.15,), "T"),
    "STD_": ((0.08,), "V4 V5 V6 ST"),
    "NORM": ((0.3,), ""),
}
# A folder in which every record has one class, as in a collection of arrhythmias: so many of each.
_MIXTURE = {
    "NORM": 350,
    "AFIB": 300,
    "STACH": 250,
    "SBRAD": 250,
    "1AVB": 150,
    "PAC": 100,
    "PVC": 150,
    "CRBBB": 150,
}


class Finding(NamedTuple):
    name: str
    records: pd.Index  # of its folder
    truth: Bools
    focus: str = ""


def validation_findings() -> tuple["pd.Series[str]", list[Finding], list[Finding]]:
    """The records' paths, the findings with a folder each, and those that share the mixed folder."""
    table = ptbxl.records().sample(frac=1, random_state=0)
    table = table[(table["strat_fold"] < 10) & ~table["rare"].map(bool)].drop_duplicates("patient_id")
    has = table["statements"].str.join("|").str.get_dummies().astype(bool)
    has.index = has.index.astype(str)
    findings = [
        _thinned(has[code], share, words) for code, (shares, words) in _STATEMENTS.items() for share in shares
    ]
    mixed = _mixed(has)
    needed = has.index.isin(np.concatenate([finding.records for finding in (*findings, mixed[0])]))
    return pd.Series(ptbxl.paths(table[needed]), has.index[needed]), findings, mixed


def clearest_quarter(embeddings: Floats, truth: Bools) -> Ints:
    """Of the cases, by a cross-validated linear probe. It stands for how people pick examples."""
    standard = standardised(embeddings)
    probe = LogisticRegression(C=0.01, max_iter=500)
    scores = cross_val_predict(probe, standard, truth, cv=3, method="decision_function")
    cases = np.flatnonzero(truth)
    return cases[np.argsort(-scores[cases])][: -(-len(cases) // 4)]


def standardised(features: Floats) -> Floats:
    standard: Floats = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    return standard


def _thinned(has: "pd.Series[bool]", share: float, focus: str) -> Finding:
    rng = np.random.default_rng(round(1000 * share))
    cases = has.index[has][: 5 + round(share * FOLDER_SIZE)]
    ordinary = has[:_ORDINARY]
    others = rng.permutation(ordinary.index[~ordinary])[: FOLDER_SIZE - len(cases)]
    records = pd.Index(rng.permutation([*cases, *others]))
    return Finding(f"{has.name} at {share:.1%}", records, has[records].to_numpy(), focus)


def _mixed(has: pd.DataFrame) -> list[Finding]:
    classes = has[list(_MIXTURE)].copy()
    classes["NORM"] &= classes.sum(axis=1) == 1
    classes = classes[classes.sum(axis=1) == 1]
    is_taken = (classes & (classes.cumsum() <= pd.Series(_MIXTURE))).any(axis=1)
    taken = classes[is_taken].sample(frac=1, random_state=0)
    return [Finding(f"{code} in a mixture", taken.index, taken[code].to_numpy()) for code in _MIXTURE]
