import numpy as np

from fewbeat.bench.teaching.teach import Folder, part_of_folder, rare_classes, split, teach_once
from fewbeat.heads.odds import shipped_layers
from fewbeat.recipes.head import scored, train_layers
from fewbeat.recipes.head.searches import Pool, draw_any_search, draw_search

rng = np.random.default_rng(0)
KINDS = rng.permutation(1500) % 30
POINTS = 6 * np.eye(30, 10)[KINDS] + rng.normal(size=(1500, 10))


def test_the_recipe_gives_layers_like_the_shipped_ones():
    pool = Pool(POINTS, KINDS[:, None] == np.arange(10), len(POINTS))
    layers = train_layers([scored(draw_any_search([pool], rng), rng) for _ in range(8)], 20)
    assert {name: tuple(values.shape) for name, values in layers.items()} == {
        name: values.shape for name, values in shipped_layers().items()
    }
    assert layers["out"].isfinite().all() and layers["out"].any()


def test_a_search_hides_no_example_and_holds_as_many_members_as_its_kind_says():
    pool = Pool(POINTS, KINDS[:, None] == np.arange(10), len(POINTS))
    rare, whole = (draw_search(pool, kind, 3, 5, 0.0, rng) for kind in ("rare", "all"))
    assert not set(map(tuple, rare.examples)) & set(map(tuple, rare.folder))
    assert 0 < rare.truth.any(axis=1).mean() < 0.1
    assert whole.truth.any(axis=1).all()


def test_untaught_classes_of_a_folder_are_called_none():
    results = part_of_folder("base", Folder(POINTS[KINDS < 8], KINDS[KINDS < 8]), 3)
    figures = {(each.setting[-8:], each.metric): each.value for each in results}
    for taught in ("1 taught", "2 taught", "4 taught"):
        assert figures[taught, "background_called_none"] > 0.9
        assert figures[taught, "macro_f1"] > 0.85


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
