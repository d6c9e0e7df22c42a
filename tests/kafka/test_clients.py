"""What only a real broker can show: the two clients together, codecs, and outages."""

import threading

import confluent_kafka
import pytest
from kafka import KafkaProducer

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import (
    CommitFailed,
    DeliveryFailed,
    KafkaSettings,
    connect,
    tuning,
)
from streampca_connectors.kafka import producer as producing
from streampca_connectors.kafka.memory import MemoryCluster
from tests.kafka.scene import Scene, numbered, settle, until
from tests.support.broker import HOST, free_port

CLIENTS = ["kafka-python", "confluent"]
CODECS = ["gzip", "snappy", "lz4", "zstd"]


def scene_on(address, client, topic, **fields):
    settings = KafkaSettings(brokers=address, topic=topic, client=client, **fields)
    return Scene(connect(settings), topic, address)


def test_each_client_reads_every_codec_as_either_client_writes_it(broker, topic):
    value = b"compressible " * 100
    with scene_on(broker.address, "confluent", topic) as scene:
        scene.cluster.create(topic, 1)
    for codec in CODECS:
        with KafkaProducer(bootstrap_servers=broker.address, compression_type=codec) as python:
            python.send(topic, value, headers=[("codec", codec.encode())]).get(30)
        other = confluent_kafka.Producer(
            {"bootstrap.servers": broker.address, "compression.type": codec}
        )
        other.produce(topic, value, headers=[("codec", codec.encode())])
        assert other.flush(30) == 0
    for client in CLIENTS:
        with scene_on(broker.address, client, topic) as scene:
            reader = scene.reader({0: 0})
            assert reader.read(8) == [value] * 8
            headers = [each for records in reader.records for each in records.headers()]
            assert headers == [[("codec", codec.encode())] for codec in CODECS for _ in CLIENTS]


def test_the_clients_agree_on_ids_and_partitions_and_share_a_group(broker, topic):
    with (
        scene_on(broker.address, CLIENTS[0], topic) as one,
        scene_on(broker.address, CLIENTS[1], topic) as other,
    ):
        one.cluster.create(topic, 5)
        assert one.cluster.describe(topic) == other.cluster.describe(topic)
        for scene in (one, other):
            producer = scene.own(scene.cluster.producer())
            producer.send(topic, numbered(50), keys=numbered(50))
            producer.flush()
        reader = one.reader(dict.fromkeys(range(5), 0))
        reader.read(100)
        assert [len(reader.values(p)) for p in range(5)] == [
            2 * len(set(reader.values(p))) for p in range(5)
        ]
        settle([one.member(), other.member()], 5)


def test_a_member_is_given_partitions_that_are_added(broker, client, topic):
    age = {"confluent": "topic.metadata.refresh.interval.ms"}.get(client, "metadata.max.age.ms")
    with scene_on(broker.address, client, topic, options={age: 200}) as scene:
        scene.cluster.create(topic, 1)
        member = scene.member()
        settle([member], 1)
        scene.cluster.grow(topic, 3)
        settle([member], 3)
        assert member.calls == [[0], "revoked", [0, 1, 2]]


def test_an_open_transaction_holds_back_a_drain(real):
    real.fill([b"event"])
    real.cluster.create(f"{real.topic}.state", 1)
    member, transactions = real.member(), real.transactions()
    settle([member], 1)
    reader = real.reader({0: 0}, f"{real.topic}.state")

    def slowly():
        yield from real.state(b"state")
        transactions._producer.flush()
        with pytest.raises(Unavailable, match="in a transaction"):
            next(reader.consumer.drain(timeout=0.3))

    transactions.commit(slowly(), member.consumer, {0: 1})
    assert [records.values for records in reader.consumer.drain()] == [[b"state"]]


def test_a_closed_port_is_unavailable_and_leaves_no_thread_behind(client, topic):
    threads = set(threading.enumerate())
    with scene_on(f"{HOST}:{free_port()}", client, topic) as scene:
        assert not scene.cluster.reachable(0.2)
    assert set(threading.enumerate()) <= threads


