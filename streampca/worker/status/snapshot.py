"""What the worker shows of itself: one immutable value, replaced whole, read from any thread."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from streampca.worker.status.histogram import Histogram

if TYPE_CHECKING:
    from streampca.monitor import Status
    from streampca.records import IncidentRecord

UNKEYED = ""  # the key of every event when `events.key` is not set

# Seconds without a new snapshot. The first is longer than any healthy step of the loop; the second
# is longer than any time limit on a Kafka call, so that an outage alone never asks for a restart.
STALLED_AFTER = 15.0
DEAD_AFTER = 300.0
WATCHED = 16  # keys that people are looking at

Phase = Literal["starting", "deciding", "joining", "restoring", "running", "waiting", "stopped"]


@dataclass(slots=True)
class Totals:
    """Counts since this process started. They never fall: an event read again counts again."""

    events: int = 0
    anomalies: int = 0
    incidents: Mapping[str, int] = field(default_factory=dict)  # opened, by kind
    gathered: int = 0  # samples or events that this worker read in order to gather them
    late: int = 0  # samples that came after their row was closed, or twice
    skipped: int = 0  # tombstones, deletes, and events that `events.where` leaves out
    rejects: Mapping[str, int] = field(default_factory=dict)  # every reason, from the start
    missing: Mapping[str, int] = field(default_factory=dict)  # values, by feature; no zeros
    scores: Histogram = field(default_factory=Histogram)
    evictions: int = 0
    gaps: int = 0  # times that the stored position was no longer in the input topic
    lost_events: int = 0  # offsets that expired unread
    checkpoints: int = 0
    recoveries: int = 0  # times that a failure sent the worker back to its last checkpoint
    models_published: int = 0


class CellView(NamedTuple):
    """One key in one partition."""

    status: Status
    last_seen: float  # when its last event was scored; survives a restart
    events: int  # since this worker loaded it, so that a restore does not look like a burst
    anomalies: int


@dataclass(frozen=True, slots=True)
class PartitionView:
    """One input partition that this worker owns."""

    position: int  # the next offset to read
    lag: int
    cells: Mapping[str, CellView]  # by key
    frozen: frozenset[str | None] = frozenset()  # keys that learn nothing now; None is all of them
    muted: frozenset[str | None] = frozenset()  # those, and the ones that were frozen lately


@dataclass(frozen=True)
class Snapshot:
    """The worker at one moment. Times are seconds since the epoch, or None for "not yet"."""

    name: str
    client: str = ""
    features: tuple[str, ...] = ()
    keyed: bool = False
    key_limit: int = 0  # for each partition
    metric_keys: int = 200
    alarm_rate: float = 0.01  # as configured
    phase: Phase = "starting"
    problem: str | None = None  # why it is waiting
    partitions: Mapping[int, PartitionView] = field(default_factory=dict)
    partition_count: int = 0  # of the topic that is scored, whoever owns them
    gathered: bool = False  # whether that topic is `<name>.rows`
    inputs: Mapping[tuple[str, int], int] = field(default_factory=dict)  # the gatherer's lags
    unjoined: int = 0  # samples that wait in open rows
    incidents: tuple[IncidentRecord, ...] = ()  # the records of all that are open
    silent: frozenset[str] = frozenset()  # keys
    totals: Totals = field(default_factory=Totals)
    absent_features: tuple[str, ...] = ()  # configured, but in none of the recent events
    last_event_at: float | None = None  # when the last batch was scored
    event_age: float | None = None  # how old its last event was then
    checkpointed_at: float | None = None  # advances also when there was nothing new to store
    checkpoint_seconds: float | None = None  # how long the last one took
    checkpoint_interval: float = 0.0  # as it is now: costly checkpoints are spaced out
    published_at: float | None = None  # None on a worker that does not publish
    committing: bool = False  # a large checkpoint's last step is long, and no sign of trouble
    started_at: float = field(default_factory=time.time)
    taken: float = field(default_factory=time.monotonic)
    watched: deque[str] = field(default_factory=lambda: deque(maxlen=WATCHED))  # shared by all

    def watch(self, key: str) -> None:
        """Have every snapshot renew this key's view, until other keys take its place."""
        if key not in tuple(self.watched):
            self.watched.append(key)

    def unhealthy(self) -> str | None:
        """Why a restart is called for. A loop that turns is healthy, if only to wait."""
        return "the worker has stopped" if self.phase == "stopped" else self._stuck(DEAD_AFTER)

    def unready(self) -> str | None:
        """Why an event would not be scored now."""
        if self.phase not in ("running", "deciding"):
            return self.problem or self.phase
        return self._stuck(DEAD_AFTER if self.committing else STALLED_AFTER)

    @property
    def lag(self) -> int:
        return sum(p.lag for p in self.partitions.values()) + sum(self.inputs.values())

    @cached_property
    def by_key(self) -> Mapping[str, Mapping[int, CellView]]:
        """Each key's cells by partition. The reader pays for this, and the loop does not."""
        keys: dict[str, dict[int, CellView]] = {}
        for number, partition in self.partitions.items():
            for key, cell in partition.cells.items():
                keys.setdefault(key, {})[number] = cell
        return keys

    def is_frozen(self, key: str) -> bool:
        return any(not view.frozen.isdisjoint((key, None)) for view in self.partitions.values())

    def _stuck(self, limit: float) -> str | None:
        silence = time.monotonic() - self.taken
        return f"the loop has not moved for {silence:.0f} s" if silence > limit else None
