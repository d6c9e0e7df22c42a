"""The work on one set of partitions: from a restore until a rebalance, a failure or a stop."""

import math
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any

from streampca.errors import StateError
from streampca.worker.checkpoints.checkpointer import Checkpointer
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.checkpoints.restore import refusal, restore
from streampca.worker.checkpoints.schedule import SLICE_SECONDS, Timer
from streampca.worker.checkpoints.stores import Store, TopicStore
from streampca.worker.context import Context
from streampca.worker.control.obey import Commands
from streampca.worker.gathering.sources import LocalSource, RowsSource, RowsWriter
from streampca.worker.inputs.sources import DirectSource, Source
from streampca.worker.outputs.models import Publisher
from streampca.worker.outputs.records import Outputs
from streampca.worker.scoring import Scoring
from streampca.worker.status.snapshot import PartitionView
from streampca_connectors.kafka import Consumer, Gap, Records

REVIEW_SECONDS = 0.25  # between looks at commands, silent keys and other workers' state
# An incident is checkpointed early, though no more often than this, so that a crash seldom repeats
# its record.
INCIDENT_REST = 1.0
VIEWS_RENEWED = 200  # keys in each snapshot, beside those that have news


class Assignment:
    """After any `Unavailable` but `Waiting`, close it: only the last checkpoint can be trusted."""

    def __init__(self, context: Context, consumer: Consumer, store: Store) -> None:
        self._context = context
        self._consumer = consumer
        self._store = store
        self._reviews = Timer(REVIEW_SECONDS)
        self.partitions, first, mentioned = restore(context, store, consumer.assignment or [])
        with ExitStack() as opened:
            producer = opened.enter_context(closing(context.cluster.producer()))
            self._outputs = Outputs(context, producer)
            commands = Commands(context, self.partitions.values(), producer, self._outputs)
            self._commands = opened.enter_context(closing(commands))
            self._scoring = Scoring(context, self._outputs, commands)
            publisher = Publisher(context, self.partitions, producer)
            self._publisher = opened.enter_context(closing(publisher))
            publisher.catch_up(mentioned)
            self.source = opened.enter_context(closing(self._open_source(first)))
            commands.catch_up()
            self._checkpoints = Checkpointer(
                context, self.partitions, store, consumer, self.source, self._outputs
            )
            for partition in self.partitions.values():
                context.history.add([*partition.incidents.values(), *partition.silences.values()])
            self._opened = opened.pop_all()

    @property
    def busy(self) -> bool:
        """Whether it has work that a poll should not hold up."""
        return self.source.busy or self._checkpoints.under_way or self._publisher.under_way

    @property
    def finished(self) -> bool:
        """The publisher also waits for the other workers, so that its last models are whole."""
        return self.source.finished and self._publisher.has_seen_the_end()

    def score(self, polled: list[Records | Gap]) -> None:
        for rows in self.source.read(polled):
            self._scoring.score(rows)

    def keep_up(self) -> None:
        """Do a slice of whatever periodic work is due."""
        checkpoints, publisher = self._checkpoints, self._publisher
        if not checkpoints.under_way:
            self.source.commit()
            commanded = self._reviews.rang() and self._review()
            wanted = publisher.due or self._outputs.incidents.unsaved
            rest = 0.0 if publisher.due else INCIDENT_REST
            if (
                commanded
                or checkpoints.schedule.due
                or (wanted and checkpoints.schedule.allows_early(rest))
            ):
                self._begin_checkpoint()
        if checkpoints.under_way and self._advance_checkpoint(SLICE_SECONDS) and publisher.due:
            publisher.begin()
        if publisher.under_way:
            publisher.advance(SLICE_SECONDS)

    def checkpoint(self) -> None:
        """Store everything up to now, without a break."""
        if self._checkpoints.under_way:
            self._advance_checkpoint(math.inf)
        self.source.commit(at_once=True)
        self._begin_checkpoint()
        self._advance_checkpoint(math.inf)

    def finish(self) -> None:
        """Checkpoint, and then publish the models."""
        if self._checkpoints.under_way:
            self._advance_checkpoint(math.inf)
        self._review()
        self.checkpoint()
        self._publisher.begin()
        self._publisher.advance(math.inf)

    def status(self, watched: Iterable[str]) -> dict[str, Any]:
        """The fields of a snapshot that it knows."""
        now, partitions = time.time(), self.partitions.values()
        turns = math.ceil(VIEWS_RENEWED / max(len(partitions), 1))
        views = {
            each.number: PartitionView(
                position=each.position or 0,
                lag=self.source.lag(each),
                cells=each.views.latest(turns, watched),
                frozen=each.control.freezes.at(now),
                muted=each.control.freezes.muted(now),
            )
            for each in partitions
        }
        # The incident of a key that sends nothing cannot end, and must not page for ever.
        incidents = [
            record
            for each in partitions
            for key, record in each.incidents.items()
            if not each.silence.presence(key).away
        ]
        silences = [record for each in partitions for record in each.silences.values()]
        return {
            "partitions": views,
            "inputs": self.source.input_lags(),
            "unjoined": sum(join.waiting for join in self.source.joins()),
            "incidents": (*incidents, *silences),
            "silent": frozenset(record.key or "" for record in silences),
            "checkpoint_interval": self._checkpoints.schedule.interval,
            "published_at": self._context.counters.published_at if self._publisher.active else None,
        }

    def close(self) -> None:
        for partition in self.partitions.values():
            partition.monitors.clear()  # a failure's traceback may keep the rest alive
        self._store.abort()
        self._consumer.pause()
        self._opened.close()

    def _open_source(self, first: Stored) -> Source:
        context, store, outputs = self._context, self._store, self._outputs
        common = context, self.partitions, self._consumer, self._commands
        if not context.gathered:
            return DirectSource(*common, outputs)
        try:
            if not (isinstance(store, TopicStore) and context.metadata.rows):
                return LocalSource(context, self.partitions, self._commands, outputs, first)
            own = self.partitions.get(0)
            writer = RowsWriter(context, outputs, store, first, own) if own else None
        except StateError as error:
            raise refusal(store, error) from error
        return RowsSource(*common, context.metadata.rows, writer)

    def _review(self) -> bool:
        """Returns whether a command wants a checkpoint."""
        for partition in self.partitions.values():
            self._outputs.incidents.review(partition, self.source.is_caught_up(partition))
        for join in self.source.joins():
            self._context.counters.joined(join)
        self._publisher.follow()
        return self._commands.poll()

    def _begin_checkpoint(self) -> None:
        self._outputs.incidents.unsaved = False
        self._checkpoints.begin()

    def _advance_checkpoint(self, duration: float) -> bool:
        """Returns whether it is done."""
        self._checkpoints.advance(duration)
        if self._checkpoints.under_way:
            return False
        self._publisher.changed |= self._checkpoints.keys
        self._commands.answer()
        return True
