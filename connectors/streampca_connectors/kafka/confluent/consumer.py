"""A consumer over librdkafka, which fetches on its own threads and calls back inside a poll."""

import operator
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from functools import partial
from itertools import filterfalse, groupby
from typing import Any

import confluent_kafka as rd
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.confluent.client import open_client, translate, translated
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import (
    TIMEOUT,
    CommitFailed,
    Fields,
    Headers,
    Records,
    Refused,
)
from streampca_connectors.kafka.waiting import within


def _headers(message: Any) -> Headers | None:
    """None if a name is not UTF-8.

    The binding then returns a broken list with an exception pending. Python skips its check for
    that in a plain method call once the code is hot, but never inside `operator.call`.
    """
    with suppress(UnicodeDecodeError, SystemError):
        return operator.call(Message.headers, message)  # type: ignore[return-value]
    return None


_FIELDS = Fields(Message.offset, Message.value, Message.key, lambda m: m.timestamp()[1], _headers)  # type: ignore[arg-type]

_CONFIG = {
    **tuning.CONSUMER,
    "auto.offset.reset": "error",
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,  # unlike `position`, these are never left over from before a seek
    "partition.assignment.strategy": "range",
    "fetch.wait.max.ms": tuning.FETCH_WAIT_MS,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.queue.backoff.ms": 5,  # by default a full queue stops fetching for a whole second
}


def offsets(topic: str, positions: Mapping[int, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, p, offset) for p, offset in positions.items()]


class ConfluentConsumer(Consumer):
    def __init__(
        self,
        cluster: Cluster,
        settings: KafkaSettings,
        topic: str,
        group: Group | None,
        reader_group: str,
    ) -> None:
        """The binding insists on a group. A reader looks `reader_group` up, and never joins it."""
        super().__init__(cluster, topic, group)
        member = tuning.member(settings, group.name if group else reader_group)
        self._client = open_client(rd.Consumer, settings, {**_CONFIG, **member})
        self._fetching: set[int] = set()
        self._ends_reached: dict[int, int] = {}
        self._raised: BaseException | None = None  # in a callback, for the poll to raise
        self._closed = False
        if group:
            self._client.subscribe(
                [topic],
                on_assign=partial(self._call_back, self._accept),
                on_revoke=partial(self._call_back, lambda _: self._revoked()),
            )

    def commit(self, positions: Mapping[int, int]) -> None:
        commit = partial(
            self._client.commit, offsets=offsets(self.topic, positions), asynchronous=False
        )
        with translated("commit offsets", CommitFailed):
            results: Any = within(TIMEOUT, commit)
            for result in results:
                if result.error:
                    raise KafkaException(result.error)

    def close(self) -> None:
        if not self._closed:
            self._closed, self.assignment = True, None
            with suppress(KafkaException, TimeoutError):
                within(tuning.ABORT_TIMEOUT, self._client.close)

    def _start(self, moved: Set[int]) -> None:
        for partition in moved:
            self._ends_reached.pop(partition, None)
        with translated(f"read {self.topic}"):
            if self.group is None:
                stale = dict.fromkeys(self._fetching & moved, rd.OFFSET_INVALID)
                fresh = {p: offset for p, offset in self.positions.items() if p in moved}
                self._client.incremental_unassign(offsets(self.topic, stale))
                self._client.incremental_assign(offsets(self.topic, fresh))
                self._fetching = set(self.positions)
            elif self.assignment is not None:  # a member may only replace its whole assignment
                self._client.assign(offsets(self.topic, self.positions))

    def _fetch(self, timeout: float, limit: int) -> list[Records]:
        with translated(f"read {self.topic}"):
            # Given time to wait, `consume` would spend all of it on filling its batch.
            messages = self._client.consume(limit, 0)
            if not messages and not self._unannounced and (first := self._client.poll(timeout)):
                messages = [first, *self._client.consume(limit - 1, 0)]
        if (raised := self._raised) is not None:
            self._raised = None
            raise raised
        if notices := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
            for notice in notices:
                self._heed(notice)
        by_partition: dict[Any, list[Message]] = {}
        for partition, run in groupby(messages, Message.partition):
            by_partition.setdefault(partition, []).extend(run)
        return [Records.of(self.topic, p, raw, _FIELDS) for p, raw in by_partition.items()]

    def _heed(self, notice: Any) -> None:
        """Act on a message that is no record. librdkafka recovers from most errors by itself."""
        error, code = notice.error(), notice.error().code()
        if code == KafkaError._PARTITION_EOF:
            self._ends_reached[notice.partition()] = notice.offset()
        elif code in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            self._out_of_range.add(notice.partition())
        elif self.group or code != KafkaError.GROUP_AUTHORIZATION_FAILED:
            failure = translate(error, f"read {self.topic}")
            if isinstance(failure, Refused) or error.fatal() or code == KafkaError._FATAL:
                raise Refused(str(failure))

    def _position(self, partition: int) -> int:
        return self._ends_reached.get(partition, -1)

    def _call_back(self, step: Callable[..., None], _: object, partitions: object) -> None:
        """No exception may cross the binding, which mangles one that is raised while it closes."""
        if not self._closed:
            try:
                step(partitions)
            except BaseException as error:
                self._raised = error

    def _accept(self, partitions: list[TopicPartition]) -> None:
        membership = self._client.consumer_group_metadata()
        # If the session has already ended there is no member id, and the brokers would not fence.
        numbers = [each.partition for each in partitions]
        self._assigned(numbers, membership if self._client.memberid() else None)
        self._client.assign([])
