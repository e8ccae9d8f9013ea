import numpy as np
from sklearn.kernel_ridge import KernelRidge

from fewbeat.heads.kernel import Basis, fit_kernel

rng = np.random.default_rng(0)
X, Y, IMPORTANCE = rng.normal(size=(24, 5)), rng.normal(size=(24, 2)), rng.uniform(1, 4, 24)
BASIS = Basis.around(X, X)


def test_it_is_kernel_ridge_with_a_free_constant():
    def kernel(a):
        cauchy = 1 / (1 + ((a[:, None] - X) ** 2).sum(axis=2) / BASIS.reach)
        return cauchy + 2 * (a - X.mean(axis=0)) @ (X - X.mean(axis=0)).T / BASIS.reach + 1e5

    queries = rng.normal(size=(6, 5))
    literal = KernelRidge(kernel="precomputed").fit(kernel(X), Y, IMPORTANCE).predict(kernel(queries))
    assert np.allclose(fit_kernel(BASIS, X, Y, IMPORTANCE).map(queries), literal, atol=1e-3)


def test_held_out_scores_equal_refitting_without_each_patient():
    groups = np.r_[np.arange(12), np.repeat([20, 21, 22], 4)]
    held_out = fit_kernel(BASIS, X, Y, IMPORTANCE).held_out(groups)
    for group in np.unique(groups):
        kept = groups != group
        refitted = fit_kernel(BASIS, X[kept], Y[kept], IMPORTANCE[kept])
        assert np.allclose(held_out[~kept], refitted.map(X[~kept]), atol=1e-3)
