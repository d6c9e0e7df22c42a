"""The work on one set of partitions: from a restore until a rebalance, a failure or a stop."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing

from streampca.errors import StateError
from streampca.worker.blueprint import START_AFRESH
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.checkpoints.schedule import Pace
from streampca.worker.checkpoints.stores import Entry, Store
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.control.commands import Commands
from streampca.worker.inputs.events import decode
from streampca.worker.inputs.survey import Waiting
from streampca.worker.outputs.models import Publisher
from streampca.worker.outputs.scores import Scorer
from streampca.worker.partition import Partition
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Consumer, Gap, Records

log = logging.getLogger(__name__)

FLUSH_TIMEOUT = 30.0  # seconds: long enough for a broker to restart or a new leader to be elected
LISTEN_INTERVAL = 0.25  # seconds between looks at the control topic and at other workers' state


class Assignment:
    """After any `Unavailable` but `Waiting`, close it: only the last checkpoint can be trusted."""

    def __init__(self, context: Context, consumer: Consumer, store: Store) -> None:
        self._context = context
        self._consumer = consumer
        self._store = store
        self._unscored: deque[Records | Gap] = deque()
        self._next_listen = 0.0
        self.partitions = restore(context, store, consumer.assignment or [])
        # The first checkpoint is the slowest, and the one that shows a missing right to write.
        self.pace = Pace(seconds(context.config.state.interval), at_once=True)
        self._publisher = None
        with ExitStack() as opened:
            self._producer = opened.enter_context(closing(context.cluster.producer()))
            self._scorer = Scorer(context, self._producer)
            commands = Commands(context, self.partitions.values(), self._scorer)
            self._commands = opened.enter_context(closing(commands))
            self._commands.catch_up()
            if 0 in self.partitions:
                publisher = Publisher(context, self.partitions, self._producer)
                self._publisher = opened.enter_context(closing(publisher))
                self._publisher.catch_up()
            self.realign()
            self._opened = opened.pop_all()

    def score(self, polled: list[Records | Gap]) -> None:
        """Score a poll. Records wait here, with the input paused, while a registry is down."""
        context, was_paused = self._context, bool(self._unscored)
        self._unscored.extend(polled)
        while self._unscored:
            if isinstance(records := self._unscored[0], Gap):
                context.survey.refresh()
                self.realign()
                return
            try:
                decoded = decode(records, context.decoder, context.config.events)
            except Unavailable as error:
                self._consumer.pause()
                raise Waiting(str(error)) from error
            partition = self.partitions[records.partition]
            self._scorer.process(partition, records, decoded)
            self._forget_evicted(partition)
            self._unscored.popleft()
        if was_paused:
            self._resume()
        for number, position in self._consumer.positions.items():
            self.partitions[number].position = position  # also past transaction markers

    def keep_up(self) -> None:
        """Do whatever periodic work is due."""
        if any(map(self._context.survey.was_recreated, self.partitions.values())):
            self.realign()
        commanded = False
        if time.monotonic() >= self._next_listen:
            commanded = self._commands.poll()
            if self._publisher:
                self._publisher.follow()
            self._next_listen = time.monotonic() + LISTEN_INTERVAL
        if self._publisher and self._publisher.pace.due and self.pace.affordable:
            self.publish()
        elif commanded or self.pace.due:
            self.checkpoint()

    def checkpoint(self) -> None:
        """Store state and position together. docs/guarantees.md numbers the steps alike."""
        tally, started = self._context.tally, time.monotonic()
        with self.pace.running():
            if unsaved := [p for p in self.partitions.values() if p.unsaved]:
                positions = {partition.number: partition.position for partition in unsaved}
                # 1. Flush the outputs and verify every delivery.
                self._producer.flush(FLUSH_TIMEOUT)
                # 2. Write the changed cells, then each partition's head, in a transaction.
                # 3. Add the offsets under this worker's membership, which fences a stale worker.
                # 4. Commit.
                self._store.commit(self._entries(unsaved), self._consumer, positions)
                tally.totals.checkpoints += 1
                tally.checkpoint_seconds = time.monotonic() - started
        tally.checkpointed_at = time.time()

    def publish(self) -> None:
        """Checkpoint, and then publish the models if that is this worker's job."""
        self.checkpoint()
        if self._publisher:
            with self._publisher.pace.running():
                self._publisher.publish()
            self._producer.flush(FLUSH_TIMEOUT)
            self._context.tally.published_at = time.time()

    def has_reached(self, ends: Mapping[int, int]) -> bool:
        """The publisher also waits for the other workers, so that its last models are whole."""
        own = all(p.position >= ends.get(number, 0) for number, p in self.partitions.items())
        return own and (self._publisher is None or self._publisher.has_seen(ends))

    def realign(self) -> None:
        """Read on from each partition's position, or from the nearest that the topic still has."""
        for partition in self.partitions.values():
            self._context.survey.align(partition, self._context.tally.totals)
        self._unscored.clear()
        self._resume()

    def close(self) -> None:
        for partition in self.partitions.values():
            partition.cells.monitors.clear()  # a failure's traceback may keep the rest alive
        self._consumer.pause()
        self._opened.close()

    def _resume(self) -> None:
        self._consumer.seek({number: p.position for number, p in self.partitions.items()})

    def _entries(self, partitions: list[Partition]) -> Iterator[Entry]:
        for partition in partitions:
            if self._publisher:
                self._publisher.changed |= partition.cells.unsaved
            for key, value in partition.save():
                yield partition.number, key, value
                self.pace.wrote(value)
                self._context.pulse()

    def _forget_evicted(self, partition: Partition) -> None:
        self._context.tally.totals.evictions += len(partition.cells.evicted)
        while partition.cells.evicted:
            key = partition.cells.evicted.pop()
            if not any(key in other.cells.monitors for other in self.partitions.values()):
                self._context.history.forget(key)


def restore(context: Context, store: Store, numbers: list[int]) -> dict[int, Partition]:
    """The partitions as of their last checkpoint. One without any starts at the earliest offset."""
    survey, started = context.survey, time.monotonic()
    survey.refresh(prepare=True)
    if not survey.marks.keys() >= set(numbers):
        raise Unavailable(f"the partitions of {context.config.kafka.topic} are changing")
    if context.config.state.file and len(numbers) < len(survey.marks):
        log.error("another worker shares this name, but state.file allows only one: stop the other")
    partitions = {
        n: Partition(
            n, survey.marks[n].low, survey.topic_id, context.blueprint, context.config.keys
        )
        for n in numbers
    }
    stored: dict[int, Stored] = defaultdict(Stored)
    try:
        for number, key, value in store.read(numbers):
            if (cell := stored[number].apply(key, value)) is not None:
                partitions[number].former_keys.add(cell)
            context.pulse()
        for number, partition in partitions.items():
            partition.restore(stored[number], context.pulse)
    except StateError as error:
        raise StateError(
            f"cannot restore from {store.place}: {error}. Nothing was changed. "
            f"Mend the cause, {START_AFRESH}"
        ) from error
    cells = sum(len(partition.cells.monitors) for partition in partitions.values())
    elapsed = time.monotonic() - started
    log.info("took partitions %s and restored %d models in %.1f s", numbers, cells, elapsed)
    survey.refresh()  # a restore takes time, in which the last owner may have read further
    return partitions
