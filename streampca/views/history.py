"""A bounded record of each key's scores, for the live page and for reports."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from streampca.views.backlog import Backlog
from streampca.views.recording import Recording, severity
from streampca.views.track import Indices, Track

if TYPE_CHECKING:
    from streampca.monitor import DriftChange, Scores

MAX_KEYS = 2**15  # later keys are scored but not drawn; slots fit the 16 bits of a radix sort
HORIZON = 2 * 3600.0  # seconds: enough to see how an incident began when its alert is read
DELAY = 1.0  # seconds for which small batches are gathered, unless somebody reads
CHANGES = 16  # drift changes kept for a key
ROW_BUDGET = 2**20  # values that the keys share for whole rows, in the sample and in the anomalies
RATIO_RANGE = (1e-3, 1e30)  # score / limit, held to what a log axis and a float32 can show

# head: the next free position in a key's tracks, from 0 to 1. step: how far one event moves it.
# seen, turned: when the key last had an event, and when its tracks were last full.
_CURSOR = np.dtype([("head", "f8"), ("step", "f8"), ("seen", "f8"), ("turned", "f8")])


class History:
    """Scores by key, thinned so that memory depends on neither uptime nor rate.

    Each key has a fixed number of cells. When they are full, neighbours merge and keep the higher
    score, so no spike is lost. Once half of them last `horizon` seconds of uptime, the older half
    is dropped instead; `math.inf` keeps everything. Cells are filled by count and not by event
    time, so that no timestamp can disturb them. Any thread may call any method.
    """

    def __init__(self, horizon: float = HORIZON) -> None:
        self._horizon = horizon
        self._lock = threading.Lock()
        self._slots: dict[str, int] = {}
        self._free: list[int] = []
        self._cursors = np.zeros(0, _CURSOR)
        self._changes: dict[str, deque[tuple[float, DriftChange]]] = {}
        self._tracks: tuple[Track, ...] = ()  # made for the first batch, which gives the width
        self._backlog, self._due = Backlog(), 0.0
        self._events = 0
        self._timed = False
        self._random = np.random.default_rng(0)

    def record(
        self,
        scores: Scores,
        keys: Sequence[str] | None = None,
        times: NDArray[np.float64] | None = None,
    ) -> None:
        """Add a scored batch, all keys at once. Without `times`, events are shown by number.

        The arrays are read a little later, so they must not be reused for the next batch.
        """
        with self._lock:
            self._timed = times is not None
            if times is None:
                times = self._events + np.arange(1.0, len(scores) + 1)
            self._events += len(scores)
            self._backlog.add(scores, keys, times)
            if self._backlog.full or time.monotonic() >= self._due:
                self._catch_up()

    def forget(self, key: str) -> None:
        """Give up the room of a key that has left."""
        with self._lock:
            self._catch_up()
            self._changes.pop(key, None)
            if (slot := self._slots.pop(key, None)) is not None:
                self._free.append(slot)
                for track in self._tracks:
                    track.clear(slot)

    def read(self, key: str) -> Recording | None:
        """A copy of what is known about one key, or None before its first score."""
        with self._lock:
            self._catch_up()
            if (slot := self._slots.get(key)) is None:
                return None
            points, sample, anomalies = (track.read(slot) for track in self._tracks)
            changes = tuple(self._changes.get(key, ()))
        return Recording(points, sample, anomalies, changes, self._timed) if len(points) else None

    def severities(self) -> dict[str, float]:
        """How anomalous each key's history is, for ranking them."""
        with self._lock:
            self._catch_up()
            slots, tracks = self._slots.copy(), self._tracks
        # Unlocked, so that the worker does not wait: a batch that lands now only moves a rank.
        found = severity(tracks[0].cells).tolist() if slots else []
        return {key: found[slot] for key, slot in slots.items()}

    def _catch_up(self) -> None:
        backlog, self._backlog = self._backlog, Backlog()
        if not len(backlog):
            return
        self._due = time.monotonic() + DELAY
        self._tracks = self._tracks or _tracks(backlog.width)
        slots, times = self._look_up(backlog.keys, len(backlog)), backlog.column("time")
        self._enter(backlog, times, slots)
        for row, change in backlog.changes():
            if slots[row] >= 0:
                key = backlog.keys[row] if backlog.keys else ""
                kept = self._changes.setdefault(key, deque(maxlen=CHANGES))
                kept.append((float(times[row]), change))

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
            self._cursors[slot] = 0, 1 / self._tracks[0].width, now, now
        return self._slots.get(key, -1)

    def _grow(self) -> None:
        old = len(self._cursors)
        new = max(2 * old, 1)
        self._cursors = np.append(self._cursors, np.zeros(new - old, _CURSOR))
        self._free.extend(reversed(range(old, new)))
        for track in self._tracks:
            track.grow(new)

    def _enter(self, backlog: Backlog, times: NDArray[np.float64], slots: Indices) -> None:
        points, sample, anomalies = self._tracks
        score, limit, anomaly = map(backlog.column, ("score", "limit", "anomaly"))
        rows = np.flatnonzero((slots >= 0) & (limit > 0))  # there is no limit in warm-up
        if not len(rows):
            return
        slots, flagged = slots[rows], np.flatnonzero(anomaly[rows])
        positions = self._advance(slots)
        ratios = (score[rows] / limit[rows]).clip(*RATIO_RANGE)
        ranks = ratios.astype(np.float32)

        at = points.locate(slots, positions)
        np.add.at(points.flat("events"), at, np.uint32(1))
        np.add.at(points.flat("anomalies"), at[flagged], np.uint32(1))
        np.add.at(points.flat("log_ratios"), at, np.log(ratios))
        won = points.offer(at, ranks)
        points.flat("time")[at[won]] = times[rows[won]]
        points.flat("limit")[at[won]] = limit[rows[won]].clip(max=RATIO_RANGE[1])

        at = sample.locate(slots, positions)  # a random rank makes the survivor a fair draw
        if len(won := sample.offer(at, 1 - self._random.random(len(at), np.float32))):
            sample.flat("values")[at[won]] = backlog.values(rows[won])
            sample.flat("anomaly")[at[won]] = anomaly[rows[won]]

        at = anomalies.locate(slots[flagged], positions[flagged])
        if len(won := anomalies.offer(at, ranks[flagged])):
            at, worst = at[won], rows[flagged[won]]
            anomalies.flat("time")[at] = times[worst]
            anomalies.flat("values")[at] = backlog.values(worst)
            anomalies.flat("blame")[at] = backlog.blame(worst)

    def _advance(self, slots: Indices) -> NDArray[np.float64]:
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
            counts * step[present], np.minimum(waited, 1 / self._tracks[0].width)
        )
        seen[present] = now
        return positions

    def _make_room(self, slots: Indices, now: float) -> None:
        cursors = self._cursors
        lasting = now - cursors["turned"][slots] >= self._horizon
        lasting &= cursors["head"][slots] > 0.75  # else one large batch would push out the rest
        for track in self._tracks:
            track.slide(slots[lasting])
            track.squeeze(slots[~lasting])
        cursors["head"][slots[lasting]] -= 0.5
        cursors["head"][slots[~lasting]] /= 2
        cursors["step"][slots[~lasting]] /= 2
        cursors["turned"][slots] = now


def _tracks(features: int) -> tuple[Track, Track, Track]:
    """The score line, a sample of rows for the scatter, and the worst anomaly of each stretch."""
    sums = [("log_ratios", "f8"), ("events", "u4"), ("anomalies", "u4")]
    values, rows = ("values", "f8", (features,)), ROW_BUDGET // features
    return (
        Track(
            [("time", "f8"), *sums, ("limit", "f4")],
            budget=2**19,
            most=1024,  # about a point a pixel
            fewest=64,
            sums=tuple(name for name, _ in sums),
        ),
        Track([values, ("anomaly", "?")], budget=rows, most=512, fewest=2),
        Track([values, ("time", "f8"), ("blame", "O")], min(rows, 2**14), most=64, fewest=2),
    )
