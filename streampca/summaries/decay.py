"""Forgetting by a half-life: a row's weight halves with each half-life that follows it."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats, Indices
from streampca.summaries.clock import Clock
from streampca.summaries.missing import summarise
from streampca.summaries.summary import Summary

LEAP = 5  # a gap of more half-lives would leave under 3% of the weight, so it must be confirmed


class Decay(Struct, tag="decay"):
    """A `Memory` with a half-life in events, or in seconds if it has a clock."""

    summary: Summary
    half_life: float = math.inf
    clock: Clock | None = None
    keep: float = 0  # the least weight that is left after a gap in time

    @property
    def template(self) -> Summary:
        return self.summary

    def learn(self, rows: Floats, times: Floats | None, weights: Floats | None = None) -> None:
        if self.clock is None or times is None:
            if self.half_life < math.inf:
                weights = self._faded(np.arange(len(rows) - 1, -1, -1.0), weights)
            self.add(summarise(self.summary, rows, weights), None)
            return
        before = times[0] if self.clock.now is None else self.clock.now
        readings = self.clock.read(times)
        steps = np.diff(readings, prepend=before)
        leaps = np.flatnonzero((steps > self.clock.leap) | (steps < 0))
        for start, stop in pairwise(sorted({0, *leaps.tolist(), len(rows)})):
            now, run = readings[stop - 1], slice(start, stop)
            ages = now - np.minimum(times[run], readings[run])
            faded = self._faded(ages, None if weights is None else weights[run])
            self._age(steps[start])
            aged = self.summary.aged(2 ** float((readings[start] - now) / self.half_life))
            self.summary = aged + summarise(aged, rows[run], faded)

    def add(self, summary: Summary, time: float | None) -> None:
        if self.clock is None:
            self.summary = self.summary.aged(2 ** (-summary.count / self.half_life))
        elif time is not None:
            self._age(self.clock.set(time))
        self.summary += summary

    def merge(self, other: Decay) -> None:
        theirs = other.summary
        if self.clock and other.clock and other.clock.now is not None:
            now, step = self.clock.join(other.clock)
            self.summary = self.summary.aged(2 ** (-step / self.half_life))
            theirs = theirs.aged(2 ** ((other.clock.now - now) / self.half_life))
        self.summary += theirs

    def apply(self, change: Callable[[Summary], Summary]) -> None:
        self.summary = change(self.summary)

    def select(self, columns: Indices) -> None:
        self.summary = self.summary.select(columns)

    def _faded(self, ages: Floats, weights: Floats | None) -> Floats:
        faded = np.exp2(ages / -self.half_life)
        return faded if weights is None else faded * weights

    def _age(self, seconds: float) -> None:
        factor = 2 ** (-max(float(seconds), 0.0) / self.half_life)
        if seconds > LEAP * self.half_life:
            factor = max(factor, self.keep / max(self.summary.weight, self.keep, 1e-300))
        self.summary = self.summary.aged(factor)
