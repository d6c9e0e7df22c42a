"""Where reading starts and ends: times, open transactions, and partitions of several topics."""

import math
import time

import pytest

from streampca_connectors.kafka import Gap, Lane, MergedReader, Outgoing, partition_for
from tests.kafka.scene import numbered, settle, until

NOW = int(time.time())


def values(batches, partition=None):
    return [v for each in batches if partition in (None, each.partition) for v in each.values]


def test_a_time_gives_the_first_record_stamped_at_or_after_it(scene):
    scene.fill([], [], [])
    scene.stamp(0, [NOW + 10, NOW + 20, NOW + 30])
    scene.stamp(1, [NOW + 5, NOW + 6])
    cluster, topic = scene.cluster, scene.topic
    assert cluster.offsets_at(topic, NOW + 20) == {0: 1, 1: 2, 2: 0}
    assert cluster.offsets_at(topic, NOW + 20.001, [0]) == {0: 2}
    assert cluster.offsets_at(topic, math.inf) == {0: 3, 1: 2, 2: 0}
    found = list(cluster.between(topic, NOW + 6, NOW + 30))
    assert values(found, 0) == [b"%d" % (NOW + 10), b"%d" % (NOW + 20)]
    assert values(found, 1) == [b"%d" % (NOW + 6)]
    assert not list(cluster.between(topic, NOW + 30, NOW + 6))
    scene.expire(0, 2)
    assert cluster.offsets_at(topic, -math.inf) == {0: 2, 1: 0, 2: 0}


def test_an_open_transaction_on_the_input_holds_up_no_sample(scene):
    scene.fill(numbered(3))
    settle([member := scene.member()], 1)
    transactions = scene.transactions()
    transactions.write([Outgoing(scene.topic, 0, None, b"3")])
    transactions._producer.flush()
    assert values(scene.cluster.sample(scene.topic, 10)) == numbered(3)
    assert values(scene.cluster.between(scene.topic, -math.inf, math.inf)) == numbered(3)
    assert scene.cluster.watermarks(scene.topic, committed=True) == {0: (0, 3)}
    transactions.commit([Outgoing(scene.topic, 0, None, b"4")], member.consumer, {0: 0})
    until(lambda: values(scene.cluster.sample(scene.topic, 10)) == numbered(5))


@pytest.mark.parametrize("in_group", [False, True])
def test_one_partition_can_be_paused(scene, in_group):
    scene.fill(numbered(3), numbered(3))
    reader = scene.member() if in_group else scene.reader({})
    if in_group:
        settle([reader], 2)
    reader.consumer.seek({0: 0, 1: 0})
    reader.read(6)
    reader.consumer.pause([0])
    scene.fill(numbered(3, 6), numbered(3, 6))
    reader.read(9)
    reader.idle(3)
    assert (reader.values(0), reader.values(1)) == (numbered(3), numbered(6))
    reader.consumer.seek({0: 3})
    reader.read(12)
    assert reader.values(0) == numbered(6)


def test_lanes_of_several_topics_lose_and_repeat_nothing_as_they_pause_and_resume(scene):
    one, other = scene.topic, f"{scene.topic}-other"
    scene.fill(numbered(200), numbered(200), [b"not chosen"])
    scene.expire(1, 7)
    scene.topic = other
    scene.fill(numbered(200))
    lanes = [Lane(one, 0), Lane(one, 1), Lane(other, 0)]
    seen, gaps, turns = {lane: [] for lane in lanes}, [], iter(range(10**6))
    reader = scene.own(MergedReader(scene.cluster))
    reader.seek(dict.fromkeys(lanes, 0))

    def step():
        paused = lanes[next(turns) // 4 % 3]
        reader.pause([paused])
        reader.resume(set(lanes) - {paused})
        for item in reader.poll(0.05, limit=60):
            assert (item.topic, item.partition) != paused
            if isinstance(item, Gap):
                gaps.append(item)
            else:
                seen[item.topic, item.partition] += item.values

    until(lambda: reader.positions == dict.fromkeys(lanes, 200), step)
    assert list(seen.values()) == [numbered(200), numbered(7, 200), numbered(200)]
    assert gaps == [Gap(one, 1, 0, 7)]


def test_the_partition_for_a_key_is_the_one_that_producers_pick(scene):
    scene.cluster.create(scene.topic, 5)
    producer = scene.own(scene.cluster.producer())
    producer.send(scene.topic, numbered(40), keys=numbered(40))
    producer.flush()
    found = {
        v: each.partition for each in scene.cluster.sample(scene.topic, 999) for v in each.values
    }
    assert found == {key: partition_for(key, 5) for key in numbered(40)}