def test_a_stalled_broker_bounds_the_backlog_and_every_wait(own_broker, client, topic, monkeypatch):
    monkeypatch.setattr(tuning, "ABORT_TIMEOUT", 0.2)
    monkeypatch.setattr(producing, "BACKLOG_BYTES", 100_000)
    with scene_on(own_broker.address, client, topic) as scene:
        scene.fill([b"first"])
        member, transactions = scene.member(), scene.transactions()
        settle([member], 1)
        producer, dropped = scene.own(scene.cluster.producer()), scene.cluster.producer()
        for each in (producer, dropped):
            each.send(topic, [b"first"])
            each.flush()
        for module in ("python", "confluent"):
            monkeypatch.setattr(f"streampca_connectors.kafka.{module}.producer.FAILOVER", 0.3)
        with own_broker.stalled():
            sends = 0
            while producer.has_room() and sends < 1000:
                producer.send(topic, [bytes(10_000)])
                sends += 1
            assert sends == 10
            with pytest.raises(Unavailable, match="did not confirm"):
                producer.flush(0.1)
            assert not scene.cluster.reachable(0.2)
            with pytest.raises(CommitFailed):
                transactions.commit([], member.consumer, {0: 1})
            dropped.send(topic, [b"may or may not arrive"])
            dropped.close()
            member.close()
        producer.flush()
        assert producer.has_room()
        assert scene.reader({0: 0}).read(13).count(bytes(10_000)) == 10


def test_both_clients_carry_on_after_the_broker_is_killed(own_broker, topic):
    lasting = {"session_timeout": 120}  # so that a slow restart causes no rebalance
    options = {"delivery.timeout.ms": 1500, "request.timeout.ms": 1000}
    with (
        scene_on(own_broker.address, CLIENTS[0], f"{topic}-0", **lasting) as one,
        scene_on(own_broker.address, CLIENTS[1], f"{topic}-1", **lasting) as other,
    ):
        casts = []
        for scene, client in zip((one, other), CLIENTS, strict=True):
            scene.fill([b"before"])
            member = scene.member()
            settle([member], 1)
            member.consumer.seek({0: 0})
            member.read(1)
            hasty = scene.enter_context(
                scene_on(own_broker.address, client, scene.topic, options=options)
            )
            producers = scene.own(scene.cluster.producer()), hasty.own(hasty.cluster.producer())
            for producer in producers:
                producer.send(scene.topic, [b"before"])
                producer.flush()
            casts.append((scene, member, scene.transactions(), *producers))
        own_broker.stop()
        try:
            for scene, member, _, patient, hasty in casts:
                patient.send(scene.topic, [b"during"])
                hasty.send(scene.topic, [b"lost"])
                member.idle()
                assert not scene.cluster.reachable(0.2)
            for *_, hasty in casts:
                with pytest.raises(DeliveryFailed):
                    hasty.flush()
        finally:
            own_broker.start()
        for scene, member, transactions, patient, hasty in casts:
            until(scene.cluster.reachable)
            patient.flush(30)
            with pytest.raises(DeliveryFailed):
                hasty.flush()
            until(lambda m=member: len(m.values()) == 4 or len(m.calls) > 1, member.poll)
            assert (member.calls, member.values()) == ([[0]], [b"before"] * 3 + [b"during"])
            transactions.commit([], member.consumer, {0: 4})


def test_memory_is_bounded_by_retention_and_compaction(topic):
    with Scene(MemoryCluster(retention=100), topic) as scene:
        scene.cluster.create("compacted", 1, {"cleanup.policy": "compact"})
        producer = scene.cluster.producer()
        for n in range(100):
            scene.fill(numbered(10))
            producer.send("compacted", [b"%d" % n] * 2, [b"a", b"b"])
        low, high = scene.cluster.watermarks(topic)[0]
        assert high - 100 <= low < high == 1000
        kept = scene.reader({0: 0}, "compacted").read(2)
        assert len(kept) <= 4
        assert kept[-2:] == [b"99", b"99"]
