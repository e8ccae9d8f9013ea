import shutil

import numpy as np
import pytest

import fewbeat
from fewbeat.run.differences import FAMILY_WISE_ERROR, explain_classes, find_differences

COLUMNS = ["qrs_ms", "qrs_axis_deg", *(f"r_{number}_mv" for number in range(38))]


def table(rows, rng):
    """Skewed, correlated, tied and incomplete, as measurements are."""
    values = np.exp(rng.normal(size=(rows, len(COLUMNS))) + rng.normal(size=(rows, 1)))
    values[:, 5:10] = values[:, 5:10] > 6
    return np.where(rng.random(values.shape) < 0.05, np.nan, values)


def test_random_records_seldom_show_any_difference(monkeypatch):
    monkeypatch.setattr("fewbeat.run.differences._PERMUTATIONS", 200)
    rng, trials = np.random.default_rng(0), 200
    claims = [bool(find_differences(*np.split(table(65, rng), [5]), COLUMNS)) for _ in range(trials)]
    assert np.mean(claims) <= FAMILY_WISE_ERROR + 2 * (FAMILY_WISE_ERROR / trials) ** 0.5


def test_a_difference_is_named_once_and_an_axis_goes_round_the_circle():
    values = table(105, np.random.default_rng(1))
    values[:, 1] += 40
    values[:5, 1] = [170, -175, 178, -170, -172]
    values[:5, 2] = 500
    values[:, 3] = 2 * values[:, 2]
    found = {each.column: each for each in find_differences(values[:5], values[5:], COLUMNS)}
    assert sorted(found) in (["qrs_axis_deg", "r_0_mv"], ["qrs_axis_deg", "r_1_mv"])
    assert found["qrs_axis_deg"].examples == pytest.approx(-175)


def test_each_class_is_explained(saved_run):
    found = explain_classes(fewbeat.Run.load(saved_run))
    assert found["lbbb"].differences[0].examples > 120 and "qrs_ms" in found["lbbb"].focus
    assert {"rhythm", "P"} & set(found["af"].focus.split()) and "qrs_ms" not in found["af"].focus
    of_class, usual = (
        beat.in_leads(["V1"]) for beat in (found["lbbb"].examples_beat, found["lbbb"].folder_beat)
    )
    assert of_class.sum(where=of_class < 0) < 1.5 * usual.sum(where=usual < 0) and found["lbbb"].leads


def test_nothing_is_claimed_for_ordinary_records_or_without_the_files(ecgs, tmp_path):
    folder = shutil.copytree(ecgs, tmp_path / "ecgs")
    run = fewbeat.teach(folder, {f"plain{number:02}": "any" for number in range(5)})
    assert explain_classes(run)["any"].differences == []
    shutil.rmtree(folder)
    assert explain_classes(run) == {}


def test_a_long_labelled_stretch_is_one_example(monkeypatch):
    monkeypatch.setattr("fewbeat.run.differences._MOST_EXAMPLES", 3)  # so that the windows measured lie apart
    rhythms = ("sinus", "sinus-tachycardia")
    ecgs = {name: fewbeat.simulate(name, duration_s=120, fs=100, leads=["II"]).recording for name in rhythms}
    [explanation] = explain_classes(fewbeat.teach(ecgs, [(rhythms[1], "fast", None, 0, 120)])).values()
    rate = explanation.comparisons[0]
    assert explanation.examples == 1 and "too few" in explanation.note and rate.examples > 100 > rate.folder
