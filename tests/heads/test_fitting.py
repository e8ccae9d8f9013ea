"""The heads on clouds of points, where the truth is known."""

from dataclasses import fields, replace

import numpy as np
import pytest

from fewbeat.core.metrics import average_precision, f1
from fewbeat.heads.calibration import sigmoid
from fewbeat.heads.fitting import fit_head, held_out_log_odds
from fewbeat.heads.interface import NO_CLASS, Features, Labelled
from fewbeat.heads.settings import Settings
from fewbeat.heads.storage import head_tensors, load_head

WIDTH = 16
SHARES = (0.02, 0.05, 0.1, 0.25)


def cloud(seed, share=0.08, apart=3.5, size=1200):
    """A folder with a class that shades into the rest, and which units have it. The first five do."""
    rng = np.random.default_rng(seed)
    truth = np.r_[np.ones(5, bool), rng.random(size) < share]
    rows = rng.normal(size=(len(truth), WIDTH)) + apart * truth[:, None] * (np.arange(WIDTH) < 4) / 2
    return Features.plain(rows), truth


def inputs(folder, truth, labelled):
    rows = np.array(labelled)
    members = truth[rows].reshape(len(rows), -1)
    known = np.ones_like(members)
    return Labelled(folder.take(rows), members, known, rows), folder.take(unread(truth, rows))


def unread(truth, labelled):
    return np.setdiff1d(np.arange(len(truth)), labelled)


def fit(folder, truth, labelled=range(5), closed=False, **more):
    return fit_head(*inputs(folder, truth, labelled), closed=closed, **more)


