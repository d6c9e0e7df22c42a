"""More keys than `keys.limit`: who is scored, and who is turned away."""

import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from streampca.pipeline import keys as key_table
from tests.support.pipelines import Run

DAY = 86_400


def rows(count):
    return np.random.default_rng(0).normal(size=(count, 2))


def limited(limit):
    return Run(key="host", limits={"limit": limit})


@pytest.mark.parametrize("hosts", [11, 30])
def test_the_keys_that_fit_are_scored_and_the_rest_rejected(hosts):
    run = limited(10).send(rows(300 * hosts), [f"h{i}" for i in range(hosts)] * 300)
    assert Counter(record["key"] for record in run.scores) == {f"h{i}": 300 for i in range(10)}
    assert all(record["status"] == "ok" for record in run.scores[-10:])
    assert Counter(reject.reason for reject in run.rejects) == {"key_limit": 300 * (hosts - 10)}
    assert run.rejects[0].position == 10


def test_keys_in_random_order_settle_down_too():
    keys = [f"h{i}" for i in np.random.default_rng(0).integers(60, size=24_000)]
    run = limited(20).send(rows(len(keys)), keys)
    assert len(run.pipeline.evicted) < 20
    assert all(record["status"] == "ok" for record in run.scores[-100:])


def test_a_flood_neither_locks_out_a_new_key_nor_pushes_out_a_trained_one():
    run = limited(10).send(rows(300), "trained")
    keys = ["real" if i % 50 == 49 else f"once-{i}" for i in range(15_000)]
    run.send(rows(len(keys)), keys)
    assert sum(record["key"] == "real" for record in run.scores) == 299
    assert run.scores[-1]["status"] == "ok"
    assert run.pipeline.evicted == ["once-0"]


def test_a_flood_is_remembered_only_so_far_and_a_slow_key_still_gets_in(monkeypatch):
    monkeypatch.setattr(key_table, "MAX_CANDIDATES", 64)
    keys = ["real" if i % 101 == 100 else f"once-{i}" for i in range(10_000)]
    run = limited(3).send(rows(len(keys)), keys)
    assert "real" in run.pipeline.monitors
    assert len(run.pipeline.to_bytes()) < 1500


@pytest.mark.parametrize(
    ("by_events", "by_clock", "rejected"),
    [(DAY, 8 * DAY, 100), (8 * DAY, 8 * DAY, 0), (8 * DAY, 0, key_table.PERSISTENT - 1)],
    ids=["after an outage", "idle", "in a backlog, or with a wild time"],
)
def test_a_trained_key_gives_way_only_when_long_idle(monkeypatch, by_events, by_clock, rejected):
    run = limited(1).send(rows(300), "old")
    monkeypatch.setattr(key_table, "time", SimpleNamespace(time=lambda: time.time() + by_clock))
    run.send(rows(100), "new", times=by_events + np.arange(100))
    assert len(run.rejects) == rejected


def test_a_host_with_a_wild_clock_pushes_out_no_live_key():
    run = limited(1).send(rows(300), "old")
    run.send(rows(600), ["old", "wild"] * 300, np.arange(600) + 300 + np.arange(600) % 2 * 99 * DAY)
    assert run.pipeline.evicted == []


def test_batch_sizes_and_restarts_change_nothing_at_the_limit():
    rng, X = np.random.default_rng(0), rows(4000)
    keys = [f"k{n % 40 + row // 500}" for row, n in enumerate(rng.zipf(1.5, len(X)))]
    whole, pieces = limited(10).send(X, keys), limited(10)
    for part in np.split(np.arange(len(X)), [1, 30, 333, 1200, 1201, 2500]):
        pieces.send(X[part], [keys[row] for row in part]).restart()
    assert whole.pipeline.evicted
    assert whole.rejects == pieces.rejects != []
    assert np.isfinite(whole.column("score")).any()
    np.testing.assert_allclose(whole.column("score"), pieces.column("score"), rtol=1e-9)


def test_only_frozen_keys_stop_learning():
    run = limited(5).send(rows(20), ["a", "b"] * 10, frozen={"a"}).send(rows(1), "a")
    run.send(rows(2), ["a", "b"], frozen={None})
    assert [m.status.n_samples for m in run.pipeline.monitors.values()] == [1, 10]
