"""A model for each key: across partitions, across workers, and at the cap."""

from streampca.worker.outputs.models import Publisher
from tests.support.rig import correlated, model_error, wait_for

KEYED = {"key": "host"}


def test_a_second_worker_takes_its_share_and_one_whole_model_is_published(rig):
    rows, keys = correlated(3000), ["a", '<script>"\n.', "=1+1"] * 1000
    rig.create(
        4,
        events={**KEYED, "gather": False},
        state={"interval": "100ms"},
        output={"models_interval": "100ms"},
    )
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


def test_keys_past_the_limit_are_rejected_with_their_records(rig):
    keys = [f"host-{i % 11}" for i in range(2200)]
    rig.create(events=KEYED, keys={"limit": 10}).send(correlated(len(keys)), keys)
    totals = rig.run().snapshot.totals
    assert (totals.events, totals.evictions, totals.rejects["key_limit"]) == (2000, 0, 200)
    rejects = rig.read("rejects")
    assert [reject["offset"] for reject in rejects] == list(range(10, 2200, 11))
    assert all('"host-10"' in reject["original"] for reject in rejects)


def test_an_evicted_key_leaves_the_gauges_the_state_and_the_models(rig):
    rig.create(events=KEYED, keys={"limit": 1}, output={"models_interval": "50ms"})
    with rig.running() as worker:
        for key, events in (("first", 3), ("second", 9)):
            rig.send(correlated(events), keys=key)
            wait_for(lambda key=key: list(rig.models()) == list(worker.snapshot.by_key) == [key])
    assert dict(rig.records("state"))[b"cell/0/first"] is None


def test_an_evicted_model_is_deleted_by_the_next_owner_if_need_be(memory, monkeypatch):
    memory.create(events=KEYED, keys={"limit": 1}).send(correlated(3), keys="first")
    memory.run()
    memory.send(correlated(9), keys="second")
    with monkeypatch.context() as crash:
        crash.setattr(Publisher, "begin", lambda _: None)
        memory.run()
    assert list(memory.models()) == ["first"]
    memory.run()
    assert list(memory.models()) == ["second"]
