"""Deciding when periodic work is due."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

# What one periodic job may use in the long run. With thousands of busy keys, doing it on time would
# leave little CPU for scoring, and would write far more to the brokers than the events do.
CPU_SHARE = 0.05
BYTES_PER_SECOND = 2e6
CREDIT = 600.0  # seconds of that allowance which may be saved up, so that a burst is not held back


class Pace:
    """A job is due an interval after it last ended, or later if it has used up its allowance."""

    def __init__(self, interval: float, *, at_once: bool = False) -> None:
        self._shortest = interval
        self._ended = time.monotonic() - (interval if at_once else 0.0)
        self._paid_off = self._ended - CREDIT  # when its costs so far are within the allowance
        self._bytes = 0

    @property
    def interval(self) -> float:
        return max(self._shortest, self._paid_off - self._ended)

    @property
    def due(self) -> bool:
        return time.monotonic() - self._ended >= self.interval

    @property
    def affordable(self) -> bool:
        """Whether the job may run early."""
        return time.monotonic() >= self._paid_off

    def wrote(self, value: bytes | None) -> None:
        self._bytes += len(value or b"")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Only this thread's CPU time counts, so that waiting for a slow broker costs nothing."""
        started, self._bytes = time.thread_time(), 0
        yield
        cost = max((time.thread_time() - started) / CPU_SHARE, self._bytes / BYTES_PER_SECOND)
        self._ended = time.monotonic()
        self._paid_off = max(self._paid_off, self._ended - CREDIT) + cost
