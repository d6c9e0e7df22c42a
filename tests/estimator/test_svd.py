"""The SVD solver where it has to discard something."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import ConfigError, StreamingPCA
from streampca.summaries.memory import empty_summary
from tests.support.pca import correlated, learned

X = correlated(2000, 300, factors=5)


def assert_close(model, exact):
    assert model.solver == "svd"
    assert_allclose(model.mean, exact.mean)
    assert_allclose(model.total_variance, exact.total_variance)
    assert_allclose(model.explained_variance_ratio, exact.explained_variance_ratio, rtol=1e-3)
    assert_allclose(np.abs(np.vecdot(model.components, exact.components)), 1, atol=1e-4)


@pytest.mark.parametrize("n_components", [5, 0.9])
@pytest.mark.parametrize("memory", [{}, {"half_life": 200}, {"window": 500}])
def test_it_is_close_to_the_exact_solver(n_components, memory):
    model = learned(X, n_components, solver="svd", **memory).model
    assert_close(model, learned(X, n_components, **memory).model)


def test_standardising_scales_that_differ_a_millionfold():
    scaled = X * np.logspace(-3, 3, 300)
    model = learned(scaled, 5, standardize=True, solver="svd").model
    assert_close(model, learned(scaled, 5, standardize=True).model)


def test_merging_shards_with_different_means():
    shifted = X + np.arange(2000)[:, None] // 500
    pca = StreamingPCA(5, solver="svd")
    for shard in np.split(shifted, 4):
        pca.merge(learned(shard, 5, solver="svd"))
    assert_close(pca.model, learned(shifted, 5).model)


def test_components_stay_orthonormal_when_most_have_no_variance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50_000, 3)) * [1e4, 1, 1e-4] @ rng.normal(size=(3, 40))
    components = learned(rows, 10, solver="svd").model.components
    assert_allclose(components @ components.T, np.eye(10), atol=1e-13)


def test_discarded_variance_stays_on_the_diagonal():
    summary, scale = empty_summary(300, "svd", 5, False).of(X), np.ones(300)
    matrix = summary.covariance(scale)
    assert len(summary.scatter.rows) <= summary.scatter.room
    assert_allclose(matrix.diagonal(), X.var(axis=0, ddof=1))
    assert_allclose(summary.covariance(scale, X[:2].T), matrix @ X[:2].T)
    centred = X - X.mean(axis=0)
    distances = summary.gaussian(scale, np.full(300, 1e-9)).distance(centred)
    assert distances.mean() == pytest.approx(300, rel=0.05)


def test_auto_chooses_by_width_and_memory_does_not_follow_the_batch():
    assert learned(correlated(3, 1024)).model.solver == "covariance"
    rows = correlated(1500, 5000)
    tracemalloc.start()
    model = learned(rows, 5).model
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.solver == "svd"
    assert peak < rows.nbytes / 6


def test_the_exact_solver_refuses_what_would_not_fit():
    with pytest.raises(ConfigError, match="svd"):
        learned(np.zeros((1, 20_000)), solver="covariance")
    pca = learned(X[:, :2])
    with pytest.raises(ConfigError, match="svd"):
        pca.learn_one(dict.fromkeys(range(20_000), 1.0))
    assert (pca.model.features, pca.model.n_samples) == (("x0", "x1"), 2000)
