"""What earlier releases stored opens whole, and goes on as if nothing had happened."""

import uuid
from unittest import mock

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import Model, Monitor
from streampca.worker.seed import load_seed
from streampca_connectors.kafka.memory import MemoryCluster
from tests.state.streams import EPOCH, GOLDEN, KEYS, MONITORS, held
from tests.support.pca import assert_is_batch_pca, covariance
from tests.support.rig import Rig

WARM = [name for name, stream in MONITORS.items() if stream.saved_at >= 200]
CALM = [name for name in WARM if not MONITORS[name].shift]
DRIFTING = [name for name in WARM if "drifting" in name]


def opened(name):
    return Monitor.load(GOLDEN / f"{name}.monitor")


def go_on(monitor, stream):
    X, t = stream.after()
    return monitor.process(X, t=t)


def assert_same_model(model, record, tolerance=0.001):
    """The tolerance is for the rows of an unfinished block, which may be weighed differently."""
    expected = Model.from_json(msgspec.json.encode(record))
    assert (model.features, model.n_samples) == (expected.features, expected.n_samples)
    assert_allclose((model.mean - expected.mean) / expected.scale, 0, atol=tolerance)
    assert_allclose(model.scale, expected.scale, rtol=tolerance)
    assert_allclose(model.weight, expected.weight, rtol=0.05)
    assert_allclose(
        covariance(model), covariance(expected), atol=tolerance * expected.total_variance
    )


def assert_holds(monitor, expected):
    status, drift = monitor.status, monitor.drift
    for field in ("n_samples", "events", "anomalies", "warm_up", "time"):
        assert getattr(status, field) == expected[field], field
    assert drift.detected == expected["drift"]["detected"]
    assert list(drift.features) == expected["drift"]["features"]
    assert list(drift.kinds) == expected["drift"]["kinds"]
    assert_same_model(monitor.model, expected["model"])


@pytest.mark.parametrize("name", MONITORS)
def test_a_monitor_opens_with_what_it_held_and_keeps_it_in_the_new_format(name):
    monitor = opened(name)
    assert_holds(monitor, held(name))
    again = Monitor.from_bytes(monitor.to_bytes())
    assert_holds(again, held(name))
    assert_allclose(go_on(again, MONITORS[name]).score, go_on(monitor, MONITORS[name]).score)


@pytest.mark.parametrize("name", MONITORS)
def test_warm_up_goes_on_from_where_it_was(name):
    unscored = np.isnan(go_on(opened(name), MONITORS[name]).score)
    assert np.flatnonzero(unscored).tolist() == list(range(200 - MONITORS[name].saved_at))


@pytest.mark.parametrize("name", CALM)
def test_a_calm_stream_stays_calm(name):
    monitor = opened(name)
    scores = go_on(monitor, MONITORS[name])
    assert scores.anomaly[:300].mean() < 0.04
    assert 0.001 < scores.anomaly.mean() < 0.025
    assert not scores.changes
    assert not monitor.incidents


@pytest.mark.parametrize("name", DRIFTING)
def test_a_drift_goes_on_and_is_not_announced_again(name):
    monitor = opened(name)
    assert_allclose(monitor.drift.mean_shift, held(name)["drift"]["mean_shift"], rtol=0.2)
    assert not go_on(monitor, MONITORS[name]).changes
    assert monitor.drift.features == ("x1",)


@pytest.mark.parametrize("name", DRIFTING)
def test_a_drift_ends_when_the_stream_goes_back(name):
    stream = MONITORS[name]
    changes = go_on(opened(name), stream._replace(shift=None)).changes
    assert [change.event for change in changes] == ["ended"]


def test_an_incident_stays_flagged_and_unlearned():
    monitor, (X, t) = opened("1-mid-incident"), MONITORS["1-mid-incident"].after()
    assert monitor.process(X[:500], t=t[:500]).anomaly.mean() > 0.95
    assert abs(monitor.model.mean[1] - 100) < 2
    [incident] = monitor.incidents
    assert (incident.end, incident.blame[0].feature) == (None, "x1")


def test_an_exact_monitor_stays_exact():
    monitor, stream = opened("1-exact"), MONITORS["1-exact"]
    go_on(monitor, stream)
    assert_is_batch_pca(monitor.model, stream.events()[0], standardize=True)


@pytest.mark.parametrize("name", ["1-default", "1-window-svd"])
def test_a_monitor_that_was_saved_in_an_incident_and_a_drift_opens_with_both(name):
    monitor, expected = opened(name), held(name)
    status = monitor.status
    assert status.quarantined == expected["quarantined"]
    assert list(status.drift.features) == expected["drifted"]
    assert_allclose(status.limit, expected["limit"])
    assert status.n_samples == expected["model"]["n_samples"]
    X = np.random.RandomState(0).normal([2, 8.5, -1], 0.4, (500, 3))
    assert monitor.process(X, t=EPOCH + 5000 + np.arange(500)).anomaly.all()
    assert monitor.status.incident
    assert_allclose(monitor.model.mean, expected["model"]["mean"], atol=0.01)


def test_a_seed_opens_with_what_it_held():
    seed = load_seed(GOLDEN / "1-seed.state")
    assert seed.keys() == KEYS.keys()
    for key, expected in held("1-seed").items():
        assert_holds(Monitor.from_bytes(seed[key]), expected)


def test_a_worker_goes_on_from_its_state_topic():
    expected, rig = held("1-topic"), Rig(MemoryCluster())
    rig.name, rig.topic = "golden", "golden.input"
    rig.tables["kafka"]["topic"], rig.tables["model"] = rig.topic, {}
    with mock.patch("uuid.uuid4", return_value=uuid.UUID(expected["topic_id"])):
        rig.create(events={"key": "host"})
    for role, records in msgspec.msgpack.decode((GOLDEN / "1-topic.msgpack").read_bytes()).items():
        rig.cluster.create(
            f"golden.{role}", 1, {"cleanup.policy": "compact"} if role == "state" else {}
        )
        keys, values = zip(*records, strict=True)
        rig.write(list(values), list(keys), role=role)
    rig.write([b"already read"] * expected["position"])
    later = {key: stream.after() for key, stream in KEYS.items()}
    rig.write(
        [
            msgspec.json.encode(
                {f"x{i}": value for i, value in enumerate(X[row].tolist())}
                | {"ts": float(t[row]), "host": key}
            )
            for row in range(5)
            for key, (X, t) in later.items()
        ]
    )

    rig.run()

    scores, models = rig.read("scores"), rig.models()
    assert [score["offset"] - expected["position"] for score in scores] == list(range(10))
    assert all(score["score"] is not None for score in scores)
    assert not rig.read("rejects")
    assert not rig.read("drift")
    saved = {key: monitor["model"] for key, monitor in expected["keys"].items()}
    saved["drifting"]["n_samples"] += 5  # the other key is frozen
    for key, record in saved.items():
        assert_same_model(Model.from_json(msgspec.json.encode(models[key])), record, 0.01)
