"""The logs and groups that the in-memory clients share."""

import threading
import time
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, repeat
from operator import itemgetter

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka.producer import partition_for
from streampca_connectors.kafka.types import (
    CommitFailed,
    DeliveryFailed,
    Refused,
    Topic,
    TopicLayout,
)

Entry = tuple[int, bytes | None, bytes | None, int]  # offset, key, value, milliseconds
OFFSET, KEY, VALUE, MILLISECONDS = map(itemgetter, range(4))

DEFAULT_CONFIG = {"cleanup.policy": "delete", "max.message.bytes": "1048588"}  # Kafka's own

_partition_for = lru_cache(maxsize=1 << 16)(partition_for)


@dataclass
class Log:
    """One partition."""

    entries: list[Entry] = field(default_factory=list)
    low: int = 0
    high: int = 0
    compacted_size: int = 0
    led: bool = True  # False while it cannot be read

    def read(self, offset: int, limit: int) -> list[Entry]:
        start = bisect_left(self.entries, offset, key=OFFSET)
        return self.entries[start : start + limit]

    def offset_at(self, milliseconds: int) -> int:
        return next((OFFSET(e) for e in self.entries if MILLISECONDS(e) >= milliseconds), -1)

    def expire(self, before: int) -> None:
        del self.entries[: bisect_left(self.entries, before, key=OFFSET)]
        self.low = max(self.low, before)

    def compact(self) -> None:
        """Keep each key's last entry. Waiting until the log has doubled keeps this cheap."""
        if len(self.entries) > 2 * self.compacted_size:
            self.entries = sorted(
                {KEY(entry): entry for entry in self.entries}.values(), key=OFFSET
            )
            self.compacted_size = len(self.entries)


@dataclass
class Members:
    """A consumer group."""

    joined: dict[object, bool] = field(default_factory=dict)  # has each one let go of its share?
    generation: int = 0
    shares: dict[object, list[int]] = field(default_factory=dict)
    rebalancing: bool = False
    partitions: int = 0


class Broker:
    """Hold `changed` to use any of it."""

    def __init__(self, retention: int) -> None:
        self.changed = threading.Condition()
        self.down = False
        self.topics: dict[str, Topic] = {}
        self.configs: dict[str, Mapping[str, str]] = {}
        self.logs: dict[str, list[Log]] = {}
        self.groups: defaultdict[str, Members] = defaultdict(Members)
        self.transactional: dict[str, object] = {}  # the newest producer with each id
        self._retention = retention
        self._turn = count()

    def require_up(self, error: type[Unavailable] = Unavailable) -> None:
        if self.down:
            raise error("cannot reach Kafka: the in-memory broker is down")

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        self.configs[topic] = {**DEFAULT_CONFIG, **config}
        self.topics[topic] = Topic.of(TopicLayout(uuid.uuid4().hex, {}), self.configs[topic])
        self.logs[topic] = []
        self.grow(topic, max(partitions, 1))

    def grow(self, topic: str, partitions: int) -> None:
        logs = self.logs[topic]
        logs.extend(Log() for _ in range(partitions - len(logs)))
        self.topics[topic] = self.topics[topic]._replace(partitions=len(logs))

    def check(self, topic: str, values: Sequence[bytes | None], partition: int | None) -> None:
        if (partition or 0) >= len(self.logs.get(topic, ())):
            raise DeliveryFailed(f"cannot write to {topic}: UNKNOWN_TOPIC_OR_PARTITION")
        if max(map(len, filter(None, values)), default=0) > (
            self.topics[topic].max_record_bytes or 0
        ):
            raise Refused(f"cannot write to {topic}: MESSAGE_TOO_LARGE")

    def append(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        partition: int | None,
        milliseconds: Iterable[int] | None = None,
    ) -> None:
        logs = self.logs[topic]
        if partition is None and keys and len(logs) > 1:
            for key, value in zip(keys, values, strict=True):
                chosen = None if key is None else _partition_for(key, len(logs))
                self.append(topic, [value], [key] if key is not None else None, chosen)
            return
        log = logs[next(self._turn) % len(logs) if partition is None else partition]
        now = milliseconds or repeat(round(time.time() * 1000))
        log.entries.extend(zip(count(log.high), keys or repeat(None), values, now, strict=False))
        log.high += len(values)
        if self.topics[topic].compacted:
            log.compact()
        elif len(log.entries) > self._retention:
            log.expire(log.high - self._retention * 3 // 4)  # a segment at a time, as Kafka does
        self.changed.notify_all()

    def fence(self, group: str, member: object, generation: object) -> None:
        self.require_up(CommitFailed)
        members = self.groups[group]
        if member not in members.joined or generation != members.generation:
            raise CommitFailed("cannot commit: the group has moved on")

    def leave(self, group: str, member: object) -> None:
        if self.groups[group].joined.pop(member, None) is not None:
            self.groups[group].rebalancing = True
            self.changed.notify_all()

    def must_rejoin(self, group: str, member: object, topic: str) -> bool:
        members = self.groups[group]
        grown = len(self.logs.get(topic, ())) != members.partitions
        return members.rebalancing or grown or member not in members.joined

    def join(self, group: str, member: object, topic: str) -> None:
        """The last member to join ends the rebalance, and the partitions are dealt out."""
        members = self.groups[group]
        members.joined[member] = members.rebalancing = True
        if all(members.joined.values()):
            members.partitions = len(self.logs.get(topic, ()))
            members.shares = {
                each: list(range(first, members.partitions, len(members.joined)))
                for first, each in enumerate(members.joined)
            }
            members.joined = dict.fromkeys(members.joined, False)
            members.generation += 1
            members.rebalancing = False
            self.changed.notify_all()
