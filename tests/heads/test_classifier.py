"""The head on clouds of points, where the truth is known."""

import numpy as np
import pytest

from fewbeat.core.metrics import average_precision
from fewbeat.heads.classifier import NO_CLASS, Classifier, fit_classifier
from fewbeat.heads.ranking import fit_ranking
from fewbeat.heads.storage import from_tensors, to_tensors

WIDTH = 16


def cloud(seed, share=0.08, apart=3.5, size=1200):
    """Five examples of a class that shades into the rest, its folder, and which records have it."""
    rng = np.random.default_rng(seed)
    truth = np.r_[np.ones(5, bool), rng.random(size) < share]
    rows = rng.normal(size=(len(truth), WIDTH)) + apart * truth[:, None] * (np.arange(WIDTH) < 4) / 2
    return rows[:5], rows[5:], truth[5:]


def fit(examples, folder, truth=None, answered=(), flagged=True, **more):
    answered = np.array(answered, int)
    rows = np.r_[examples, folder[answered]]
    members = np.r_[np.ones(len(examples), bool), truth[answered] if len(answered) else []].astype(bool)
    asked = flagged & (np.arange(len(rows)) >= len(examples))
    rest = np.delete(folder, answered, axis=0)
    return fit_classifier(rows, members[:, None], np.arange(len(rows)), rest, False, asked=asked, **more)


def holds(head, truth):
    low, _, high = head.prevalence[0]
    return low <= (truth.sum() + 5) / (len(truth) + 5) <= high


@pytest.mark.parametrize("share", [0.01, 0.05, 0.25])
def test_the_range_of_prevalence_holds_the_truth(share):
    draws = [cloud(seed, share) for seed in range(10)]
    assert sum(holds(fit(examples, folder), truth) for examples, folder, truth in draws) >= 7


@pytest.mark.parametrize("queue", ["edge", "likeliest", "random", "likeliest, in the labels file"])
def test_answers_narrow_the_range_however_they_were_picked(queue):
    narrowing, held = [], 0
    for seed in range(6):
        (examples, folder, truth), answered = cloud(seed), []
        first = head = fit(examples, folder)
        for _ in range(6):
            priority = {"e": head.edge_information, "l": head.log_odds}.get(queue[0], np.zeros_like)(folder)
            order = [row for row in np.argsort(-priority[:, 0], kind="stable") if row not in answered]
            answered += order[: 10 if queue == "edge" else 20]
            head = fit(examples, folder, truth, answered, flagged="file" not in queue)
        narrowing.append(np.ptp(np.log(head.prevalence)) / np.ptp(np.log(first.prevalence)))
        held += holds(head, truth)
    assert np.median(narrowing) < 0.6
    assert held >= 4


def test_confidence_is_about_as_often_right_as_it_says():
    said, right = [], []
    for seed in range(20):
        examples, folder, truth = cloud(seed, share=(0.01, 0.03, 0.1, 0.3)[seed % 4], apart=4.5)
        head = fit(examples, folder)
        choice, confidence = head.decide(head.log_odds(folder))
        said.append(confidence), right.append((choice == 0) == truth)
    assert np.mean(said) == pytest.approx(np.mean(right), abs=0.05)


def test_a_background_stands_in_for_a_missing_folder():
    examples, folder, truth = cloud(0, apart=6)
    head = fit(examples, folder[:0], background=lambda: cloud(1, share=0)[1])
    choice, _ = head.decide(head.log_odds(folder))
    assert (choice[~truth] == NO_CLASS).mean() > 0.97
    assert (choice[truth] == 0).mean() > 0.6
    assert head.prevalence is None


def test_a_right_focus_helps_and_a_wrong_one_costs_little():
    precisions = []
    for seed in range(8):
        examples, folder, truth = cloud(seed, share=0.03, apart=2)
        noise = np.random.default_rng(seed + 100).normal(size=(len(truth) + 5, 1))
        noise[7] = np.nan
        own = [average_precision(fit(examples, folder).log_odds(folder)[:, 0], truth)]
        for column in (noise + 3 * np.r_[np.ones(5), truth][:, None], noise):
            rows = np.c_[np.r_[examples, folder], column]
            head = fit(rows[:5], rows[5:], focus=np.ones((1, 1), bool))
            own.append(average_precision(head.log_odds(rows[5:])[:, 0], truth))
        precisions.append(own)
    without, right, wrong = np.mean(precisions, axis=0)
    assert right > 1.5 * without
    assert wrong > 0.85 * without


@pytest.mark.parametrize("closed", [False, True])
def test_a_focus_tells_classes_apart_that_the_embedding_cannot(closed):
    rng, classes = np.random.default_rng(0), np.arange(312) % 2
    rows = np.c_[rng.normal(size=(312, WIDTH)), 400 + 60 * classes + 10 * rng.normal(size=312)]
    focus = np.ones((2, 1), bool)
    head = fit_classifier(
        rows[:12], classes[:12, None] == (0, 1), np.arange(12), rows[12:], closed, focus=focus
    )
    assert (head.log_odds(rows[12:]).argmax(axis=1) == classes[12:]).mean() > 0.95


def test_an_example_that_says_nothing_of_a_class_is_no_answer_about_it():
    examples, folder, truth = cloud(0, apart=6)
    rows, members = np.r_[examples, folder[truth][:20]], np.arange(25)[:, None] < 5
    told, untold = (
        fit_classifier(
            rows, members, np.arange(25), folder, False, asked=~members[:, 0], known=members | known
        )
        for known in (True, False)
    )
    assert told.prevalence[0, 1] < 0.7 * untold.prevalence[0, 1]
    assert untold.prevalence[0, 1] == pytest.approx(truth.mean(), rel=0.4)


def test_held_out_scores_of_a_class_that_is_nothing_rank_anywhere():
    ranks = []
    for seed in range(20):
        examples, folder, _ = cloud(seed, apart=0, size=200)
        twice = np.repeat(examples, 2, axis=0)
        ranking, held_out = fit_ranking(twice, np.ones((10, 1), bool), np.arange(10) // 2, folder)
        ranks.append((held_out > ranking(folder)[:, 0]).mean())
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.1)


def test_it_is_stored_whole():
    examples, folder, _ = cloud(0)
    head = fit(examples, folder, focus=np.ones((1, 2), bool))
    opened = from_tensors(Classifier, to_tensors(head))
    np.testing.assert_array_equal(opened.log_odds(folder), head.log_odds(folder))
    np.testing.assert_array_equal(opened.prevalence, head.prevalence)
