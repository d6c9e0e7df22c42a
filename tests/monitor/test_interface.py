"""Settings, refusals, changed configs, and life among river's estimators."""

import copy
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from river import anomaly, preprocessing

from streampca import ConfigError, Monitor, NotReady, StateError
from streampca.monitor import memory_per_key, process_by_key
from tests.support.streams import shifted, stream

NAMES = list("abcdefghij")


def events(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows.tolist()]


@pytest.mark.parametrize(
    "settings",
    [
        {"alarm_rate": 0},
        {"alarm_rate": 5},
        {"half_life": "soon"},
        {"quarantine": -1},
        {"window": 100, "half_life": 50},
        {"n_components": 1.5},
        {"solver": "qr"},
        {"features": ["a", "a"]},
        {"sensitivity": "extreme"},
        {"calendar": "lunar"},
        {"timezone": "Mars/Olympus"},
        {"directions": {"a": "sideways"}},
        {"directions": {"b": "up"}, "features": ["a"]},
    ],
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        Monitor(**settings)


@pytest.mark.parametrize(
    ("value", "t", "message"),
    [(np.inf, 0, "'c'"), (1e200, 0, "'c'"), (0, 1.7e12, "milliseconds"), (0, None, "half_life")],
)
def test_a_refused_batch_changes_nothing(value, t, message):
    rows, monitor = stream(1000), Monitor(half_life=timedelta(hours=1), features=NAMES)
    monitor.process(rows, t=0)
    state, rows[-1, 2] = monitor.to_bytes(), value
    with pytest.raises(ValueError, match=message):
        monitor.process(rows, t=t)
    with pytest.raises(ValueError, match=message):
        monitor.learn_one(events(rows)[-1], t=t)
    assert monitor.to_bytes() == state


def test_a_model_needs_two_rows():
    monitor = Monitor()
    assert len(monitor.process(np.zeros((0, 2)))) == 0
    monitor.process([[1, 2]])
    with pytest.raises(NotReady):
        _ = monitor.model
    monitor.process([[3, 6]])
    assert monitor.model.mean.tolist() == [2, 4]


def test_save_and_load(tmp_path):
    monitor, path = Monitor(3, window="1d", quarantine=500, features=NAMES), tmp_path / "saved"
    monitor.process(stream(1000), t=0)
    monitor.save(path)
    loaded = Monitor.load(path)
    assert loaded.model.to_json() == monitor.model.to_json()
    assert (loaded.n_components, loaded.window, loaded.quarantine) == (3, timedelta(days=1), 500)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(StateError, match="truncated"):
        Monitor.load(path)


def test_an_assigned_setting_takes_effect_and_is_saved():
    rows, monitor = stream(15_000), Monitor()
    monitor.process(rows[:10_000])
    monitor.alarm_rate = 0.05
    assert monitor.process(rows[10_000:]).anomaly.mean() == pytest.approx(0.05, rel=0.3)
    assert Monitor.from_bytes(monitor.to_bytes()).alarm_rate == 0.05


@pytest.mark.parametrize(
    ("name", "value"), [("alarm_rate", 5), ("solver", "svd"), ("features", [])]
)
def test_an_assignment_that_is_refused_changes_nothing(name, value):
    monitor = Monitor()
    monitor.process(stream(500))
    state, was = monitor.to_bytes(), getattr(monitor, name)
    with pytest.raises(ConfigError, match=name):
        setattr(monitor, name, value)
    assert (monitor.to_bytes(), getattr(monitor, name)) == (state, was)


def test_the_slow_part_changes_only_with_the_revision():
    rows, monitor, slow = stream(1500), Monitor(), {}
    rows[1000:1100, 0] += 20
    for part in np.array_split(rows, 75):
        monitor.process(part)
        assert slow.setdefault(monitor.revision, monitor.slow_bytes()) == monitor.slow_bytes()
    assert 5 < len(slow) < 30
    twin = Monitor.from_parts(slow[monitor.revision], monitor.fast_bytes())
    assert twin.to_bytes() == monitor.to_bytes()
    with pytest.raises(StateError):
        Monitor.from_parts(slow[min(slow)], monitor.fast_bytes())


def test_a_status_never_changes():
    rows, monitor = stream(3000), Monitor()
    monitor.process(rows[:2000])
    monitor.process(shifted(rows[:50], 20))
    status = monitor.status
    was = copy.deepcopy((status.incident, status.drift, status.model.to_json()))
    monitor.process(rows)
    assert (status.incident, status.drift, status.model.to_json()) == was


def test_memory_per_key_is_about_what_a_fleet_takes():
    rows, keys = stream(40 * 600, width=32), [str(key) for key in range(40)] * 600
    tracemalloc.start()
    try:
        monitors = {key: Monitor() for key in keys[:40]}
        process_by_key(monitors, keys, rows, np.arange(len(rows)))
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.5 < taken / (40 * memory_per_key(32)) < 2


@pytest.mark.parametrize("solver", ["covariance", "svd"])
def test_gaining_and_losing_features_keeps_the_rest(solver):
    rows, monitor = stream(25_000, width=14), Monitor(features=NAMES, solver=solver)
    monitor.process(rows[:10_000, :10])
    monitor.process(shifted(rows[:3000, :10], 1, [4]))
    changed = monitor.adapted([*"klmn", *NAMES[:0:-1]])
    np.testing.assert_allclose(changed.model.mean[4:], monitor.model.mean[:0:-1])
    assert changed.drift.features == monitor.drift.features == ("e",)
    later = shifted(rows[10_000:], 1, [4])[:, [10, 11, 12, 13, *range(9, 0, -1)]]
    later[-1, 0] = 10
    scores = changed.process(later)
    assert scores.anomaly[:2000].mean() < 0.04
    assert scores.blame()[14_999][0].feature == "k"
    assert (changed.drift.features, scores.changes) == (("e",), [])


def test_changed_settings_keep_what_is_known():
    rows, monitor = stream(30_000), Monitor(features=NAMES)
    monitor.process(rows[:10_000])
    changed = monitor.adapted(NAMES, half_life="6h", alarm_rate=0.05, n_components=2)
    assert len(changed.model.components) == 2
    scores = changed.process(rows[10_000:], t=1.7e9 + np.arange(20_000) / 10)
    assert scores.anomaly[:3000].mean() == pytest.approx(0.05, rel=0.3)
    assert changed.model.n_samples == 30_000


@pytest.mark.parametrize(
    ("features", "settings", "named"),
    [
        (NAMES, {"solver": "covariance"}, "solver"),
        (NAMES, {"standardize": False}, "standardize"),
        (NAMES, {"n_components": 50}, "n_components"),
        (["other"], {}, "features"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_named(features, settings, named):
    monitor = Monitor(2, solver="svd", features=NAMES)
    monitor.process(stream(500))
    with pytest.raises(ConfigError, match=named):
        monitor.adapted(features, **settings)


def test_it_works_inside_a_quantile_filter_and_a_pipeline():
    detector = anomaly.QuantileFilter(Monitor(), q=0.99, protect_anomaly_detector=False)
    pipeline = preprocessing.StandardScaler() | detector
    for event in events(stream(1500)):
        pipeline.learn_one(event)
    usual, odd = events(np.array([np.zeros(10), np.full(10, 8.0)]))
    assert not detector.classify(pipeline.score_one(usual))
    assert detector.classify(pipeline.score_one(odd))


def test_a_protective_quantile_filter_lets_it_warm_up():
    detector = anomaly.QuantileFilter(Monitor(), q=0.99)
    for event in events(stream(1500)):
        detector.learn_one(event)
    assert detector.anomaly_detector.status.n_samples > 1300
    assert detector.classify(detector.score_one(dict.fromkeys(NAMES, 8.0)))


def test_a_wrong_name_or_kind_of_input_is_refused():
    monitor = Monitor(features=["cpu", "errors"])
    with pytest.raises(ValueError, match="no column 'cpu'"):
        monitor.process(pd.DataFrame({"CPU %": [1.0], "errors": [0.0]}))
    with pytest.raises(ValueError, match="none of the features"):
        monitor.score_one({"CPU %": 1.0})
    with pytest.raises(ValueError, match="dicts"):
        monitor.process([{"cpu": 1.0, "errors": 0.0}])
