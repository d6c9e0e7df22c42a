"""A stream of rows through its monitors: admit the keys, prepare the features, score and learn."""

import math
import time
from collections.abc import Callable, Iterator, Set

import msgspec
import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor import Monitor, Scores, process_by_key
from streampca.pipeline.factory import MonitorFactory
from streampca.pipeline.keys import KEY_LIMIT, UNKEYED, KeyTable
from streampca.pipeline.scored import Scored
from streampca.state import pack, reading, unpack
from streampca.state.pipeline import SavedCategory, SavedKey, SavedPipeline
from streampca_connectors.batch import Batch, Reject

type Frozen = Set[str | None]  # keys that learn nothing; None stands for all


class Pipeline:
    """A monitor for each key, with what it takes to feed them. Batch sizes change no result.

    Args:
        factory: Makes the monitors.
        limit: The most keys to keep.
        idle: The seconds of silence after which a trained key may make room for a new one.
        waiting: Gives a saved monitor for a new key, ahead of the factory's seed.
        replacing: Is called with a key just before it is evicted, or gets other features.
    """

    def __init__(
        self,
        factory: MonitorFactory,
        limit: int = 10_000,
        idle: float = 7 * 86_400,
        waiting: Callable[[str], bytes | None] | None = None,
        replacing: Callable[[str], object] = lambda key: None,
    ) -> None:
        self._factory = factory
        self._waiting, self._replacing = waiting, replacing
        self._keys = KeyTable(limit, idle)
        self._preparation = factory.preparation()
        self._categories, self._counters = self._preparation.categories, self._preparation.counters
        self._features = self._preparation.features
        self.monitors = self._keys.monitors
        self.evicted: list[str] = []  # for the caller to empty

    def process(
        self, batch: Batch, rejects: list[Reject], frozen: Frozen = frozenset()
    ) -> Iterator[Scored]:
        """Score and learn a batch, usually as one run. Use each run before asking for the next.

        Rows whose key finds no room are added to `rejects`.
        """
        while len(batch):
            # The features change at the row after a category's common values are chosen.
            ends = [each.rows_to_choice(batch.texts[each.field]) for each in self._categories]
            end = min(ends, default=len(batch))
            part = batch if end == len(batch) else batch.take(slice(end))
            for run, slots in self._admit(part, rejects):
                yield self._score(run, slots, frozen)
            for category in self._categories:
                category.observe(part.texts[category.field])
            self._follow_categories()
            if part is batch:
                return
            batch = batch.take(slice(end, None))

    def add(self, key: str, monitor: Monitor, state: bytes = b"") -> None:
        """Restore or replace a key, from `MonitorFactory.load` and perhaps `key_state`."""
        if state:
            with reading("key"):
                saved = msgspec.msgpack.decode(state, type=SavedKey)
        else:
            saved = SavedKey(monitor.status.events, self._keys.events - 1, time.time(), {})
        self._keys.events = max(self._keys.events, saved.last_event + 1)
        self._add(key, monitor, saved)

    def key_state(self, key: str) -> bytes:
        """What is known of a key besides its monitor."""
        readings = self._counters.get(self._keys.slots[key])
        return msgspec.msgpack.encode(SavedKey(*self._keys.usage(key), readings))

    def to_bytes(self) -> bytes:
        """What belongs to no one key."""
        categories = {c.field: SavedCategory(c.common, c.sample) for c in self._categories}
        # Event numbers only have to keep their order, which the keys' own states see to.
        events = self._keys.events if self._keys.candidates else 0
        return pack("pipeline", SavedPipeline(categories, events, self._keys.candidates))

    def load(self, data: bytes) -> None:
        """Take on what `to_bytes` gave."""
        saved = unpack("pipeline", data, SavedPipeline)
        self._keys.events = max(self._keys.events, saved.events)
        self._keys.candidates = saved.candidates
        for category in self._categories:
            if known := saved.categories.get(category.field):
                category.common, category.sample = known.common, known.sample
        self._follow_categories()

    def _admit(self, batch: Batch, rejects: list[Reject]) -> Iterator[tuple[Batch, Indices]]:
        """Runs of rows whose keys have a monitor, with their slots."""
        table, keys = self._keys, batch.keys or [UNKEYED]
        first, table.events = table.events, table.events + len(batch)
        try:
            slots = table.slots_of(keys)
        except KeyError:
            new = [key for key in dict.fromkeys(keys) if key not in table.slots]
            if len(table.slots) + len(new) > table.limit:
                yield from self._admit_at_limit(batch, first, rejects)
                return
            for key in new:
                self._start(key)
            slots = table.slots_of(keys)
        if batch.keys is None:
            table.count(slots, np.array([table.events - 1]), len(batch))
            slots = np.broadcast_to(slots, len(batch))
        else:
            table.count(slots, np.arange(first, table.events))
        yield batch, slots

    def _admit_at_limit(
        self, batch: Batch, first: int, rejects: list[Reject]
    ) -> Iterator[tuple[Batch, Indices]]:
        """Like `_admit`, a row at a time. A run ends where a key in it may have to make room."""
        table, rows = self._keys, list[int]()
        keys, times = batch.keys or [], batch.times
        detail = f"all {table.limit:,} keys that fit are in use: raise keys.limit"

        def end_run() -> Iterator[tuple[Batch, Indices]]:
            run = batch.take(rows)
            rows.clear()
            yield run, table.slots_of(run.keys or [])

        for row, key in enumerate(keys):
            if key not in table.slots and len(table.slots) < table.limit:
                self._start(key)
            elif key not in table.slots and (candidate := table.turn_away(key, first + row)):
                victims = table.victims(candidate)
                if rows and any(table.used_since(victim, first + rows[0]) for victim in victims):
                    yield from end_run()  # so that their monitors are up to date
                now = -math.inf if times is None else times[row]
                if (evicted := table.choose_victim(victims, now)) is not None:
                    self._start(key, evicted, candidate.events - 1)
            if key in table.slots:
                table.count_one(key, first + row)
                rows.append(row)
            else:
                rejects.append(Reject(int(batch.positions[row]), KEY_LIMIT, detail))
        if rows:
            yield from end_run()

    def _start(self, key: str, evicting: str | None = None, events: int = 0) -> None:
        if evicting is not None:
            self._replacing(evicting)
            self.evicted.append(evicting)
        if saved := (self._waiting and self._waiting(key)) or self._factory.seed.get(key):
            monitor = self._factory.load(saved)
            events += monitor.status.events
        else:
            monitor = self._factory.new(self._features)
        self._add(key, monitor, SavedKey(events, -1, time.time(), {}), evicting)

    def _add(
        self, key: str, monitor: Monitor, saved: SavedKey, evicting: str | None = None
    ) -> None:
        if tuple(monitor.features or ()) != self._features:
            self._preparation.adopt(monitor.features or ())
            self._follow_categories()
        if tuple(monitor.features or ()) != self._features:
            monitor = self._factory.adapt(monitor, self._features)
        usage = saved.events, saved.last_event, saved.last_seen
        self._counters.put(self._keys.add(key, monitor, usage, evicting), saved.counters)

    def _follow_categories(self) -> None:
        if self._categories and self._preparation.features != self._features:
            self._features = self._preparation.features
            for key, monitor in self.monitors.items():
                self._replacing(key)
                self.monitors[key] = self._factory.adapt(monitor, self._features)

    def _score(self, batch: Batch, slots: Indices, frozen: Frozen) -> Scored:
        values, prepared = self._preparation.apply(batch, slots)
        present = set(batch.keys or [UNKEYED]) if frozen else set()
        held = [self.monitors[key] for key in (present if None in frozen else present & frozen)]
        for monitor in held:
            monitor.frozen = True
        scores = self._run_monitors(batch, prepared)
        for monitor in held:
            monitor.frozen = False
        return Scored(scores, batch, values, self._factory.events.keep, self.monitors)

    def _run_monitors(self, batch: Batch, prepared: Floats) -> Scores:
        if batch.keys is None:
            return self.monitors[UNKEYED].process(
                prepared, t=batch.times, positions=batch.positions
            )
        return process_by_key(
            self.monitors, batch.keys, prepared, t=batch.times, positions=batch.positions
        )
