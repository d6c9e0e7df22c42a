"""Projecting single events on a model for as long as learning cannot have moved it far."""

import math

import numpy as np
from scipy.linalg.blas import ddot

from streampca.inputs import Floats
from streampca.model import Model, coordinate_names

LOOSEST = 0.1  # the tolerance for up to 100 events


class Projector:
    """A model in use, and a bound on how far the events learned since then have moved it.

    An event at the squared distance d from the mean adds at most d / W to the variance in any
    direction, and displaces 1 / W of what was there, where W is the model's weight. Both are
    summed, as shares of the total variance. The tolerance for them is 1 / sqrt(W), which is about
    the model's own sampling error, so a decomposition is due about once in sqrt(W) events.
    """

    def __init__(self, model: Model, size: int, now: float | None, span: float) -> None:
        """It gives `size` coordinates. `span` is a half-life or window in seconds, or else 0."""
        tolerance = min(LOOSEST, 1 / math.sqrt(max(model.weight, 1.0)))
        self._model = model
        self._names = coordinate_names(size)
        self._axes = np.zeros((size, len(model.mean)))
        self._axes[: len(model.components)] = model.components
        self._events_left = tolerance * model.weight
        self._variance_left = tolerance * model.weight * model.total_variance
        self._now, self._seconds = now, tolerance * span

    def survives(self, row: Floats, time: float | None) -> bool:
        """Count an event that was learned, and say whether the model is still within tolerance."""
        z = (row - self._model.mean) / self._model.scale
        distance = ddot(z, z)
        self._variance_left -= np.nansum(z * z) if math.isnan(distance) else distance
        self._events_left -= 1
        if time is not None and self._now is not None and abs(time - self._now) > self._seconds:
            return False
        return self._events_left >= 0 and self._variance_left >= 0

    def project(self, row: Floats) -> dict[str, float]:
        """An event's coordinates by name, with zeros for components that do not exist yet."""
        z = (row - self._model.mean) / self._model.scale
        if math.isnan(ddot(z, z)):
            z = self._model.standardized(row[None])[0]
        return dict(zip(self._names, self._axes.dot(z).tolist(), strict=True))
