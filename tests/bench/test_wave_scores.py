import numpy as np
import pytest

from fewbeat.bench.waves.mitdb import class_results
from fewbeat.bench.waves.peers import DELINEATORS, DETECTORS
from fewbeat.bench.waves.scores import boundary_counts, match, wave_results
from fewbeat.datasets import ludb
from fewbeat.datasets.mitdb import Annotated
from fewbeat.datasets.simulator import simulate
from fewbeat.waves import Beats

BEAT = {"P": (0.0, 0.1), "QRS": (0.2, 0.3), "T": (0.4, 0.6)}


def spans(*times_s):
    return {wave: np.add.outer(times_s, span) for wave, span in BEAT.items()}


def test_a_beat_is_matched_once():
    true, ours = match(np.array([1.0, 2.0, 3.0]), np.array([0.95, 1.02, 2.2, 3.15]), 0.15)
    assert (true.tolist(), ours.tolist()) == ([0, 2], [1, 3])


def test_finds_in_the_unmarked_ends_are_not_errors_but_those_within_are():
    marks = ludb.Marks(spans(1, 3), (1, 3.6))
    assert boundary_counts(marks, spans(0, 1, 2, 4), tight=True)[0].tolist() == [[1, 1, 1]] * 6


def test_a_shift_fails_the_tight_tolerances_but_for_the_end_of_t():
    pairs = [(ludb.Marks(spans(1, 2), (1, 2.7)), spans(1.06, 2.06))] * 2
    figures = {(row.setting, row.metric): row.value for row in wave_results("m", "II", pairs)}
    assert figures["II", "150 ms F1"] == 1 and figures["II", "tight F1"] == pytest.approx(1 / 6)
    assert figures["II", "sample F1"] == pytest.approx((0.4 + 0.4 + 0.7) / 3, abs=0.02)
    assert figures["II, T offset", "error mean ms"] == pytest.approx(60)


def test_missed_and_false_beats_count_against_their_class():
    record = Annotated(None, [], np.array([1.0, 2, 3]), *[np.array(["V", "V", "N"])] * 2, np.empty((0, 2)))
    found = Beats(np.array([1.0, 3, 4]), np.array(["V", "V", "V"]))
    figures = {
        row.metric: row.value for row in class_results("DS2", [record], [found]) if row.setting.endswith("V")
    }
    assert figures == pytest.approx({"F1": 0.4, "sensitivity": 0.5, "PPV": 1 / 3})


def test_peers_are_called_rightly():
    pytest.importorskip("ai_edge_litert")
    made = simulate(bpm=70, leads=["II"])
    lead = made.recording.signal[0].astype(float)
    for name, detector in DETECTORS.items():
        assert len(match(made.beats_s, detector(lead, 500), 0.1)[0]) >= 10, name
    for name, delineator in DELINEATORS.items():
        counts, _ = boundary_counts(ludb.Marks(made.waves, (0, 10)), delineator(lead, 500), tight=False)
        assert counts[:, 0].min() >= 8, name


def test_ludb_folds_share_no_record():
    assert sorted(record for fold in ludb.folds() for record in fold) == sorted(ludb.RECORDS)
    assert ludb.folds(0) != ludb.folds(1)


def test_ludb_marks(real_data):
    marks = ludb.marks("1", "II")
    assert marks.spans["QRS"][0] == pytest.approx((644 / 500, 682 / 500))
    assert marks.marked_s[0] == 644 / 500 and len(marks.spans["P"]) == len(marks.spans["QRS"]) - 1
