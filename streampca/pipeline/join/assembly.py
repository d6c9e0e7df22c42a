"""From the samples of closed rows to a matrix: take rates, hold values, and add series up."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca.inputs import Floats, Indices
from streampca.pipeline.join.table import COUNTER, GAUGE, HISTOGRAM, Table, concatenated
from streampca.pipeline.rates import per_second
from streampca_connectors.values import MAX_VALUE


class Limits(NamedTuple):
    """In seconds."""

    every: float
    stale: float  # how long a value holds
    horizon: float  # the longest gap that a rate may span


class Rows(NamedTuple):
    values: Floats
    times: Floats
    positions: NDArray[np.int64]
    carried: Table  # each series' last sample, for the rows to come


def assemble(
    fresh: Table, carried: Table, runs: Indices, starts: Floats, width: int, limits: Limits
) -> Rows:
    """Make rows, given in the order of their runs and then of their start times.

    `fresh` has at most one sample for each series and row, and its owners are indices of rows.
    `carried` has those runs' earlier samples.
    """
    times = np.full(len(runs), np.inf)
    np.minimum.at(times, fresh["owner"], fresh["time"])
    earliest = fresh.compress(fresh["time"] == times[fresh["owner"]])
    positions = np.full(len(runs), np.iinfo(np.int64).max)
    np.minimum.at(positions, earliest["owner"], earliest["position"])

    # Put each series' samples together, in the order of time, each with the first row it is for.
    first = np.concatenate([runs.searchsorted(carried["owner"]), fresh["owner"]])
    samples = concatenated([carried, fresh])
    order = np.lexsort((first, samples["series"]))
    samples, first, is_fresh = samples.take(order), first[order], order >= len(carried)
    samples["owner"] = run = runs[first]
    series = samples["series"]
    has_next = np.append((series[1:] == series[:-1]) & (run[1:] == run[:-1]), False)[: len(run)]
    follows = np.roll(has_next, 1) & (np.diff(samples["time"], prepend=0) <= limits.horizon)
    _take_amounts(samples, is_fresh, follows)
    born = np.where(is_fresh, samples["time"], samples["born"])
    samples["born"] = born[np.maximum.accumulate(np.where(follows, 0, np.arange(len(born))))]

    run_end = runs.searchsorted(runs, side="right")[first]
    end = np.where(has_next, np.roll(first, -1), run_end)
    end = np.minimum(end, first + math.ceil(limits.stale / limits.every) + 2)
    held = np.where(np.isnan(samples["value"]), 0, end - first)
    source = np.repeat(np.arange(len(samples)), held)
    rows = np.arange(len(source)) + (first - (held.cumsum() - held))[source]
    valid = starts[rows] - samples["time"][source] <= limits.stale
    values = _add_up(samples, source[valid], rows[valid], (len(runs), width))

    recent = starts[run_end - 1] - samples["time"] <= limits.horizon
    return Rows(values, times, positions, samples.compress(~has_next & recent))


def _take_amounts(samples: Table, is_fresh: NDArray[np.bool_], follows: NDArray[np.bool_]) -> None:
    """Fill in the amount and weight of the fresh samples. Carried ones have theirs."""
    np.copyto(samples["amount"], samples["value"], where=is_fresh)
    rows = np.flatnonzero(is_fresh & (samples["kind"] != GAUGE))
    elapsed, increase, counted = (
        samples[name][rows] - samples[name][rows - 1] for name in ("time", "value", "count")
    )
    elapsed[~follows[rows]] = np.nan
    weight = per_second(counted, elapsed)
    # The sum of a histogram may fall with no reset, if it observes negative values.
    size = np.copysign(per_second(np.abs(increase), elapsed), increase)
    is_counter = samples["kind"][rows] == COUNTER
    samples["amount"][rows] = np.where(is_counter, per_second(increase, elapsed), size)
    samples["weight"][rows] = np.where(is_counter, 0, weight)


def _add_up(samples: Table, source: Indices, rows: Indices, shape: tuple[int, int]) -> Floats:
    """The sum of each feature's series. For histograms it is their pooled mean."""
    cells, size = rows * shape[1] + samples["column"][source], shape[0] * shape[1]
    # A restart that changes a label looks like a new series beside an old one. Holding the old one
    # would double the sum, so it is left out until it has been heard from again.
    newest, (time, born) = np.zeros(size), (samples[name][source] for name in ("time", "born"))
    np.maximum.at(newest, cells, born)
    current = (time >= newest[cells]) | (time == born)
    cells, source = cells[current], source[current]

    totals = np.bincount(cells, samples["amount"][source], size).astype(np.float64, copy=False)
    totals[np.bincount(cells, minlength=size) == 0] = np.nan
    if (pooled := samples["kind"][source] == HISTOGRAM).any():
        means = np.unique(cells[pooled])
        weights = np.bincount(cells, samples["weight"][source], size)[means]
        with np.errstate(all="ignore"):
            totals[means] /= weights
    totals[np.abs(totals) > MAX_VALUE] = np.nan
    return totals.reshape(shape)
