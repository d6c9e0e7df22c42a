"""Format 1 of a worker's checkpoints: the record `head`, and the chunks `cell/<chunk>/<key>`."""

from typing import Literal

from streampca.state.format1.estimator import Frozen


class ModelSettings(Frozen, frozen=True):
    """The config's `[model]` table."""

    n_components: int | float | Literal["all"]
    standardize: bool
    half_life: int | float | str
    window: int | float | str | None
    alarm_rate: float
    quarantine: int | float | str
    solver: Literal["auto", "covariance", "svd"]


class Shape(Frozen, frozen=True):
    topic: str
    key: str | None
    features: tuple[str, ...]
    model: ModelSettings


class Head(Frozen, frozen=True):
    shape: Shape
    topic_id: str | None
    position: int  # the next offset to read
    next_command: int  # the same, in the control topic
    freezes: list[tuple[str | None, float, float]]  # the key or None for all, from, until
    cells: int  # how many there are


class Cell(Frozen, frozen=True):
    monitor: bytes  # a stored Monitor, in an envelope of its own
    last_offset: int
    last_seen: float  # by the wall clock
