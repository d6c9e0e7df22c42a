"""The latest word on each incident and each period of drift, from records in any order."""

import heapq
import math
import threading
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streampca.monitor.results import Sketch
from streampca.records import DriftRecord, IncidentRecord

SPARE = 0.1  # of the limit is dropped at once, so that a full journal is not sorted for each record


class DriftPeriod(NamedTuple):
    """One key's drift, from the record that began it to the one that ended or accepted it."""

    began: DriftRecord
    ended: DriftRecord | None

    @property
    def span(self) -> tuple[float, float | None]:
        """From its onset, where the record has one, to its end."""
        began, ended = self
        start = _time(began) if began.since is None else began.since
        return start, _time(ended) if ended else None


class _Entry(NamedTuple):
    record: IncidentRecord  # without its sketch
    sketch: bytes  # packed, which takes a third of the memory
    progress: tuple[bool, float]


class Journal:
    """A record may come twice, or late: once from the worker itself, and once from its topic.

    Past `limit`, the oldest go first, and open incidents last. Any thread may call any method.
    """

    def __init__(self, limit: float) -> None:
        self.dropped = False  # whether the limit has cost an incident
        self._limit = limit
        self._lock = threading.Lock()
        self._incidents: dict[str, _Entry] = {}
        self._drift: dict[tuple[str, int, float, str], DriftRecord] = {}

    def add(self, record: IncidentRecord | DriftRecord) -> None:
        with self._lock:
            if isinstance(record, DriftRecord):
                self._add_drift(record)
            else:
                self._add_incident(record)

    def incidents(self) -> list[IncidentRecord]:
        """Without their sketches. An incident that has not changed is the same object each time."""
        with self._lock:
            return [entry.record for entry in self._incidents.values()]

    def incident(self, id: str) -> IncidentRecord | None:
        """One incident, whole."""
        if entry := self._incidents.get(id):
            return replace(entry.record, sketch=msgspec.msgpack.decode(entry.sketch, type=Sketch))
        return None

    def drift_periods(self) -> list[DriftPeriod]:
        with self._lock:
            records = sorted(self._drift.items(), key=lambda item: item[0][:3])
        drifts = []
        latest: dict[tuple[str, int], DriftRecord] = {}
        for (key, partition, _, event), record in records:
            began = latest.pop((key, partition), None)
            if event == "began":
                latest[key, partition] = began or record
            elif began:
                drifts.append(DriftPeriod(began, record))
        return drifts + [DriftPeriod(began, None) for began in latest.values()]

    def _add_incident(self, record: IncidentRecord) -> None:
        reached = progress(record)
        if (old := self._incidents.get(record.id)) and old.progress > reached:
            return
        packed = msgspec.msgpack.encode(record.sketch, enc_hook=float)
        self._incidents[record.id] = _Entry(replace(record, sketch=Sketch()), packed, reached)
        if len(self._incidents) > self._limit:
            self.dropped = True
            entries = self._incidents.values()
            for entry in heapq.nsmallest(math.ceil(SPARE * self._limit), entries, _worth):
                del self._incidents[entry.record.id]

    def _add_drift(self, record: DriftRecord) -> None:
        self._drift[record.key or "", record.partition, _time(record), record.event] = record
        if len(self._drift) > self._limit:
            for place in heapq.nsmallest(math.ceil(SPARE * self._limit), self._drift, _drift_time):
                del self._drift[place]


def progress(record: IncidentRecord) -> tuple[bool, float]:
    """Orders the records of one incident: whether it is closed, and the latest time told of."""
    return record.end is not None, max(record.sketch.times, default=record.opened)


def _time(record: DriftRecord) -> float:
    """Without times it is the row number, which is the position plus one."""
    return (record.offset or 0) + 1 if record.time is None else record.time


def _worth(entry: _Entry) -> tuple[bool, float]:
    closed, time = entry.progress
    return not closed, time


def _drift_time(place: tuple[str, int, float, str]) -> float:
    return place[2]
