"""The in-memory cluster, with the means to make it fail as a real one does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka.cluster import EARLIEST, LATEST, Cluster
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.memory.broker import Broker
from streampca_connectors.kafka.memory.clients import (
    MemoryConsumer,
    MemoryProducer,
    MemoryTransactions,
)
from streampca_connectors.kafka.producer import Producer, Transactions
from streampca_connectors.kafka.types import TopicLayout


class MemoryCluster(Cluster):
    """Keeps at most `retention` records of each partition that is not compacted."""

    client = "in-memory broker"
    patience = 0.0  # there is no other broker to try

    def __init__(self, retention: int = 50_000) -> None:
        self._broker = Broker(retention)

    def consumer(self, topic: str, group: Group | None = None) -> Consumer:
        return MemoryConsumer(self, self._broker, topic, group)

    def producer(self) -> Producer:
        return MemoryProducer(self._broker)

    def transactions(self, transactional_id: str) -> Transactions:
        return MemoryTransactions(self._broker, transactional_id)

    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        with self._reach() as broker:
            if topic not in broker.topics:
                broker.create(topic, partitions, config or {})

    def grow(self, topic: str, partitions: int) -> None:
        with self._reach() as broker:
            broker.grow(topic, partitions)

    def close(self) -> None:
        """The records stay, as they would on a broker."""

    @property
    def down(self) -> bool:
        """Set it to begin or end an outage."""
        return self._broker.down

    @down.setter
    def down(self, down: bool) -> None:
        with self._broker.changed:
            self._broker.down = down
            self._broker.changed.notify_all()

    def delete(self, topic: str) -> None:
        with self._reach() as broker:
            del broker.topics[topic], broker.logs[topic]

    def truncate(self, topic: str, partition: int, offset: int) -> None:
        """Expire the records before this offset."""
        with self._reach() as broker:
            broker.logs[topic][partition].expire(offset)

    def write(
        self, topic: str, values: Sequence[bytes | None], partition: int, times: Sequence[float]
    ) -> None:
        """Add records with these timestamps, in seconds since the epoch."""
        with self._reach() as broker:
            broker.append(topic, values, None, partition, [round(t * 1000) for t in times])

    @contextmanager
    def leaderless(self, topic: str, partition: int) -> Iterator[None]:
        """Inside this block the partition can be neither read nor asked about."""
        log = self._broker.logs[topic][partition]
        log.led = False
        try:
            yield
        finally:
            log.led = True

    def _connect(self) -> None:
        self._broker.require_up()

    def _ping(self, timeout: float) -> None:
        self._broker.require_up()

    def _layout(self, topic: str, timeout: float) -> TopicLayout | None:
        with self._reach() as broker:
            if topic not in broker.topics:
                return None
            leaders = {p: 0 if log.led else None for p, log in enumerate(broker.logs[topic])}
            return TopicLayout(broker.topics[topic].id, leaders)

    def _config(self, topic: str, timeout: float) -> Mapping[str, str]:
        return self._broker.configs[topic]

    def _offsets(
        self, topic: str, stamp: int, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, int]:
        with self._reach() as broker:
            if len(logs := broker.logs.get(topic, [])) <= max(partitions):
                raise Unavailable(f"topic {topic} has just been deleted")
            if stamp in (EARLIEST, LATEST):
                return {p: logs[p].low if stamp == EARLIEST else logs[p].high for p in partitions}
            return {p: logs[p].offset_at(stamp) for p in partitions}

    @contextmanager
    def _reach(self) -> Iterator[Broker]:
        with self._broker.changed:
            self._broker.require_up()
            yield self._broker
