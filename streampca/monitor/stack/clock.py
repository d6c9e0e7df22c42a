"""Each key's one clock, by which forgetting, incidents, drift and eviction all go."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.columns import Mask, Stage, column

HOUR, DAY = 3600.0, 86_400.0
TICK = 21.6  # seconds that an event without a time counts for, so that 1,000 make six hours
# The most that one gap counts for, unless events are usually that far apart. Nothing is seen
# during a gap, so it can neither end an incident nor show that a change holds steady.
LONGEST_GAP = 900.0


class Reading(NamedTuple):
    """The clock at each row of a piece, as keys x rows."""

    now: Floats  # the latest confirmed time, times the direction
    ticks: Floats  # the seconds that passed at the row
    elapsed: Floats
    time: Floats  # the row's own time, NaN if it is not believed, or else its number
    times: Floats  # with the two that came before the piece, times the direction


class Clock(Stage):
    """A time counts once three events in a row have reached it, so a wild one moves nothing.

    Timers go by `elapsed`, which never goes back, and which a late row leaves as it is.
    """

    latest = column(np.nan, 2)  # the last two times, and the next two, are times the direction
    first = column(np.nan)
    now = column(np.nan)
    direction = column(1.0)  # -1 while the stream runs from new to old
    time = column(np.nan)  # the latest time that was believed
    elapsed = column(0.0)
    step = column(0.0)  # the usual seconds between events
    events = column(0, dtype=np.int64)

    def read(self, slots: Indices, times: Floats) -> Reading:
        signed: Floats = times * self.direction[slots, None]
        recent: Floats = np.concatenate((self.latest[slots], signed), axis=1)
        earlier: Floats = np.minimum(recent[:, :-2], recent[:, 1:-1])
        confirmed: Floats = np.minimum(earlier, signed)
        now = np.fmax.accumulate(np.concatenate((self.now[slots, None], confirmed), axis=1), axis=1)
        before, now = now[:, :-1], now[:, 1:]
        gap = np.maximum(4 * self.step[slots, None], LONGEST_GAP)
        first = np.fmin(self.first[slots], np.fmin.reduce(now, axis=1))
        running = (now > first[:, None]) & (times == times)
        ticks = np.where(running, np.fmin(now - before, gap), TICK)
        elapsed = np.concatenate((self.elapsed[slots, None], ticks), axis=1).cumsum(axis=1)[:, 1:]
        shown = np.where(np.abs(signed - now) > 4 * gap, np.nan, times)
        if np.isnan(times[0, 0]):  # a batch has times for all of its rows, or for none
            shown = self.events[slots, None] + np.arange(times.shape[1], dtype=np.float64)
        return Reading(now, ticks, elapsed, shown, recent)

    def advance(self, slots: Indices, reading: Reading, counts: Indices) -> None:
        """Move past the first `counts` rows of each key."""
        keys, last = np.arange(len(slots)), counts - 1
        now = self.now[slots] = reading.now[keys, last]
        first = np.fmin(self.first[slots], np.fmin.reduce(reading.now, axis=1))
        self.first[slots] = np.where(now == now, first, np.nan)
        self.latest[slots, 0] = reading.times[keys, counts]
        self.latest[slots, 1] = reading.times[keys, counts + 1]
        self.elapsed[slots] = reading.elapsed[keys, last]
        self.events[slots] += counts
        if not np.isnan(reading.times[0, -1]):
            direction = self.direction[slots]
            own = reading.time[keys, last] * direction
            self.time[slots] = np.fmax(own, now) * direction

    def learn(self, slots: Indices, times: Floats, seconds: Floats) -> Floats:
        """Take in a block that lasted these seconds, and follow its times if it fell behind.

        That happens in a newest-first export, in a replay, and after several wild times in a row.
        Returns the seconds that each block really lasted.
        """
        third = max(times.shape[1] // 3, 1)
        early, late = (
            np.sort(part)[:, third // 2] for part in (times[:, :third], times[:, -third:])
        )
        behind = (seconds == 0) | ~self.is_running(slots)
        behind &= (np.abs(late - early) > 0) & (third >= 5)
        if behind.any():
            lost, direction = slots[behind], np.sign(late - early)[behind]
            self.direction[lost], self.latest[lost], self.first[lost] = direction, np.nan, -np.inf
            self.time[lost], self.now[lost] = late[behind], late[behind] * direction
            missed = np.where(behind, np.minimum(1.5 * np.abs(late - early), DAY), 0.0)
            self.elapsed[slots] += missed
            seconds = np.where(behind, missed, seconds)
        step, usual = seconds / times.shape[1], self.step[slots]
        self.step[slots] = np.where(usual > 0, np.sqrt(usual * np.maximum(step, usual / 16)), step)
        return seconds

    def is_running(self, slots: Indices | int) -> Mask:
        """Whether each key has times, and they have moved."""
        running: Mask = self.now[slots] > self.first[slots]
        return running
