"""Storing the state and the position of a worker's partitions together."""

import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from streampca.worker.checkpoints.layout import Record
from streampca.worker.checkpoints.schedule import Schedule
from streampca.worker.checkpoints.stores import Store
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.inputs.sources import Source
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Consumer


class Checkpointer:
    """One checkpoint at a time. docs/guarantees.md numbers the steps alike."""

    def __init__(
        self,
        context: Context,
        partitions: Mapping[int, Partition],
        store: Store,
        consumer: Consumer,
        source: Source,
        outputs: Outputs,
    ) -> None:
        # The first checkpoint is the slowest, and the one that shows a missing right to write.
        self.schedule = Schedule(seconds(context.config.state.interval), at_once=True)
        self.under_way = False
        self.keys: set[str] = set()  # that the latest checkpoint writes
        self._context = context
        self._partitions = partitions
        self._store = store
        self._consumer = consumer
        self._source = source
        self._outputs = outputs
        self._saving: list[Partition] = []
        self._offsets: dict[int, int] = {}
        self._began = 0.0

    def begin(self) -> None:
        """Fix what the checkpoint holds: everything as it is now."""
        self.under_way, self._began = True, time.monotonic()
        self._saving = [each for each in self._partitions.values() if each.writer.has_changes]
        self._offsets = self._source.offsets()
        self.keys = set().union(*(each.writer.unsaved for each in self._saving))
        if self._saving:
            # 1. Flush the outputs and verify every delivery.
            self._outputs.flush()
            self._write(0, self._source.saved())
        for partition in self._saving:
            partition.writer.begin(partial(self._write, partition.number))

    def advance(self, duration: float) -> None:
        """Work on the checkpoint for about this long, and commit it if it is whole."""
        # 2. Write the changed cells, then each partition's head, in a transaction.
        deadline = time.monotonic() + duration
        for partition in self._saving:
            partition.writer.advance(deadline)
        if any(partition.writer.pending for partition in self._saving):
            return
        counters = self._context.counters
        if self._saving:
            for partition in self._saving:
                partition.writer.finish()
            # 3. Add the offsets under this worker's membership, which fences a stale worker.
            # 4. Commit.
            with self._context.committing():
                self._store.commit(self._consumer, self._offsets)
            counters.totals.checkpoints += 1
            counters.checkpoint_seconds = time.monotonic() - self._began
        counters.checkpointed_at = time.time()
        self.schedule.done()
        self.under_way = False

    def _write(self, partition: int, records: Iterable[Record]) -> None:
        def counted() -> Iterator[Record]:
            for record in records:
                yield record
                self.schedule.wrote(record[1])
                self._context.pulse()

        with self.schedule.working():
            self._store.write(partition, counted())
