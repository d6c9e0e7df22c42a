"""From distances to scores: jumps, and smoothing as strong as the stream's own autocorrelation."""

import numpy as np
from scipy.linalg.blas import dtbsv

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.baseline.correlation import RIDGE
from streampca.monitor.stack.columns import Mask, Stage, blend, column, features, ratio

GAIN = 1.5  # noise hides part of a stream's persistence from its lag-1 autocorrelation
LEAST = 0.1  # less than this is chance
MOST = 0.8  # the strongest smoothing: an average of about five events
REACH = 7.5  # limits: enough to flag one event, and little enough to be over soon
DAMPING = 14.0  # times the carry: on a smooth stream a lone spike ranks below a lasting rise


def squared_jumps(values: Floats, before: Floats, spread: Floats, weights: Floats) -> Floats:
    """How sudden each value is, for a feature that moves smoothly. A missing one is not."""
    steps: Floats = values - before
    steps /= spread
    if has_gaps(steps):
        np.nan_to_num(steps, copy=False)
    np.clip(steps, -1e6, 1e6, out=steps)
    steps *= steps
    steps *= weights
    return steps


class Smoother(Stage):
    """An exponential average of distances and jumps, which independent events turn off."""

    level = column(0.0)
    carry = column(0.0)  # the share of the level that each event keeps
    autocorrelation = column(0.0)  # of the log distances
    jump_weights = column(0.0, features)

    def read(
        self, slots: Indices, raised: Floats, distances: Floats, limit: Floats
    ) -> list[Floats]:
        """The scores and the levels of the next events, whose distances and jumps are `raised`.

        A distance beyond reach counts for its own event only.
        """
        reach, carry = REACH * limit[:, None], self.carry[slots, None]
        levels = np.minimum(raised, reach)
        if carry.any():
            levels *= 1 - carry
            levels[:, 0] += carry[:, 0] * self.level[slots]
            if levels.shape[1] > 1:  # the recurrence is a bidiagonal system with a unit diagonal
                band = np.empty((*levels.shape, 2))
                band[:, :, 1], band[:, -1, 1] = -carry, 0.0
                solved = dtbsv(1, band.reshape(-1, 2).T, levels.ravel(), lower=1, diag=1)
                levels = solved.reshape(levels.shape)
        return [levels + np.maximum(distances - reach, 0.0) / (1 + DAMPING * carry), levels]

    def learn(self, slots: Indices, distances: Floats, rows: Mask, share: Floats) -> None:
        logs = np.log1p(distances) * rows
        logs = (logs - ratio(logs.sum(axis=1), rows.sum(axis=1))[:, None]) * rows
        found = ratio(np.vecdot(logs[:, 1:], logs[:, :-1]), np.vecdot(logs, logs) + 1e-9)
        known = self.autocorrelation[slots] = blend(self.autocorrelation[slots], found, share)
        self.carry[slots] = np.minimum(GAIN * known, MOST) * (GAIN * known > LEAST)

    def weigh_jumps(self, slots: Indices, steps: Floats, share: Floats, counts: Mask) -> None:
        """`steps` is each feature's mean squared step, and `share` its variance, in sigmas.

        A step's mean square is 2 (1 - r) variances, where r is the autocorrelation. So a jump has
        the weight 2r - 1, and counts only where neighbours are mostly alike.
        """
        smoothness = np.maximum(1 - steps, 0.0) * counts
        self.jump_weights[slots] = smoothness / (steps + RIDGE + (1 - share))
