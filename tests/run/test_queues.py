import numpy as np
import pytest

from fewbeat import FewbeatError
from fewbeat.run.review.queues import in_turn
from fewbeat.run.review.search import apply_rule

COLUMNS = {
    "qtc_ms": np.r_[400, 481, 520, np.nan],
    "axis_deg": np.r_[-60, 10, 10, -45],
    "r_V1_mv": np.r_[0.2, 0.7, 0, 0],
}


def test_a_queue_moves_on_to_other_patients_but_keeps_its_finds_first():
    patients, priority, fresh = np.repeat(np.arange(10), 100), -np.arange(1000.0), np.zeros(10, int)
    first = patients[in_turn(priority, patients, fresh, np.zeros(1000, bool))[:12]]
    assert first[0] == 0 and len(set(first)) >= 7
    assert set(patients[in_turn(priority, patients, fresh, patients > 1)[:200]]) == {0, 1}
    assert patients[in_turn(priority, patients, np.r_[3, fresh[1:]], patients > 1)[0]] == 1


def test_records_of_different_patients_keep_their_order():
    priority = np.random.default_rng(0).random(50)
    order = in_turn(priority, np.arange(50), np.zeros(50, int), np.zeros(50, bool))
    assert order.tolist() == np.argsort(-priority).tolist()


@pytest.mark.parametrize(
    ("rule", "found"),
    [
        ("qtc_ms > 480", [2, 1]),
        ("QTc_ms≥520", [2]),
        ("axis_deg < −30", [0, 3]),
        ("r_v1_mv >= 0,7", [1]),
        ("qtc_ms > 450 AND qtc_ms < 500", [1]),
        ("axis_deg = -45 or qtc_ms > 500 and axis_deg > 0", [2, 3]),
    ],
)
def test_a_rule_finds_its_records_with_the_widest_margin_first(rule, found):
    priority, holds, _ = apply_rule(rule, COLUMNS)
    assert [row for row in np.argsort(-priority) if holds[row]] == found


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("qtc > 480", "Did you mean qtc_ms"),
        ("qtc_ms > 1,200", "not a comparison"),
        ("qtc_ms > print(1)", "not a comparison"),
    ],
)
def test_what_is_not_a_rule_is_explained(rule, message):
    with pytest.raises(FewbeatError, match=message):
        apply_rule(rule, COLUMNS)
