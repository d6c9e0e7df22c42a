"""A consumer over kafka-python, which is kept from joining its group in the course of a poll."""

from collections.abc import Mapping, Set
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.python import internals
from streampca_connectors.kafka.python.client import TIMEOUT_MS, open_client, translated
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import CommitFailed, Fields, Records

_FIELDS = Fields(*map(attrgetter, ("offset", "value", "key", "timestamp", "headers")))

_CONFIG = {
    **tuning.CONSUMER,
    "auto_offset_reset": "none",
    "partition_assignment_strategy": [RangePartitionAssignor],
    "fetch_max_wait_ms": tuning.FETCH_WAIT_MS,
}


def committable(topic: str, positions: Mapping[int, int]) -> dict[Any, Any]:
    return {TopicPartition(topic, p): OffsetAndMetadata(n, "", -1) for p, n in positions.items()}


class PythonConsumer(Consumer):
    def __init__(
        self, cluster: Cluster, settings: KafkaSettings, topic: str, group: Group | None
    ) -> None:
        super().__init__(cluster, topic, group)
        member = tuning.member(settings, group.name) if group else {}
        self._client = open_client(KafkaConsumer, settings, {**_CONFIG, **member})
        self._joins = internals.Joins(self._client) if group else None
        if group:
            self._client.subscribe([topic])

    def commit(self, positions: Mapping[int, int]) -> None:
        with translated("commit offsets", CommitFailed):
            self._client.commit(committable(self.topic, positions), timeout_ms=TIMEOUT_MS)

    def close(self) -> None:
        self._client.close(autocommit=False, timeout_ms=tuning.ABORT_TIMEOUT * 1000)

    def _start(self, moved: Set[int]) -> None:
        if self.group is None:
            self._client.assign([TopicPartition(self.topic, p) for p in self.positions])
        elif self.assignment is None:
            return
        for where in self._client.assignment():
            if where.partition in moved:
                # Even a paused partition needs a position, or the client would look one up.
                self._client.seek(where, int(self.positions.get(where.partition, 0)))
                wanted = where.partition in self.positions
                (self._client.resume if wanted else self._client.pause)(where)

    def _fetch(self, timeout: float, limit: int) -> list[Records]:
        polled = {}
        joins = self._joins if self._joins and self._joins.needed else None
        if joins:
            self._revoked()
        with translated(f"read {self.topic}"):
            try:
                if joins is None:
                    polled = self._client.poll(timeout * 1000, limit)
                elif joins.complete(timeout):
                    self._accept()
            except errors.OffsetOutOfRangeError as error:
                self._out_of_range.update(where.partition for where in error.args[0])
            except errors.LogTruncationError as error:
                self._out_of_range.update(where.partition for where in error.divergent_offsets)
            except errors.RetriableError, errors.KafkaTimeoutError:
                self._moved.update(self.positions)  # it reconnects, but may have dropped records
        return [Records.of(topic, p, raw, _FIELDS) for (topic, p), raw in polled.items()]

    def _accept(self) -> None:
        membership = self._client.group_metadata()
        if membership.generation_id >= 0:  # the brokers do not fence a commit without one
            self._assigned([each.partition for each in self._client.assignment()], membership)

    def _position(self, partition: int) -> int:
        return internals.position(self._client, TopicPartition(self.topic, partition))
