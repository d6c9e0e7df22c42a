"""A cluster and a topic, with short ways to fill it, read it and tamper with it."""

import threading
import time
from contextlib import ExitStack, closing

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from streampca_connectors.kafka import Gap, Group, Outgoing


def numbered(*bounds):
    return [b"%d" % n for n in range(*bounds)]


def until(condition, step=lambda: time.sleep(0.02), seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        step()


class Reader:
    """A consumer with everything that it has been given. With `group` it is a member."""

    def __init__(self, cluster, topic, group=None):
        self.records, self.gaps, self.calls, self.threads = [], [], [], set()
        self.on_revoke = lambda: None
        self.consumer = cluster.consumer(topic, group and Group(group, self._revoke))
        self.close = self.consumer.close

    def _revoke(self):
        self.calls.append("revoked")
        self.threads.add(threading.current_thread())
        self.on_revoke()

    def poll(self, timeout=0.02):
        for item in self.consumer.poll(timeout):
            (self.gaps if isinstance(item, Gap) else self.records).append(item)
        if self.consumer.assignment is not None and self.calls[-1:] in ([], ["revoked"]):
            self.calls.append(self.consumer.assignment)

    def values(self, partition=None):
        chosen = [records for records in self.records if partition in (None, records.partition)]
        return [value for records in chosen for value in records.values]

    def read(self, count):
        until(lambda: len(self.values()) >= count, self.poll)
        return self.values()

    def idle(self, polls=10):
        for _ in range(polls):
            self.poll()


def settle(members, partitions, work=0.0):
    """Poll every member, with some work in between, until each has a share of the partitions."""

    def settled():
        shares = [member.consumer.assignment for member in members]
        return all(shares) and sorted(p for share in shares for p in share) == list(
            range(partitions)
        )

    def step():
        for member in members:
            member.poll(0.005)
        time.sleep(work)

    until(settled, step)


class Scene(ExitStack):
    def __init__(self, cluster, topic, address=None):
        super().__init__()
        self.cluster, self.topic, self.address = self.enter_context(cluster), topic, address

    def own(self, thing):
        return self.enter_context(closing(thing))

    def fill(self, *partitions):
        """Make the topic if need be, and add these values to each partition."""
        self.cluster.create(self.topic, len(partitions))
        with closing(self.cluster.producer()) as producer:
            for partition, values in enumerate(partitions):
                producer.send(self.topic, values, partition=partition)
            producer.flush()

    def stamp(self, partition, times):
        """Add a record for each of these Kafka timestamps, with the time as its value."""
        values = [b"%d" % each for each in times]
        if self.address is None:
            return self.cluster.write(self.topic, values, partition, times)
        producer = Producer({"bootstrap.servers": self.address})
        for value, each in zip(values, times, strict=True):
            producer.produce(self.topic, value, partition=partition, timestamp=each * 1000)
        assert producer.flush(30) == 0
        return None

    def reader(self, positions, topic=None):
        reader = self.own(Reader(self.cluster, topic or self.topic))
        reader.consumer.seek(positions)
        return reader

    def member(self):
        return self.own(Reader(self.cluster, self.topic, group=self.topic))

    def transactions(self, name="a"):
        return self.own(self.cluster.transactions(f"{self.topic}.{name}"))

    def state(self, value):
        """The records of a checkpoint."""
        return [Outgoing(f"{self.topic}.state", 0, b"key", value)]

    def saved(self):
        reader = self.reader({0: 0}, f"{self.topic}.state")
        return [value for records in reader.consumer.drain() for value in records.values]

    def expire(self, partition, offset):
        if self.address is None:
            self.cluster.truncate(self.topic, partition, offset)
        else:
            admin = AdminClient({"bootstrap.servers": self.address})
            for done in admin.delete_records(
                [TopicPartition(self.topic, partition, offset)]
            ).values():
                done.result()

    def delete(self):
        if self.address is None:
            self.cluster.delete(self.topic)
        else:
            admin = AdminClient({"bootstrap.servers": self.address})
            admin.delete_topics([self.topic])[self.topic].result()
            until(lambda: self.cluster.describe(self.topic) is None)
