"""`fewbeat measure` against a cart's values and cardiologists' marks, and on paced and noisy records."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from fewbeat.bench import Request, Result
from fewbeat.bench.waves.holter_qt import chapman_cases, qt_errors_ms, qt_results
from fewbeat.core.arrays import Floats
from fewbeat.core.leads import STANDARD_LEADS
from fewbeat.core.metrics import bootstrap_interval, patient_weights, weighted_mean
from fewbeat.datasets import chapman, cinc2017, ludb, ptbxl
from fewbeat.io import ReadOptions
from fewbeat.waves.measurements.files import measure_folder
from fewbeat.waves.networks import WaveNetworks

_CART_COLUMNS = {
    "heart_rate_bpm": "VentricularRate",
    "qrs_ms": "QRSDuration",
    "qt_ms": "QTInterval",
    "qtc_bazett_ms": "QTCorrected",
    "qrs_axis_deg": "RAxis",
    "t_axis_deg": "TAxis",
}
_FAST_BPM = 100
_LONG_QTC_MS = 500
_NARROW_MS = 110
_ONSET, _OFFSET = 0, 1
_FEWEST_MARKED_LEADS = 4
# Where the middle of each wave lies from that of its beat's complex, in seconds.
_NEAR_BEAT_S = {"P": (-0.35, 0), "QRS": (-0.08, 0.08), "T": (0.08, 0.5)}
_CLEAN_EVERY = 40


def measurements(request: Request) -> Iterator[Result]:
    parts = {
        "chapman": _against_cart,
        "ludb": _against_marks,
        "two-leads": _in_two_leads,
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
        if "axis" in column:
            errors = (errors[_held_out(cart.index)] + 180) % 360 - 180
        yield from _errors("chapman", column, errors)
    errors = ours["qtc_bazett_ms"] - cart["QTCorrected"]
    yield from _errors("chapman", "qtc_bazett_ms in tachycardia", errors[cart["VentricularRate"] > _FAST_BPM])
    long = ours["qtc_bazett_ms"][cart["QTCorrected"] >= _LONG_QTC_MS]
    yield _mean("chapman", f"cart QTc of {_LONG_QTC_MS} ms or more", "reached", long >= _LONG_QTC_MS)


def _held_out(records: pd.Index) -> pd.Index:
    """Without every fourth record, on which the way to read axes and the end of the T wave was chosen."""
    return records[records.str[2:].astype(int) % 4 > 0]


def _in_two_leads() -> Iterator[Result]:
    cases = list(chapman_cases(_held_out(chapman.cart_values().index).tolist()))
    yield from qt_results("chapman", qt_errors_ms(cases, WaveNetworks.shipped()))
    yield from qt_results("chapman, first release", qt_errors_ms(cases, WaveNetworks.released()))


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

    def edge_s(wave: str, side: int) -> float:
        earliest_s, latest_s = _NEAR_BEAT_S[wave]
        usual_s = []
        for spans in leads:
            delays_s = spans[wave][:, None] - beats_s[:, None]  # (waves, beats, 2)
            middles_s = delays_s.mean(axis=2)
            edges_s = delays_s[(middles_s > earliest_s) & (middles_s < latest_s), side]
            if 2 * len(edges_s) > len(beats_s):
                usual_s.append(float(np.median(edges_s)))
        if len(usual_s) < _FEWEST_MARKED_LEADS:
            return np.nan
        return sorted(usual_s, reverse=side == _OFFSET)[1]

    onset_s = edge_s("QRS", _ONSET)
    pr_s = onset_s - edge_s("P", _ONSET)
    qrs_s = edge_s("QRS", _OFFSET) - onset_s
    qt_s = edge_s("T", _OFFSET) - onset_s
    return np.array([1000 * pr_s, 1000 * qrs_s, 1000 * qt_s])


def _paced() -> Iterator[Result]:
    table = ptbxl.records()
    table = table[["PACE" in statements for statements in table["statements"]]]
    qrs_ms = _measured(dict(zip(map(str, table.index), ptbxl.paths(table), strict=True)))["qrs_ms"]
    yield _mean("paced", "ptbxl", f"qrs under {_NARROW_MS} ms", qrs_ms < _NARROW_MS)
    yield _mean("paced", "ptbxl", "measured", qrs_ms.notna())


def _noisy() -> Iterator[Result]:
    table = cinc2017.records()
    is_noisy = table["label"] == "~"
    for name, records in {"too noisy": table[is_noisy], "others": table[~is_noisy][::_CLEAN_EVERY]}.items():
        has_qt = _measured(records["path"].to_dict())["qt_ms"].notna()
        yield _mean("noisy", f"cinc2017 {name}", "given a qt", has_qt)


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
