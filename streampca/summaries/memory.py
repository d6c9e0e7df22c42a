"""A memory is a summary that learns and forgets. Settings choose its solver and its kind.

Both kinds have the same few members:

- `summary`: everything remembered.
- `template`: some summary with the same features and solver, which costs nothing to get.
- `learn(rows, times, weights)`: one or more rows, which may have missing values.
- `add(summary, time)`: rows that were summarised earlier, as if they had all come at `time`.
- `apply(change)`: replace each summary held by what `change` makes of it.
- `merge(other)` and `select(columns)`.
"""

import copy
import math
from numbers import Integral, Real

from streampca.errors import ConfigError
from streampca.summaries.clock import Clock
from streampca.summaries.covariance import FullScatter
from streampca.summaries.decay import LEAP, Decay
from streampca.summaries.span import Span, SpanLike
from streampca.summaries.summary import Summary
from streampca.summaries.svd import OPEN_RANK, LowRankScatter
from streampca.summaries.window import Window

Memory = Decay | Window

WIDEST_AUTO = 1024  # features: up to here, "auto" is exact, for 4 MB a summary
_GAP_WEIGHT = 30  # the least weight left after a gap, so that one new row cannot dominate


def check_solver(solver: str, n_components: float | None) -> None:
    """Refuse settings that no data could honour."""
    if solver not in ("auto", "covariance", "svd"):
        raise ConfigError(f"solver must be 'auto', 'covariance' or 'svd', not {solver!r}")
    is_count = isinstance(n_components, Integral) and n_components >= 1
    is_share = isinstance(n_components, Real) and 0 < n_components <= 1
    if isinstance(n_components, bool) or not (n_components is None or is_count or is_share):
        raise ConfigError(
            "n_components must be a count, a share of the variance between 0 and 1, "
            f"or None for all, not {n_components!r}"
        )


def empty_summary(
    width: int, solver: str, n_components: float | None, standardize: bool
) -> Summary:
    """An empty summary of `width` features, held by the solver that these settings choose."""
    if _is_low_rank(width, solver):
        return Summary.empty(LowRankScatter.empty(width, n_components, standardize))
    return Summary.empty(FullScatter.empty(width))


def most_components(width: int, solver: str, n_components: float | None) -> int:
    """The most components that a model with these settings can have."""
    if isinstance(n_components, Integral):
        return min(int(n_components), width)
    return min(OPEN_RANK, width) if _is_low_rank(width, solver) else width


def _is_low_rank(width: int, solver: str) -> bool:
    return solver == "svd" or (solver == "auto" and width > WIDEST_AUTO)


def forgetting(
    half_life: SpanLike | None, window: SpanLike | None
) -> tuple[Span | None, Span | None]:
    """Read these two settings, of which at most one may be in force."""
    fading = None if half_life in (None, math.inf) else Span.parse("half_life", half_life)
    sliding = None if window in (None, math.inf) else Span.parse("window", window)
    if fading and sliding:
        raise ConfigError("half_life and window are two ways to forget: give only one")
    if sliding and not sliding.timed and sliding.size < 2:
        raise ConfigError(f"window must hold at least 2 events, not {window!r}")
    return fading, sliding


def new_memory(
    empty: Summary, half_life: SpanLike | None, window: SpanLike | None, keep: int = 2
) -> Memory:
    """A memory that forgets as asked, and holds on to `keep` rows across any gap in time."""
    fading, sliding = forgetting(half_life, window)
    if sliding and sliding.timed:
        return Window(empty, sliding.size, Clock(sliding.size), keep)
    if sliding:
        return Window(empty, sliding.size)
    span = fading or Span(math.inf)
    clock = Clock(LEAP * span.size) if span.timed else None
    return Decay(empty, span.size, clock, float(max(keep, _GAP_WEIGHT)))


def fork[M: Memory](memory: M) -> M:
    """An independent copy, which is cheap because summaries never change."""
    twin = copy.copy(memory)
    twin.clock = copy.copy(memory.clock)
    if isinstance(twin, Window):
        twin.buckets = dict(twin.buckets)
    return twin
