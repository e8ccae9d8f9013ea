"""`fewbeat measure` against a cart's values and cardiologists' marks, and on paced and noisy records."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.metrics import bootstrap_interval, patient_weights, weighted_mean
from fewbeat.datasets import chapman, cinc2017, ludb, ptbxl
from fewbeat.io import ReadOptions
from fewbeat.waves.measurements.files import measure_folder

_CART_COLUMNS = {
    "heart_rate_bpm": "VentricularRate",
    "qrs_ms": "QRSDuration",
    "qt_ms": "QTInterval",
    "qtc_bazett_ms": "QTCorrected",
    "qrs_axis_deg": "RAxis",
    "t_axis_deg": "TAxis",
}
_FAST_BPM, _LONG_QTC_MS, _NARROW_MS = 100, 500, 110
_CLEAN_EVERY = 40


def measurements(request: Request) -> Iterator[Result]:
    parts = {
        "chapman": _against_cart,
        "ludb": _against_marks,
        "paced": _paced,
        "noisy": _noisy,
    }
    for name in request.choose(parts):
        yield from parts[name]()


def _against_cart() -> Iterator[Result]:
    cart = chapman.cart_values()
    ours = _measured(cart["path"].to_dict())
    for column, theirs in _CART_COLUMNS.items():
        errors = ours[column] - cart[theirs]
        if "axis" in column:  # its definition was chosen on every fourth record, which is left out
            errors = (errors[cart.index.str[2:].astype(int) % 4 > 0] + 180) % 360 - 180
        yield from _errors("chapman", column, errors)
    errors = ours["qtc_bazett_ms"] - cart["QTCorrected"]
    yield from _errors("chapman", "qtc_bazett_ms in tachycardia", errors[cart["VentricularRate"] > _FAST_BPM])
    long = ours["qtc_bazett_ms"][cart["QTCorrected"] >= _LONG_QTC_MS]
    yield _mean("chapman", f"cart QTc of {_LONG_QTC_MS} ms or more", "reached", long >= _LONG_QTC_MS)


def _against_marks() -> Iterator[Result]:
    """The shipped delineator learned from these marks, lead by lead."""
    ours = _measured({record: ludb.path(record) for record in ludb.RECORDS})
    marked = pd.DataFrame(map(_global_intervals, ludb.RECORDS), ludb.RECORDS, ["pr_ms", "qrs_ms", "qt_ms"])
    for column in marked:
        yield from _errors("ludb", column, (ours[column] - marked[column])[marked[column].notna()])


def _global_intervals(record: str) -> Floats:
    """From the second earliest onset to the second latest offset over the leads, as the median over beats."""
    leads = [ludb.marks(record, lead).spans for lead in STANDARD_LEADS]
    beats_s = leads[1]["QRS"].mean(axis=1)

    def edge(wave: str, side: int, earliest_s: float, latest_s: float) -> float:
        delays = [spans[wave][:, None] - beats_s[:, None] for spans in leads]
        own = [
            each[(each.mean(axis=2) > earliest_s) & (each.mean(axis=2) < latest_s), side] for each in delays
        ]
        usual = sorted(np.median(each) for each in own if 2 * len(each) > len(beats_s))
        return float(usual[-2 if side else 1]) if len(usual) > 3 else np.nan

    onset = edge("QRS", 0, -0.08, 0.08)
    ends = [
        onset - edge("P", 0, -0.35, 0),
        edge("QRS", 1, -0.08, 0.08) - onset,
        edge("T", 1, 0.08, 0.5) - onset,
    ]
    return np.array([1000 * end for end in ends])


def _paced() -> Iterator[Result]:
    table = ptbxl.records()
    table = table[["PACE" in each for each in table["statements"]]]
    qrs_ms = _measured(dict(zip(map(str, table.index), ptbxl.paths(table), strict=True)))["qrs_ms"]
    yield _mean("paced", "ptbxl", f"qrs under {_NARROW_MS} ms", qrs_ms < _NARROW_MS)
    yield _mean("paced", "ptbxl", "measured", qrs_ms.notna())


def _noisy() -> Iterator[Result]:
    table = cinc2017.records()
    is_noisy = table["label"] == "~"
    for name, own in {"too noisy": table[is_noisy], "others": table[~is_noisy][::_CLEAN_EVERY]}.items():
        yield _mean(
            "noisy", f"cinc2017 {name}", "given a qt", _measured(own["path"].to_dict())["qt_ms"].notna()
        )


def _measured(files: Mapping[str, Path]) -> pd.DataFrame:
    rows = {record: found.values for record, found in measure_folder(files, ReadOptions(), [])}
    return pd.DataFrame.from_dict(rows, orient="index")


def _errors(reference: str, column: str, errors: pd.Series) -> Iterator[Result]:
    known = errors.dropna()
    yield _mean(reference, column, "measured", errors.notna())
    yield _mean(reference, column, "mean error", known)
    yield Result(reference, column, "sd of error", float(known.std()), runs=len(known))
    yield Result(reference, column, "median absolute error", float(known.abs().median()), runs=len(known))


def _mean(reference: str, setting: str, metric: str, values: pd.Series) -> Result:
    interval = bootstrap_interval(weighted_mean(values.to_numpy(float), patient_weights(len(values))))
    return Result(reference, setting, metric, *interval, runs=len(values))
