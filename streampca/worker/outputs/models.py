"""Merging each key's cells into one model, which the owner of partition 0 alone publishes."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

from streampca.errors import ConfigError, StateError
from streampca.monitor import Monitor, pooled_model
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.checkpoints.schedule import Pace
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Gap, Producer, Records

log = logging.getLogger(__name__)

# Unchanged models that are sent again each round, the oldest first: all of a small fleet, without
# rewriting a large and idle one. It also mends a model that a stale worker wrote last.
REPEATS = 100
FOLLOW_SECONDS = 0.2  # the longest that reading other workers' checkpoints holds up scoring


class Publisher:
    """Other workers' cells are followed in the state topic, and kept as the bytes found there."""

    def __init__(
        self, context: Context, partitions: Mapping[int, Partition], producer: Producer
    ) -> None:
        self.pace = Pace(seconds(context.config.output.models_interval))
        self.changed: set[str] = set()  # keys, since the last round
        self._context = context
        self._partitions = partitions
        self._producer = producer
        self._published: dict[str, bool] = {}  # the least recently sent first
        self._version = 0
        self._others: dict[int, Stored] = defaultdict(Stored)
        count = context.survey.partitions.get("state", 0)
        self._foreign = [number for number in range(count) if number not in partitions]
        topic = context.config.topic("state")
        self._reader = context.cluster.consumer(topic) if self._foreign else None

    def catch_up(self) -> None:
        """Read the others' cells to the end, so that no model is published with a part missing."""
        if self._reader:
            marks = self._context.cluster.watermarks(self._reader.topic)
            self._reader.seek({number: marks[number].low for number in self._foreign})
            self._take(self._reader.drain())
        self.changed.update(*(partition.former_keys for partition in self._partitions.values()))
        self._published = dict.fromkeys(self.changed, True)  # by an earlier owner, perhaps

    def follow(self) -> None:
        deadline, patience = time.monotonic() + FOLLOW_SECONDS, 0.0
        while self._reader and (arrived := self._reader.poll(patience)):
            self._take(arrived)
            if time.monotonic() > deadline:
                break
            patience = 0.01

    def has_seen(self, ends: Mapping[int, int]) -> bool:
        """Whether the other workers have committed their partitions up to these offsets."""
        heads = {n: self._others[n].head for n in self._foreign if n in ends}
        return all(head and head.position >= ends[n] for n, head in heads.items())

    def publish(self) -> None:
        """Call it straight after a checkpoint, when this worker's cells are the committed ones."""
        # Milliseconds, so that versions go on rising when another worker takes over.
        self._version = max(self._version + 1, time.time_ns() // 1_000_000)
        for key in self.changed.union(islice(self._published, REPEATS)):
            try:
                self._publish(key, self._monitors(key))
            except (StateError, ConfigError) as error:  # as when only some chunks have arrived
                log.warning("not publishing %r this round: %s", key, error)
            self._context.pulse()
        self.changed = set()

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _publish(self, key: str, monitors: list[Monitor]) -> None:
        name = self._context.record_key(key)
        was_published = self._published.pop(key, False)
        if model := pooled_model(monitors):
            clock = max((t for m in monitors if (t := m.status.time) is not None), default=None)
            self._send(name, model.to_json(key=name, version=self._version, time=clock).encode())
            self._context.tally.totals.models_published += 1
        elif was_published and not monitors:
            self._send(name, None)
        if model or (was_published and monitors):
            self._published[key] = True

    def _send(self, name: str, record: bytes | None) -> None:
        self._producer.send(self._context.config.topic("models"), [record], [name.encode()])
        self.pace.wrote(record)

    def _monitors(self, key: str) -> list[Monitor]:
        owned = (partition.cells.monitors for partition in self._partitions.values())
        return [monitors[key] for monitors in owned if key in monitors] + [
            self._context.blueprint.revive(stored.cell(key).monitor)
            for stored in self._others.values()
            if key in stored.chunks
        ]

    def _take(self, arrived: Iterable[Records | Gap]) -> None:
        for records in arrived:
            if isinstance(records, Records):
                for name, value in zip(records.keys(), records.values, strict=True):
                    if (key := self._others[records.partition].apply(name, value)) is not None:
                        self.changed.add(key)
            self._context.pulse()
