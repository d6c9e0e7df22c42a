"""Writing incident records, and keeping each partition's list of the open ones in step."""

import math
import time

from msgspec.structs import replace

from streampca.monitor.results import Incident, Outcome
from streampca.records import IncidentRecord, encode, incident_id, incident_record
from streampca.worker.config import seconds
from streampca.worker.context import Context
from streampca.worker.partition import Partition
from streampca.worker.silence import Silence
from streampca_connectors.kafka import Producer

FRESH = 300.0  # seconds: what happened this lately pages, even if the worker is behind


class IncidentLog:
    def __init__(self, context: Context, producer: Producer) -> None:
        self.unsaved = False  # whether one has opened or closed since the last checkpoint began
        self._context = context
        self._producer = producer
        self._idle = seconds(context.config.keys.idle)

    def write(self, partition: Partition, record: IncidentRecord, behind: bool = False) -> None:
        """An incident that is found in a backlog stays marked until the worker has caught up."""
        key = record.key or ""
        known = partition.open_of_kind(record.kind).get(key)
        if known and known.id == record.id:
            backlog = known.backlog
        else:
            backlog = behind and record.opened < time.time() - FRESH
        self._send(partition, replace(record, backlog=backlog))

    def returned(self, partition: Partition, silence: Silence, trained: bool, behind: bool) -> None:
        """A key is back. In a backlog, that may be the first that is known of its silence."""
        assert silence.end is not None
        given_up = silence.end - silence.start > self._idle
        if trained and not given_up and silence.key not in partition.silences:
            self._open_silent(partition, silence, behind)
        if record := partition.silences.get(silence.key):
            self._close(partition, record, "recovered", silence.end)

    def review(self, partition: Partition, caught_up: bool) -> None:
        """Do what the passing of time calls for."""
        for silence in partition.silence.sweep(caught_up):
            partition.mark_changed(silence.key)
            if partition.monitors[silence.key].is_warm:
                self._open_silent(partition, silence, not caught_up)
        clock, now = partition.silence.clock, time.time()
        for record in [r for r in partition.silences.values() if clock - r.start > self._idle]:
            self._close(partition, record, "absorbed", record.start + self._idle)
        if caught_up or clock > now - FRESH:
            opened = (*partition.incidents.values(), *partition.silences.values())
            for record in (each for each in opened if each.backlog):
                self._send(partition, replace(record, event="updated", backlog=False))

    def abandon(self, partition: Partition, key: str, but: Incident | None = None) -> None:
        """Close the incident of a monitor that is gone, unless it goes on in its replacement."""
        kept = but and incident_id(key, but.kind, but.start)
        if (record := partition.incidents.get(key)) and record.id != kept:
            self._close(partition, record, "absorbed", partition.silence.clock)

    def evicted(self, partition: Partition, key: str) -> None:
        self.abandon(partition, key)
        if record := partition.silences.get(key):
            self._close(partition, record, "absorbed", partition.silence.clock)

    def _open_silent(self, partition: Partition, silence: Silence, behind: bool) -> None:
        incident = Incident(0, "silent", silence.start, silence.noticed)
        self.write(partition, incident_record(incident, "opened", silence.key or None), behind)

    def _close(
        self, partition: Partition, record: IncidentRecord, outcome: Outcome, end: float
    ) -> None:
        end = max(end, record.start) if math.isfinite(end) else record.opened
        opened = min(record.opened, end)
        self._send(
            partition, replace(record, event="closed", opened=opened, end=end, outcome=outcome)
        )

    def _send(self, partition: Partition, record: IncidentRecord) -> None:
        context, key = self._context, record.key or ""
        partition.mark_changed(key)
        opened = partition.open_of_kind(record.kind)
        if record.event != "closed":
            opened[key] = record
        elif key in opened and opened[key].id == record.id:
            del opened[key]
        name = context.record_key(key).encode()
        self._producer.send(context.config.topic("incidents"), [encode(record)], [name])
        context.history.add([record])
        if record.event == "opened":
            context.counters.opened(record.kind)
        self.unsaved |= record.event != "updated" and not record.backlog
