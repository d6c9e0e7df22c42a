"""Deciding when periodic work is due."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

# What one periodic job may use in the long run. With thousands of busy keys, doing it on time would
# leave little CPU for scoring, and would write far more to the brokers than the events do.
CPU_SHARE = 0.05
BYTES_PER_SECOND = 2e6
CREDIT = 30.0  # seconds of that allowance which may be saved up, so that a burst is not held back
SLICE_SECONDS = 0.05  # the longest that a job works before scoring gets its turn


class Schedule:
    """A job is due an interval after it last ended, or later if it has used up its allowance."""

    def __init__(self, interval: float, *, at_once: bool = False) -> None:
        self._shortest = interval
        self._ended = time.monotonic() - (interval if at_once else 0.0)
        self._paid_off = self._ended - CREDIT  # when its costs so far are within the allowance
        self._cpu = 0.0
        self._bytes = 0

    @property
    def interval(self) -> float:
        return max(self._shortest, self._paid_off - self._ended)

    @property
    def due(self) -> bool:
        return time.monotonic() - self._ended >= self.interval

    def allows_early(self, rest: float) -> bool:
        """Whether the job can afford to run now, and has had this many seconds of rest."""
        return time.monotonic() >= max(self._paid_off, self._ended + rest)

    def wrote(self, value: bytes | None) -> None:
        self._bytes += len(value or b"")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Only this thread's CPU time counts, so that waiting for a slow broker costs nothing."""
        started = time.thread_time()
        yield
        self._cpu += time.thread_time() - started

    def done(self) -> None:
        cost = max(self._cpu / CPU_SHARE, self._bytes / BYTES_PER_SECOND)
        self._ended, self._cpu, self._bytes = time.monotonic(), 0.0, 0
        self._paid_off = max(self._paid_off, self._ended - CREDIT) + cost


class Timer:
    """True at most once in each interval, starting with the first time that it is asked."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._next = 0.0

    def rang(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next = now + self._interval
        return True
