"""Which keys have a monitor, when there are more keys than the limit.

Keys that fit stay, and the rest are turned away. A key that keeps coming back takes the place of
one that has stopped, much as in TinyLFU (Einziger, Friedman and Manes, 2017). A one-off key never
comes back, so a flood of them displaces nothing and is itself displaced.
"""

import time
import zlib
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from streampca.inputs import Indices
from streampca.monitor import Monitor

UNKEYED = ""  # the key of a stream that has none
KEY_LIMIT = "key_limit"  # the reason given for an event whose key finds no room

MAX_CANDIDATES = 32_768  # keys that were turned away and are remembered
PERSISTENT = 64  # events after which a candidate's word is taken for what time it is
_LAST_TRY = 256  # events after which a candidate's count starts again: more than a warm-up

_USAGE = np.dtype([("events", "i8"), ("last_event", "i8"), ("last_seen", "f8")])

type Usage = tuple[int, int, float]


class Candidate(NamedTuple):
    """What a key has sent while it was being turned away."""

    first: int  # the number of its first event
    events: int


class Victims(NamedTuple):
    stopped: str | None  # the least used key, if it had fewer events in all than the candidate
    quiet: str | None  # the longest unused key, if it may be idle


class KeyTable:
    """Gives each key a slot. Events are numbered, so that batch sizes change no decision."""

    def __init__(self, limit: int, idle: float) -> None:
        self.limit = limit
        self.monitors: dict[str, Monitor] = {}
        self.slots: dict[str, int] = {}
        self.events = 0  # so far, whether admitted or not
        # By a hash of the key: the number of its first event, and how many it has sent since.
        self.candidates: dict[int, tuple[int, int]] = {}
        self._idle = idle
        self._keys: list[str] = []  # by slot
        self._usage = np.zeros(0, _USAGE)  # likewise

    def add(self, key: str, monitor: Monitor, usage: Usage, replacing: str | None = None) -> int:
        """Add a key or renew it, and return its slot."""
        if replacing is not None:
            del self.monitors[replacing]
            self.slots[key] = self.slots.pop(replacing)
            self.candidates.pop(_hash(key), None)
        slot = self.slots.setdefault(key, len(self._keys))
        self._keys[slot : slot + 1] = [key]
        if slot == len(self._usage):
            self._usage = np.resize(self._usage, 2 * slot + 1)
        self.monitors[key], self._usage[slot] = monitor, usage
        return slot

    def usage(self, key: str) -> Usage:
        return cast(Usage, self._usage.item(self.slots[key]))

    def slots_of(self, keys: Sequence[str]) -> Indices:
        """Raises a KeyError if one of them has no slot."""
        return np.fromiter(map(self.slots.__getitem__, keys), np.intp, len(keys))

    def count(self, slots: Indices, numbers: Indices, each: int = 1) -> None:
        """Note the events with these numbers, or runs of `each` events that end with them."""
        np.add.at(self._usage["events"], slots, each)
        np.maximum.at(self._usage["last_event"], slots, numbers)
        self._usage["last_seen"][slots] = time.time()

    def count_one(self, key: str, number: int) -> None:
        slot = self.slots[key]
        self._usage[slot] = self._usage.item(slot)[0] + 1, number, time.time()

    def turn_away(self, key: str, number: int) -> Candidate | None:
        """Count a candidate's event. Each time its count doubles, return what it has sent."""
        first, count = self.candidates.pop(hashed := _hash(key), (number, 0))
        count += 1
        if count < _LAST_TRY:
            self.candidates[hashed] = first, count
        if len(self.candidates) > MAX_CANDIDATES:
            # Some old ones stay, so that a slow key has a chance under any flood.
            known, newest = list(self.candidates.items()), MAX_CANDIDATES // 4
            self.candidates = dict(known[2:-newest:3] + known[-newest:])
        return Candidate(first, count) if count.bit_count() == 1 else None

    def victims(self, candidate: Candidate) -> Victims:
        """The keys that may lose their slot to a candidate, having had no event since its first."""
        events, last, seen = (self._usage[name][: len(self._keys)] for name in _USAGE.names or ())
        stopped = quiet = None
        if candidate.events > 1:
            slots = np.flatnonzero((last < candidate.first) & (events < candidate.events))
            ranks = events[slots] * candidate.first + last[slots]  # by use, and then by age
            stopped = self._keys[slots[ranks.argmin()]] if len(slots) else None
        # One event's time may be wild, so something else must suggest idleness too.
        oldest = last.argmin()
        confirmed = candidate.events >= PERSISTENT or time.time() - seen[oldest] > self._idle
        if confirmed and last[oldest] < candidate.first:
            quiet = self._keys[oldest]
        return Victims(stopped, quiet)

    def used_since(self, key: str | None, number: int) -> bool:
        return key is not None and self.usage(key)[1] >= number

    def choose_victim(self, victims: Victims, now: float) -> str | None:
        """The victim that must make room at this event time, if any."""
        if victims.stopped is not None and not self.monitors[victims.stopped].is_warm:
            return victims.stopped
        clock = None if victims.quiet is None else self.monitors[victims.quiet].time
        return victims.quiet if clock is not None and now - clock > self._idle else None


def _hash(key: str) -> int:
    return zlib.crc32(key.encode(errors="surrogatepass"))
