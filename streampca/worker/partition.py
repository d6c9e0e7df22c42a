"""Everything that belongs to one input partition, and so moves with it between workers."""

import logging
import time
from collections.abc import Callable, Iterator

from streampca.worker.blueprint import Blueprint
from streampca.worker.cells import Cells
from streampca.worker.checkpoints.layout import (
    Head,
    Record,
    Stored,
    cell_chunks,
    cell_records,
    head_record,
)
from streampca.worker.config import KeySettings
from streampca.worker.control.protocol import Freezes
from streampca.worker.status.snapshot import PartitionView

log = logging.getLogger(__name__)


class Partition:
    """State and position as one value: the cells hold exactly the events before `position`."""

    def __init__(
        self,
        number: int,
        position: int,
        topic_id: str | None,
        blueprint: Blueprint,
        keys: KeySettings,
    ) -> None:
        self.number = number
        self.position = position
        self.topic_id = topic_id
        self.next_command = 0
        self.freezes = Freezes()
        self.cells = Cells(blueprint, keys)
        self.former_keys: set[str] = set()  # all that the stored state mentions, evicted ones too
        self._blueprint = blueprint
        self._stored_head: Head | None = None
        self._stored_chunks: dict[str, int] = {}

    def restore(self, stored: Stored, pulse: Callable[[], None]) -> None:
        """Take on a checkpoint, emptying `stored` on the way so that memory is not needed twice."""
        stored.verify()
        if (head := stored.head) is None:
            return
        if warning := self._blueprint.check(head):
            log.warning("%s", warning)
        self._stored_head = head
        self.position, self.topic_id = head.position, head.topic_id
        self.next_command = head.next_command
        self.freezes = Freezes({key: (start, until) for key, start, until in head.freezes})
        revived = []
        for key in list(stored.chunks):
            cell = stored.cell(key)
            monitor = self._blueprint.revive(cell.monitor)
            revived.append((cell.last_offset, key, monitor, cell.last_seen))
            self._stored_chunks[key] = len(stored.chunks.pop(key))
            pulse()
        for last_offset, key, monitor, last_seen in sorted(revived):
            self.cells.add(key, monitor, last_offset, last_seen)

    @property
    def unsaved(self) -> bool:
        return bool(self.cells.unsaved) or self._head() != self._stored_head

    def save(self) -> Iterator[Record]:
        """What changed, which then counts as stored: if storing it fails, drop this partition."""
        changed, self.cells.unsaved = self.cells.unsaved, set()
        for key in changed:
            chunks = cell_chunks(self.cells.saved(key)) if key in self.cells.monitors else []
            yield from cell_records(key, chunks, self._stored_chunks.pop(key, 0))
            if chunks:
                self._stored_chunks[key] = len(chunks)
        self._stored_head = self._head()
        yield head_record(self._stored_head)

    def view(self, end: int) -> PartitionView:
        lag = max(end - self.position, 0)
        return PartitionView(self.position, lag, self.cells.views(), self.freezes.at(time.time()))

    def _head(self) -> Head:
        return Head(
            shape=self._blueprint.shape,
            topic_id=self.topic_id,
            position=self.position,
            next_command=self.next_command,
            freezes=[(key, *span) for key, span in self.freezes.spans.items()],
            cells=len(self.cells.monitors),
        )
