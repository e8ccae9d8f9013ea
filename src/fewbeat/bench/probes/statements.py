"""The readout of `explore`: each statement's AUROC, on PTB-XL's test fold and at another hospital."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.metrics import auroc, bootstrap_interval, patient_weights
from fewbeat.datasets import chapman, ptbxl
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.heads.readout import Readout
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io import ReadOptions
from fewbeat.io.folder.scan import scan
from fewbeat.pipeline.featurize import Needs, featurize
from fewbeat.run.exploration import read_out

_LEADS = {"12 leads": None, "limb leads": "I,II", "II and V1": "II,V1", "lead II": "II", "lead I": "I"}
_CHAPMAN_RHYTHMS = {
    "SR": "SR", "SBRAD": "SB", "STACH": "ST", "SARRH": "SA",
    "AFIB": "AFIB", "AFLT": "AFL", "SVTAC": "SVT", "PSVT": "SVT",
}  # fmt: skip
# Chapman's conditions that name the same finding, and that ten or more of the records at hand have.
_CHAPMAN_CONDITIONS = {
    "1AVB": "1AVB", "CRBBB": "RBBB", "CLBBB": "LBBB", "LAFB": "LFBBB", "IVCD": "IVB IDC",
    "PVC": "VPB", "PAC": "APB", "VCLVH": "LVHV", "LVOLT": "LVQRSLL LVQRSCL", "QWAVE": "AQW",
    "STD_": "STDD", "STE_": "STTU", "INVT": "TWO",
}  # fmt: skip
_BINS = np.arange(0.1, 1, 0.1)


def statements(request: Request) -> Iterator[Result]:
    """A method is a set of leads."""
    test, partial = ptbxl.records().query("strat_fold == 10"), chapman.partial_records()
    truth = pd.DataFrame([{code: code in codes for code in STATEMENTS} for codes in test["statements"]])
    conditions = chapman.cart_values()["Beat"].str.split().map(set)
    elsewhere = pd.DataFrame(
        {code: partial["label"] == name for code, name in _CHAPMAN_RHYTHMS.items()}
        | {
            code: ~conditions.map(set(names.split()).isdisjoint)
            for code, names in _CHAPMAN_CONDITIONS.items()
        }
    ).loc[partial.index]
    for method in request.choose(_LEADS):
        found = _read_out(ptbxl.paths(test), _LEADS[method])
        yield from _scores(method, "fold 10", found, truth, test["patient_id"].to_numpy())
        if method in ("12 leads", "lead II"):
            found = _read_out(list(partial["path"]), _LEADS[method])
            yield from _scores(method, "chapman", found, elsewhere, partial["patient"].to_numpy())


def _read_out(paths: Sequence[Path], leads: str | None) -> pd.DataFrame:
    encoder = SavedEncoder.open("base")
    dataset = featurize(scan(paths), Needs(windows=True), encoder, ReadOptions(use_leads=leads))
    probabilities = read_out(dataset.require_windows(), Readout(encoder.digest))
    table = pd.DataFrame(probabilities, [Path(info.path).stem for info in dataset.records], list(STATEMENTS))
    return table.reindex([path.stem for path in paths])


def _scores(
    method: str, data: str, found: pd.DataFrame, truth: pd.DataFrame, patients: np.ndarray
) -> Iterator[Result]:
    """Each statement is scored on the records for which it is both given and known."""
    weights, areas, pooled = patient_weights(patients), [], []
    for code in truth:
        known = found[code].notna().to_numpy() & truth[code].notna().to_numpy()
        probabilities, cases = found[code].to_numpy()[known], truth[code].to_numpy()[known].astype(bool)
        if cases.any():
            areas.append(auroc(probabilities, cases, weights[:, known]))
            pooled.append((probabilities, cases))
            yield Result(method, f"{data} {code}", "auroc", *bootstrap_interval(areas[-1]))
            yield Result(method, f"{data} {code}", "cases", int(cases.sum()))
    yield Result(method, data, "auroc", *bootstrap_interval(np.mean(areas, axis=0)))
    yield Result(method, data, "statements_given", len(areas))
    yield Result(
        method, data, "calibration_error", _calibration_error(*map(np.concatenate, zip(*pooled, strict=True)))
    )


def _calibration_error(probabilities: Floats, cases: Bools) -> float:
    """The mean gap from the share of cases, in bins of 0.1. The lowest, which holds most, is left out."""
    bins = np.digitize(probabilities, _BINS)
    return float(np.abs(np.bincount(bins, probabilities - cases)[1:]).sum() / np.count_nonzero(bins))
