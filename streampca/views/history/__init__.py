"""What the views remember: each key's scores, thinned, and the records of incidents and drift."""

import math
import threading
import time
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from streampca.inputs import Floats
from streampca.records import DriftRecord, IncidentRecord
from streampca.views.history.journal import Journal
from streampca.views.history.pending import PendingScores, ScoredRows
from streampca.views.history.recording import Counts, Recording
from streampca.views.history.rows import RowNumbers
from streampca.views.history.track import Indices, Track

MAX_KEYS = 2**15  # later keys are scored but not drawn; slots fit the 16 bits of a radix sort
HORIZON = 2 * 3600.0  # seconds: enough to see how an incident began when its alert is read
DELAY = 1.0  # seconds for which small batches are gathered, unless somebody reads
MAX_RECORDS = 5000  # incidents that a worker keeps, and as many periods of drift
ROW_BUDGET = 2**20  # values that the keys share for their samples of whole rows
RATIO_RANGE = (1e-3, 1e30)  # score / limit, held to what a log axis and a float32 can show

# head: the next free position in a key's tracks, from 0 to 1. step: how far one event moves it.
# seen, turned: when the key last had an event, and when its tracks were last full.
# first, last: its earliest and latest event times. rows, scored, anomalies: its counts.
_FIELDS = "head", "step", "seen", "turned", "first", "last", "rows", "scored", "anomalies"
_CURSOR = np.dtype([(name, "f8") for name in _FIELDS])

type Flags = NDArray[np.bool_]


