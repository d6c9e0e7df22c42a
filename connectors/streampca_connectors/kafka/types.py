"""The values that cross the adapter, the errors that it adds, and its limits."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.errors import ConnectorError, Unavailable

TIMEOUT = 10.0  # seconds that any one call waits for the brokers before it raises `Unavailable`
# Seconds that a write waits. Kafka takes 9 to notice that a broker has died, and the election and
# the loading of a coordinator's state follow. Giving up sooner would cost a restore.
FAILOVER = 45.0
POLL_RECORDS = 5000  # enough to hide the cost of a poll, and few enough to stay in the CPU's cache
MAX_RECORD_BYTES = 64 << 20  # the clients' own limit, set high so that each topic's limit decides

type Headers = Sequence[tuple[str, bytes | None]]


class Refused(ConnectorError):
    """The brokers answered no: wrong credentials, a missing ACL, or a record that is too large."""


class NoTransactions(Refused):
    def __init__(self) -> None:
        super().__init__("these brokers have no transactions: set state.file")


class DeliveryFailed(Unavailable):
    """A record may not have arrived. Open a new producer, and repeat from the last checkpoint."""


class CommitFailed(Unavailable):
    """A commit was fenced or timed out, and may or may not have happened. Restore to find out."""


class Fields(NamedTuple):
    """How to read one client's record."""

    offset: Callable[[Any], int]
    value: Callable[[Any], bytes | None]
    key: Callable[[Any], bytes | None]
    milliseconds: Callable[[Any], int]
    headers: Callable[[Any], Headers | None]


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive records of one partition, as columns. Never empty.

    Keys, times and headers cost a call for each record, so they are built only when asked for.
    """

    topic: str
    partition: int
    offsets: NDArray[np.int64]
    values: list[bytes | None]
    _raw: Sequence[Any]
    _fields: Fields

    @classmethod
    def of(cls, topic: str, partition: int, raw: Sequence[Any], fields: Fields) -> Records:
        first, last = fields.offset(raw[0]), fields.offset(raw[-1])
        if last - first + 1 == len(raw):
            offsets = np.arange(first, last + 1, dtype=np.int64)
        else:  # only compaction and transactions leave holes
            offsets = np.fromiter(map(fields.offset, raw), np.int64, len(raw))
        return cls(topic, partition, offsets, list(map(fields.value, raw)), raw, fields)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def end(self) -> int:
        """The offset after the last record: the position to store."""
        return int(self.offsets[-1]) + 1

    def __getitem__(self, part: slice) -> Records:
        """Some of the records, which must be at least one."""
        offsets, values, raw = self.offsets[part], self.values[part], self._raw[part]
        return replace(self, offsets=offsets, values=values, _raw=raw)

    def keys(self) -> list[bytes | None]:
        return list(map(self._fields.key, self._raw))

    def times(self) -> NDArray[np.float64]:
        """Kafka's timestamps in seconds since the epoch; negative where a record has none."""
        stamps = map(self._fields.milliseconds, self._raw)
        return np.fromiter(stamps, np.float64, len(self)) / 1000

    def headers(self) -> list[Headers | None]:
        return list(map(self._fields.headers, self._raw))


class Gap(NamedTuple):
    """The offset to read next is not in the log, so reading goes on from the log's start.

    `resumed > wanted` means that records expired unread, and `resumed < wanted` that the topic was
    recreated or truncated.
    """

    topic: str
    partition: int
    wanted: int
    resumed: int


class Outgoing(NamedTuple):
    """One record of a transaction. A value of None deletes its key from a compacted topic."""

    topic: str
    partition: int
    key: bytes | None
    value: bytes | None


class Watermarks(NamedTuple):
    low: int  # the oldest offset still kept
    high: int  # the offset after the newest record


class TopicLayout(NamedTuple):
    """A topic's partitions, and who leads them."""

    id: str | None  # changes when the topic is recreated; the same with either client
    leaders: Mapping[int, int | None]  # each partition's broker
    shows_config: bool = True  # False if an ACL hides the topic's settings

    @classmethod
    def of(
        cls, id: int, leaders: Mapping[int, int], allowed: Collection[str] | None
    ) -> TopicLayout:
        """From Kafka's metadata, in which an id of 0 and a leader of -1 stand for none."""
        return cls(
            f"{id:032x}" if id else None,
            {partition: None if broker < 0 else broker for partition, broker in leaders.items()},
            not allowed or "DESCRIBE_CONFIGS" in allowed,
        )

    @property
    def partitions(self) -> int:
        return len(self.leaders)

    @property
    def leaderless(self) -> frozenset[int]:
        return frozenset(p for p, leader in self.leaders.items() if leader is None)


class Topic(NamedTuple):
    """What the brokers say of a topic. None stands for what they will not show."""

    partitions: int
    id: str | None
    compacted: bool | None  # compaction alone: with "compact,delete", old state would expire
    max_record_bytes: int | None

    @classmethod
    def of(cls, layout: TopicLayout, config: Mapping[str, str]) -> Topic:
        policy, limit = config.get("cleanup.policy"), config.get("max.message.bytes")
        compacted = policy == "compact" if policy else None
        return cls(layout.partitions, layout.id, compacted, int(limit) if limit else None)
