"""Everything that belongs to one partition, and so moves with it between workers."""

import math
from itertools import repeat

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streampca.monitor.results import IncidentKind
from streampca.pipeline import UNKEYED, Join, Pipeline
from streampca.records import IncidentRecord, Origin, encode
from streampca.state.checkpoint import Cell, Head, PartitionState
from streampca.state.control import ControlState
from streampca.worker.checkpoints.layout import Stored, stored_incidents
from streampca.worker.checkpoints.shape import shape_of
from streampca.worker.checkpoints.writer import PartitionWriter
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.silence import SilenceDetector
from streampca.worker.status.keys import KeyViews
from streampca_connectors.batch import Batch


class Partition:
    """State and position as one value: it holds exactly the events before `position`."""

    def __init__(self, number: int, context: Context, stored: Stored) -> None:
        """Empties `stored` of its cells, so that memory is not needed twice."""
        config, head, shared = context.config, stored.head, stored.shared()
        self.number = number
        self.position = head.position if head else None
        self.topic_id = head.topic_id if head else None
        self.control = head.control if head else ControlState()
        self.origin = Origin(number, config.kafka.topics if context.gathered else ())
        self.writer = PartitionWriter(self, stored)
        limits = config.keys.limit, seconds(config.keys.idle)
        self.pipeline = Pipeline(context.factory, *limits, replacing=self.mark_changed)
        self.monitors = self.pipeline.monitors
        self.join = (
            None if context.gathered else start_join(context, shared.join if shared else None)
        )
        self.silence = SilenceDetector(seconds(config.keys.silence))
        self.views = KeyViews(self.monitors, self.silence)
        self.incidents: dict[str, IncidentRecord] = {}  # the monitors' open ones, by key
        self.silences: dict[str, IncidentRecord] = {}  # and the worker's own
        self._learned_until: dict[str, float] = {}  # for keys from a seed or a restore
        self._latest_learned = -math.inf
        self._context = context
        if shared:
            self.pipeline.load(shared.pipeline)
            self.silence.clock = shared.clock
        for key in list(stored.keys):
            self._restore(key, stored)
            stored.discard(key)
            context.pulse()

    def mark_changed(self, key: str) -> None:
        """Call it before changing a key, which a checkpoint that is under way may have to save."""
        self.writer.mark_changed(key)
        self.views.renew(key)

    def put(self, key: str, saved: bytes) -> None:
        """Give a key a monitor that was trained elsewhere. It will not learn those events again."""
        monitor = self._context.factory.load(saved)
        self.mark_changed(key)
        self.pipeline.add(key, monitor)
        self.views.rebase(key)
        self._note_learned(key, monitor.time)

    def remove(self, key: str) -> None:
        """Forget a key that the pipeline has evicted."""
        self.silence.remove(key)
        self.views.remove(key)
        self._learned_until.pop(key, None)

    def already_learned(self, batch: Batch) -> NDArray[np.bool_] | None:
        """Which rows are no newer than their key's seed, or None if there are none."""
        if batch.times is None or batch.times.min() > self._latest_learned:
            return None
        limits = map(self._learned_until.get, batch.keys or [UNKEYED], repeat(-math.inf))
        learned = batch.times <= np.fromiter(limits, float)
        return learned if learned.any() else None

    def head(self) -> Head:
        shape = shape_of(self._context.config, self._context.factory.features)
        return Head(shape, self.topic_id, self.position, self.control, len(self.monitors))

    def shared(self) -> PartitionState:
        join = self.join.to_bytes() if self.join else None
        return PartitionState(self.pipeline.to_bytes(), join, self.silence.clock)

    def cell(self, key: str, monitor: bytes) -> Cell:
        incidents = filter(None, (self.incidents.get(key), self.silences.get(key)))
        return Cell(
            monitor=monitor,
            pipeline=self.pipeline.key_state(key),
            presence=self.silence.presence(key),
            learned_until=self._learned_until.get(key),
            incidents=tuple(map(encode, incidents)),
        )

    def open_of_kind(self, kind: IncidentKind) -> dict[str, IncidentRecord]:
        return self.silences if kind == "silent" else self.incidents

    def _restore(self, key: str, stored: Stored) -> None:
        cell = stored.cell(key)
        monitor = stored.monitor(key, cell)
        self.pipeline.add(key, self._context.factory.fit(monitor), cell.pipeline)
        if self.monitors[key] is monitor:
            self.writer.restored(key)
        presence = cell.presence
        if math.isnan(presence.clock) and monitor.time is not None:  # as in format 1
            presence = replace(presence, clock=monitor.time)
        self.silence.add(key, presence)
        self.views.rebase(key)
        self._note_learned(key, cell.learned_until)
        for record in stored_incidents(cell):
            self.open_of_kind(record.kind)[key] = record

    def _note_learned(self, key: str, until: float | None) -> None:
        self._learned_until.pop(key, None)
        if until is not None:
            self._learned_until[key] = until
            self._latest_learned = max(self._latest_learned, until)


def start_join(context: Context, saved: bytes | None) -> Join | None:
    """The join that the config asks for, if any, going on from a stored one."""
    if not context.config.events.joining:
        return None
    join = Join(context.config.events, context.decoder.features)
    if saved:
        join.load(saved)
    return join
