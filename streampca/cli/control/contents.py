"""What `streampca inspect` finds in stored state. Its JSON is these structs as they are."""

import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from streampca.cli.control.parallel import results_of
from streampca.cli.control.session import check_key
from streampca.errors import StateError
from streampca.monitor import Drift, Monitor
from streampca.monitor.results import Incident, IncidentEvent, Sketch
from streampca.pipeline import UNKEYED, Units
from streampca.records import IncidentRecord, incident_record
from streampca.state.envelope import FORMAT, format_of
from streampca.worker.checkpoints.layout import Stored, stored_incidents
from streampca.worker.seed import StateFile


class Level(Struct):
    offsets: dict[str, float]  # from the current level, for the features that differ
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
    try:
        file = StateFile.load(path)
    except StateError as error:  # it may be from `Monitor.save`
        file = StateFile.of({UNKEYED: path.read_bytes()})
        try:
            Monitor.from_bytes(file.monitors[UNKEYED])
        except StateError:
            raise error from None
    check_key(key, file.monitors, str(path))
    keys = results_of(_saved_jobs(file.monitors, key))
    version = format_of(next(iter(file.monitors.values()))) if file.monitors else FORMAT
    return Contents(str(path), version, path.stat().st_size, [], [], keys)


def of_workers(
    source: str, state: Mapping[int, Stored], waiting: Mapping[str, bytes], key: str | None
) -> Contents:
    check_key(key, set(waiting).union(*(stored.keys for stored in state.values())), source)
    partitions, jobs, now = [], _saved_jobs(waiting, key), time.time()
    freezes: dict[str | None, float] = {}
    for number, stored in sorted(state.items()):
        if (head := stored.head) is None:
            continue
        deferred = sum(each.command is not None for each in head.control.deferred)
        partitions.append(Partition(number, head.position, len(stored.keys), stored.size, deferred))
        ends = {name: until for name, _, until in head.control.freezes.spans if until > now}
        freezes |= ends
        for name in _wanted(stored.keys, key):
            frozen_until = max(ends.get(name, 0.0), ends.get(None, 0.0)) or None
            jobs.append(partial(_of_cell, name, number, stored, frozen_until, key is not None))
    return Contents(
        source,
        min((stored.format for stored in state.values()), default=FORMAT),
        sum(partition.size for partition in partitions),
        partitions,
        [Freeze(*each) for each in freezes.items()],
        sorted(results_of(jobs), key=lambda found: found.key or ""),
    )


def _wanted(names: Collection[str], key: str | None) -> list[str]:
    return sorted(name for name in names if key in (None, name))


def _saved_jobs(monitors: Mapping[str, bytes], key: str | None) -> list[Callable[[], Key]]:
    def of_saved(name: str) -> Key:
        return _of_monitor(name, Monitor.from_bytes(monitors[name]), detailed=key is not None)

    return [partial(of_saved, name) for name in _wanted(monitors, key)]


def _of_cell(
    key: str, partition: int, stored: Stored, frozen_until: float | None, detailed: bool
) -> Key:
    cell = stored.cell(key)
    return replace(
        _of_monitor(key, stored.monitor(key, cell), detailed=detailed),
        partition=partition,
        last_seen=cell.last_seen,
        silence=next((each for each in stored_incidents(cell) if each.kind == "silent"), None),
        frozen_until=frozen_until,
    )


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
        incidents=None if history is None else [record(units.incident(i)) for i in history],
    )
