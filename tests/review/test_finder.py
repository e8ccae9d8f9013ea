import re

import numpy as np
import pandas as pd
import pytest

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.jobs.demo import write_edf
from fewbeat.review.api import Api
from fewbeat.review.statement_names import matching_statements


def found_by(api, rule):
    tiles = api.call("sheet", {"queue": "search", "search": rule, "count": 24})["tiles"]
    return [tile["target"] for tile in tiles]


@pytest.mark.parametrize(
    ("text", "meant", "not_meant"),
    [
        ("AF", "AFIB", "LAFB"),
        ("myocardial infarction", "IMI", "ISCIN"),
        ("ischemia", "ISC_", "IMI"),
        ("LBBB", "CLBBB", "CRBBB"),
        ("third-degree", "3AVB", "1AVB"),
    ],
)
def test_a_statement_is_found_by_what_clinicians_call_it(text, meant, not_meant):
    matches = matching_statements(text)
    assert matches[meant] == max(matches.values()) and not_meant not in matches


def test_a_taught_run_is_searched_by_its_metadata_and_measurements(ward, open_session, tmp_path):
    rows = [("af5", 81, "F"), ("af6", 45, "F"), ("wide5", 77, "M"), ("plain0", "unknown", "")]
    metadata = pd.DataFrame(rows, columns=["record", "Age at ECG", "sex"])
    fewbeat.teach(ward, ward / "labels.csv", tmp_path / "run", metadata=metadata)
    api = Api(open_session(tmp_path / "run"))
    for rule, records in {
        "age at ecg > 70": ["af5", "wide5"],
        "sex = f and age at ecg < 50": ["af6"],
        "sex != F and qrs_ms > 120": ["wide5"],
    }.items():
        assert [target["record"] for target in found_by(api, rule)] == records
    assert api.call("find", {"text": "sex"})["matches"][0]["completion"] == "sex "


def test_an_explored_holter_is_measured_window_by_window(open_session, tmp_path):
    lengths_s = {"sinus": 150, "sinus-tachycardia": 30}
    parts = [
        simulate(name, duration_s=length_s, fs=200, seed=1).recording for name, length_s in lengths_s.items()
    ]
    write_edf(
        fewbeat.Recording(np.hstack([part.signal for part in parts]), 200, parts[0].leads), tmp_path / "h.edf"
    )
    explored = fewbeat.explore(tmp_path / "h.edf", tmp_path / "run")
    assert explored.table()["heart_rate_bpm"].item() < 100
    fast = found_by(Api(open_session(tmp_path / "run")), "heart_rate_bpm > 100")
    assert sorted(target["start_s"] for target in fast) == [150, 160, 170]
    rates = {
        int(rate) for rate in re.findall(r"(\d+) bpm", (tmp_path / "run/report.html").read_text("utf-8"))
    }
    assert min(rates) < 100 < max(rates)
