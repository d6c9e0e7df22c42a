"""The way of a partition's rows: through its pipeline, and on to the outputs."""

import logging
import time
from collections.abc import Iterator

import numpy as np

from streampca.pipeline import UNKEYED, Pipeline, Scored
from streampca.state.control import Frozen
from streampca.worker.context import Context
from streampca.worker.control.obey import Commands
from streampca.worker.inputs.sources import PartitionRows
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca_connectors.batch import Batch, Reject

log = logging.getLogger(__name__)

# While a checkpoint is under way each row may have to wait for its key to be saved, so the rows
# go a few at a time and scores keep coming.
ROWS_WHILE_SAVING = 128
EVERY_KEY: Frozen = frozenset([None])


class Scoring:
    def __init__(self, context: Context, outputs: Outputs, commands: Commands) -> None:
        self._context = context
        self._outputs = outputs
        self._commands = commands
        self._copies: dict[int, Pipeline] = {}  # by partition, for the rows that a seed has learned

    def score(self, rows: PartitionRows) -> None:
        partition, batch, behind, records = rows
        if not len(batch):
            return
        self._start_from_saved(partition, batch)
        rejects: list[Reject] = []
        for run, frozen in _runs(rows._replace(batch=self._not_yet_learned(partition, batch))):
            partition.writer.before_change(run.keys or [UNKEYED])
            for scored in partition.pipeline.process(run, rejects, frozen):
                self._forget_evicted(partition)
                self._note_activity(partition, scored, behind)
                self._outputs.scored(partition, scored, behind)
        if rejects:
            self._outputs.rejects(rejects, partition.origin, records)

    def _start_from_saved(self, partition: Partition, batch: Batch) -> None:
        """Give new keys their monitors from a restore or the seed, as far as there is room."""
        seed, limit = self._context.factory.seed, self._context.config.keys.limit
        if not (seed or partition.control.restores):
            return
        for key in sorted(set(batch.keys or [UNKEYED]).difference(partition.monitors)):
            if len(partition.monitors) < limit and (
                saved := self._commands.waiting(partition, key) or seed.get(key)
            ):
                self._outputs.put(partition, key, saved)
                self._context.pulse()

    def _not_yet_learned(self, partition: Partition, batch: Batch) -> Batch:
        """Rows that a seed has learned are scored by a frozen copy, and leave no other trace."""
        if (learned := partition.already_learned(batch)) is None:
            self._copies.pop(partition.number, None)
            return batch
        if (copies := self._copies.get(partition.number)) is None:
            factory, limit = self._context.factory, self._context.config.keys.limit
            copies = Pipeline(
                factory, limit, waiting=lambda key: partition.monitors[key].to_bytes()
            )
            self._copies[partition.number] = copies
            log.warning(
                "events that are no newer than their key's seed are scored, but not learned"
            )
        for scored in copies.process(batch.take(learned), [], EVERY_KEY):
            scored.incident = np.zeros_like(scored.incident)
            self._outputs.scores(partition, scored)
            self._context.counters.scored(scored, len(partition.monitors))
        return batch.take(~learned)

    def _note_activity(self, partition: Partition, scored: Scored, behind: bool) -> None:
        keys = scored.keys or [UNKEYED]
        partition.writer.unsaved.update(keys)
        partition.views.changed(keys)
        assert scored.times is not None
        for row, silence in partition.silence.observe(keys, scored.times).items():
            trained = not np.isnan(scored.score[row])
            self._outputs.incidents.returned(partition, silence, trained, behind)

    def _forget_evicted(self, partition: Partition) -> None:
        evicted = partition.pipeline.evicted
        self._context.counters.totals.evictions += len(evicted)
        while evicted:
            self._outputs.incidents.evicted(partition, key := evicted.pop())
            partition.remove(key)
            self._context.history.forget(key)


def _runs(rows: PartitionRows) -> Iterator[tuple[Batch, Frozen]]:
    """The rows in parts that each have the same frozen keys."""
    for batch, frozen in _by_freeze(rows):
        start = 0
        while len(rows.partition.writer.pending) > ROWS_WHILE_SAVING and start < len(batch):
            yield batch.take(slice(start, start := start + ROWS_WHILE_SAVING)), frozen
        yield batch.take(slice(start, None)) if start else batch, frozen


def _by_freeze(rows: PartitionRows) -> Iterator[tuple[Batch, Frozen]]:
    """A row that was made from many records counts as written at its own time."""
    partition, batch, _, records = rows
    freezes, now, written = partition.control.freezes, time.time(), batch.times
    assert written is not None
    if len(batch) and freezes.covers(records[:1].times() if records else written, now):
        if records:
            written = records.times()[records.offsets.searchsorted(batch.positions)]
        yield from ((batch.take(part), frozen) for part, frozen in freezes.runs(written, now))
    else:
        yield batch, frozenset()
