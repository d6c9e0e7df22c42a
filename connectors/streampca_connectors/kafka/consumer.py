"""Reading one topic, alone or in a group. What does not depend on the client is here."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, NamedTuple

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka.types import POLL_RECORDS, TIMEOUT, Gap, Records

if TYPE_CHECKING:
    from streampca_connectors.kafka.cluster import Cluster

KEEP_ALIVE_INTERVAL = 0.25  # seconds


class Group(NamedTuple):
    """Membership of a consumer group. `on_revoke` runs inside `poll`, on the caller's thread.

    A rebalance takes every partition away and then hands out a whole new assignment. `on_revoke`
    is the last chance to commit, which fails if the group has already moved on.
    """

    name: str
    on_revoke: Callable[[], None]


class Consumer(ABC):
    """Reads the committed records of one topic. Use it from one thread.

    A partition yields nothing until `seek` says where to start, so the caller's stored position
    is the only one that counts, and the group's own offsets are never read.
    """

    def __init__(self, cluster: Cluster, topic: str, group: Group | None) -> None:
        self.topic = topic
        self.group = group
        self.assignment: list[int] | None = None  # None between a revoke and the next assignment
        self.positions: dict[int, int] = {}  # the next offset of each partition being read
        self.membership: object = None  # the generation that gave this assignment, for fencing
        self._cluster = cluster
        self._out_of_range: set[int] = set()
        self._unannounced = False  # whether no poll has returned since the assignment came
        self._moved: set[int] = set()  # sought or paused since the client was last told
        self._kept_alive = 0.0

    def seek(self, positions: Mapping[int, int]) -> None:
        """Read these partitions from these offsets. Other partitions carry on as they were."""
        if self.group and (foreign := set(positions).difference(self.assignment or ())):
            raise ValueError(f"partitions {sorted(foreign)} are not assigned to this consumer")
        self.positions.update(positions)
        self._out_of_range.difference_update(positions)
        self._moved.update(positions)

    def pause(self, partitions: Iterable[int] | None = None) -> None:
        """Stop reading these partitions, or all, until they are sought. The membership lasts."""
        paused = set(self.positions if partitions is None else partitions)
        self.positions = {p: offset for p, offset in self.positions.items() if p not in paused}
        self._out_of_range -= paused
        self._moved |= paused

    def keep_alive(self) -> None:
        """Stay in the group through long work, such as a restore, while nothing is being read.

        Call it as often as is convenient. It raises `Unavailable` if the partitions have moved on.
        """
        if not self.positions and time.monotonic() - self._kept_alive > KEEP_ALIVE_INTERVAL:
            assignment = self.assignment
            self.poll(0)
            self._kept_alive = time.monotonic()
            if self.assignment is not assignment:
                raise Unavailable("the group has dealt out its partitions anew")

    def poll(self, timeout: float, limit: int = POLL_RECORDS) -> list[Records | Gap]:
        """Up to `limit` records that have arrived. It waits only while there are none.

        A poll that changes `assignment` returns nothing. So does one that cannot reach the
        brokers: ask `Cluster.reachable` to tell an outage from a quiet topic.
        """
        if self._out_of_range:
            return [*self._close_gaps()]
        if self._moved:
            self._start(self._moved)
            self._moved = set()
        try:
            batches = self._fetch(timeout, limit)
        except BaseException:
            self._moved.update(self.positions)  # it may have passed records that were never seen
            raise
        if self._unannounced and self.assignment is not None:
            self._unannounced = False
            return []
        batches = [records for records in batches if records.partition in self.positions]
        for records in batches:
            self.positions[records.partition] = records.end
        if not self._moved:
            for partition, position in self.positions.items():
                self.positions[partition] = max(position, self._position(partition))
        return [*batches]

    def drain(
        self, timeout: float = TIMEOUT, ends: Mapping[int, int] | None = None
    ) -> Iterator[Records]:
        """Read on to the present end of the partitions sought, waiting out open transactions.

        Given `ends`, it yields only what lies before them, and pauses each partition there.

        After `timeout` seconds without a record it raises `Unavailable`, and calling it again
        carries on. It passes over gaps: in state and commands, what has expired is of no use.
        """
        exact = ends is not None
        if ends is None:
            marks = self._cluster.watermarks(self.topic, self.positions)
            ends = {partition: mark.high for partition, mark in marks.items()}
        deadline = time.monotonic() + timeout
        while behind := {p for p, position in self.positions.items() if position < ends[p]}:
            if time.monotonic() > deadline:
                raise Unavailable(f"the end of {self.topic} is out of reach or in a transaction")
            if exact:
                self.pause(self.positions.keys() - behind)
            for item in self.poll(0.02):
                if isinstance(item, Records):
                    count = item.offsets.searchsorted(ends[item.partition]) if exact else len(item)
                    if count:
                        yield item[:count]
                deadline = time.monotonic() + timeout

    @abstractmethod
    def commit(self, positions: Mapping[int, int]) -> None:
        """Store the group's offsets outside a transaction, or raise `CommitFailed`."""

    @abstractmethod
    def close(self) -> None:
        """Leave the group, without calling `on_revoke`."""

    @abstractmethod
    def _start(self, moved: Set[int]) -> None:
        """Drop what was prefetched for these, and fetch those in `positions` from there."""

    @abstractmethod
    def _fetch(self, timeout: float, limit: int) -> list[Records]:
        """Poll the client. Calls `_assigned` and `_revoked`, and adds to `_out_of_range`."""

    @abstractmethod
    def _position(self, partition: int) -> int:
        """An offset that reading has reached, past transaction markers. Negative if unknown."""

    def _assigned(self, partitions: list[int], membership: object) -> None:
        self._revoked()
        self.assignment, self.membership = sorted(partitions), membership
        self._unannounced = True
        self._moved.update(partitions)

    def _revoked(self) -> None:
        try:
            if self.group and self.assignment is not None and not self._unannounced:
                self.group.on_revoke()
        finally:
            self.pause()
            self.assignment = self.membership = None

    def _close_gaps(self) -> list[Gap]:
        marks = self._cluster.available(self.topic)
        lost = sorted(self._out_of_range.intersection(marks, self.positions))
        gaps = [Gap(self.topic, p, self.positions[p], marks[p].low) for p in lost]
        self._moved |= self._out_of_range  # one whose leader was silent comes up again
        self._out_of_range.clear()
        self.seek({gap.partition: gap.resumed for gap in gaps})
        return [gap for gap in gaps if gap.wanted != gap.resumed]
