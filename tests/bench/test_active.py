import numpy as np

from fewbeat.bench.teaching.active import review_results
from fewbeat.bench.teaching.edge import edge_results
from fewbeat.bench.teaching.teach import Folder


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


def test_answers_at_the_edge_beat_random_ones_and_a_sheet_saves_keys():
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(8), 60)
    folder = Folder(
        (rng.normal(size=(8, 10))[classes] + rng.normal(size=(480, 10))).astype(np.float32), classes
    )

    def metrics(method):
        return {result.metric: result.value for result in edge_results(method, "clusters", folder, draws=3)}

    assert metrics("find-the-edge")["macro_f1"] > max(
        metrics("random")["macro_f1"], metrics("start")["macro_f1"]
    )
    assert 1 / 18 <= metrics("sheet")["keys_per_answer"] < 0.5
