"""Rows against what is usual for them: the forecast, the calendar and the level that fits best."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.calendar import Season

if TYPE_CHECKING:
    from streampca.monitor.stack.stack import Stack

UNWANTED = 2.0  # sigmas, past which a move in a direction that does not matter counts as missing


class Residuals(NamedTuple):
    """The first four are keys x rows x features, or have one row that stands for all."""

    usual: Floats  # in the features' own units, as is the spread
    spread: Floats
    z: Floats  # the residuals in spreads
    counted: Floats  # as far as they count in the distance
    distances: Floats  # keys x rows, as is the next
    level: Indices
    season: Season | None


def measure(stack: Stack, slots: Indices, values: Floats, local: Floats) -> Residuals:
    """Measure keys x rows x features, which came at these local times. Nothing changes."""
    levels, stats = stack.levels, stack.features
    usual, sigma, cap = stats.usual[slots, None], stats.sigma[slots, None], stats.cap[slots, None]
    shift, scale = levels.shift[slots, :1], levels.scale[slots, :1]
    season = None
    if stack.calendar.active[slots].any():
        season = stack.calendar.explain(slots, local, (values - shift) / scale - usual, sigma)
    if season:
        usual, sigma = usual + season.offset, sigma * season.widening
    found = _against(stack, slots, values, shift + scale * usual, scale * sigma, cap)
    chosen = np.zeros(local.shape, np.intp)

    others = levels.others[slots]
    if most := int(others.max()):
        found = [np.broadcast_to(part, values.shape[: part.ndim]).copy() for part in found]
        best = found[-1] + 2 * np.log(scale).sum(axis=2)
    for level in range(1, most + 1):
        keys = (others >= level).nonzero()[0]
        shift, scale = (each[slots[keys], level, None] for each in (levels.shift, levels.scale))
        there = shift + scale * usual[keys], scale * sigma[keys]
        rival = _against(stack, slots[keys], values[keys], *there, cap[keys])
        misfit = rival[-1] + 2 * np.log(scale).sum(axis=2) + STICKINESS
        won = (misfit < best[keys]).nonzero()
        at = keys[won[0]], won[1]
        best[at], chosen[at] = misfit[won], level
        for ours, theirs in zip(found, rival, strict=True):
            ours[at] = np.broadcast_to(theirs, (len(keys), *ours.shape[1:]))[won]
    usual, spread, z, counted, distances = found
    return Residuals(usual, spread, z, counted, distances, chosen, season)


STICKINESS = 4.0


def _against(
    stack: Stack, slots: Indices, values: Floats, usual: Floats, spread: Floats, cap: Floats
) -> list[Floats]:
    z = values - usual
    z /= spread
    if (matters := stack.directions) is not None:
        z[np.where(z > 0, ~matters[0], ~matters[1]) & (np.abs(z) > UNWANTED)] = np.nan
    counted = np.minimum(z, cap)
    np.maximum(counted, -cap, out=counted)
    return [usual, spread, z, counted, stack.correlation.distances(slots, counted)]
