"""Format 1 of summaries, memories and `StreamingPCA`."""

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Frozen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every struct of format 1."""


class Span(Frozen, frozen=True):
    size: float
    timed: bool


class FullScatter(Frozen, frozen=True, tag="covariance"):
    packed: Floats


class LowRankScatter(Frozen, frozen=True, tag="svd"):
    rank: int
    standardize: bool
    rows: Floats
    squares: Floats


class Summary(Frozen, frozen=True):
    count: int
    weight: float
    weight2: float
    seen: Floats
    origin: Floats
    offset: Floats
    squares: Floats
    scatter: FullScatter | LowRankScatter


class Clock(Frozen, frozen=True):
    leap: float
    now: float | None
    support: int
    dissent: int
    proposal: float


class Decay(Frozen, frozen=True, tag="decay"):
    summary: Summary
    half_life: float
    clock: Clock | None
    keep: float


class Window(Frozen, frozen=True, tag="window"):
    like: Summary
    size: float
    clock: Clock | None
    keep: int
    events: int
    buckets: dict[int, Summary]


class Backlog(Frozen, frozen=True):
    memory: Decay | Window
    learned: int
    rows: Floats
    times: Floats | None
    ragged: bool = False  # the earliest files of this format lack it


class EstimatorSettings(Frozen, frozen=True):
    n_components: int | float | None
    standardize: bool
    half_life: Span | None
    window: Span | None
    solver: str


class Estimator(Frozen, frozen=True):
    settings: EstimatorSettings
    fixed: bool
    features: tuple[str, ...]
    backlog: Backlog | None
    previous: Floats | None
