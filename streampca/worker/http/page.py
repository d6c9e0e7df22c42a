"""The live page's documents, from the worker's snapshots and its history."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from streampca.monitor import Status
from streampca.pipeline import Units
from streampca.records import incident_record
from streampca.views import text
from streampca.views.axis import Axis
from streampca.views.content import Fact, Frame, IncidentPage, KeyPage, KeyRow, Overview
from streampca.views.history import MAX_RECORDS, History
from streampca.views.history.journal import progress
from streampca.views.pages.incident import incident_page
from streampca.views.pages.key import KeyEvidence, Resolution, key_page
from streampca.views.pages.lines import Lines, drift_lines
from streampca.views.pages.overview import URGENCY, count_facts, overview, state_of
from streampca.worker.http.archive import Archive
from streampca.worker.status.snapshot import Snapshot

REST = 60  # a document is reused for this many times the processor time that it took to build
LEAST_SPAN = 3600.0  # seconds that the timeline covers
RATE_READINGS = 5  # a rate over this many readings is steady, yet follows a change in seconds
# Tiles turn amber past these: seconds of work at the present rate, and a share of the events.
LONG_LAG, MANY_REJECTS = 60.0, 0.01


class LivePage:
    """However many people look, and however many keys there are, scoring keeps the processor."""

    def __init__(
        self,
        snapshot: Callable[[], Snapshot],
        history: History,
        archive: Archive | None = None,
        config_path: str = "CONFIG",
    ) -> None:
        self._snapshot, self._history, self._archive = snapshot, history, archive
        self._config_path = config_path
        self._axis = Axis(timezone=archive.timezone) if archive else Axis()
        self._lines = Lines(self._axis)
        self._now = 0.0  # the stream's clock
        self._readings: deque[tuple[float, int]] = deque(maxlen=RATE_READINGS)
        self._built: dict[tuple[str, str], tuple[float, bytes]] = {}  # each with when it expires
        self._lock = threading.Lock()

    def get(self, kind: str, name: str = "") -> bytes | None:
        """A document as JSON, which is `null` for an unknown name. None for an unknown kind."""
        builders = {
            "overview": lambda _: self.overview(),
            "incident": self.incident,
            "key": self.key,
        }
        if kind not in builders:
            return None
        with self._lock:
            now, began = time.monotonic(), time.thread_time()
            self._built = {at: built for at, built in self._built.items() if built[0] > now}
            if (kind, name) not in self._built:
                body = msgspec.json.encode(builders[kind](name), enc_hook=float)
                self._built[kind, name] = now + REST * (time.thread_time() - began), body
            return self._built[kind, name][1]

    def overview(self) -> Overview:
        partial = self._archive.follow() if self._archive else None
        snapshot, journal = self._snapshot(), self._history.journal
        statuses = {key: _status(snapshot, key) for key in snapshot.by_key}
        clocks = [status.time for status in statuses.values() if status.time is not None]
        self._now = statistics.median_high(clocks) if clocks else self._now
        ready = Fact("Not ready", tone="warn") if snapshot.unready() else Fact("Live", tone="good")
        frame = Frame(
            title=snapshot.name,
            state=ready,
            tiles=self._tiles(snapshot),
            warnings=[*_warnings(snapshot), *filter(None, [partial])],
            notes=_notes(snapshot, journal.dropped),
        )
        return overview(
            frame,
            {key: KeyRow(key, state_of(status)) for key, status in statuses.items()},
            self._lines.ranked(journal.incidents()),
            drift_lines(journal.drift_periods(), self._axis),
            axis=self._axis,
            span=(self._now - LEAST_SPAN, self._now) if clocks else None,
            keyed=snapshot.keyed,
            unknown="Check the address. It may also be older than the history that is kept, or, "
            "for a key that has had no incident, belong to another worker.",
            omitted="This worker does not hold this key, so it has no scores or model to show.",
        )

    def incident(self, id: str) -> IncidentPage | None:
        if (record := self._history.journal.incident(id)) is None:
            return None
        snapshot, key, now = self._snapshot(), record.key or "", self._now
        if record.end is None and key in snapshot.by_key:
            # A record is written only now and then, and the key's monitor knows the rest.
            snapshot.watch(key)
            status = _status(snapshot, key)
            if status.model and status.incident and status.incident.start == record.start:
                incident = Units.of(status.model.features).incident(status.incident)
                fresh = incident_record(incident, "updated", record.key)
                fresh = replace(fresh, positions=record.positions, backlog=record.backlog)
                record, now = max(record, fresh, key=progress), status.time or now
        return incident_page(record, self._axis, now, self._config_path)

    def key(self, key: str) -> KeyPage | None:
        snapshot, journal = self._snapshot(), self._history.journal
        if key not in snapshot.by_key:
            return None
        snapshot.watch(key)
        frozen = "Frozen: events are scored, but nothing is learned from them."
        known = KeyEvidence(
            key,
            _status(snapshot, key),
            self._history.read(key),
            [record for record in journal.incidents() if (record.key or "") == key],
            [drift for drift in journal.drift_periods() if (drift.began.key or "") == key],
            [frozen] if snapshot.is_frozen(key) else [],
        )
        return key_page(known, self._axis, Resolution())

    def _tiles(self, snapshot: Snapshot) -> list[Fact]:
        totals, rate = snapshot.totals, self._rate(snapshot)
        events, anomalies = count_facts(self._history.counts())
        partitions = f"on {text.counted(len(snapshot.partitions), 'partition')}"
        behind = rate is not None and snapshot.lag > LONG_LAG * rate
        rejects = sum(totals.rejects.values())
        many = rejects > MANY_REJECTS * totals.events
        reason = max(totals.rejects, key=totals.rejects.__getitem__) if rejects else ""
        reason = reason and f"mostly {reason.replace('_', ' ')}"
        tiles = [
            Fact("Events a second", text.number(rate), events.note),
            anomalies,
            Fact("Lag", f"{snapshot.lag:,}", partitions, "warn" if behind else "plain"),
            Fact("Rejects", f"{rejects:,}", reason, "warn" if many else "plain"),
        ]
        if totals.late or snapshot.unjoined:
            tiles.append(
                Fact("Late samples", f"{totals.late:,}", f"{snapshot.unjoined:,} wait to join")
            )
        return tiles

    def _rate(self, snapshot: Snapshot) -> float | None:
        now, events = snapshot.taken, snapshot.totals.events
        if not self._readings or now - self._readings[-1][0] >= 0.5:
            self._readings.append((now, events))
        recent = [reading for reading in self._readings if 0 < now - reading[0] < 60]
        return (events - recent[0][1]) / (now - recent[0][0]) if recent else None


def _status(snapshot: Snapshot, key: str) -> Status:
    """Of a key on several partitions, that of the one which is doing worst."""
    first, *rest = (cell.status for cell in snapshot.by_key[key].values())
    return min(first, *rest, key=_urgency) if rest else first


def _urgency(status: Status) -> int:
    return URGENCY["incident" if status.incident else state_of(status)]


def _warnings(snapshot: Snapshot) -> list[str]:
    warnings = []
    if reason := snapshot.unready():
        warnings.append(text.name(f"Not scoring: {reason}", 500))
    if absent := snapshot.absent_features:
        more = f" and {len(absent) - 10:,} more" if len(absent) > 10 else ""
        warnings.append(
            f"No recent event has {', '.join(absent[:10])}{more}. Check events.features."
        )
    return warnings


def _notes(snapshot: Snapshot, dropped: bool) -> list[str]:
    notes = [f"Only about the latest {MAX_RECORDS:,} incidents are kept."] if dropped else []
    if (owned := len(snapshot.partitions)) < snapshot.partition_count:
        notes.append(
            f"This worker scores {owned} of {snapshot.partition_count} partitions. The totals are "
            "its own, and other workers' keys are shown once they have had an incident or drift."
        )
    return notes
