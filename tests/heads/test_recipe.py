import numpy as np

from fewbeat.bench.teach import Folder, rare_classes, split, teach_once
from fewbeat.heads.weighing import shipped_layers
from fewbeat.training.recipes.head import Pool, draw_search, fit_layers

rng = np.random.default_rng(0)
KINDS = rng.permutation(1500) % 30
POINTS = 6 * np.eye(30, 10)[KINDS] + rng.normal(size=(1500, 10))


def test_the_recipe_gives_layers_like_the_shipped_ones():
    pool = Pool(POINTS, KINDS[:, None] == np.arange(10))
    layers = fit_layers((draw_search([pool], rng) for _ in range(8)), 20, rng)
    assert {name: tuple(values.shape) for name, values in layers.items()} == {
        name: values.shape for name, values in shipped_layers().items()
    }
    assert layers["out"].isfinite().all() and layers["out"].any()


def test_the_benchmark_scores_plain_classes_well_and_never_an_example():
    folder = Folder(POINTS, np.where(KINDS < 5, KINDS, -1))
    examples, others = split(folder, 5, rng)
    assert (len(examples.classes), len(others.classes)) == (25, 1475)
    assert np.mean(teach_once("base", examples, others, closed=True).recalls()) > 0.95
    figures = {
        result.metric: result.value
        for result in rare_classes(
            "base",
            Folder(POINTS[(KINDS < 5) | (KINDS >= 10)], folder.classes[(KINDS < 5) | (KINDS >= 10)]),
            2,
        )
    }
    assert figures["background_called_none"] > 0.98
    assert figures["macro_f1"] > 0.8
