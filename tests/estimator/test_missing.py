import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import StreamingPCA
from streampca.summaries.gaussians import LowRankGaussian
from streampca.summaries.memory import empty_summary
from tests.support.pca import correlated, covariance, learned, with_gaps

solvers = pytest.mark.parametrize("solver", ["covariance", "svd"])


@solvers
def test_one_nan_hardly_matters(solver):
    X = correlated(1000)
    gappy = X.copy()
    gappy[0, 2] = np.nan
    model = learned(gappy, solver=solver).model
    assert model.n_samples == 1000
    assert_allclose(model.mean, np.nanmean(gappy, axis=0))
    assert_allclose(covariance(model), np.cov(X.T), atol=0.005 * model.total_variance)


@solvers
@pytest.mark.parametrize("standardize", [False, True])
def test_a_field_that_is_always_null_harms_no_other(solver, standardize):
    X = correlated(1000)
    padded = np.column_stack([X, np.full(1000, np.nan)])
    model, plain = (
        learned(rows, 3, standardize=standardize, solver=solver).model for rows in (padded, X)
    )
    assert_allclose(covariance(model), np.pad(covariance(plain), (0, 1)), atol=1e-9)
    assert_allclose(model.spe(padded), plain.spe(X), atol=1e-9)


@solvers
@pytest.mark.parametrize(
    ("width", "memory"), [(8, {}), (100, {}), (20, {"half_life": 2000}), (20, {"window": 3000})]
)
def test_a_fifth_missing_keeps_the_leading_variances(solver, width, memory):
    X = correlated(5000, width)
    model = learned(with_gaps(X, 0.2), solver=solver, **memory).model
    complete = learned(X, **memory).model
    assert_allclose(model.explained_variance[:3], complete.explained_variance[:3], rtol=0.05)
    assert model.explained_variance.min() >= 0


def test_features_appear_and_vanish():
    pca = StreamingPCA()
    for x in {}, {"a": 1}, {"a": 3, "b": 10}, {"b": 20, "a": None}:
        pca.learn_one(x)
    assert (pca.model.features, pca.model.n_samples) == (("a", "b"), 3)
    assert_allclose(pca.model.mean, [2, 15])


@solvers
def test_a_late_feature_has_its_own_mean_and_variance_and_signs_hold(solver):
    X = correlated(6000, 3)
    pca = learned(X[:5000, :2], 1, solver=solver)
    before = pca.model.components[0]
    for row in X[5000:]:
        pca.learn_one({"x0": row[0], "x1": row[1], "late": row[2]})
    assert_allclose(pca.model.mean[2], X[5000:, 2].mean())
    assert_allclose(pca.model.total_variance, X.var(axis=0).sum(), rtol=0.05)
    assert pca.model.components[0, :2] @ before > 0


@pytest.mark.parametrize("n_components", [3, None])
def test_a_missing_value_is_projected_at_its_expected_value(n_components):
    X = correlated(2000, 12)
    model = learned(X, n_components).model
    rebuilt = model.inverse_transform(model.transform(with_gaps(X, 0.2)))
    assert np.sqrt(np.mean((rebuilt - X) ** 2)) < 0.2 * X.std(axis=0).mean()
    assert not model.transform(np.full((1, 12), np.nan)).any()


@pytest.mark.parametrize("kind", ["full", "low rank"])
@pytest.mark.parametrize("pattern", ["random", "shared"])
def test_gaussians_agree_with_the_textbook(kind, pattern):
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(4, 9)), rng.uniform(0.1, 1, 9)
    matrix = np.cov(rows.T) + np.diag(noise)
    gaussian = empty_summary(9, "covariance", None, False).of(rows).gaussian(np.ones(9), noise)
    if kind == "low rank":
        gaussian = LowRankGaussian((rows - rows.mean(axis=0)) / 3**0.5, noise)
    z, weights, precision = rng.normal(size=(200, 9)), rng.random(200), np.linalg.inv(matrix)
    assert_allclose(gaussian.times_precision(z), z @ precision)
    assert_allclose(gaussian.distance(z), np.vecdot(z @ precision, z))
    assert_allclose(gaussian.precision_diagonal, precision.diagonal())

    z = with_gaps(z, 0.4) if pattern == "random" else np.where(np.arange(9) % 4, z, np.nan)
    filled, spread = gaussian.fill(z, weights)
    expected = np.zeros((9, 9))
    for row, result, weight in zip(z, filled, weights, strict=True):
        seen = ~np.isnan(row)
        gain = matrix[:, seen] @ np.linalg.inv(matrix[np.ix_(seen, seen)])
        assert_allclose(result, gain @ row[seen], atol=1e-12)
        expected += weight * (matrix - gain @ matrix[seen])
    assert_allclose(spread, expected if kind == "full" else expected.diagonal(), atol=1e-10)
