"""Rates, logs and categories: modelled on their own scales, and shown in people's units."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streampca.errors import ConfigError
from streampca.pipeline import model_record, pooled_model
from streampca_connectors.batch import Batch
from tests.support.pipelines import EPOCH, Run

nan = np.nan
EXACT = {"half_life": None, "quarantine": 0}


def model_of(run, key=""):
    return json.loads(model_record(run.pipeline.monitors[key].model, key, 1, None))


def test_each_keys_counter_is_a_rate_across_resets_gaps_and_restarts():
    counters = {"x": [100, 160, 10, 70, nan, 310, 310], "y": [0, 6, 12, 18, 24, 30, 36]}
    X = [[counters[key][i], 5] for i in range(7) for key in "xy"]
    times, keys = np.repeat(60 * np.arange(7), 2), list("xy" * 7)
    for cut in range(1, 14):
        run = Run(key="host", rates=("a",)).send(X[:cut], keys[:cut], times[:cut])
        run.restart()
        values = np.vstack(run.send(X[cut:], keys[cut:], times[cut:]).values)
        assert_array_equal(values[::2, 0], [nan, 1, nan, 1, nan, 2, 0])
        assert_array_equal(values[1::2], [[nan, 5]] + [[0.1, 5]] * 6)


def test_a_file_with_the_newest_row_first_has_rates_too():
    run = Run(rates=("a",)).send([[30, 0], [10, 0], [10, 0], [0, 0]], times=[20, 10, 10, 0])
    assert_array_equal(run.values[0][:, 0], [nan, 2, nan, 1])


@pytest.mark.parametrize("unit", [1, 1000], ids=["seconds", "milliseconds"])
def test_a_skewed_feature_is_modelled_by_its_log_and_shown_as_it_came(unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([0.1 * unit * rng.lognormal(0, 0.7, 2000), rng.normal(size=2000)])
    X[-1, 0] = 50 * unit
    run = Run(logs=("a",), model=EXACT).send(X)
    model = model_of(run)
    assert (model["features"], model["prepared"]) == (["a", "b"], {"a": ["log"]})
    assert model["mean"][0] == pytest.approx(np.log(X[:, 0] + 0.001).mean())
    blame = run.scores[-1]["blame"][0]
    assert (blame["feature"], blame["value"]) == ("a", 50 * unit)
    assert blame["expected"] == pytest.approx(0.1 * unit, rel=0.5)


def test_the_log_scale_takes_zero_and_negative_values():
    run = Run(logs=("a",)).send([[0, 1], [-5, 2], [1e100, 3]] * 100)
    assert np.isfinite(run.column("score")[-50:]).all()


def statuses(count, seed=0):
    return np.random.default_rng(seed).choice(["200", "404"], count, p=[0.8, 0.2]).tolist()


def categorical(**settings):
    return Run(["a", "status"], categories=("status",), **settings)


def noise(count):
    return np.random.default_rng(1).normal(size=(count, 1))


def test_a_category_is_the_share_of_each_common_value():
    model = model_of(categorical(model=EXACT).send(noise(3000), status=statuses(3000)))
    assert model["features"] == ["a", "status=200", "status=404", "status=other"]
    assert (model["n_samples"], model["prepared"]["status=404"]) == (3000, ["share"])
    assert_allclose(model["mean"][1:], [0.8, 0.2, 0], atol=0.03)


def test_a_new_category_is_other_and_is_drift_if_it_lasts():
    run = categorical().send(noise(10_000), status=statuses(10_000))
    assert np.mean([record["anomaly"] for record in run.scores]) < 0.02
    run.send(noise(8000), status=[s.replace("404", "503") for s in statuses(8000)])
    assert run.scores[10_000 + statuses(8000).index("404")]["blame"][0]["feature"] == "status=other"
    assert "status=other" in run.drifts[0].features


def test_ten_thousand_categories_take_no_more_room_than_a_few():
    texts = [f"user-{i // 2}" for i in range(20_000)]
    run = categorical().send(noise(20_000), status=texts)
    assert len(model_of(run)["features"]) == 14
    assert len(run.pipeline.to_bytes()) < 300


def test_batch_sizes_and_restarts_change_no_prepared_feature():
    X = np.column_stack([np.exp(noise(900)).cumsum()])
    texts, keys = [None, *statuses(899)], ["x", "y"] * 450
    whole, pieces = (categorical(key="host", rates=("a",), logs=("a",)) for _ in range(2))
    whole.send(X, keys, status=texts)
    for start in range(0, 900, 45):
        part = slice(start, start + 45)
        pieces.send(X[part], keys[part], status=texts[part]).restart()
    assert np.isfinite(whole.column("score")[-1])
    assert_allclose(whole.column("score"), pieces.column("score"), rtol=1e-9)


def test_a_saved_monitor_brings_its_categories_and_forgets_what_is_prepared_anew():
    trained = categorical().send(noise(1000) + 50, status=statuses(1000))
    seed = {"": trained.pipeline.monitors[""].to_bytes()}
    run = categorical(seed=seed, logs=("a",)).send(noise(300) + 50, status=["200"] * 300)
    assert run.scores[0]["status"] == "ok"
    model = model_of(run)
    assert model["features"][1:] == ["status=200", "status=404", "status=other"]
    assert model["mean"][0] == pytest.approx(np.log(50), abs=0.01)


def test_partitions_that_chose_other_categories_still_have_one_model():
    runs = [categorical().send(noise(300), status=t) for t in (["200"] * 300, statuses(300))]
    assert pooled_model([run.pipeline.monitors[""] for run in runs]).n_samples == 600


def test_kept_fields_reach_the_records_and_not_the_model():
    run = Run(keep=("request",)).send([[1, 2], [3, 4]], request=["r-1", None])
    assert [record["keep"] for record in run.scores] == [{"request": "r-1"}, {"request": None}]
    assert model_of(run)["features"] == ["a", "b"]


def test_monitors_trained_without_a_key_are_refused_for_keyed_events():
    seed = {"": Run().send([[1, 2]]).pipeline.monitors[""].to_bytes()}
    with pytest.raises(ConfigError, match="trained without a key"):
        Run(key="host", seed=seed)


def test_without_times_a_rate_is_per_row_of_its_key():
    preparation = Run(key="host", rates=("a",)).factory.preparation()
    for slot in range(2):
        preparation.counters.put(slot, {})
    counts = np.array([[0, 10, 2, nan, 4, 50], np.zeros(6)]).T
    values, _ = preparation.apply(Batch(counts, np.arange(6)), np.arange(6) % 2)
    assert_array_equal(values[:, 0], [nan, nan, 2, nan, 2, 20])


def test_a_direction_follows_its_feature_through_preparation():
    X = np.exp(np.random.default_rng(0).normal(3, 0.1, size=(900, 2)))
    X[500:530, 0] /= 100
    X[800:830, 0] *= 100
    run = Run(logs=("a",), model={"directions": {"a": "up"}}).send(X, times=60 * np.arange(900))
    [start] = {record.start - EPOCH for record in run.incidents}
    assert start == pytest.approx(60 * 800, abs=300)
    with pytest.raises(ConfigError, match="'c', which is not a feature"):
        Run(model={"directions": {"c": "up"}})


def test_resets_and_rare_categories_open_no_incident():
    rng = np.random.default_rng(0)
    counter = rng.normal(600, 30, size=(12, 250)).cumsum(axis=1).reshape(-1, 1)
    texts = rng.choice(["200", "404", "500"], 3000, p=[0.95, 0.047, 0.003]).tolist()
    run = categorical(rates=("a",)).send(counter, times=60 * np.arange(3000), status=texts)
    assert sum("a" in record.get("missing", ()) for record in run.scores) == 12
    assert (run.scores[-1]["status"], run.incidents) == ("ok", [])
