"""The values that cross the adapter, the errors that it adds, and its limits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.errors import ConnectorError, Unavailable

TIMEOUT = 10.0  # seconds that any one call waits for the brokers before it raises `Unavailable`
POLL_RECORDS = 5000  # enough to hide the cost of a poll, and few enough to stay in the CPU's cache
MAX_RECORD_BYTES = 64 << 20  # the clients' own limit, set high so that each topic's limit decides

Headers = Sequence[tuple[str, bytes | None]]


class Refused(ConnectorError):
    """The brokers answered no: wrong credentials, a missing ACL, or a record that is too large."""


class DeliveryFailed(Unavailable):
    """A record may not have arrived. Open a new producer, and repeat from the last checkpoint."""


class CommitFailed(Unavailable):
    """A commit was fenced or timed out, and may or may not have happened. Restore to find out."""


class Fields(NamedTuple):
    """How to read the rarely needed parts of one client's record."""

    key: Callable[[Any], bytes | None]
    milliseconds: Callable[[Any], int]
    headers: Callable[[Any], Headers | None]


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive records of one partition, as columns. Never empty.

    Keys, times and headers cost a call for each record, so they are built only when asked for.
    """

    partition: int
    offsets: NDArray[np.int64]
    values: list[bytes | None]
    _raw: Sequence[Any]
    _fields: Fields

    def __len__(self) -> int:
        return len(self.values)

    @property
    def end(self) -> int:
        """The offset after the last record: the position to store."""
        return int(self.offsets[-1]) + 1

    def keys(self) -> list[bytes | None]:
        return list(map(self._fields.key, self._raw))

    def times(self) -> NDArray[np.float64]:
        """Kafka's timestamps in seconds since the epoch; negative where a record has none."""
        stamps = map(self._fields.milliseconds, self._raw)
        return np.fromiter(stamps, np.float64, len(self)) / 1000

    def headers(self) -> list[Headers | None]:
        return list(map(self._fields.headers, self._raw))


def offsets_of(raw: Sequence[Any], offset: Callable[[Any], int]) -> NDArray[np.int64]:
    """Each record's offset. Only compaction and transactions leave holes that need a visit."""
    first, last = offset(raw[0]), offset(raw[-1])
    if last - first + 1 == len(raw):
        return np.arange(first, last + 1, dtype=np.int64)
    return np.fromiter(map(offset, raw), np.int64, len(raw))


class Gap(NamedTuple):
    """The offset to read next is not in the log, so reading goes on from the log's start.

    `resumed > wanted` means that records expired unread, and `resumed < wanted` that the topic was
    recreated or truncated.
    """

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
    high: int  # the offset after the newest record, counting those of open transactions


class Topic(NamedTuple):
    """What the brokers say of a topic. None stands for what they will not show."""

    partitions: int
    id: str | None  # changes when the topic is recreated; the same with either client
    compacted: bool | None  # compaction alone: with "compact,delete", old state would expire
    max_record_bytes: int | None

    @classmethod
    def from_config(cls, partitions: int, id: int, config: Mapping[str, str]) -> Topic:
        """From a 128-bit id, which is 0 on old brokers, and whatever config is visible."""
        policy, limit = config.get("cleanup.policy"), config.get("max.message.bytes")
        return cls(
            partitions,
            f"{id:032x}" if id else None,
            policy == "compact" if policy else None,
            int(limit) if limit else None,
        )
