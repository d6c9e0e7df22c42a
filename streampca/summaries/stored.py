"""Summaries and memories to and from their stored structs, which are checked on the way in."""

import math

import numpy as np

from streampca.inputs import is_finite
from streampca.state.arrays import check_shapes
from streampca.state.summaries import (
    ClockState,
    CovarianceState,
    DecayState,
    MemoryState,
    SpanState,
    SummaryState,
    SvdState,
    WindowState,
)
from streampca.summaries.clock import Clock
from streampca.summaries.covariance import FullScatter
from streampca.summaries.decay import Decay
from streampca.summaries.memory import Memory
from streampca.summaries.span import Span
from streampca.summaries.summary import Summary
from streampca.summaries.svd import LowRankScatter
from streampca.summaries.window import Window

_MOST_ROWS = 2**62


def span_state(span: Span | None) -> SpanState | None:
    return SpanState(span.size, span.timed) if span else None


def restore_span(state: SpanState | None) -> Span | None:
    return Span(state.size, state.timed) if state else None


def summary_state(summary: Summary) -> SummaryState:
    sizes, scatter = (summary.count, summary.weight, summary.squared_weights), summary.scatter
    moments = *sizes, summary.seen, summary.origin, summary.offset, summary.squares
    if isinstance(scatter, FullScatter):
        return CovarianceState(*moments, scatter.packed)
    return SvdState(*moments, scatter.rank, scatter.standardize, scatter.rows, scatter.squares)


def restore_summary(state: SummaryState, width: int) -> Summary:
    """The summary, or a `ValueError` if no rows of this width could have made it."""
    vectors = state.seen, state.origin, state.offset, state.squares
    check_shapes((width,), *vectors)
    scatter: FullScatter | LowRankScatter
    if isinstance(state, CovarianceState):
        check_shapes((width * (width + 1) // 2,), state.triangle)
        scatter, held = FullScatter(state.triangle), state.triangle
    else:
        check_shapes((len(state.rows), width), state.rows)
        check_shapes((width,), state.diagonal)
        _require(0 < state.rank < _MOST_ROWS and is_finite(state.diagonal), "summary")
        scatter = LowRankScatter(state.rank, state.standardize, state.rows, state.diagonal)
        held = state.rows
    sizes = state.count, state.weight, state.squared_weights
    _require(all(0 <= size < _MOST_ROWS for size in sizes), "summary")
    never_negative = np.concatenate((state.seen, state.squares))
    _require(never_negative[never_negative.argmin()] >= 0, "summary")
    _require(all(map(is_finite, (never_negative, state.origin, state.offset, held))), "summary")
    return Summary(*sizes, *vectors, scatter)


def clock_state(clock: Clock) -> ClockState:
    return ClockState(clock.leap, clock.now, clock.agreeing, clock.disagreeing, clock.candidate)


def restore_clock(state: ClockState) -> Clock:
    _require(state.leap > 0 and math.isfinite((state.now or 0.0) + state.candidate), "clock")
    return Clock(state.leap, state.now, state.agreeing, state.disagreeing, state.candidate)


def memory_state(memory: Memory) -> MemoryState:
    clock = clock_state(memory.clock) if memory.clock else None
    if isinstance(memory, Decay):
        return DecayState(summary_state(memory.summary), memory.half_life, clock, memory.keep)
    buckets = {index: summary_state(summary) for index, summary in memory.buckets.items()}
    blank = summary_state(memory.template)
    return WindowState(blank, memory.size, clock, memory.keep, memory.events, buckets)


def restore_memory(state: MemoryState, width: int) -> Memory:
    """The memory, or a `ValueError` if no rows of this width could have made it."""
    clock = restore_clock(state.clock) if state.clock else None
    _require(0 <= state.keep < _MOST_ROWS, "memory")
    if isinstance(state, DecayState):
        _require(state.half_life > 0, "half-life")
        return Decay(restore_summary(state.summary, width), state.half_life, clock, state.keep)
    _require(0 < state.size < math.inf and 0 <= state.events < _MOST_ROWS, "window")
    _require(
        all(type(bucket) is type(state.template) for bucket in state.buckets.values()), "window"
    )
    buckets = {index: restore_summary(bucket, width) for index, bucket in state.buckets.items()}
    blank = restore_summary(state.template, width)
    return Window(blank, state.size, clock, state.keep, state.events, buckets)


def _require(possible: bool, subject: str) -> None:
    if not possible:
        raise ValueError(f"its {subject} has impossible values")
