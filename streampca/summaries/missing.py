"""Summarise rows with missing values, by expectation-maximisation under a Gaussian."""

import numpy as np

from streampca.inputs import LARGEST, Floats, has_gaps
from streampca.summaries.covariance import FullScatter
from streampca.summaries.summary import Summary, unit_scale
from streampca.summaries.svd import LowRankScatter

_ROUNDS = 6  # of expectation-maximisation, when there is too little history to fill rows from
_TRUSTED = 0.7  # of the rows' weight: a guide that is this heavy needs only one round


def summarise(guide: Summary, rows: Floats, weights: Floats | None = None) -> Summary:
    """The summary of `rows` alone, where what `guide` knows fills in any NaN.

    A missing value takes its conditional mean, and its conditional covariance joins the scatter.
    The mean alone would overstate correlations, and the feature's own mean would understate them.
    """
    if not has_gaps(rows):
        return guide.of(rows, weights)
    block = _IncompleteRows(rows, weights)
    if (guide.seen >= _TRUSTED * block.seen).all():
        return block.expected(guide, last=True)
    result = block.summary(guide.of(block.deviations, weights).scatter)
    for _ in range(_ROUNDS):
        result = block.expected(guide + result, last=False)
    return result


class _IncompleteRows:
    """Rows with missing values, and the exact mean and variance of each feature's observed ones."""

    def __init__(self, rows: Floats, weights: Floats | None) -> None:
        missing = np.isnan(rows)
        self._rows, self._weights = rows, weights
        self._shares = shares = np.ones(len(rows)) if weights is None else weights
        self._gaps = gaps = np.flatnonzero(missing)
        self._columns = columns = gaps % rows.shape[1]
        if weights is None:
            self.seen = len(rows) - np.bincount(columns, minlength=rows.shape[1]).astype(float)
        else:
            self.seen = weights.dot(~missing)

        # As in `Summary.of`, each feature is measured from its own heaviest value.
        self._origin = origin = rows[shares.argmax()].copy()
        lacking = np.flatnonzero(np.isnan(origin))
        origin[lacking] = rows[(~missing.T[lacking] * shares).argmax(axis=1), lacking]
        origin[self.seen == 0] = 0.0
        self.deviations = deviations = np.subtract(rows, origin, order="C")
        flat = deviations.reshape(-1)
        flat[gaps] = 0.0
        divisors = np.where(self.seen, self.seen, 1.0)
        self._offset = offset = shares.dot(deviations) / divisors
        weighted = deviations if weights is None else deviations * weights[:, None]
        self._squares = np.maximum(
            np.einsum("ij,ij->j", weighted, deviations) - self.seen * offset**2, 0.0
        )
        flat[gaps] = offset.take(columns)

    def expected(self, guide: Summary, last: bool) -> Summary:
        """The summary that the rows are expected to have. The `last` call overwrites them."""
        mean, variances, columns = guide.mean, guide.variances, self._columns
        scale = unit_scale(variances)
        z = np.subtract(self._rows, mean, order="C")
        z *= (variances > 0) / scale  # a constant says nothing of the others, nor they of it
        z.reshape(-1)[self._gaps] = 0.0
        noise = np.full(len(scale), 1e-6 + 1 / (guide.weight + 1))  # shrinks a light guide
        means, covariance = guide.gaussian(scale, noise).conditional(z, self._gaps, self._shares)
        fillings = means * scale.take(columns) + (mean - self._origin).take(columns)
        self.deviations.reshape(-1)[self._gaps] = fillings.clip(-LARGEST, LARGEST)
        scatter = guide.of(self.deviations, self._weights, scratch=last).scatter
        return self.summary(scatter.plus_covariance(covariance, scale * (variances > 0)))

    def summary(self, scatter: FullScatter | LowRankScatter) -> Summary:
        shares = self._shares
        sizes = len(shares), float(shares.sum()), float(shares.dot(shares))
        return Summary(*sizes, self.seen, self._origin, self._offset, self._squares, scatter)
