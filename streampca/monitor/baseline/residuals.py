"""Rows against what is usual for them: the forecast, the calendar and the level that fits best."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.calendar import Season
from streampca.monitor.baseline.features import UNCAPPED
from streampca.monitor.stack.columns import Mask, gapless, within

if TYPE_CHECKING:
    from streampca.monitor.stack.stack import Stack

ACCUSES = 0.5  # the strength at which the forecast counts against a row that is within its range
FLAGS, FLAG_FENCES = 0.15, 2.0  # the same in a row's own score, and the most that it may add there
STICKINESS = 4.0  # squared sigmas by which another level must fit better than the present one
UNWANTED = 2.0  # sigmas, past which a move in a direction that does not matter counts as missing


class Residuals(NamedTuple):
    """The first five are keys x rows x features, or have one row that stands for all."""

    usual: Floats  # in the features' own units, as is the spread
    spread: Floats
    z: Floats  # the residuals in spreads
    counted: Floats  # as far as they count in the distance
    plain_z: Floats  # from the mean instead, in sigmas of the feature's whole range
    distances: Floats  # keys x rows, as are the next three: what incidents go by
    plain_distances: Floats  # of `plain_z`, in the nearest level
    scored: Floats  # what scores go by
    level: Indices
    season: Season | None
    apart: Mask  # for each key, whether its range and its forecast differ

    def out_of_range(self, at: tuple[Indices, Indices]) -> Floats:
        """`plain_z` of these rows if that is what makes them far, and else infinity."""
        out = (self.plain_distances[at] >= self.distances[at] / 2) & self.apart[at[0]]
        plain = within(self.plain_z[at], UNCAPPED) * (self.counted[at] != 0)
        chosen: Floats = np.where(out[:, None], plain, np.inf)
        return chosen


def measure(
    stack: Stack, slots: Indices, values: Floats, local: Floats, *, any_level: bool = True
) -> Residuals:
    """Measure keys x rows x features, which came at these local times. Nothing changes."""
    levels, (usual, sigma, season) = stack.levels, forecast(stack, slots, values, local)
    found, chosen = _in_level(stack, slots, 0, values, usual, sigma), np.zeros(local.shape, np.intp)
    others = levels.others[slots]
    if most := int(others.max()) * any_level:
        found = [np.broadcast_to(part, values.shape[: part.ndim]).copy() for part in found]
        # A wide level fits anything, so each pays for its width as a likelihood would.
        widths = 2 * np.log(levels.scale[slots, : most + 1]).sum(axis=2)
        best, widths = found[5].copy(), widths - widths[:, :1]
    for level in range(1, most + 1):
        keys = (others >= level).nonzero()[0]
        *rival, plain, scored = _in_level(
            stack, slots[keys], level, values[keys], usual[keys], sigma[keys]
        )
        misfit = rival[5] + widths[keys, level, None] + STICKINESS
        won = (misfit < best[keys]).nonzero()
        at = keys[won[0]], won[1]
        best[at], chosen[at] = misfit[won], level
        for ours, theirs in zip(found, rival, strict=False):
            ours[at] = theirs[won[0], won[1] % theirs.shape[1]]
        wider = np.maximum(widths[keys, level, None], 0.0)
        for ours, theirs in zip(found[6:], (plain, scored), strict=True):
            ours[keys] = np.minimum(ours[keys], theirs + wider)
    usual, spread, z, counted, plain_z, distances, plain, scored = found
    apart = stack.features.forecasts[slots]
    return Residuals(
        usual, spread, z, counted, plain_z, distances, plain, scored, chosen, season, apart
    )


def forecast(
    stack: Stack, slots: Indices, values: Floats, local: Floats
) -> tuple[Floats, Floats, Season | None]:
    """What is usual for these rows, and its sigma, before any level is applied."""
    usual, sigma = stack.features.usual[slots, None], stack.features.sigma[slots, None]
    if np.isnan(local[0, 0]) or not stack.calendar.active[slots].any():
        return usual, sigma, None
    shift, scale = stack.levels.shift[slots, :1], stack.levels.scale[slots, :1]
    season = stack.calendar.explain(slots, local, (values - shift) / scale - usual, sigma)
    return usual + season.offset, sigma * season.widening, season


def _in_level(
    stack: Stack, slots: Indices, level: int, values: Floats, usual: Floats, sigma: Floats
) -> list[Floats]:
    """The first eight fields of `Residuals`, if the rows are in this level.

    A row is measured against the forecast, and against the features' whole range. The forecast may
    excuse a row fully. But a forecast can be wrong, so it accuses at less than full strength.
    """
    stats, cap = stack.features, stack.features.cap[slots, None]
    shift, scale = stack.levels.shift[slots, level, None], stack.levels.scale[slots, level, None]
    usual, spread = shift + scale * usual, scale * sigma
    if has_flat := (flat := stack.levels.flat[slots, level, None]).any():
        usual, spread = np.where(flat, shift, usual), np.where(flat, scale, spread)
    z = values - usual
    z /= spread
    if (matters := stack.directions) is not None:
        z[np.where(z > 0, ~matters[0], ~matters[1]) & (np.abs(z) > UNWANTED)] = np.nan
    counted = within(z, cap)
    if has_flat:  # a constant that is where it should be says nothing of the others
        counted[flat & (np.abs(z) < UNWANTED)] = np.nan
    plain_z, distances = z, stack.correlation.distances(slots, counted)
    plain = scored = distances
    if len(keys := stats.forecasts[slots].nonzero()[0]):
        part = slice(None) if len(keys) == len(slots) else keys
        at, plain_z, plain = slots[part], z.copy(), distances.copy()
        found = values[part] - (shift[part] + scale[part] * stats.mean[at, None])
        found /= scale[part] * stats.range[at, None]
        if has_flat:
            found = np.where(flat[part], z[part], found)
        plain_z[part] = found if matters is None else found + 0 * z[part]
        if has_flat or matters is not None:
            found += 0 * counted[part]
        plain[part] = stack.plain.distances(at, within(found, UNCAPPED * (cap[part] > 0)))
        most = distances
        if (spiky := (cap < UNCAPPED) & (cap > 0)).any():  # a cap is no excuse
            beyond = gapless(within(z, UNCAPPED) - counted) * spiky
            most = distances + np.vecdot(beyond, beyond)
        mild = np.minimum(FLAGS * distances, FLAG_FENCES * stack.limits.fence[slots, None])
        scored = np.minimum(np.maximum(plain, mild), most)
        distances = np.minimum(np.maximum(plain, ACCUSES * distances), most)
    return [usual, spread, z, counted, plain_z, distances, plain, scored]
