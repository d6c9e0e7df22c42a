"""Summaries, and the memories that hold them, as they are stored."""

import numpy as np
from numpy.typing import NDArray

from streampca.state import format1
from streampca.state.envelope import State


class SpanState(State, frozen=True):
    size: float
    timed: bool  # whether the size is in seconds, and not in events


class _Moments(State, frozen=True):
    """The fields that both solvers have. Each array has one entry a feature."""

    count: int
    weight: float
    squared_weights: float
    seen: NDArray[np.float64]
    origin: NDArray[np.float64]
    offset: NDArray[np.float64]
    squares: NDArray[np.float64]


class CovarianceState(_Moments, frozen=True, tag="covariance"):
    triangle: NDArray[np.float64]  # the scatter's upper triangle, column after column


class SvdState(_Moments, frozen=True, tag="svd"):
    rank: int
    standardize: bool
    rows: NDArray[np.float64]  # their outer products make up most of the scatter
    diagonal: NDArray[np.float64]  # of the whole scatter


type SummaryState = CovarianceState | SvdState


class ClockState(State, frozen=True):
    leap: float
    now: float | None
    agreeing: int
    disagreeing: int
    candidate: float


class DecayState(State, frozen=True, tag="decay"):
    summary: SummaryState
    half_life: float
    clock: ClockState | None
    keep: float


class WindowState(State, frozen=True, tag="window"):
    template: SummaryState  # of no rows: it gives the features and the solver
    size: float
    clock: ClockState | None
    keep: int
    events: int
    buckets: dict[int, SummaryState]


type MemoryState = DecayState | WindowState


def upgrade_span(old: format1.Span | None) -> SpanState | None:
    return SpanState(old.size, old.timed) if old else None


def upgrade_summary(old: format1.Summary) -> SummaryState:
    moments = old.count, old.weight, old.weight2, old.seen, old.origin, old.offset, old.squares
    scatter = old.scatter
    if isinstance(scatter, format1.FullScatter):
        return CovarianceState(*moments, scatter.packed)
    return SvdState(*moments, scatter.rank, scatter.standardize, scatter.rows, scatter.squares)


def upgrade_memory(old: format1.Decay | format1.Window) -> MemoryState:
    clock = _upgrade_clock(old.clock) if old.clock else None
    if isinstance(old, format1.Decay):
        return DecayState(upgrade_summary(old.summary), old.half_life, clock, old.keep)
    buckets = {index: upgrade_summary(summary) for index, summary in old.buckets.items()}
    return WindowState(upgrade_summary(old.like), old.size, clock, old.keep, old.events, buckets)


def _upgrade_clock(old: format1.Clock) -> ClockState:
    return ClockState(old.leap, old.now, old.support, old.dissent, old.proposal)
