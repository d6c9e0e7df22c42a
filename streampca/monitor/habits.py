"""How each feature moves from one event to the next, which a covariance cannot tell."""

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats, Indices, has_gaps
from streampca.summaries.scatter import pick

NUDGE = 0.03  # of its value: the sigma of a constant, which has shown none of its own
NUDGE_AT_ZERO = 0.01
_PROOF = 40  # changes that show a feature's own sigma, as does changing on half of its events


def nudge(values: Floats, sigmas: Floats | float = 0.0) -> Floats:
    """The size of a move that is just noticeable in features that have stood at these values."""
    sizes = np.abs(values)
    return np.where(sizes <= sigmas, NUDGE_AT_ZERO, NUDGE * sizes)


class Habits(Struct, frozen=True):
    """Fading sums, for each feature, over pairs of neighbouring events."""

    pairs: Floats  # their weight
    changes: Floats  # the weight of those that differ
    jumps: Floats  # their squared differences

    @classmethod
    def blank(cls, width: int) -> Habits:
        return cls(*np.zeros((3, width)))

    def plus(self, rows: Floats, weights: Floats | None, fade: float) -> Habits:
        steps = rows[1:] - rows[:-1]
        shares = np.ones(len(steps)) if weights is None else np.minimum(weights[1:], weights[:-1])
        pairs = shares.sum()
        if has_gaps(steps):
            pairs, steps = shares.dot(steps == steps), np.nan_to_num(steps)
        steps *= steps
        return Habits(
            self.pairs * fade + pairs,
            self.changes * fade + shares.dot(steps > 0),
            self.jumps * fade + shares.dot(steps),
        )

    def floor(self, mean: Floats, variances: Floats) -> Floats:
        """Each feature's least sigma: a nudge, until it has changed often enough to show one."""
        needed = np.minimum(_PROOF, self.pairs / 2)
        shown = np.where(needed > 0, self.changes / np.where(needed > 0, needed, 1), variances > 0)
        unproven: Floats = np.maximum(1 - shown, 0.0)
        return nudge(mean, np.sqrt(variances)) * unproven

    @property
    def jumpiness(self) -> Floats:
        """Each feature's mean squared jump, or infinity if it has never had a neighbour."""
        return np.where(self.pairs >= 1, self.jumps / np.maximum(self.pairs, 1), np.inf)

    def select(self, columns: Indices) -> Habits:
        return Habits(*pick(np.array([self.pairs, self.changes, self.jumps]), columns))
