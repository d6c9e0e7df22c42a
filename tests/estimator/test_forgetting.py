from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import StreamingPCA
from tests.support.pca import assert_is_batch_pca, assert_same, correlated, learned, with_gaps

X = correlated(3000)
T = 1.7e9 + np.arange(3000.0)
WEEK, YEAR_2999 = 7 * 86400, 3.2e10
by_time = pytest.mark.parametrize("memory", [{"half_life": "5m"}, {"window": "10m"}])


@pytest.mark.parametrize("solver", ["covariance", "svd"])
def test_a_half_life_in_events(solver):
    weights = 2 ** (-np.arange(3000)[::-1] / 250)
    model = learned(X, half_life=250, solver=solver, size=77).model
    assert_is_batch_pca(model, X, weights)
    assert (model.n_samples, model.weight) == (3000, pytest.approx(weights.sum()))


@pytest.mark.parametrize("half_life", ["5m", timedelta(minutes=5)])
def test_late_events_have_the_weight_of_their_own_time(half_life):
    t = T + np.random.default_rng(0).normal(0, 100, len(T))
    model = learned(X, t=t, half_life=half_life, size=77).model
    assert_is_batch_pca(model, X, 2 ** ((t - t.max()) / 300))


def test_a_window_leaves_no_trace():
    assert learned([[1e9], [1], [1], [1], [1]], window=3, size=1).model.total_variance == 0


@pytest.mark.parametrize("window", [50, 1000, "1000s"])
def test_a_window_holds_the_latest_rows_to_within_a_bucket(window):
    model, size = learned(X, t=T, window=window, size=77).model, 50 if window == 50 else 1000
    assert size - size // 64 - 1 <= model.weight <= size
    assert_is_batch_pca(model, X[-int(model.weight) :])


@pytest.mark.parametrize("solver", ["covariance", "svd"])
def test_a_window_keeps_the_digits_and_the_observed_moments_of_each_feature(solver):
    rows = with_gaps(X[:640] + 1e9, 0.2)
    rows[:, 0], rows[:400, 1] = 0.1, np.nan
    model = learned(rows, window=640, standardize=True, solver=solver).model
    assert (model.mean[0], model.scale[0]) == (0.1, 1)
    assert_allclose(model.mean[1:] - 1e9, np.nanmean(rows - 1e9, axis=0)[1:], atol=1e-6)
    assert_allclose(model.scale[1:] ** 2, np.nanvar(rows - 1e9, axis=0)[1:] * 640 / 639, rtol=1e-9)


def test_timed_windows_merge_to_the_one_pass_answer():
    pca = learned(X[:2900:2], t=T[:2900:2], window="10m")
    rest = np.setdiff1d(np.arange(3000), np.arange(0, 2900, 2))
    pca.merge(learned(X[rest], t=T[rest], window="10m"))
    assert_same(pca.model, learned(X, t=T, window="10m").model)


def test_count_windows_merge_side_by_side_and_slide_on():
    pca = learned(X[:1000], window=50)
    pca.merge(learned(X[1000:1300], window=50))
    assert_is_batch_pca(pca.model, np.concatenate([X[950:1000], X[1250:1300]]))
    pca.learn_many(X[-50:])
    assert_is_batch_pca(pca.model, X[-50:])


@by_time
def test_a_gap_leaves_a_model_and_then_the_new_data_takes_over(memory):
    pca = learned(X, t=T, **memory)
    for index in range(5):
        pca.learn_many(X[index : index + 1], t=T[index] + WEEK)
        assert pca.model.total_variance > 0.1 * X.var(axis=0).sum()
    pca.learn_many(X + 100, t=T + WEEK + 5)
    assert_allclose(pca.model.mean, X.mean(axis=0) + 100, atol=1)


@by_time
@pytest.mark.parametrize("wild", [YEAR_2999, 0])
@pytest.mark.parametrize("row", [0, 2800, 2999])
def test_one_wild_time_does_no_harm(memory, wild, row):
    t = T.copy()
    t[row] = wild
    model, clean = (learned(X, t=times, **memory).model for times in (t, T))
    assert_allclose(model.weight, clean.weight, rtol=0.03)
    assert_allclose(model.explained_variance, clean.explained_variance, rtol=0.03)


@by_time
def test_a_clock_that_is_set_back_for_good_is_followed(memory):
    pca = learned(X, t=T, **memory)
    pca.learn_many(X + 100, t=T - WEEK)
    assert_allclose(pca.model.mean, X.mean(axis=0) + 100, atol=2)


def test_times_may_be_datetimes():
    stamps = T[:100].astype("datetime64[s]")
    pca = StreamingPCA(half_life="1m")
    pca.learn_many(X[:98], t=stamps[:98])
    pca.learn_many(X[98:99], t=stamps[98])
    pca.learn_one(dict(zip(pca.model.features, X[99], strict=True)), t=stamps[99])
    assert_same(pca.model, learned(X[:100], t=T, size=100, half_life="1m").model)
    pca.learn_many(X[:3], t=datetime.fromtimestamp(T[99] + 60, UTC))
    assert pca.model.weight == pytest.approx(3 + (2 ** (-np.arange(100) / 60)).sum() / 2)


@pytest.mark.parametrize(
    ("t", "message"),
    [(1.7e12, "milliseconds"), (1.7e18, "nanoseconds"), (np.nan, "finite"), (None, "pass t")],
)
def test_a_bad_time_is_named_and_changes_nothing(t, message):
    pca = learned(X, t=T, half_life="1h")
    with pytest.raises(ValueError, match=message):
        pca.learn_many(X, t=t)
    with pytest.raises(ValueError, match=message):
        pca.learn_one({"new": 1}, t=t)
    assert_same(pca.model, learned(X, t=T, half_life="1h").model, tolerance=0)
