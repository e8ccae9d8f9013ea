import numpy as np

from fewbeat.bench.teaching.active import review_results


def test_chosen_answers_beat_random_ones_from_the_same_start():
    rng = np.random.default_rng(0)
    background, targets = rng.normal(size=(800, 12)), rng.normal(size=(45, 12)) + 0.7
    targets[7] = np.nan

    def figures(method):
        results = review_results(method, targets, ["rare"] * 45, background, draws=1)
        return {result.setting: result.value for result in results if result.metric == "average_precision"}

    chosen, random, fixed = figures("likeliest"), figures("random"), figures("no-refit")
    assert chosen["5 examples"] == random["5 examples"]
    assert chosen["50 answers"] > max(random["50 answers"], chosen["5 examples"])
    assert fixed["50 answers, unseen half"] == fixed["5 examples, unseen half"]