class History:
    """Scores by key, thinned so that memory depends on neither uptime nor rate.

    Each key has a fixed number of cells. When they are full, neighbours merge and keep the higher
    score, so no spike is lost. Once half of them last `horizon` seconds of uptime, the older half
    is dropped instead; `math.inf` keeps everything. Cells are filled by count and not by event
    time, so that no timestamp can disturb them. Any thread may call any method.
    """

    def __init__(self, horizon: float = HORIZON) -> None:
        self.journal = Journal(MAX_RECORDS if horizon < math.inf else math.inf)
        self.row_numbers: RowNumbers | None = None  # made for events without times
        self._horizon = horizon
        self._lock = threading.Lock()
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._cursors = np.zeros(0, _CURSOR)
        self._points, self._sample = _points(), _sample(features=1)
        self._pending, self._due = PendingScores(), 0.0
        self._rows = self._scored = self._anomalies = 0
        self._random = np.random.default_rng(0)

    def record(
        self,
        scores: ScoredRows,
        keys: Sequence[str] | None = None,
        times: Floats | None = None,
        positions: NDArray[np.int64] | None = None,
    ) -> None:
        """Add a scored batch, all keys at once.

        Without `times`, events are shown by row number, which is their position plus one. The
        arrays are read a little later, so they must not be reused for the next batch.
        """
        with self._lock:
            if times is None:
                self.row_numbers = self.row_numbers or RowNumbers()
                times = 1.0 + (
                    self._rows + np.arange(len(scores)) if positions is None else positions
                )
            if len(scores.features) != self._sample.cells.dtype["values"].shape[0]:
                self._catch_up()
                self._sample = _sample(len(scores.features))
                self._sample.grow(len(self._cursors))
            self._rows += len(scores)
            self._pending.add(scores, keys, times)
            if self._pending.full or time.monotonic() >= self._due:
                self._catch_up()

    def add(self, records: Iterable[IncidentRecord | DriftRecord]) -> None:
        for record in records:
            self.journal.add(record)

    def forget(self, key: str) -> None:
        """Give up the room of a key that has left. Its incidents and drift stay."""
        with self._lock:
            self._catch_up()
            if (slot := self._slots.pop(key, None)) is not None:
                self._free.append(slot)
                self._points.clear(slot)
                self._sample.clear(slot)

    def counts(self) -> Counts:
        """Of all keys, the forgotten ones too."""
        with self._lock:
            self._catch_up()
            return Counts(self._rows, self._scored, self._anomalies)

    def read(self, key: str) -> Recording | None:
        """A copy of what is known about one key, or None before its first event."""
        with self._lock:
            self._catch_up()
            if (slot := self._slots.get(key)) is None:
                return None
            *_, first, last, rows, scored, anomalies = self._cursors[slot].item()
            counts = Counts(int(rows), int(scored), int(anomalies))
            return Recording(self._points.read(slot), self._sample.read(slot), first, last, counts)

    def _catch_up(self) -> None:
        pending, self._pending = self._pending, PendingScores()
        if not len(pending):
            return
        self._due = time.monotonic() + DELAY
        slots = self._look_up(pending.keys, len(pending))
        times, score, limit, anomaly = map(pending.column, ("time", "score", "limit", "anomaly"))
        scored = limit > 0  # there is no limit in warm-up
        self._scored += int(np.count_nonzero(scored))
        self._anomalies += int(np.count_nonzero(anomaly))
        kept = np.flatnonzero(slots >= 0)
        self._count(slots[kept], times[kept], scored[kept], anomaly[kept])
        if self.row_numbers:
            self.row_numbers.add(pending.keys, times)
        if not len(rows := kept[scored[kept]]):
            return
        slots = slots[rows]
        positions = self._advance(slots)
        self._draw(slots, positions, times[rows], score[rows] / limit[rows])
        at = self._sample.locate(slots, positions)  # a random rank makes the survivor a fair draw
        if len(won := self._sample.offer(at, 1 - self._random.random(len(at), np.float32))):
            self._sample.flat("values")[at[won]] = pending.values(rows[won])
            self._sample.flat("anomaly")[at[won]] = anomaly[rows[won]]

    def _look_up(self, keys: Sequence[str], count: int) -> Indices:
        """Each row's slot, or -1 past the cap on keys."""
        if not keys:
            return np.full(count, self._slot(""))
        slots = np.fromiter(map(self._slots.get, keys, repeat(-1)), np.intp, count)
        for row in np.flatnonzero(slots < 0).tolist():
            slots[row] = self._slot(keys[row])
        return slots

    def _slot(self, key: str) -> int:
        if key not in self._slots and len(self._slots) < MAX_KEYS:
            if not self._free:
                self._grow()
            slot = self._slots[key] = self._free.pop()
            now = time.monotonic()
            self._cursors[slot] = 0, 1 / self._points.width, now, now, math.inf, -math.inf, 0, 0, 0
        return self._slots.get(key, -1)

    def _grow(self) -> None:
        old = len(self._cursors)
        new = max(2 * old, 1)
        self._cursors = np.append(self._cursors, np.zeros(new - old, _CURSOR))
        self._free.extend(reversed(range(old, new)))
        for track in (self._points, self._sample):
            track.grow(new)

    def _count(self, slots: Indices, times: Floats, scored: Flags, anomaly: Flags) -> None:
        np.minimum.at(self._cursors["first"], slots, times)
        np.maximum.at(self._cursors["last"], slots, times)
        for name, own in (
            ("rows", slots),
            ("scored", slots[scored]),
            ("anomalies", slots[anomaly]),
        ):
            self._cursors[name] += np.bincount(own, minlength=len(self._cursors))

    def _draw(self, slots: Indices, positions: Floats, times: Floats, ratios: Floats) -> None:
        points, ratios = self._points, ratios.clip(*RATIO_RANGE)
        at = points.locate(slots, positions)
        np.add.at(points.flat("events"), at, np.uint32(1))
        np.add.at(points.flat("log_ratios"), at, np.log(ratios))
        won = points.offer(at, ratios.astype(np.float32))
        points.flat("time")[at[won]] = times[won]

    def _advance(self, slots: Indices) -> Floats:
        """Give each event the next position of its key, after making room for them all."""
        order = np.argsort(slots.astype(np.uint16), kind="stable")
        ordered = slots[order]
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        present, counts = ordered[starts], np.append(starts[1:], len(slots)) - starts
        head, step, seen = (self._cursors[name] for name in ("head", "step", "seen"))
        now = time.monotonic()
        while len(full := present[head[present] + counts * step[present] > 1]):
            self._make_room(full, now)
        earlier = np.arange(len(slots)) - np.repeat(starts, counts)
        positions = np.empty(len(slots))
        positions[order] = head[ordered] + earlier * step[ordered]
        # Waiting moves the head too, or a stream that slowed down would stay in one wide cell.
        waited = (now - seen[present]) / (4 * self._horizon)
        head[present] += np.maximum(
            counts * step[present], np.minimum(waited, 1 / self._points.width)
        )
        seen[present] = now
        return positions

    def _make_room(self, slots: Indices, now: float) -> None:
        cursors = self._cursors
        lasting = now - cursors["turned"][slots] >= self._horizon
        lasting &= cursors["head"][slots] > 0.75  # else one large batch would push out the rest
        for track in (self._points, self._sample):
            track.slide(slots[lasting])
            track.squeeze(slots[~lasting])
        cursors["head"][slots[lasting]] -= 0.5
        cursors["head"][slots[~lasting]] /= 2
        cursors["step"][slots[~lasting]] /= 2
        cursors["turned"][slots] = now


def _points() -> Track:
    """The score line, at about a point a pixel."""
    fields = [("time", "f8"), ("log_ratios", "f8"), ("events", "u4")]
    return Track(fields, budget=2**19, most=1024, fewest=64, sums=("log_ratios", "events"))


def _sample(features: int) -> Track:
    """Whole rows, for the scatter."""
    fields = [("values", "f8", (features,)), ("anomaly", "?")]
    return Track(fields, budget=ROW_BUDGET // features, most=512, fewest=2)
