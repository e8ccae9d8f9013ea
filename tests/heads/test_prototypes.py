import numpy as np
import pytest
import torch

from fewbeat.heads.prototypes import (
    class_means,
    nearest_mean_scores,
    shift_queries,
    squared_distances,
)

RNG = np.random.default_rng(0)
SUPPORT, QUERIES = RNG.normal(size=(6, 3)), RNG.normal(size=(4, 3))
LABELS = np.array(["b", "a", "b", "c", "a", "b"])


def bdcross_scores(support, labels, queries):
    return nearest_mean_scores(support, labels, shift_queries(support, queries))


def test_scores_follow_the_papers_equations():
    shift = sum(SUPPORT) / 6 - sum(QUERIES) / 4
    prototypes = [sum(SUPPORT[name == LABELS]) / sum(name == LABELS) for name in "abc"]
    expected = [[-(np.linalg.norm(query + shift - p) ** 2) for p in prototypes] for query in QUERIES]
    np.testing.assert_allclose(bdcross_scores(SUPPORT, LABELS, QUERIES), expected)


def test_bdcross_undoes_an_offset_of_the_queries_but_erases_a_lone_one():
    assert bdcross_scores(SUPPORT, LABELS, SUPPORT + 7) == pytest.approx(
        nearest_mean_scores(SUPPORT, LABELS, SUPPORT)
    )
    np.testing.assert_allclose(shift_queries(SUPPORT, QUERIES[:1]), shift_queries(SUPPORT, QUERIES[1:2]))


def test_tensors_give_what_arrays_give():
    def distances(support, membership, queries):
        return squared_distances(shift_queries(support, queries), class_means(support, membership))

    arrays = SUPPORT, (np.unique(LABELS)[:, None] == LABELS).astype(float), QUERIES
    assert distances(*map(torch.from_numpy, arrays)).numpy() == pytest.approx(distances(*arrays))
