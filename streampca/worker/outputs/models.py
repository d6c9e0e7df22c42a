"""Publishing each key's model, in rounds that are spread between polls."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

from streampca.errors import ConfigError, StateError
from streampca.monitor import Monitor
from streampca.pipeline import model_record, pooled_model
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.checkpoints.schedule import Schedule
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Gap, Lane, Producer, Records

log = logging.getLogger(__name__)

# Unchanged models that are sent again each round, the oldest first: all of a small fleet, without
# rewriting a large and idle one. It also mends a model that a stale worker wrote last.
REPEATS = 100
FOLLOW_SECONDS = 0.1  # the longest that reading other workers' checkpoints holds up scoring


class Publisher:
    """A gathered key is whole in one partition, so each worker publishes its own.

    Otherwise a key may be in several, and the owner of partition 0 merges and publishes them all.
    It follows the other workers' cells in the state topic, and keeps them as the bytes found there.
    """

    def __init__(
        self, context: Context, partitions: Mapping[int, Partition], producer: Producer
    ) -> None:
        self.active = bool(partitions) if context.gathered else 0 in partitions
        self.under_way = False
        self.changed: set[str] = set()  # keys, since the last round began
        self._schedule = Schedule(seconds(context.config.output.models_interval))
        self._context = context
        self._partitions = partitions
        self._producer = producer
        self._round: set[str] = set()  # the keys that it has yet to publish
        self._published: dict[str, bool] = {}  # the least recently sent first
        self._version = 0
        self._others: dict[int, Stored] = defaultdict(Stored)
        merges = self.active and not (context.gathered or context.config.state.file)
        self._foreign = [
            n for n in range(context.partition_count) if merges and n not in partitions
        ]
        topic = context.config.topic("state")
        self._reader = context.cluster.consumer(topic) if self._foreign else None

    @property
    def due(self) -> bool:
        return self.active and not self.under_way and self._schedule.due

    def catch_up(self, stored_keys: set[str]) -> None:
        """Read the others' cells to the end, so that no model is published with a part missing."""
        if self._reader:
            marks = self._context.cluster.watermarks(self._reader.topic, self._foreign)
            self._reader.seek({number: mark.low for number, mark in marks.items()})
            self._take(self._reader.drain())
        self.changed |= stored_keys
        self._published = dict.fromkeys(self.changed, True)  # by an earlier owner, perhaps

    def follow(self) -> None:
        if not self.active:
            self.changed.clear()
        deadline, patience = time.monotonic() + FOLLOW_SECONDS, 0.0
        while self._reader and (arrived := self._reader.poll(patience)):
            self._take(arrived)
            if time.monotonic() > deadline:
                break
            patience = 0.01

    def has_seen_the_end(self) -> bool:
        """Whether the other workers have committed their partitions up to `Context.ends`."""
        topic, ends = self._context.config.kafka.topics[0], self._context.ends or {}
        return all(
            (head := self._others[number].head) and (head.position or 0) >= ends[lane]
            for number in self._foreign
            if (lane := Lane(topic, number)) in ends
        )

    def begin(self) -> None:
        if self.active:
            # Milliseconds, so that versions go on rising when another worker takes over.
            self._version = max(self._version + 1, time.time_ns() // 1_000_000)
            self._round.update(self.changed, islice(self._published, REPEATS))
            self.changed, self.under_way = set(), True

    def advance(self, duration: float) -> None:
        """Work on the round for about this long."""
        deadline = time.monotonic() + duration
        with self._schedule.working():
            while self._round and time.monotonic() < deadline:
                key = self._round.pop()
                try:
                    self._publish(key, self._monitors(key))
                except (StateError, ConfigError) as error:  # as when another worker is newer
                    log.warning("not publishing %r this round: %s", key, error)
                self._context.pulse()
        if self.under_way and not self._round:
            self._producer.flush()
            self._schedule.done()
            self._context.counters.published_at = time.time()
            self.under_way = False

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _publish(self, key: str, monitors: list[Monitor]) -> None:
        name = self._context.record_key(key)
        was_published = self._published.pop(key, False)
        if model := pooled_model(monitors):
            clock = max((t for m in monitors if (t := m.time) is not None), default=None)
            self._send(name, model_record(model, name, self._version, clock))
            self._context.counters.totals.models_published += 1
        elif was_published and not monitors:
            self._send(name, None)
        if model or (was_published and monitors):
            self._published[key] = True

    def _send(self, name: str, record: bytes | None) -> None:
        self._producer.send(self._context.config.topic("models"), [record], [name.encode()])
        self._schedule.wrote(record)

    def _monitors(self, key: str) -> list[Monitor]:
        owned = (partition.monitors for partition in self._partitions.values())
        return [monitors[key] for monitors in owned if key in monitors] + [
            self._context.factory.fit(stored.monitor(key))
            for stored in self._others.values()
            if key in stored.keys
        ]

    def _take(self, arrived: Iterable[Records | Gap]) -> None:
        for records in arrived:
            if isinstance(records, Records):
                for name, value in zip(records.keys(), records.values, strict=True):
                    self.changed |= self._others[records.partition].apply(name, value)
            self._context.pulse()
