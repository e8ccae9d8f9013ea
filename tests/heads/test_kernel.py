import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from fewbeat.heads.kernel import Basis, fit_kernel

rng = np.random.default_rng(0)
X, Y, IMPORTANCE = rng.normal(size=(24, 5)), rng.normal(size=(24, 2)), rng.uniform(1, 4, 24)
BASIS = Basis.around(X, X)


@pytest.mark.parametrize("width", [5, 200])
def test_it_is_kernel_ridge_with_a_free_constant(width):
    rows, queries = np.split(rng.normal(size=(30, width)), [24])
    centre, reach = rows.mean(axis=0), 2 * rows.var(axis=0).sum()

    def kernel(a):
        cauchy = 1 / (1 + ((a[:, None] - rows) ** 2).sum(axis=2) / reach)
        return cauchy + 2 * (a - centre) @ (rows - centre).T / reach + 1e5

    literal = KernelRidge(kernel="precomputed").fit(kernel(rows), Y, IMPORTANCE).predict(kernel(queries))
    fit = fit_kernel(Basis.around(rows, rows), rows, Y, IMPORTANCE)
    assert np.allclose(fit.map(queries), literal, atol=1e-3)


def test_held_out_scores_equal_refitting_without_each_patient():
    groups = np.r_[np.arange(12), np.repeat([20, 21, 22], 4)]
    held_out = fit_kernel(BASIS, X, Y, IMPORTANCE).held_out(groups)
    for group in np.unique(groups):
        kept = groups != group
        refitted = fit_kernel(BASIS, X[kept], Y[kept], IMPORTANCE[kept])
        assert np.allclose(held_out[~kept], refitted.map(X[~kept]), atol=1e-3)
