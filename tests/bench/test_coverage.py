import pytest

from fewbeat.bench.teaching.coverage import TRIALS, measure


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("cross-validation", "2-way 5-shot"),
        ("cross-validation", "4-way 5 patients, 4 records each"),
        ("cross-validation", "a number, 15 examples"),
        ("audit", "1% cases, a third hidden, 100 answers"),
        ("audit", "20% cases, weak, 100 answers"),
    ],
)
def test_intervals_hold_the_truth(method, setting):
    for figure, (covered, _) in measure(TRIALS[method][setting], 100).items():
        assert covered >= 0.9, figure