def clearest(folder, truth, count):
    cases = np.flatnonzero(truth)
    by_clarity = cases[np.argsort(-folder.embedding[cases, :4].sum(axis=1))]
    return np.sort(by_clarity[: max(count, len(cases) // 4)])[:count]


def review(folder, truth, queue, rounds=6):
    labelled = list(range(5))
    for _ in range(rounds):
        head = fit(folder, truth, labelled)
        order = {"edge": head.priority(folder), "likeliest": head.log_odds(folder)}[queue]
        labelled += [row for row in np.argsort(-order[:, 0]) if row not in labelled][:10]
    return labelled


def holds(head, truth):
    low, _, high = head.prevalence[0]
    return low <= truth.mean() <= high


def f1_of_unread(head, folder, truth, labelled):
    rows = unread(truth, labelled)
    return f1(head.present(head.log_odds(folder.take(rows)))[:, 0], truth[rows])


def test_the_90_percent_range_holds_the_truth_nine_times_in_ten():
    """In 200 trials; and for no way of picking labels is it two standard errors short of that."""
    held = []
    for seed in range(40):
        folder, truth = cloud(seed, SHARES[seed % 4])
        ways = [
            range(5),
            clearest(folder, truth, 5),
            [*range(5), *np.flatnonzero(~truth)[:20]],
            review(folder, truth, "edge"),
            review(folder, truth, "likeliest"),
        ]
        held.append([holds(fit(folder, truth, labelled), truth) for labelled in ways])
    assert np.mean(held) >= 0.9
    assert np.mean(held, axis=0).min() > 0.9 - 2 * np.sqrt(0.9 * 0.1 / 40)


def test_answers_narrow_the_range_more_than_ordinary_noes_do():
    folder, truth = cloud(0)

    def width(labelled):
        return np.ptp(np.log(fit(folder, truth, labelled).prevalence))

    assert width(review(folder, truth, "edge")) < 0.4 * width(range(5))
    assert width([*range(5), *np.flatnonzero(~truth)[:20]]) > 0.5 * width(range(5))


def test_more_clear_examples_do_no_harm():
    results = []
    for seed in range(12):
        folder, truth = cloud(seed, share=(0.1, 0.25)[seed % 2])
        many, few = (clearest(folder, truth, count) for count in (20, 5))
        results.append([f1_of_unread(fit(folder, truth, rows), folder, truth, many) for rows in (few, many)])
    from_few, from_many = np.mean(results, axis=0)
    assert from_many >= from_few > 0.7


def test_after_review_each_folder_is_calibrated_at_every_level():
    """Errors must not cancel, neither between folders nor between high and low probabilities."""
    errors = []
    for seed in range(8):
        folder, truth = cloud(seed, SHARES[seed % 4])
        labelled = review(folder, truth, "edge", rounds=10)
        rows = unread(truth, labelled)
        said = sigmoid(fit(folder, truth, labelled).log_odds(folder.take(rows))[:, 0])
        gaps = np.bincount(np.digitize(said, [0.1, 0.3, 0.5, 0.7, 0.9]), said - truth[rows])
        errors.append(np.abs(gaps).sum() / truth.sum())
    assert max(errors) < 0.35


def test_noes_teach_what_only_resembles_the_class():
    folder, truth = cloud(0, share=0.2, apart=6)
    is_alike = truth & (np.arange(len(truth)) % 2 == 1) & (np.arange(len(truth)) >= 5)
    folder.embedding[is_alike, 0] -= 4
    truth &= ~is_alike
    labelled = review(folder, truth, "edge")
    assert f1_of_unread(fit(folder, truth), folder, truth, labelled) < 0.9
    assert f1_of_unread(fit(folder, truth, labelled), folder, truth, labelled) > 0.95


def test_a_label_that_says_nothing_of_a_class_is_no_answer_about_it():
    folder, truth = cloud(0, apart=6)
    labelled, rest = inputs(folder, truth, np.flatnonzero(truth)[:25])
    members = np.arange(25)[:, None] < 5
    told, untold = (
        fit_head(replace(labelled, members=members, known=members | known), rest, closed=False)
        for known in (True, False)
    )
    assert told.prevalence[0, 1] < 0.7 * untold.prevalence[0, 1]
    assert holds(untold, truth)


def test_a_background_stands_in_for_a_missing_folder():
    folder, truth = cloud(0, apart=6)
    ordinary = cloud(1, share=0)[0].embedding[5:]
    head = fit(folder.take(slice(5)), truth[:5], background=lambda: ordinary)
    choice, _ = head.decide(head.log_odds(folder))
    assert (choice[~truth] == NO_CLASS).mean() > 0.97
    assert (choice[truth] == 0).mean() > 0.6
    assert head.prevalence is None


def test_a_folder_that_is_read_to_the_end_has_its_exact_share():
    folder, truth = cloud(0, size=200)
    assert fit(folder, truth, range(205)).prevalence[0] == pytest.approx([truth.mean()] * 3)


def test_a_right_focus_helps_and_a_wrong_one_costs_little():
    precisions = []
    for seed in range(8):
        folder, truth = cloud(seed, share=0.03, apart=2)
        noise = np.random.default_rng(seed + 100).normal(size=(len(truth), 1))
        noise[7] = np.nan
        for focus in (folder.focus, noise + 3 * truth[:, None], noise):
            focused = replace(folder, focus=focus)
            head = fit(focused, truth, attends=np.ones((1, focus.shape[1]), bool))
            precisions.append(average_precision(head.log_odds(focused)[5:, 0], truth[5:]))
    without, right, wrong = np.reshape(precisions, (-1, 3)).mean(axis=0)
    assert right > 1.5 * without
    assert wrong > 0.85 * without


@pytest.mark.parametrize("closed", [False, True])
def test_a_focus_tells_classes_apart_that_the_embedding_cannot(closed):
    rng, classes = np.random.default_rng(0), np.arange(312) % 2
    folder = Features(rng.normal(size=(312, WIDTH)), (2 * classes - 1 + rng.normal(size=312) / 3)[:, None])
    head = fit(folder, classes[:, None] == (0, 1), range(12), closed, attends=np.ones((2, 1), bool))
    assert (head.log_odds(folder).argmax(axis=1) == classes).mean() > 0.95


def three_classes(size=400, apart=4):
    rng = np.random.default_rng(0)
    classes = np.r_[np.arange(15) % 3, rng.choice(4, size, p=[0.1, 0.1, 0.1, 0.7])]
    rows = apart * np.eye(4, WIDTH)[classes] + rng.normal(size=(len(classes), WIDTH))
    return Features(rows, rng.normal(size=(len(classes), 2))), classes[:, None] == np.arange(3)


KINDS = pytest.mark.parametrize(
    ("closed", "size"), [(False, 400), (True, 400), (False, 3)], ids=["open", "closed", "nearby"]
)


@KINDS
def test_the_order_of_the_classes_changes_nothing(closed, size):
    folder, truth = three_classes(size)
    forward, backward = (fit(folder, members, range(15), closed) for members in (truth, truth[:, ::-1]))
    np.testing.assert_allclose(forward.log_odds(folder), backward.log_odds(folder)[:, ::-1], atol=1e-6)


@KINDS
def test_it_is_stored_whole(closed, size):
    folder, truth = three_classes(size)
    head = fit(folder, truth, range(15), closed, attends=np.eye(3, 2, dtype=bool))
    opened = load_head(head_tensors(head), 4, of_beats=False)
    log_odds = head.log_odds(folder)
    np.testing.assert_array_equal(opened.log_odds(folder), log_odds)
    np.testing.assert_array_equal(opened.decide(log_odds), head.decide(log_odds))
    np.testing.assert_array_equal(opened.prevalence, head.prevalence)


@KINDS
def test_the_chosen_class_is_present_and_probabilities_add_up(closed, size):
    folder, truth = three_classes(size)
    head = fit(folder, truth, range(15), closed)
    log_odds = head.log_odds(three_classes()[0])
    choice, present = head.decide(log_odds)[0], head.present(log_odds)
    assert (present.any(axis=1) == (choice != NO_CLASS)).all()
    assert present[choice != NO_CLASS, choice[choice != NO_CLASS]].all()
    np.testing.assert_allclose(head.probabilities(log_odds).sum(axis=1), 1)


@pytest.mark.parametrize("closed", [False, True])
def test_classes_that_are_nothing_fail_cross_validation_even_with_twin_records(closed):
    right = []
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(212, 60))
        members = np.repeat(np.arange(12) % 2, 2)[:, None] == (0, 1)
        labelled = replace(Labelled.plain(rows[:12].repeat(2, axis=0), members), groups=np.arange(24) // 2)
        log_odds = held_out_log_odds(labelled, Features.plain(rows[12:]), closed=closed)
        right.append(members[np.arange(24), log_odds.argmax(axis=1)].mean())
    assert np.mean(right) < 0.58


@KINDS
def test_the_only_patient_of_a_class_cannot_be_left_out(closed, size):
    labelled, rest = inputs(*three_classes(size, apart=7), range(15))
    is_alone = labelled.members[:, 0]
    labelled = replace(labelled, groups=np.where(is_alone, 0, labelled.groups))
    log_odds = held_out_log_odds(labelled, rest, closed=closed)
    assert np.isnan(log_odds[is_alone]).all()
    assert (log_odds.argmax(axis=1) == labelled.members.argmax(axis=1))[~is_alone].all()


def test_there_are_at_most_25_tuned_numbers():
    assert len(fields(Settings)) <= 25
