"""When a row opens and when it closes. A row is one key's samples in one step of time.

Each key goes by its own samples' times, so a host whose clock is wrong is joined like any other.
"""

import math
import statistics
import time
from bisect import insort
from itertools import count
from typing import NamedTuple

from msgspec import Struct

LATE = -1  # in place of the number of a row that has closed

MAX_KEYS = 200_000  # past this, the longest silent are forgotten
_STRAYS = 8  # open rows that a key may have beyond those that lateness calls for
_RANGES = 4  # of closed steps, for each key
_SHORTEST_ROUND = 32  # rows


class Timeline(Struct):
    """One key's steps."""

    previous: int  # the step that opened last
    open: dict[int, int] = {}  # each row's number by its step, in the order of opening
    # Ranges, and not one high-water mark: after a wild time, the true ones must not count as late.
    closed: list[tuple[int, int]] = []
    last_closed: int = 0
    run: int = -1  # numbers an unbroken series of rows, within which values hold
    heard: int | None = None  # the stream's clock when it last opened a row; None in this round


class Closed(NamedTuple):
    number: int
    key: str
    start: float  # of its step
    run: int
    moment: int  # the place in the batch of the sample that closed it


class Steps:
    """Opens and closes rows. `closed` and `ended` gather what the caller has yet to take."""

    def __init__(self, every: float, lateness: float, horizon: float) -> None:
        self.every = every
        self.timelines: dict[str, Timeline] = {}
        self.numbers = 0  # given to rows so far. A run has the number of its first row
        self.round: list[int] = []  # the steps of the rows that opened since the last round
        self.round_length = _SHORTEST_ROUND
        self.closed: list[Closed] = []
        self.ended: list[int] = []  # runs
        self._patience = every + lateness  # seconds
        self._window = 1 + math.ceil(lateness / every)  # steps
        self._horizon = math.ceil(horizon / every)
        self._opened: dict[int, tuple[float, str, int]] = {}  # by row: when, its key and step

    def row(self, key: str, step: int, moment: int) -> int:
        """The number of the row for a sample, or LATE. Opening a row may close others."""
        if (line := self.timelines.get(key)) is None:
            line = self.timelines[key] = Timeline(step)
        elif (number := line.open.get(step)) is not None:
            return number
        for first, last in line.closed:
            if first <= step <= last:
                return LATE

        # A jump ahead counts only once the next row confirms it.
        due = min(step, line.previous + 1) - self._window
        for old in sorted([old for old in line.open if old <= due]):
            self._close(key, line, old, moment)
        if len(line.open) >= self._window + _STRAYS:
            self._close(key, line, next(iter(line.open)), moment)
        number = line.open[step] = self.numbers
        line.previous, line.heard = step, None
        self.numbers += 1
        self._opened[number] = time.monotonic(), key, step
        self.round.append(step)
        if len(self.round) >= self.round_length:
            self._end_round(moment)
        return number

    def close_all(self) -> None:
        for key, line in self.timelines.items():
            self._close_key(key, line, 0)

    def close_overdue(self) -> None:
        """Close the rows that have waited for their step and its lateness, by the wall clock."""
        deadline, overdue = time.monotonic() - self._patience, []
        for opened, key, step in self._opened.values():
            if opened > deadline:
                break
            overdue.append((step, key))
        for step, key in sorted(overdue):
            self._close(key, self.timelines[key], step, 0)

    def resume(self, timelines: dict[str, Timeline], every: float) -> None:
        """Go on from timelines whose steps were `every` long."""
        self.timelines, now = timelines, time.monotonic()
        for key, line in timelines.items():
            self._opened |= {number: (now, key, step) for step, number in line.open.items()}
        if every == self.every:
            return
        ratio, self.every, wanted = every / self.every, every, self.every
        self.close_all()
        self.every, self.round = wanted, []
        for line in timelines.values():
            line.closed = [(int(a * ratio), math.ceil((b + 1) * ratio) - 1) for a, b in line.closed]
            line.previous = line.last_closed = math.ceil((line.last_closed + 1) * ratio) - 1
            line.heard = None

    def _close(self, key: str, line: Timeline, step: int, moment: int) -> None:
        number = line.open.pop(step)
        del self._opened[number]
        if line.run < 0 or not 0 < step - line.last_closed <= self._horizon:
            self.ended.append(line.run)
            line.run = number
        line.last_closed = step
        self.closed.append(Closed(number, key, step * self.every, line.run, moment))

        ranges = line.closed
        for place, (first, last) in enumerate(ranges):
            if first - self._window <= step <= last + self._window:
                ranges[place] = min(first, step), max(last, step)
                return
        insort(ranges, (step, step))
        if len(ranges) > _RANGES:
            _, left = min(zip((ranges[i + 1][0] - ranges[i][1] for i in range(_RANGES)), count()))
            ranges[left : left + 2] = [(ranges[left][0], max(ranges[left][1], ranges[left + 1][1]))]

    def _close_key(self, key: str, line: Timeline, moment: int) -> None:
        for step in sorted(line.open):
            self._close(key, line, step, moment)

    def _end_round(self, moment: int) -> None:
        """Close the rows of keys that have fallen silent while the stream went on.

        A round has about one row for each key, so a few wrong clocks do not move its median.
        """
        clock, active = statistics.median_low(self.round), 0
        for key, line in self.timelines.items():
            if line.heard is None:
                line.heard = clock
            elif line.open and clock - line.heard > self._horizon + self._window:
                self._close_key(key, line, moment)
            active += bool(line.open)
        if (excess := len(self.timelines) - MAX_KEYS) > 0:
            for key in sorted(self.timelines, key=lambda k: self.timelines[k].heard or 0)[:excess]:
                self._close_key(key, line := self.timelines.pop(key), moment)
                self.ended.append(line.run)
        # Silent keys lengthen a round a little too, so that looking at them all stays cheap.
        length = max(_SHORTEST_ROUND, active, len(self.timelines) // 8)
        self.round, self.round_length = [], length
