"""Forgetting by a sliding window: a ring of summaries that are merged, and never subtracted."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats, Indices, has_gaps
from streampca.summaries.clock import Clock
from streampca.summaries.missing import summarise
from streampca.summaries.summary import Summary

BUCKETS = 64  # so the window's far edge is never out by more than 1.6% of its size


class Window(Struct, tag="window"):
    """A `Memory` of the last `size` events, or seconds if it has a clock.

    A bucket drops out whole as soon as any of it is too old.
    """

    template: Summary  # an empty one
    size: float
    clock: Clock | None = None
    keep: int = 0  # the fewest rows that are left after a gap in time
    events: int = 0
    buckets: dict[int, Summary] = {}  # a Struct copies this default

    @property
    def summary(self) -> Summary:
        return Summary.total(
            [self.buckets[index] for index in sorted(self.buckets)] or [self.template]
        )

    def learn(self, rows: Floats, times: Floats | None, weights: Floats | None = None) -> None:
        if self.clock is None or times is None:
            steps = np.zeros(len(rows)) if self.clock else np.arange(1.0, len(rows) + 1)
            places, resets = (readings := self._now + steps), []
        else:
            before, readings = self._now, self.clock.read(times)
            places = np.minimum(times, readings)
            resets = np.flatnonzero(np.diff(readings, prepend=before) < 0).tolist()
        self.events += len(rows)
        for start, stop in pairwise(sorted({0, *resets, len(rows)})):
            if start in resets:
                self._slide(float(readings[start]))
            run, now = slice(start, stop), float(readings[stop - 1])
            self._enter(rows[run], places[run], None if weights is None else weights[run], now)
            self._slide(now)

    def add(self, summary: Summary, time: float | None) -> None:
        self.events += summary.count
        if self.clock and time is not None:
            self.clock.set(time)
        self._put(self._index(self._now), summary)
        self._slide(self._now)

    def merge(self, other: Window) -> None:
        shift = 0
        if self.clock and other.clock and other.clock.now is not None:
            self.clock.join(other.clock)
        elif other.events:  # without times, the two windows end together
            self.events = self.events or other.events
            shift = self._index(self._now) - self._index(other._now)
        for index, summary in list(other.buckets.items()):
            self._put(index + shift, summary)
        self._slide(self._now)

    def apply(self, change: Callable[[Summary], Summary]) -> None:
        self.buckets = {index: change(summary) for index, summary in self.buckets.items()}

    def select(self, columns: Indices) -> None:
        self.template = self.template.select(columns)
        self.apply(lambda summary: summary.select(columns))

    @property
    def _width(self) -> float:
        return self.size / BUCKETS if self.clock else math.ceil(self.size / BUCKETS)

    @property
    def _now(self) -> float:
        return (self.clock.now or 0.0) if self.clock else self.events - 1

    def _enter(self, rows: Floats, places: Floats, weights: Floats | None, now: float) -> None:
        """Add rows to their buckets, newest first, and stop at those already too old."""
        indices = np.floor(places / self._width)
        if (indices[1:] < indices[:-1]).any():
            order = np.argsort(indices, kind="stable")
            rows, indices = rows[order], indices[order]
            weights = None if weights is None else weights[order]
        edges = [0, *(np.flatnonzero(indices[1:] != indices[:-1]) + 1).tolist(), len(rows)]
        guide = self.summary if has_gaps(rows) else self.template
        for stop, start in pairwise(reversed(edges)):
            index, part = int(indices[start]), slice(start, stop)
            if self._expired(index, len(rows) - stop, now):
                break
            shares = None if weights is None else weights[part]
            self._put(index, summarise(guide, rows[part], shares))

    def _expired(self, index: int, newer: int, now: float) -> bool:
        return index * self._width <= now - self.size and newer >= self.keep

    def _put(self, index: int, summary: Summary) -> None:
        self.buckets[index] = self.buckets.get(index, self.template) + summary

    def _slide(self, now: float) -> None:
        """Drop the buckets that are too old, but for those that hold the last `keep` rows."""
        buckets, present = self.buckets, self._index(now)
        while buckets and (newest := max(buckets)) > present:  # the clock was set back
            self._put(present, buckets.pop(newest))
        newer = sum([bucket.count for bucket in buckets.values()])
        for index in sorted(buckets):
            newer -= buckets[index].count
            if not self._expired(index, newer, now):
                break
            del buckets[index]

    def _index(self, place: float) -> int:
        return math.floor(place / self._width)
