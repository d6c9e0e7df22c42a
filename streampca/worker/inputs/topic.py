"""What the brokers say of an input topic, and where in it to read."""

import logging
import math
import time
from typing import NamedTuple

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Watermarks

log = logging.getLogger(__name__)

INTERVAL = 2.0  # seconds: how stale lag and readiness may be


class Waiting(Unavailable):
    """Something is out of reach, but the monitors and their outputs are still in step."""


class Location(NamedTuple):
    position: int | None  # None while a new partition has no leader to say where it starts
    topic_id: str | None
    gap: bool = False  # whether the position had to move
    lost: int = 0  # records that expired unread


class InputTopic:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self.id: str | None = None
        self.partitions = 0
        self.marks: dict[int, Watermarks] = {}  # the last known, up to any open transaction
        self.leaderless: frozenset[int] = frozenset()
        self._cluster = cluster
        self._fresh: dict[int, Watermarks] = {}  # those of the last refresh
        self._next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def refresh(self) -> None:
        """Ask again. Raises `Waiting` if the whole topic is out of reach, but not for a part."""
        try:
            if (layout := self._cluster.layout(self.name)) is None:
                raise Unavailable(f"topic {self.name} does not exist")
            self._fresh = self._cluster.available(self.name)
            if len(layout.leaderless) == layout.partitions:
                raise Unavailable(f"no partition of topic {self.name} has a leader")
        except Unavailable as error:
            raise Waiting(str(error)) from error
        if lost := sorted(layout.leaderless - self.leaderless):
            log.warning("partitions %s of %s have no leader; the others carry on", lost, self.name)
        if back := sorted(self.leaderless - layout.leaderless):
            log.info("partitions %s of %s have a leader again", back, self.name)
        if self.was_recreated(layout.id):
            self.marks = {}
        self.id, self.partitions, self.leaderless = layout.id, layout.partitions, layout.leaderless
        self.marks = self.marks | self._fresh
        self._next = time.monotonic() + INTERVAL

    def answers(self, number: int) -> bool:
        """Whether this partition's leader answered at the last refresh."""
        return number in self._fresh

    def ends(self) -> dict[int, int]:
        """How far each partition can be read now: not into a transaction that is still open."""
        return self._cluster.offsets_at(self.name, math.inf)

    def was_recreated(self, topic_id: str | None) -> bool:
        return None not in (self.id, topic_id) and self.id != topic_id

    def locate(self, number: int, position: int | None, topic_id: str | None) -> Location:
        """Where to read on from a stored position, as of the last refresh. A gap is logged."""
        if not self.answers(number):
            return Location(position, topic_id)
        if position is None:
            return Location(self._fresh[number].low, self.id)
        (low, high), lost = self._fresh[number], 0
        if self.was_recreated(topic_id) or (position > high and self.id is None):
            resumed, cause = low, "the topic was recreated"
        elif position > high:
            resumed, cause = high, "the brokers lost the end of the log"
        elif position < low:
            lost = low - position
            resumed, cause = low, f"{lost} records expired unread"
        else:
            return Location(position, self.id or topic_id)
        log.error(
            "gap in %s partition %d: %s, so reading goes on at offset %d instead of %d",
            *(self.name, number, cause, resumed, position),
        )
        return Location(resumed, self.id or topic_id, gap=True, lost=lost)
