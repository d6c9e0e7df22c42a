"""Saving a partition as of one position, a few keys at a time, while its scoring goes on."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from streampca.state import pack
from streampca.worker.checkpoints.layout import HEAD, Record, Stored

if TYPE_CHECKING:
    from streampca.worker.partition import Partition

type Write = Callable[[Iterable[Record]], None]


class PartitionWriter:
    """Copy on write: a key that the checkpoint still lacks is saved just before it changes.

    What is written counts as stored. If storing it fails, drop the partition.
    """

    def __init__(self, partition: Partition, stored: Stored) -> None:
        self.unsaved: set[str] = set()  # keys changed or evicted since the last checkpoint began
        self.pending: set[str] = set()  # keys that the checkpoint under way has yet to save
        self._partition = partition
        self._chunks = stored.chunks("cell", "slow", "shared")
        self._head = stored.head
        self._revisions: dict[str, int] = {}  # of the monitors' slow parts in the store
        self._write: Write = lambda records: None

    @property
    def has_changes(self) -> bool:
        return bool(self.unsaved) or self._partition.head() != self._head

    def restored(self, key: str) -> None:
        """Note that a key's monitor is the very one in the store."""
        if ("slow", key) in self._chunks.counts:
            self._revisions[key] = self._partition.monitors[key].revision

    def mark_changed(self, key: str) -> None:
        """Before a change of any kind, such as to another monitor."""
        self.before_change([key])
        self.unsaved.add(key)
        self._revisions.pop(key, None)

    def begin(self, write: Write) -> None:
        self.pending, self.unsaved, self._write = self.unsaved, set(), write
        self._head = self._partition.head()
        write(self._chunks.replace("shared", "", pack("shared", self._partition.shared())))

    def before_change(self, keys: Iterable[str]) -> None:
        if self.pending and (due := self.pending.intersection(keys)):
            self.pending -= due
            self._write(record for key in due for record in self._records(key))

    def advance(self, deadline: float) -> None:
        """Save keys until there are none left, or the monotonic clock reaches `deadline`."""

        def records() -> Iterator[Record]:
            while self.pending and time.monotonic() < deadline:
                yield from self._records(self.pending.pop())

        self._write(records())

    def finish(self) -> None:
        self._write([(HEAD, pack("checkpoint", self._head))])

    def _records(self, key: str) -> Iterator[Record]:
        if (monitor := self._partition.monitors.get(key)) is None:
            yield from self._chunks.replace("slow", key, None)
            yield from self._chunks.replace("cell", key, None)
            return
        if self._revisions.get(key) != monitor.revision:
            self._revisions[key] = monitor.revision
            yield from self._chunks.replace("slow", key, monitor.slow_bytes())
        cell = self._partition.cell(key, monitor.fast_bytes())
        yield from self._chunks.replace("cell", key, pack("cell", cell))
