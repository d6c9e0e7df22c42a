"""One partition's monitors, one for each key, and which of them gives way at the cap."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

from streampca.monitor import Monitor
from streampca.worker.blueprint import Blueprint
from streampca.worker.checkpoints.layout import SavedCell
from streampca.worker.config import KeySettings, seconds
from streampca.worker.inputs.events import Events
from streampca.worker.status.snapshot import UNKEYED, CellView
from streampca_connectors.batch import Reject

KEY_LIMIT = "key_limit"  # the reason given for an event whose key finds no room


@dataclass(slots=True)
class _Cell:
    events_at_load: int
    anomalies_at_load: int
    last_offset: int = -1
    last_seen: float = 0.0


class Cells:
    """Evictions follow the order of events alone, so that batch sizes change no score."""

    def __init__(self, blueprint: Blueprint, settings: KeySettings) -> None:
        self.monitors: dict[str, Monitor] = {}
        self.unsaved: set[str] = set()  # changed or evicted since the last checkpoint
        self.evicted: list[str] = []  # for the caller to empty
        self._blueprint = blueprint
        self._limit = settings.limit
        self._idle = seconds(settings.idle)
        self._cells: OrderedDict[str, _Cell] = OrderedDict()  # the longest unused first
        self._warming: OrderedDict[str, None] = OrderedDict()  # likewise; pruned only at the cap
        self._views: dict[str, CellView] = {}
        self._unviewed: set[str] = set()

    def add(self, key: str, monitor: Monitor, last_offset: int, last_seen: float) -> None:
        """Add a cell as the most recently used."""
        status = monitor.status
        self.monitors[key] = monitor
        self._cells[key] = _Cell(status.events, status.anomalies, last_offset, last_seen)
        self._warming[key] = None
        self._unviewed.add(key)

    def admit(self, events: Events, rejects: list[Reject]) -> Iterator[Events]:
        """Runs of events whose keys all have a monitor. Score each run before asking for the next.

        Events that find no room are added to `rejects`.
        """
        if events.keys is None:
            last = {UNKEYED: int(events.offsets[-1])}
        else:
            last = dict(zip(events.keys, events.offsets.tolist(), strict=True))
        if len(self.monitors) + sum(key not in self.monitors for key in last) > self._limit:
            yield from self._admit_at_cap(events, rejects)
            return
        now = time.time()
        for key, offset in sorted(last.items(), key=itemgetter(1)):
            self._use(key, offset, now)
        yield events

    def mark_changed(self, key: str) -> None:
        self.unsaved.add(key)
        self._unviewed.add(key)

    def saved(self, key: str) -> SavedCell:
        cell = self._cells[key]
        return SavedCell(self.monitors[key].to_bytes(), cell.last_offset, cell.last_seen)

    def views(self) -> dict[str, CellView]:
        """A mapping that is never changed again. It costs a copy, and only after a change."""
        if self._unviewed:
            self._views = self._views.copy()
            for key in self._unviewed:
                if cell := self._cells.get(key):
                    status = self.monitors[key].status
                    events = status.events - cell.events_at_load
                    anomalies = status.anomalies - cell.anomalies_at_load
                    self._views[key] = CellView(status, cell.last_seen, events, anomalies)
                else:
                    self._views.pop(key, None)
            self._unviewed.clear()
        return self._views

    def _use(self, key: str, offset: int, now: float) -> None:
        if key not in self.monitors:
            self.add(key, self._blueprint.new(key), offset, now)
        cell = self._cells[key]
        cell.last_offset, cell.last_seen = offset, now
        self._cells.move_to_end(key)
        if key in self._warming:
            self._warming.move_to_end(key)
        self.mark_changed(key)

    def _admit_at_cap(self, events: Events, rejects: list[Reject]) -> Iterator[Events]:
        now = time.time()
        run: list[int] = []
        unscored: set[str] = set()
        for row, key in enumerate(events.keys or ()):
            if key not in self.monitors and len(self.monitors) >= self._limit:
                victim = self._victim(events.times[row], now)
                if victim in unscored:  # its waiting events may yet save it
                    yield events.take(run)
                    run, unscored = [], set()
                    victim = self._victim(events.times[row], now)
                if victim is None:
                    detail = f"the partition has {self._limit} trained keys: raise keys.limit"
                    rejects.append(Reject(int(events.positions[row]), KEY_LIMIT, detail))
                    continue
                self._evict(victim)
            self._use(key, int(events.offsets[row]), now)
            run.append(row)
            unscored.add(key)
        if run:
            yield events.take(run)

    def _victim(self, arrival: float, now: float) -> str | None:
        """The longest unused key if it is long idle, or else the longest unused one in warm-up."""
        key, cell = next(iter(self._cells.items()))
        clock = self.monitors[key].status.time or arrival
        # Either alone would mislead: an event's time may be wild, or the worker was down.
        if min(arrival - clock, now - cell.last_seen) > self._idle:
            return key
        while self._warming:
            key = next(iter(self._warming))
            if self.monitors[key].status.warm_up < 1:
                return key
            del self._warming[key]
        return None

    def _evict(self, key: str) -> None:
        del self.monitors[key], self._cells[key]
        self._warming.pop(key, None)
        self.mark_changed(key)
        self.evicted.append(key)
