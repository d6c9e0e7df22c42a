"""How far a row is from normal, under what was known at one point of the grid."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streampca.inputs import LARGEST, Floats, Indices
from streampca.model import Model
from streampca.monitor.habits import Habits
from streampca.monitor.settings import Settings
from streampca.summaries.scatter import pick
from streampca.summaries.summary import Summary

RIDGE = 0.005  # of each feature's variance: no correlation is trusted more closely than this
KNOWN = 20  # values that a feature needs before it is judged
_FINEST = 1e-40  # the least sigma, so that no distance overflows


class Basis(Struct, frozen=True):
    """All that a `Scorer` is built from, so that a restored one gives the same scores."""

    summary: Summary
    habits: Habits
    previous: Floats | None  # the components before these, whose number and signs carry over

    def select(self, columns: Indices) -> Basis:
        previous = None if self.previous is None else pick(self.previous, columns)
        return Basis(self.summary.select(columns), self.habits.select(columns), previous)


class Scorer:
    """Measures rows, and shares the result out among their features. It never changes.

    It works in each feature's own sigmas whatever `standardize` says, so units do not matter.
    A missing value, and any value of a feature that is not yet known, counts as an ordinary one.
    """

    def __init__(self, basis: Basis, features: Sequence[str], settings: Settings) -> None:
        summary, variances = basis.summary, basis.summary.variances
        self.model = Model.of(
            summary,
            features,
            summary.count,
            settings.n_components,
            settings.standardize,
            basis.previous,
        )
        self.mean = self.model.mean
        self.known = summary.seen >= min(KNOWN, summary.weight / 2)
        self.floor = np.maximum(basis.habits.floor(self.mean, variances), _FINEST)
        self.sigma = np.maximum(np.sqrt(variances), self.floor)
        self._inverse = self.known / self.sigma
        self._to_model = self.known / np.maximum(self.model.scale, _FINEST)
        self.unknown = float(len(variances) - np.count_nonzero(self.known))
        noise = 1 + RIDGE - variances * self._inverse**2  # so that a floor acts as variance
        self._gaussian = summary.gaussian(np.where(self.known, self.sigma, np.inf), noise)
        # A feature's mean squared jump is 2 (1 - r) variances, where r is its autocorrelation.
        # So this is 2r - 1: a jump counts only where neighbours are mostly alike.
        jumpiness, spread = basis.habits.jumpiness, self.sigma**2
        self._usual_jumps = self.known * np.maximum(1 - jumpiness / spread, 0.0)
        self._per_jump = self._usual_jumps / (jumpiness + RIDGE * spread + self.floor**2)
        self.smooth = bool(self._usual_jumps.any())

    def distances(self, rows: Floats, complete: bool) -> Floats:
        """The squared Mahalanobis distance, over the whole spectrum, of rows or of one row."""
        z = rows - self.mean
        z *= self._inverse
        if complete:
            distances = self._gaussian.distance(z)
        else:
            z = np.where(self.known, z, 0.0)
            usual = 1 - RIDGE * self._gaussian.stiffness  # what each feature adds on average
            distances = self._gaussian.distance(self._gaussian.fill(z)[0]) + np.isnan(z) @ usual
        return distances + self.unknown if self.unknown else distances

    def jumps(self, steps: Floats) -> Floats:
        """How sudden these steps from the rows before are, for features that move smoothly."""
        jumps: Floats = (steps * steps).dot(self._per_jump)
        if math.isnan(jumps if steps.ndim == 1 else jumps.sum()):
            jumps = np.where(np.isnan(steps), self._usual_jumps, self._jumps(steps)).sum(axis=-1)
        return jumps

    def textbook(self, rows: Floats, complete: bool) -> tuple[Floats, Floats]:
        """T² and SPE."""
        z = rows - self.mean if complete else (self._z(rows) * self.sigma).clip(-LARGEST, LARGEST)
        z *= self._to_model
        return self.model.distances(z)

    def blame(self, rows: Floats, before: Floats) -> tuple[Floats, Floats]:
        """Each feature's contribution to each row's score, and the value expected of it.

        A feature earns its squared z-score, which shows it out of range, and its jump. The one
        whose correction alone would shorten the distance most also earns that gain, which shows a
        broken correlation. The expected value is the one behind the largest of the three.
        """
        z = self._z(rows)
        pull = self._gaussian.pull(z)
        corrections = pull / self._gaussian.stiffness
        gains = pull * corrections
        gains[gains < gains.max(axis=1, keepdims=True)] = 0.0
        ranges = np.where(np.isnan(rows), 0.0, z * z)
        jumps = np.fmax(self._jumps(rows - before), 0.0)
        expected = self.mean + np.where(gains > ranges, z - corrections, 0.0) * self.sigma
        expected = np.where(jumps > np.maximum(ranges, gains), before, expected)
        return ranges + gains + jumps, expected

    def _jumps(self, steps: Floats) -> Floats:
        jumps: Floats = steps * steps * self._per_jump
        return jumps

    def _z(self, rows: Floats) -> Floats:
        z = np.where(self.known, (rows - self.mean) * self._inverse, 0.0)
        return self._gaussian.fill(z)[0] if np.isnan(z).any() else z
