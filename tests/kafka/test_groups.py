"""What every implementation does with groups and transactions."""

import threading
import time
from contextlib import closing

import pytest

from streampca.worker.checkpoints.stores import TopicStore
from streampca.worker.loop import Worker
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import CommitFailed, KafkaSettings, connect
from tests.kafka.scene import Scene, numbered, settle, until
from tests.support.rig import Rig, correlated


@pytest.fixture
def owner(scene):
    """The only member of a group, on a topic of two partitions that has a state topic."""
    scene.fill(numbered(5), numbered(5))
    scene.cluster.create(f"{scene.topic}.state", 1)
    member = scene.member()
    settle([member], 2)
    return member


def test_a_partition_yields_nothing_until_it_is_sought(owner):
    owner.consumer.commit({0: 1, 1: 1})
    owner.idle()
    assert (owner.calls, owner.values()) == ([[0, 1]], [])
    owner.consumer.seek({1: 3})
    assert owner.read(2) == numbered(3, 5)
    with pytest.raises(ValueError, match="not assigned"):
        owner.consumer.seek({2: 0})


def test_members_that_work_between_short_polls_settle(scene, owner):
    """Left to itself, kafka-python discards a join that ends between two polls."""
    owner.consumer.seek({0: 0, 1: 0})
    owner.read(10)
    second = scene.member()
    settle([owner, second], 2, work=0.1)
    assert owner.calls[:2] == [[0, 1], "revoked"]
    assert owner.consumer.positions == {}
    assert owner.threads == {threading.current_thread()}
    calls = list(second.calls)
    second.close()
    settle([owner], 2, work=0.1)
    assert second.calls == calls
    owner.consumer.seek({0: 4, 1: 4})
    assert owner.read(12)[10:] == [b"4", b"4"]


def test_a_member_can_commit_as_its_partitions_are_revoked(scene, owner):
    transactions = scene.transactions()
    owner.on_revoke = lambda: transactions.commit(scene.state(b"last"), owner.consumer, {0: 5})
    second = scene.member()
    until(lambda: "revoked" in owner.calls, lambda: (second.poll(), owner.poll()))
    assert scene.saved() == [b"last"]


def test_an_error_in_on_revoke_reaches_the_caller(scene, owner):
    owner.consumer.seek({0: 0, 1: 0})
    owner.on_revoke = lambda: 1 / 0
    second = scene.member()
    with pytest.raises(ZeroDivisionError):
        until(lambda: False, lambda: (second.poll(), owner.poll()))
    assert owner.consumer.positions == {}  # the partitions were given up all the same


def test_a_reader_gets_past_transaction_markers(scene, owner):
    transactions = scene.transactions()
    for value in (b"one", None, b"three"):
        transactions.commit(iter(scene.state(value)), owner.consumer, {0: 1})
    reader = scene.reader({0: 0}, f"{scene.topic}.state")
    batches = list(reader.consumer.drain())
    assert [value for records in batches for value in records.values] == [b"one", None, b"three"]
    assert reader.consumer.positions[0] >= batches[-1].end
    end = reader.consumer.positions[0]
    reader.consumer.seek({0: batches[-1].end})
    assert not list(reader.consumer.drain())
    assert reader.consumer.positions[0] == end


def test_a_position_never_runs_ahead_of_the_records_after_a_seek_back(scene):
    scene.fill(numbered(5))
    reader = scene.reader({0: 0})
    for _ in range(5):
        reader.read(5)
        reader.records.clear()
        reader.consumer.seek({0: 0})
        reader.poll(0)
        assert reader.consumer.positions[0] == len(reader.values())


def test_a_stale_member_cannot_commit(scene, owner):
    transactions = scene.transactions()
    stale = owner.consumer.membership
    settle([owner, scene.member()], 2)
    current, owner.consumer.membership = owner.consumer.membership, stale
    with pytest.raises(CommitFailed):
        transactions.commit(scene.state(b"stale"), owner.consumer, {0: 5})
    transactions.close()
    assert scene.saved() == []
    owner.consumer.membership = current
    scene.transactions().commit(scene.state(b"fresh"), owner.consumer, {0: 5})
    assert scene.saved() == [b"fresh"]


def test_a_newer_producer_aborts_and_fences_an_open_transaction(scene, owner):
    old = scene.transactions()

    def interrupted():
        yield from scene.state(b"half")
        old._producer.flush()
        scene.transactions()

    with pytest.raises(CommitFailed):
        old.commit(interrupted(), owner.consumer, {0: 5})
    assert scene.saved() == []


def test_a_commit_that_could_not_be_fenced_is_refused(scene):
    scene.fill([])
    transactions, outsider = scene.transactions(), scene.member()
    with pytest.raises(ValueError, match="fenced"):
        transactions.commit([], outsider.consumer, {})
    with pytest.raises(CommitFailed):
        transactions.commit([], outsider.consumer, {0: 1})


def test_a_transaction_that_outlives_its_timeout_fails_cleanly(broker, client, topic):
    settings = KafkaSettings(
        brokers=broker.address, topic=topic, client=client, transaction_timeout=1
    )
    with Scene(connect(settings), topic) as scene:
        scene.fill([])
        scene.cluster.create(f"{topic}.state", 1)
        settle([member := scene.member()], 1)

        def slowly():
            for _ in range(100):  # the broker looks for such transactions every four seconds
                yield from scene.state(bytes(100_000))
                time.sleep(0.1)

        with pytest.raises(CommitFailed):
            scene.transactions().commit(slowly(), member.consumer, {0: 0})
        assert scene.saved() == []


def test_a_restore_may_outlast_the_limit_between_polls(cluster, broker, client, monkeypatch):
    read, restores = TopicStore.read, []

    def slowly(store, partitions=None):
        entries = list(read(store, partitions))
        if worker.snapshot.phase == "restoring":
            restores.append(partitions)
            assert len(restores) == 1, "the worker was put out of its group"
            for _ in range(60):
                time.sleep(0.05)
                yield entries[0]  # a record may be read twice
        yield from entries

    monkeypatch.setattr(TopicStore, "read", slowly)
    with closing(Rig(cluster, broker.address, client).create()) as rig:
        rig.send(correlated(50))
        config = rig.config(kafka={"session_timeout": 2, "options": {"max.poll.interval.ms": 2000}})
        with connect(config.kafka) as hasty:
            worker = Worker(config, hasty)
            worker.run(until_end=True)
        assert (restores, rig.model()["n_samples"]) == ([[0]], 50)


def test_a_busy_member_hears_of_a_rebalance(scene, owner):
    second = scene.member()
    with pytest.raises(Unavailable, match="dealt out"):
        until(lambda: False, lambda: (second.poll(), owner.consumer.keep_alive()))
    settle([owner, second], 2)
