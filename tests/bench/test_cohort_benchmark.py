import numpy as np
import pytest

from fewbeat.bench.teaching.cohort.peer import screen
from fewbeat.bench.teaching.cohort.reviews import as_dataset, follow_guide, review
from fewbeat.bench.teaching.cohort.scores import score_cohort

TRUTH = np.arange(600) < 60
EXAMPLES = np.arange(5)
POINTS = (np.random.default_rng(0).normal(size=(600, 16)) + 2 * np.outer(TRUTH, np.arange(16) < 4)).astype(
    "f"
)


def test_the_first_examples_do_not_count_and_what_was_read_has_no_log_loss():
    listed, log_odds = np.arange(600) < 16, np.where(np.arange(600) < 10, -99.0, 0)
    scores = score_cohort(listed, log_odds, TRUTH, EXAMPLES, np.arange(10))
    assert scores == pytest.approx({"f1": 2 * 11 / (11 + 55), "log_loss": np.log(2)})


def test_true_answers_improve_the_cohort_and_the_audit_describes_it():
    scores = dict(review(as_dataset(POINTS), TRUTH, TRUTH, EXAMPLES, (0, 60)))
    assert scores[0]["f1"] < scores[60]["f1"] > 0.95
    assert scores[60]["range_high_over_low"] < scores[0]["range_high_over_low"]
    assert [scores[60][f"{metric}_holds"] for metric in ("precision", "sensitivity", "prevalence")] == [
        1,
        1,
        1,
    ]


def test_a_reader_who_stops_when_advised_has_read_a_part_and_found_nearly_all():
    scores = follow_guide(as_dataset(POINTS), TRUTH, EXAMPLES)
    assert 20 <= scores["answers"] <= 200
    assert scores["f1"] > 0.95
    assert scores["sensitivity_holds"] == 1


def test_the_peers_answers_count_in_its_cohort_right_or_wrong():
    [(_, right)] = screen(POINTS, TRUTH, TRUTH, EXAMPLES, (590,), 1.0)
    [(_, wrong)] = screen(POINTS, TRUTH, np.arange(600) < 30, EXAMPLES, (590,), 1.0)
    assert right["f1"] == 1
    assert wrong["f1"] == pytest.approx(2 * 25 / (25 + 55))
