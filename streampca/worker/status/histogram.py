"""A Prometheus histogram that takes a batch at a time, which the client library's cannot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# Of score / limit, so that keys with different limits share buckets, and above 1 is an anomaly.
SCORE_BOUNDS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 5.0, 10.0, 100.0)
# One wild value can score 1e200, and a float sum that large would never move again.
LARGEST_SUMMED = 1000.0


@dataclass(frozen=True, slots=True)
class Histogram:
    """Scores as multiples of their limit. Immutable, so that a snapshot can hold it.

    >>> Histogram().observed(np.array([0.1, 1.0, np.nan, 1e200]))
    Histogram(counts=(1, 0, 0, 1, 0, 0, 0, 0, 0, 1), total=1001.1)
    """

    counts: tuple[int, ...] = (0,) * (len(SCORE_BOUNDS) + 1)
    total: float = 0.0

    def observed(self, ratios: NDArray[np.float64]) -> Self:
        """A copy that includes `ratios`. NaN, which is a score in warm-up, is left out."""
        ratios = ratios[~np.isnan(ratios)]
        added = np.bincount(np.searchsorted(SCORE_BOUNDS, ratios), minlength=len(self.counts))
        return type(self)(
            tuple((added + self.counts).tolist()),
            self.total + float(np.minimum(ratios, LARGEST_SUMMED).sum()),
        )
