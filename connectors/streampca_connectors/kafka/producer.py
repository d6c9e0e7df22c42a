"""Writing: in bulk with verified deliveries, or all at once in a transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from streampca_connectors.errors import ConnectorError, Unavailable
from streampca_connectors.kafka.consumer import Consumer
from streampca_connectors.kafka.types import FAILOVER, CommitFailed, Outgoing

# Once this much is queued, `send` waits for all of it to be confirmed. That costs one round trip
# in many polls, and needs no bookkeeping for each record.
BACKLOG_BYTES = 8 << 20
RECORD_OVERHEAD = 300  # about what a client holds for a queued record besides its value

NO_COORDINATOR = (
    "If this lasts, the brokers cannot run transactions: see that they are at least as many as "
    "their transaction.state.log.replication.factor, or set state.file"
)


def partition_for(key: bytes, partitions: int) -> int:
    """The partition that Kafka's Java client picks for a key."""
    from kafka.partitioner import murmur2  # slow to import, and few need it

    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class Producer(ABC):
    """Delivers records in order and in the background. Use it from one thread.

    After one failed delivery every call raises, so no later flush can vouch for a stream with a
    hole in it: `DeliveryFailed` if a new producer may do better, and otherwise `Refused`.
    """

    def __init__(self) -> None:
        self._failure: ConnectorError | None = None
        self._backlog = 0  # bytes queued since everything was last seen to be confirmed

    def send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None = None,
        partition: int | None = None,
    ) -> None:
        """Queue all the records, or none if there is still no room after `FAILOVER`.

        Without a `partition`, a key picks the one that Kafka's Java client would pick.
        """
        if not self.has_room(FAILOVER):
            raise Unavailable(f"the brokers are not taking records for {topic}")
        self._backlog += sum(map(len, filter(None, values))) + RECORD_OVERHEAD * len(values)
        try:
            self._send(topic, values, keys, partition)
        except ConnectorError as error:
            self._failure = error
            raise

    def has_room(self, timeout: float = 0.0) -> bool:
        """Wait until `send` would not block. Ask before taking on more input."""
        self._settle(timeout if self._backlog >= BACKLOG_BYTES else 0.0)
        return self._backlog < BACKLOG_BYTES

    def flush(self, timeout: float = FAILOVER) -> None:
        """Return only if every record sent so far is safely stored.

        On a plain `Unavailable` the records are still queued, and a later flush may succeed.
        """
        if not self._settle(timeout):
            raise Unavailable(f"the brokers did not confirm every record within {timeout:g} s")

    @abstractmethod
    def close(self) -> None:
        """Drop whatever is still queued. Call `flush` first to keep it."""

    @abstractmethod
    def _send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        partition: int | None,
    ) -> None: ...

    @abstractmethod
    def _wait(self, timeout: float) -> bool:
        """Whether every record got its answer within the time. Notes any `_failure`."""

    def _settle(self, timeout: float) -> bool:
        settled = self._failure is None and self._wait(timeout)
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if settled:
            self._backlog = 0
        return settled


class Transactions(ABC):
    """A transactional producer. Opening one fences any other with its id, and ends its work."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._open = False

    def write(self, records: Iterable[Outgoing]) -> None:
        """Queue records in the open transaction, or in a new one. It fails as `commit` does."""
        with self._failing():
            if not self._open:
                self._begin()
                self._open = True
            for topic, partition, key, value in records:
                self._producer.send(topic, [value], [key], partition)

    def commit(
        self, records: Iterable[Outgoing], consumer: Consumer, positions: Mapping[int, int]
    ) -> None:
        """Store what was written, these records and the positions together, or not at all.

        The brokers refuse if the group has moved on since the consumer's last assignment. They
        check that when they get the positions, so those go last: by then the records hold back
        any new owner's restore until this transaction has ended one way or the other.

        After `CommitFailed`, close this and open another.
        """
        if not positions:
            raise ValueError("a transaction without positions would not be fenced")
        if consumer.membership is None:
            raise CommitFailed("the partitions have gone to another worker")
        self.write(records)
        with self._failing():
            self._producer.flush()
            self._commit(consumer, positions)
        self._open = False

    def close(self) -> None:
        """Abort what a failed commit left open, if that is quick, so that no reader waits on it."""
        if self._open:
            self._open = False
            with suppress(ConnectorError):
                self._abort()
        self._producer.close()

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self._explain()
            raise CommitFailed(str(error)) from None

    def _explain(self) -> None:  # noqa: B027
        """Raise `Refused` if that is what a failure comes down to."""

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None: ...

    @abstractmethod
    def _abort(self) -> None: ...
