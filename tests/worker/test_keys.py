"""A model for each key: across partitions, across workers, and at the cap."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from streampca.worker import cells
from streampca.worker.outputs.models import Publisher
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.rig import EPOCH, Rig, correlated, model_error, wait_for

KEYED = {"key": "host"}
DAY = 86_400


def test_a_second_worker_takes_its_share_and_one_whole_model_is_published(rig):
    rows, keys = correlated(3000), ["a", '<script>"\n', "=1+1"] * 1000
    rig.create(4, events=KEYED, state={"interval": "100ms"}, output={"models_interval": "100ms"})
    with rig.running() as first:
        rig.send(rows[:1500], keys[:1500], range(4))
        wait_for(lambda: first.snapshot.totals.events == 1500)
        with rig.running() as second:
            wait_for(lambda: len(first.snapshot.partitions) == len(second.snapshot.partitions) == 2)
            assert len(second.snapshot.by_key) == 3  # the gauges came with the partitions
            rig.send(rows[1500:], keys[1500:], range(4))
            wait_for(lambda: [m["n_samples"] for m in rig.models().values()] == [1000] * 3)
            wait_for(lambda: first.snapshot.published_at or second.snapshot.published_at)
            assert [first.snapshot.published_at, second.snapshot.published_at].count(None) == 1
        wait_for(lambda: len(first.snapshot.partitions) == 4)
    assert len(rig.read("scores")) == 3000  # an orderly hand-over repeats nothing
    for turn, key in enumerate(keys[:3]):
        assert model_error(rig.models()[key], rows[turn::3]) < 1e-9


def test_a_new_key_in_every_event_pushes_out_no_trained_key(rig):
    rig.create(events=KEYED, keys={"limit": 10}).send(correlated(1000), keys="trained")
    rig.send(correlated(300), keys=[f"once-{i}" for i in range(300)])
    snapshot = rig.run().snapshot
    assert snapshot.totals.evictions == 300 - 9
    with rig.running() as worker:
        assert set(worker.snapshot.by_key) == {"trained", *(f"once-{i}" for i in range(291, 300))}


def test_an_evicted_key_leaves_the_gauges_the_state_and_the_models(rig):
    rig.create(events=KEYED, keys={"limit": 1}, output={"models_interval": "50ms"})
    with rig.running() as worker:
        for key in ("first", "second"):
            rig.send(correlated(5), keys=key)
            wait_for(lambda key=key: list(rig.models()) == list(worker.snapshot.by_key) == [key])
    assert dict(rig.records("state"))[b"cell/0/first"] is None


def test_an_evicted_model_is_deleted_by_the_next_owner_if_need_be(memory, monkeypatch):
    memory.create(events=KEYED, keys={"limit": 1}).send(correlated(5), keys="first")
    memory.run()
    memory.send(correlated(5), keys="second")
    with monkeypatch.context() as crash:
        crash.setattr(Publisher, "publish", lambda _: None)
        memory.run()
    assert list(memory.models()) == ["first"]
    memory.run()
    assert list(memory.models()) == ["second"]


@pytest.mark.parametrize(
    ("by_events", "by_clock", "admitted"),
    [(DAY, 8 * DAY, False), (8 * DAY, 8 * DAY, True), (1000 * DAY, 0, False)],
    ids=["after an outage", "idle", "a wild time"],
)
def test_a_trained_key_gives_way_only_when_long_idle(
    memory, monkeypatch, by_events, by_clock, admitted
):
    memory.create(events=KEYED, keys={"limit": 1}).send(correlated(1000), keys="old")
    memory.run()
    monkeypatch.setattr(cells, "time", SimpleNamespace(time=lambda: time.time() + by_clock))
    memory.send(correlated(1), keys="new", start=EPOCH + by_events)
    totals = memory.run().snapshot.totals
    assert (totals.evictions, totals.rejects["key_limit"]) == (admitted, not admitted)
    assert [reject["reason"] for reject in memory.read("rejects")] == ["key_limit"] * (not admitted)


def test_batch_sizes_and_restarts_change_nothing_at_the_cap():
    rows = correlated(3000)
    keys = [f"k{n}" for n in np.random.default_rng(0).zipf(1.8, len(rows)) % 40]
    outcomes = []
    for cuts in ([], [1, 30, 333, 1200, 1201, 2500]):
        rig = Rig(MemoryCluster()).create(events=KEYED, keys={"limit": 10})
        for part in np.split(np.arange(len(rows)), cuts):
            rig.send(rows[part], [keys[i] for i in part])
            rig.run()
        outcomes.append(np.array([(s["offset"], s["score"]) for s in rig.read("scores")], float))
    assert np.isfinite(outcomes[0][:, 1]).any()
    np.testing.assert_allclose(*outcomes, rtol=1e-9)
