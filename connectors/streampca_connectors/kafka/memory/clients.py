"""The consumer and the producers of the in-memory broker."""

from collections.abc import Mapping, Sequence, Set

from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.memory.broker import KEY, MILLISECONDS, OFFSET, VALUE, Broker
from streampca_connectors.kafka.producer import Producer, Transactions
from streampca_connectors.kafka.types import CommitFailed, Fields, Records

_FIELDS = Fields(OFFSET, VALUE, KEY, MILLISECONDS, lambda _: None)

_Send = tuple[str, Sequence[bytes | None], Sequence[bytes | None] | None, int | None]


class MemoryConsumer(Consumer):
    def __init__(self, cluster: Cluster, broker: Broker, topic: str, group: Group | None) -> None:
        super().__init__(cluster, topic, group)
        self._broker = broker

    def commit(self, positions: Mapping[int, int]) -> None:
        with self._broker.changed:
            self._broker.fence(self.group.name if self.group else "", self, self.membership)

    def close(self) -> None:
        if self.group:
            with self._broker.changed:
                self._broker.leave(self.group.name, self)

    def _start(self, moved: Set[int]) -> None:
        """Nothing is prefetched."""

    def _fetch(self, timeout: float, limit: int) -> list[Records]:
        broker = self._broker
        with broker.changed:
            rejoin = (
                self.group
                and not broker.down
                and broker.must_rejoin(self.group.name, self, self.topic)
            )
        if rejoin:
            self._revoked()  # without the lock, because it calls the user's code
        with broker.changed:
            if not broker.down and self.group and self.assignment is None:
                if rejoin:
                    broker.join(self.group.name, self, self.topic)
                members = broker.groups[self.group.name]
                if not members.rebalancing and self in members.shares:
                    self._assigned(members.shares[self], members.generation)
                    return []
            if not (batches := self._read(limit)) and not self._out_of_range:
                broker.changed.wait(timeout)
                batches = self._read(limit)
            return batches

    def _read(self, limit: int) -> list[Records]:
        logs = [] if self._broker.down else self._broker.logs.get(self.topic, [])
        reading = [(p, logs[p], offset) for p, offset in self.positions.items() if p < len(logs)]
        behind = [(p, log, offset) for p, log, offset in reading if log.led and offset != log.high]
        batches = []
        for partition, log, offset in behind[:limit]:
            if not log.low <= offset <= log.high:
                self._out_of_range.add(partition)
            elif raw := log.read(offset, max(limit // len(behind), 1)):
                batches.append(Records.of(self.topic, partition, raw, _FIELDS))
        return batches

    def _position(self, partition: int) -> int:
        return -1  # there are no transaction markers to pass


class MemoryProducer(Producer):
    """Holds its records while the broker is down, or until its transaction ends."""

    def __init__(self, broker: Broker, transactional: bool = False) -> None:
        super().__init__()
        self._broker = broker
        self._transactional = transactional
        self.held: list[_Send] = []

    def close(self) -> None:
        self.held.clear()

    def deliver(self) -> None:
        with self._broker.changed:
            for send in self.held:
                self._broker.append(*send)
            self.held.clear()

    def _send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        partition: int | None,
    ) -> None:
        with self._broker.changed:
            self._broker.check(topic, values, partition)
        self.held.append((topic, values, keys, partition))
        self._wait(0)

    def _wait(self, timeout: float) -> bool:
        with self._broker.changed:
            if not self._broker.changed.wait_for(
                lambda: not (self.held and self._broker.down), timeout
            ):
                return False
            if not self._transactional:
                self.deliver()
            return True


class MemoryTransactions(Transactions):
    _producer: MemoryProducer

    def __init__(self, broker: Broker, transactional_id: str) -> None:
        super().__init__(MemoryProducer(broker, transactional=True))
        self._broker, self._id = broker, transactional_id
        with broker.changed:
            broker.require_up()
            broker.transactional[transactional_id] = self

    def _begin(self) -> None:
        self._broker.require_up()

    def _commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        with self._broker.changed:
            if self._broker.transactional[self._id] is not self:
                raise CommitFailed("cannot commit a transaction: a newer producer has its id")
            consumer.commit(positions)
            self._producer.deliver()

    def _abort(self) -> None:
        self._producer.close()
