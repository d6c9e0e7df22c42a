"""What every implementation does with topics and records."""

import time

import pytest

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Gap, Refused
from tests.kafka.scene import numbered


def test_topics_are_created_described_and_grown(scene):
    cluster, topic = scene.cluster, scene.topic
    assert cluster.reachable()
    assert cluster.describe(topic) is None
    with pytest.raises(Unavailable, match="does not exist"):
        cluster.watermarks(topic)
    cluster.create(topic, 2, {"cleanup.policy": "compact", "max.message.bytes": "3000000"})
    cluster.create(topic, 9)
    first = cluster.describe(topic)
    assert first._replace(id=None) == (2, None, True, 3_000_000)
    cluster.grow(topic, 3)
    cluster.grow(topic, 2)
    assert cluster.watermarks(topic) == {0: (0, 0), 1: (0, 0), 2: (0, 0)}
    scene.delete()
    cluster.create(topic, 1, {"cleanup.policy": "compact,delete"})
    assert cluster.describe(topic).compacted is False
    assert cluster.describe(topic).id not in (None, first.id)


def test_records_come_back_as_columns(scene):
    scene.cluster.create(scene.topic, 2)
    producer = scene.own(scene.cluster.producer())
    before = time.time()
    producer.send(scene.topic, [b"a", None, b""], [None, b"gone", b"k"], partition=1)
    producer.send(scene.topic, [])
    producer.flush()
    reader = scene.reader({0: 0, 1: 0})
    assert reader.read(3) == [b"a", None, b""]
    assert {records.partition for records in reader.records} == {1}
    assert [n for records in reader.records for n in records.offsets] == [0, 1, 2]
    assert [key for records in reader.records for key in records.keys()] == [None, b"gone", b"k"]  # noqa: SIM118
    assert all(before - 1 < t < time.time() + 1 for t in reader.records[0].times())
    assert not any(reader.records[0].headers())
    assert reader.consumer.positions == {0: 0, 1: 3}


def test_a_backlog_comes_in_large_batches_and_in_order(scene):
    scene.fill(numbered(6000), numbered(6000))
    reader = scene.reader({0: 0, 1: 1000})
    reader.read(11_000)
    assert (reader.values(0), reader.values(1)) == (numbered(6000), numbered(1000, 6000))
    assert 1000 <= max(map(len, reader.records)) <= 5000
    assert reader.consumer.positions == {0: 6000, 1: 6000}


def test_a_poll_does_not_wait_to_fill_its_batch(scene):
    scene.fill([b"only"])
    assert scene.reader({0: 0}).consumer.poll(timeout=3600)[0].values == [b"only"]


def test_a_seek_drops_what_was_prefetched_and_spares_other_partitions(scene):
    scene.fill(numbered(300), numbered(300))
    consumer = scene.reader({0: 0, 1: 0}).consumer
    seen = []
    for offset in (200, 5, 250, 0):
        consumer.seek({0: offset})
        first = []
        while not first:
            for records in consumer.poll(0.02, limit=40):
                (seen if records.partition else first).extend(records.values)
        assert first[0] == b"%d" % offset
    seen += [value for records in consumer.drain() if records.partition for value in records.values]
    assert seen == numbered(300)


def test_pause_and_resume(scene):
    scene.fill(numbered(3))
    reader = scene.reader({0: 0})
    reader.read(3)
    reader.consumer.pause()
    scene.fill(numbered(3, 6))
    reader.idle()
    assert reader.values() == numbered(3)
    reader.consumer.seek({0: 3})
    assert reader.read(6) == numbered(6)


def test_offsets_outside_the_log_are_reported(scene):
    scene.fill(numbered(10), numbered(10), numbered(10))
    scene.expire(0, 7)
    reader = scene.reader({0: 2, 1: 500, 2: 4})
    reader.read(3 + 10 + 6)
    assert sorted(reader.gaps) == [Gap(scene.topic, 0, 2, 7), Gap(scene.topic, 1, 500, 0)]
    assert [reader.values(p) for p in range(3)] == [numbered(7, 10), numbered(10), numbered(4, 10)]


def test_a_topic_recreated_under_a_reader_is_reported(scene):
    scene.fill(numbered(10))
    reader = scene.reader({0: 0})
    reader.read(10)
    scene.delete()
    scene.fill([b"new"])
    assert reader.read(11)[-1] == b"new"
    assert reader.gaps == [Gap(scene.topic, 0, 10, 0)]


def test_a_sample_is_the_newest_records(scene):
    scene.fill(numbered(100), [], numbered(3))
    sample = scene.cluster.sample(scene.topic, 20)
    values = [value for records in sample for value in records.values]
    assert sorted(values, key=int) == numbered(3) + numbered(89, 100)


def test_a_failed_delivery_is_never_forgotten(scene):
    scene.fill([])
    producer = scene.own(scene.cluster.producer())

    def write(value):
        producer.send(scene.topic, [value], partition=0)
        producer.flush()

    with pytest.raises(Refused, match="TOO_LARGE"):
        write(bytes(2 << 20))
    with pytest.raises(Refused, match="TOO_LARGE"):
        write(b"small")


def test_a_topic_decides_how_large_a_record_may_be(scene):
    scene.cluster.create(scene.topic, 1, {"max.message.bytes": str(4 << 20)})
    scene.fill([bytes(3 << 20)])
    assert scene.reader({0: 0}).read(1) == [bytes(3 << 20)]


def test_reading_never_creates_a_topic(scene):
    reader, member = scene.reader({0: 0}), scene.member()
    reader.idle()
    member.idle()
    assert scene.cluster.describe(scene.topic) is None
