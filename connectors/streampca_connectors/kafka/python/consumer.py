"""A consumer over kafka-python, which is kept from joining its group in the course of a poll."""

import threading
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.python.client import TIMEOUT_MS, open_client, translated
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import CommitFailed, Fields, Records, Watermarks, offsets_of

_FIELDS = Fields(attrgetter("key"), attrgetter("timestamp"), attrgetter("headers"))
_OFFSET, _VALUE = attrgetter("offset"), attrgetter("value")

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
        self,
        settings: KafkaSettings,
        topic: str,
        group: Group | None,
        watermarks: Callable[[], Mapping[int, Watermarks]],
    ) -> None:
        super().__init__(topic, group, watermarks)
        member = tuning.member(settings, group.name) if group else {}
        self._client = open_client(KafkaConsumer, settings, {**_CONFIG, **member})
        self._join: Any = None  # the future of a join in progress
        self._joined = threading.Event()
        if group:
            self._client.subscribe([topic])
            # A join that ends between two polls is thrown away, so members that work between
            # polls never settle. Listeners would also run on the I/O thread. So the client's own
            # poll never joins, and `_rejoin` runs each join to its end in the background.
            self._coordinator = self._client._coordinator
            self._coordinator.ensure_active_group = lambda timeout_ms: False

    def commit(self, positions: Mapping[int, int]) -> None:
        with translated("commit offsets", CommitFailed):
            self._client.commit(committable(self.topic, positions), timeout_ms=TIMEOUT_MS)

    def close(self) -> None:
        self._client.close(autocommit=False, timeout_ms=tuning.ABORT_TIMEOUT * 1000)

    def _start(self, positions: Mapping[int, int]) -> None:
        if self.group is None:
            self._client.assign([TopicPartition(self.topic, p) for p in positions])
        elif self.assignment is None:
            return
        for partition in self._client.assignment():
            # Even a paused partition needs a position, or the client would look one up.
            self._client.seek(partition, int(positions.get(partition.partition, 0)))
            wanted = partition.partition in positions
            (self._client.resume if wanted else self._client.pause)(partition)

    def _fetch(self, timeout: float, limit: int) -> list[Records]:
        polled = {}
        if rejoining := self.group and (self._join or self._coordinator.need_rejoin()):
            self._revoked()
        with translated(f"read {self.topic}"):
            try:
                if rejoining:
                    self._rejoin(timeout)
                else:
                    polled = self._client.poll(timeout * 1000, limit)
            except errors.OffsetOutOfRangeError as error:
                self._out_of_range.update(where.partition for where in error.args[0])
            except errors.LogTruncationError as error:
                self._out_of_range.update(where.partition for where in error.divergent_offsets)
            except errors.RetriableError, errors.KafkaTimeoutError:
                self._moved = True  # it reconnects by itself, but may have dropped records
        return [
            Records(where.partition, offsets_of(raw, _OFFSET), list(map(_VALUE, raw)), raw, _FIELDS)
            for where, raw in polled.items()
        ]

    def _rejoin(self, timeout: float) -> None:
        if self._join is None:
            self._joined.clear()
            self._join = self._client._manager.call_soon(self._join_group)
            self._join.add_both(lambda _: self._joined.set())
        if self._joined.wait(timeout):
            join, self._join = self._join, None
            if join.failed():
                raise join.exception
            membership = self._client.group_metadata()
            if membership.generation_id >= 0:  # the brokers do not fence a commit without one
                self._assigned([each.partition for each in self._client.assignment()], membership)

    async def _join_group(self) -> None:
        # A leader that has not heard of the topic yet would hand out nothing, and start again.
        await self._client._cluster.request_update()
        await self._coordinator.ensure_active_group_async(timeout_ms=None)

    def _position(self, partition: int) -> int:
        state = self._client._subscription.assignment.get(TopicPartition(self.topic, partition))
        return state.position.offset if state and state.position else -1  # `position` may block
