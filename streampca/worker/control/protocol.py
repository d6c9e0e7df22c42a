"""The records of the control topic, and the answers that workers give to them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Frozen = frozenset[str | None]  # keys that learn nothing; None stands for all of them


type Verb = Literal["rebaseline", "freeze", "accept", "restore", "checkpoint"]
type Text = Annotated[str, msgspec.Meta(max_length=1000)]
type Period = tuple[float, float | None]  # a start, and an end if there is one yet

KEYS_IN_AN_ANSWER = 500  # the longest keys then fill half of the record that a broker takes


class Command(msgspec.Struct, frozen=True, kw_only=True):
    """One record of the control topic. Times are seconds since the epoch."""

    schema: Literal[1] = 1
    command: Verb
    key: Text | None = None  # None is every key
    time: float  # when it was issued
    id: Text | None = None  # without one, it gets no answer
    after: dict[str, dict[int, int]] = {}  # the input's end offsets then, by topic and partition
    until: float | None = None  # when a freeze ends
    incident: Text | None = None  # the one to accept
    during: Period | None = None  # or: accept those that overlap this
    payload: int | None = None  # the offset from which to look for a restore's state file

    def __post_init__(self) -> None:
        if self.command == "freeze" and self.until is None:
            raise ValueError("a freeze needs `until`")
        if self.command == "accept" and self.incident is None and self.during is None:
            raise ValueError("an accept needs `incident`")
        if self.command == "restore" and (self.payload is None or self.id is None):
            raise ValueError("a restore needs `payload` and `id`")

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """One record of the answers topic. A partition's last one to a command says `done`."""

    schema: Literal[1] = 1
    id: str  # the command's
    partition: int
    partitions: int  # how many will answer
    done: bool = False  # the command was obeyed, and its effect is stored
    keys: tuple[str, ...] = ()  # some of those that it reached
    problem: str | None = None
    accepted: Period | None = None  # of the incident


@dataclass(slots=True)
class Freezes:
    """When each key must not learn.

    A freeze covers what is scored while it lasts, and also what was written to the topic while it
    lasted: a worker that was down or behind during maintenance must not learn it afterwards.
    """

    spans: dict[str | None, tuple[float, float]] = field(default_factory=dict)

    def add(self, key: str | None, start: float, until: float) -> None:
        """Set the end of a key's freeze, which extends or cuts short the one in force."""
        if key is None and until <= start:  # to thaw all is also to thaw each
            self.spans = {k: (first, min(last, until)) for k, (first, last) in self.spans.items()}
        earlier, end = self.spans.get(key, (start, start))
        self.spans[key] = (min(earlier, start) if end >= start else start, until)

    def at(self, now: float) -> Frozen:
        return frozenset(key for key, (_, until) in self.spans.items() if now < until)

    def runs(self, written: NDArray[np.float64], now: float) -> Iterator[tuple[slice, Frozen]]:
        """Split events, by when they were written, into runs that have the same frozen keys."""
        keys = list(self.spans)
        start, until = np.array(list(self.spans.values())).T[:, :, None]
        covered = (now < until) | ((start <= written) & (written < until))
        edges = np.flatnonzero((covered[:, 1:] != covered[:, :-1]).any(axis=0)) + 1
        for first, last in pairwise([0, *edges.tolist(), len(written)]):
            yield slice(first, last), frozenset(keys[i] for i in np.flatnonzero(covered[:, first]))
        passed = min(now, written.min())
        self.spans = {key: span for key, span in self.spans.items() if passed < span[1]}
