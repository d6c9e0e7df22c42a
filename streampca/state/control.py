"""What commands leave behind in a partition's checkpoint."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

type Frozen = frozenset[str | None]  # keys that learn nothing; None stands for all of them
type Span = tuple[str | None, float, float]  # a key, and the start and end of its freeze

ENDED_FREEZES = 1000  # kept for a worker that has yet to read what was written during them
# Seconds. An incident closes only after a quiet spell, so it outlasts the work that caused it.
MUTED_AFTER_FREEZE = 3600.0


class Freezes(Struct, frozen=True):
    """When each key must not learn.

    A freeze covers what is scored while it lasts, and also what was written to the topic while it
    lasted: a worker that was down or behind during maintenance must not learn it afterwards.
    """

    spans: tuple[Span, ...] = ()

    def added(self, key: str | None, start: float, until: float) -> Self:
        """With a freeze that replaces the key's last one from `start` on.

        A freeze of no length is a thaw, and to thaw every key also ends each one's own freeze.
        """
        thaws_all = key is None and until <= start
        spans = [
            (other, first, min(last, start) if thaws_all or other == key else last)
            for other, first, last in self.spans
        ]
        ended = [span for span in spans if span[2] <= start][-ENDED_FREEZES:]
        in_force = [span for span in spans if span[2] > start]
        new = [(key, start, until)] if until > start else []
        return type(self)((*ended, *in_force, *new))

    def at(self, now: float) -> Frozen:
        return frozenset(key for key, _, until in self.spans if now < until)

    def muted(self, now: float) -> Frozen:
        """The keys for which an incident that opened in a freeze pages nobody."""
        return self.at(now - MUTED_AFTER_FREEZE)

    def covers(self, written: NDArray[np.float64], now: float) -> bool:
        """Whether a freeze may apply to any of the events written at these times."""
        return bool(self.at(written.min(initial=now)))

    def runs(self, written: NDArray[np.float64], now: float) -> Iterator[tuple[slice, Frozen]]:
        """Split events, by when they were written, into runs that have the same frozen keys."""
        in_force = self.at(now)
        ended = [span for span in self.spans if written.min() < span[2] <= now]
        period = np.searchsorted(sorted(t for span in ended for t in span[1:]), written, "right")
        edges = np.flatnonzero(np.diff(period)) + 1
        for first, last in pairwise([0, *edges.tolist(), len(written)]):
            covered = (key for key, start, until in ended if start <= written[first] < until)
            yield slice(first, last), in_force.union(covered)


class Deferred(Struct, frozen=True):
    """A command that waits until the partition has scored the events written before it."""

    command: bytes | None  # as on the control topic, or None if only other partitions wait for it
    offset: int  # there
    ends: dict[str, dict[int, int]]  # of the input then, by topic and partition
    topic_id: str | None  # of the first input topic, without which its offsets mean nothing


class Payload(Struct, frozen=True):
    """Where in the control topic a restore's state file is."""

    id: str
    key: str | None  # the only one in it, if the restore was of one key
    first: int
    end: int


class ControlState(Struct, frozen=True):
    next_command: int = 0  # the next offset to read in the control topic
    freezes: Freezes = Freezes()
    deferred: tuple[Deferred, ...] = ()
    restores: tuple[Payload, ...] = ()  # the oldest first; keys that arrive later start from them
