"""What `streampca inspect` finds in stored state. Its JSON is these structs as they are."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from streampca.cli.control.session import check_key
from streampca.monitor import Drift, Monitor
from streampca.monitor.results import Incident, IncidentEvent, Sketch
from streampca.pipeline import Units
from streampca.records import IncidentRecord, incident_record
from streampca.state.envelope import format_of
from streampca.worker.checkpoints.layout import Stored, stored_incidents
from streampca.worker.seed import StateFile


class Level(Struct):
    offsets: dict[str, float]  # from the first level, for the features that differ
    current: bool
    permanent: bool


class Key(Struct, kw_only=True):
    """One monitor. Values are in the features' own units, and times in seconds since the epoch."""

    key: str | None
    partition: int | None = None  # None in a state file, or until a restored key's first event
    warm_up: float
    events: int
    time: float | None  # of its latest events
    last_seen: float | None = None  # when a worker last scored one
    limit: float
    usual: dict[str, float]
    spread: dict[str, float]
    levels: list[Level]
    calendar: float
    incident: IncidentRecord | None  # the open one
    silence: IncidentRecord | None = None  # the open one of the kind "silent"
    drift: Drift
    frozen_until: float | None = None
    incidents: list[IncidentRecord] | None  # the latest, if one key was asked for


class Partition(Struct):
    partition: int
    position: int | None
    keys: int
    size: int
    deferred_commands: int


class Freeze(Struct):
    key: str | None
    until: float


class Contents(Struct):
    source: str
    format: int  # the oldest of any part
    size: int  # bytes
    partitions: list[Partition]
    freezes: list[Freeze]
    keys: list[Key]


def of_file(path: Path, key: str | None) -> Contents:
    file = StateFile.load(path)
    check_key(key, file.monitors, str(path))
    keys = list(_of_saved(file.monitors, key))
    oldest = min(map(format_of, file.monitors.values()), default=format_of(file.to_bytes()))
    return Contents(str(path), oldest, path.stat().st_size, [], [], keys)


def of_workers(
    source: str, state: Mapping[int, Stored], waiting: Mapping[str, bytes], key: str | None
) -> Contents:
    check_key(key, set(waiting).union(*(stored.keys for stored in state.values())), source)
    partitions, keys, now = [], list(_of_saved(waiting, key)), time.time()
    freezes: dict[str | None, float] = {}
    for number, stored in sorted(state.items()):
        if (head := stored.head) is None:
            continue
        deferred = sum(each.command is not None for each in head.control.deferred)
        partitions.append(Partition(number, head.position, len(stored.keys), stored.size, deferred))
        ends = {name: until for name, _, until in head.control.freezes.spans if until > now}
        freezes |= ends
        for name in stored.keys if key is None else {key}.intersection(stored.keys):
            cell = stored.cell(name)
            found = _of_monitor(name, stored.monitor(name, cell), detailed=key is not None)
            found.partition, found.last_seen = number, cell.last_seen
            found.silence = next((r for r in stored_incidents(cell) if r.kind == "silent"), None)
            found.frozen_until = max(ends.get(name, 0.0), ends.get(None, 0.0)) or None
            keys.append(found)
    return Contents(
        source,
        min(stored.format for stored in state.values() if stored.head),
        sum(partition.size for partition in partitions),
        partitions,
        [Freeze(*each) for each in freezes.items()],
        sorted(keys, key=lambda found: found.key or ""),
    )


def _of_saved(monitors: Mapping[str, bytes], key: str | None) -> Iterator[Key]:
    for name in sorted(monitors) if key is None else monitors.keys() & {key}:
        yield _of_monitor(name, Monitor.from_bytes(monitors[name]), detailed=key is not None)


def _of_monitor(key: str, monitor: Monitor, *, detailed: bool) -> Key:
    units, known = Units.of(monitor.features), monitor.knowledge
    status, usual = units.status(monitor.status), units.by_name(known.usual)

    def record(incident: Incident) -> IncidentRecord:
        event: IncidentEvent = "updated" if incident.end is None else "closed"
        return incident_record(replace(incident, sketch=Sketch(), positions=()), event, key or None)

    def distances(steps: Mapping[str, float]) -> dict[str, float]:
        """Steps from the usual values, which on a log scale depend on where they are taken."""
        if not units.prepared:
            return dict(steps)
        ends = units.by_name({name: known.usual[name] + step for name, step in steps.items()})
        return {name: end - usual[name] for name, end in ends.items()}

    history = monitor.incidents if detailed or not key else None
    return Key(
        key=key or None,
        warm_up=status.warm_up,
        events=status.events,
        time=status.time,
        limit=status.limit,
        usual=usual,
        spread=distances(known.spread),
        levels=[Level(distances(v.offsets), v.current, v.permanent) for v in known.levels],
        calendar=known.calendar,
        incident=record(status.incident) if status.incident else None,
        drift=status.drift,
        incidents=history and [record(units.incident(each)) for each in history],
    )
