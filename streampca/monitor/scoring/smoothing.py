"""From distances to scores: jumps, and smoothing as strong as the stream's own autocorrelation."""

import numpy as np
from scipy.linalg.blas import dtbsv

from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.correlation import RIDGE
from streampca.monitor.stack.columns import (
    Mask,
    Stage,
    blend,
    column,
    features,
    gapless,
    ratio,
    within,
)

GAIN = 1.5  # noise hides part of a stream's persistence from its lag-1 autocorrelation
LEAST = 0.1  # less than this is chance
MOST = 0.8  # the strongest smoothing: an average of about five events
REACH = 7.5  # limits: enough to flag one event, and little enough to be over soon
DAMPING = 14.0  # times the carry: on a smooth stream a lone spike ranks below a lasting rise


def squared_jumps(steps: Floats, weights: Floats) -> Floats:
    """How sudden these steps are, for features that move smoothly. A missing one is not."""
    jumps = within(gapless(steps) * weights, 1e6)
    jumps *= jumps
    return jumps


class Smoother(Stage):
    """An exponential average of distances and jumps, which independent events turn off."""

    level = column(0.0)
    carry = column(0.0)  # the share of the level that each event keeps
    moments = column(0.0, 3)  # of the log distances: the mean, variance and mean squared step
    jump_weights = column(0.0, features)  # for steps in the features' own units

    def read(
        self, slots: Indices, distances: Floats, values: Floats, before: Floats, limit: Floats
    ) -> tuple[Floats, Floats]:
        """The next events' scores, and the level after each.

        A distance beyond reach counts for its own event only.
        """
        reach, carry = REACH * np.fmin(limit, np.inf)[:, None], self.carry[slots, None]
        levels, weights = distances, self.jump_weights[slots, None]
        if weights.any():
            levels = distances + squared_jumps(values - before, weights).sum(axis=2)
        levels = np.minimum(levels, reach)
        if carry.any():
            levels *= 1 - carry
            levels[:, 0] += carry[:, 0] * self.level[slots]
            if levels.shape[1] > 1:  # the recurrence is a bidiagonal system with a unit diagonal
                band = np.empty((*levels.shape, 2))
                band[:, :, 1], band[:, -1, 1] = -carry, 0.0
                solved = dtbsv(1, band.reshape(-1, 2).T, levels.ravel(), lower=1, diag=1)
                levels = solved.reshape(levels.shape)
        return levels + np.maximum(distances - reach, 0.0) / (1 + DAMPING * carry), levels

    def learn(
        self, slots: Indices, distances: Floats, limit: Floats, rows: Mask, share: Floats
    ) -> None:
        """Take in these rows of a block, which is this share of all that is remembered."""
        logs, old = np.log1p(np.fmin(distances, REACH * limit[:, None])) * rows, self.moments[slots]
        count, pairs = rows.sum(axis=1), rows[:, 1:] & rows[:, :-1]
        mean, steps = ratio(logs.sum(axis=1), count), (logs[:, 1:] - logs[:, :-1]) * pairs
        variance = ratio(np.vecdot(logs, logs), count) - mean**2
        variance += (1 - share) * (mean - old[:, 0]) ** 2
        found = np.array((mean, variance, ratio(np.vecdot(steps, steps), pairs.sum(axis=1)))).T
        _, variance, steps = (new := blend(old, found, share[:, None])).T
        autocorrelation = (1 - ratio(steps, 2 * np.maximum(variance, 1e-9))) * (variance > 1e-9)
        carry = GAIN * autocorrelation
        self.moments[slots], self.carry[slots] = new, np.minimum(carry, MOST) * (carry > LEAST)

    def weigh_jumps(
        self, slots: Indices, steps: Floats, share: Floats, counts: Mask, unit: Floats
    ) -> None:
        """`steps` is each feature's mean squared step, and `share` its variance, in this unit.

        A step's mean square is 2 (1 - r) variances, where r is the autocorrelation. So a jump has
        the weight 2r - 1, and counts only where neighbours are mostly alike.
        """
        smoothness = np.maximum(1 - steps, 0.0) * counts
        self.jump_weights[slots] = np.sqrt(smoothness / (steps + RIDGE + 1 - share)) / unit
