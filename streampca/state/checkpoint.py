"""What a worker stores: its plan, each partition's head and cells, and the gatherer's place."""

import math
from typing import Any

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from streampca.state import format1
from streampca.state.control import ControlState, Freezes
from streampca.state.envelope import State


class InputPlan(State, frozen=True):
    """What a new worker decided from its first events. It never changes."""

    gather: bool
    partitions: int  # over which gathered rows are dealt out
    starts: dict[str, dict[int, int]]  # by topic and partition; any other starts at its earliest


class ConfigShape(State, frozen=True):
    """The parts of the config that stored monitors depend on."""

    topics: tuple[str, ...]
    key: tuple[str, ...]
    features: tuple[str, ...]
    model: dict[str, Any]  # the `[model]` table


class Head(State, frozen=True):
    """Where a partition's cells stand in the input."""

    shape: ConfigShape
    topic_id: str | None
    position: int | None  # the next offset to read, or None if the partition has never answered
    control: ControlState
    cells: int  # how many there are, so that a lost one is noticed


class PartitionState(State, frozen=True):
    """The state of a partition that belongs to no one key."""

    pipeline: bytes
    join: bytes | None
    clock: float  # the partition's, in event time


class Presence(State, frozen=True):
    """When a key was last heard from, and how long a silence is usual for it."""

    last_seen: float  # by the wall clock
    clock: float  # the partition's clock then, or NaN if not known
    patience: float  # seconds of silence that its own pauses explain
    pause: float  # the length of its last unexplained one
    paused_at: float  # the partition's clock after its last long one
    away: bool  # whether it has fallen silent


class Cell(State, frozen=True):
    """One key in one partition."""

    monitor: bytes  # the fast part if a slow one is stored beside it, and otherwise the whole
    pipeline: bytes
    presence: Presence
    learned_until: float | None  # the time up to which a seed or a restore knew the key's events
    incidents: tuple[bytes, ...]  # the last record of each open one

    @property
    def last_seen(self) -> float:
        return self.presence.last_seen


class LanePosition(State, frozen=True):
    topic: str
    partition: int
    topic_id: str | None
    position: int


class Gathering(State, frozen=True):
    """The gatherer's place in each input partition, and the rows that are open there."""

    lanes: tuple[LanePosition, ...]
    join: bytes | None


class RowsBlock(State, frozen=True):
    """A record of `<name>.rows`: finished rows of one partition's keys, as columns."""

    features: tuple[str, ...]
    values: NDArray[np.float64]
    times: NDArray[np.float64]
    positions: NDArray[np.int64]  # in the input topics
    keys: list[str] | None
    texts: dict[str, list[str | None]]
    behind: bool  # whether the gatherer was reading a backlog
    command: int | None  # the control offset of a command that is due after these rows


def upgrade_head(old: format1.Head) -> Head:
    key = () if old.shape.key is None else (old.shape.key,)
    return Head(
        shape=ConfigShape((old.shape.topic,), key, old.shape.features, asdict(old.shape.model)),
        topic_id=old.topic_id,
        position=old.position,
        control=ControlState(old.next_command, Freezes(tuple(old.freezes))),
        cells=old.cells,
    )


def upgrade_cell(old: format1.Cell) -> Cell:
    presence = Presence(old.last_seen, math.nan, 0.0, 0.0, -math.inf, False)
    return Cell(old.monitor, b"", presence, None, ())
