"""`transform_one` between calls of `learn_one` uses a recent model, within a stated tolerance."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import Model, StreamingPCA
from tests.support.pca import correlated, covariance, learned, with_gaps

X = correlated(3000)


def event(row):
    return {f"x{i}": value for i, value in enumerate(row)}


def projected(pca, row):
    return list(pca.transform_one(event(row)).values())


@pytest.mark.parametrize("settings", [{}, {"half_life": 200}, {"window": 128}])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_model_in_use_stays_within_tolerance_while_the_stream_moves(settings, missing):
    rows = with_gaps(X[:300] + np.linspace(0, 5, 300)[:, None], missing)
    pca, exact = (learned(rows[:100], **settings) for _ in range(2))
    coordinates = None
    for row in rows[100:]:
        for estimator in pca, exact:
            estimator.learn_one(event(row))
        model, before, coordinates = exact.model, coordinates, projected(pca, X[0])
        if coordinates != before:
            in_use = model
            assert_allclose(np.abs(coordinates), abs(model.transform(X[:1])[0]))
        moved = np.linalg.norm(covariance(model) - covariance(in_use), 2)
        assert moved <= in_use.total_variance / in_use.weight**0.5


def test_a_decomposition_is_due_about_once_in_the_root_of_the_weight():
    pca = learned(X[:2500], 2)
    with mock.patch.object(Model, "of", wraps=Model.of) as decompose:
        for row in X[2500:]:
            pca.learn_one(event(row))
            projected(pca, row)
    assert 500 / 55 <= decompose.call_count <= 500 / 35


@pytest.mark.parametrize(
    "cause", ["a spike", "time passing", "a batch", "reading the model", "saving", "a new field"]
)
def test_what_brings_back_the_exact_model(cause, tmp_path):
    pca = learned(X, 2, t=np.arange(3000.0), half_life="1h")
    before = projected(pca, X[0])
    pca.learn_one(event(X[1]), t=3000)
    assert projected(pca, X[0]) == before
    {
        "a spike": lambda: pca.learn_one(event(X[2] + 100), t=3001),
        "time passing": lambda: pca.learn_one(event(X[2]), t=3600),
        "a batch": lambda: pca.learn_many(X[2:3], t=3001),
        "reading the model": lambda: pca.model,
        "saving": lambda: pca.save(tmp_path / "pca"),
        "a new field": lambda: pca.learn_one({"new": 1}, t=3001),
    }[cause]()
    after = projected(pca, X[0])
    row = np.append(X[0], [np.nan] * (cause == "a new field"))
    assert_allclose(after, pca.model.transform([row])[0], rtol=1e-12)


def test_the_first_events_are_projected_exactly():
    pca = StreamingPCA(2)
    for count, row in enumerate(X[:10], 1):
        pca.learn_one(event(row))
        assert_allclose(
            np.abs(projected(pca, row)), abs(learned(X[:count], 2).transform_many([row])[0])
        )
