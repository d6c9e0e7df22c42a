"""Noticing that a key has stopped sending, and that it is back."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats
from streampca.state.checkpoint import Presence

# A pause that a key has made twice, such as an hourly report or a closed night, is usual for it.
MARGIN = 2.0  # times the length of that pause
REMEMBERED = 8 * 86_400.0  # seconds, so that a weekly pause counts as recurring
RESET_AFTER = 86_400.0  # seconds by which a whole batch may lie before the clock

_FIELDS = Presence.__struct_fields__
_ROW = np.dtype([(name, bool if name == "away" else float) for name in _FIELDS])
_NEW = Presence(0.0, math.nan, 0.0, 0.0, -math.inf, False)


class Silence(NamedTuple):
    """A time in which a key sent nothing, on its partition's clock."""

    key: str
    start: float
    noticed: float
    end: float | None = None


class SilenceDetector:
    """The presence of one partition's keys, as columns.

    Silence is measured on the partition's clock: the latest event time that the next event does not
    contradict. So a key whose own clock is wrong is judged like any other, and a backlog shows the
    same silences as the live stream did. When all keys stop, the wall clock takes over.
    """

    def __init__(self, shortest: float) -> None:
        self.clock = -math.inf
        self._shortest = shortest
        self._slots: dict[str, int] = {}
        self._keys: list[str] = []
        self._table = np.zeros(16, _ROW)
        self._watching_since = time.time()

    def add(self, key: str, presence: Presence = _NEW) -> None:
        slot = self._slots.setdefault(key, len(self._keys))
        self._keys[slot : slot + 1] = [key]
        if slot == len(self._table):
            self._table = np.resize(self._table, 2 * slot)
        self._table[slot] = tuple(getattr(presence, name) for name in _FIELDS)

    def remove(self, key: str) -> None:
        """The last key moves into the slot that this one leaves."""
        if (slot := self._slots.pop(key, None)) is not None and (last := self._keys.pop()) != key:
            self._keys[slot], self._slots[last] = last, slot
            self._table[slot] = self._table[len(self._keys)]

    def presence(self, key: str) -> Presence:
        return Presence(*self._table[self._slots[key]].item()) if key in self._slots else _NEW

    def observe(self, keys: Sequence[str], times: Floats) -> dict[int, Silence]:
        """Take in events, of one key if only one is given. Returns the silences that rows end."""
        try:
            slots = np.fromiter(map(self._slots.__getitem__, keys), np.intp, len(keys))
        except KeyError:
            for key in set(keys).difference(self._slots):
                self.add(key)
            return self.observe(keys, times)
        now, table = time.time(), self._table
        clocks, order = self._advance(times, now), np.arange(len(times))
        if len(slots) > 1:
            order = slots.astype(np.min_scalar_type(len(table))).argsort(kind="stable")
            slots, clocks = slots[order], clocks[order]
        slots = np.broadcast_to(slots, len(clocks))
        firsts = np.flatnonzero(np.diff(slots, prepend=-1))  # of each key's events
        present = slots[firsts]
        before = np.roll(clocks, 1)
        before[firsts] = table["clock"][present]
        long = clocks - before > self._shortest
        unexplained = long & (clocks - before > table["patience"][slots])
        unexplained[firsts] |= table["away"][present]

        rows = np.flatnonzero(unexplained)
        pauses = zip(*(each[rows].tolist() for each in (order, slots, before, clocks)), strict=True)
        ended = {row: silence for row, *pause in pauses if (silence := self._end_pause(*pause))}
        table["paused_at"][slots[long]] = clocks[long]
        table["clock"][present] = np.maximum.reduceat(clocks, firsts)
        table["last_seen"][present] = now
        return ended

    def sweep(self, caught_up: bool) -> list[Silence]:
        """The silences that have become clear. Only a reader that is caught up trusts the wall."""
        table = self._table[: len(self._keys)]
        table["patience"][table["clock"] - table["paused_at"] > REMEMBERED] = 0.0
        quiet = self.clock - table["clock"]
        if caught_up:
            heard = np.maximum(table["last_seen"], self._watching_since)
            quiet = np.maximum(quiet, time.time() - heard)
        overdue = (quiet > np.maximum(table["patience"], self._shortest)) & ~table["away"]
        table["away"] |= overdue
        slots = np.flatnonzero(overdue).tolist()
        return [self._silence(slot, table["clock"][slot]) for slot in slots]

    def _advance(self, times: Floats, now: float) -> Floats:
        """The partition's clock at each of these events."""
        if times.max() < self.clock - RESET_AFTER:  # wrong times have carried it away
            self.clock = float(times.max())
            np.minimum(self._table["clock"], self.clock, out=self._table["clock"])
        plausible = times[-1] < now + self._shortest or self.clock == -math.inf
        following = np.append(times[1:], times[-1] if plausible else self.clock)
        believed = np.where(times - following > self._shortest, following, times)
        clocks = np.maximum.accumulate(np.maximum(believed, self.clock))
        self.clock = float(clocks[-1])
        return clocks

    def _end_pause(self, slot: int, start: float, end: float) -> Silence | None:
        """Learn from a pause. It was a silence unless an earlier one explains it."""
        row = self._table[slot]
        if not row["away"] and end - start <= row["patience"]:
            return None
        silence = self._silence(slot, start)._replace(end=end)
        if start - row["paused_at"] < REMEMBERED:
            row["patience"] = max(row["patience"], MARGIN * min(end - start, row["pause"]))
        row["pause"], row["paused_at"], row["away"] = end - start, end, False
        return silence

    def _silence(self, slot: int, start: float) -> Silence:
        patience = max(self._table["patience"][slot], self._shortest)
        return Silence(self._keys[slot], float(start), float(start + patience))
