"""A summary of rows, which can be aged and merged. Everything that is learned is held as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.linalg.blas import dgemv

from streampca.inputs import Floats, Indices
from streampca.summaries.covariance import FullScatter
from streampca.summaries.gaussians import Gaussian
from streampca.summaries.scatter import minus_outer, take_columns
from streampca.summaries.svd import LowRankScatter

_TINY = float(np.finfo(np.float64).tiny)


class Summary(Struct, frozen=True):
    """The weight, mean and centred scatter of some rows. It never changes; `a + b` is exact.

    A feature's mean and variance come from its observed values alone, however few or late they
    are. The scatter, where missing values are filled in, supplies the correlations.
    """

    count: int  # rows, whatever their weights
    weight: float  # the sum of their weights
    squared_weights: float
    seen: Floats  # for each feature, the weight of the rows that had it
    origin: Floats  # the mean is origin + offset, which stays precise far from zero
    offset: Floats
    squares: Floats  # for each feature, the weighted sum of its squared deviations
    scatter: FullScatter | LowRankScatter

    @classmethod
    def empty(cls, scatter: FullScatter | LowRankScatter) -> Summary:
        """The summary of no rows, held by the solver of this empty scatter."""
        zeros = np.zeros(len(scatter.diagonal()))
        return cls(0, 0.0, 0.0, zeros, zeros, zeros, zeros, scatter)

    def of(self, rows: Floats, weights: Floats | None = None, scratch: bool = False) -> Summary:
        """The summary of one or more complete rows alone, held by the same solver as this one.

        Rows that are `scratch` may be overwritten or kept, which saves copying them.
        """
        # Subtracting one of the rows avoids cancellation, and gives a constant exactly no variance.
        origin = rows[0 if weights is None else weights.argmax()].copy()
        ones = np.ones(len(rows))
        shifted = minus_outer(rows, ones, origin, scratch)
        if weights is None:
            roots, weight, squared_weights = ones, float(len(rows)), float(len(rows))
        else:
            roots, weight, squared_weights = np.sqrt(weights), weights.sum(), weights.dot(weights)
            shifted *= roots[:, None]
        offset = dgemv(1 / max(weight, _TINY), shifted.T, roots)
        scatter = self.scatter.of(shifted, roots, offset)
        seen, squares = np.full(len(origin), weight), np.maximum(scatter.diagonal(), 0.0)
        return Summary(
            len(rows), float(weight), float(squared_weights), seen, origin, offset, squares, scatter
        )

    def aged(self, factor: float) -> Summary:
        """The same rows with their weights multiplied by `factor`."""
        if factor == 1:
            return self
        origin = self.mean  # or an outlier that was the first origin would cost precision for ever
        return Summary(
            self.count,
            self.weight * factor,
            self.squared_weights * factor**2,
            self.seen * factor,
            origin,
            self.offset - (origin - self.origin),
            self.squares * factor,
            self.scatter.scaled(factor),
        )

    def __add__(self, other: Summary) -> Summary:
        """Both sets of rows, by the pairwise update of Chan, Golub and LeVeque."""
        if not self.count:
            return other
        light, heavy = (other, self) if other.weight <= self.weight else (self, other)
        seen = heavy.seen + light.seen
        share = light.seen / np.maximum(seen, _TINY)
        origin = np.where(heavy.seen, heavy.origin, light.origin)
        gap = (light.origin - origin) + (light.offset - heavy.offset)
        bridge = gap * np.sqrt(heavy.seen * share)
        scatter: Any = self.scatter  # both are held by the same solver
        return Summary(
            self.count + other.count,
            self.weight + other.weight,
            self.squared_weights + other.squared_weights,
            seen,
            origin,
            heavy.offset + gap * share,
            self.squares + other.squares + bridge * bridge,
            scatter.plus(other.scatter, bridge),
        )

    @classmethod
    def total(cls, parts: Sequence[Summary]) -> Summary:
        """The sum of one or more summaries, at a tenth of the cost of adding many in turn."""
        if len(parts) == 1:
            return parts[0]
        vectors = [v for part in parts for v in (part.seen, part.origin, part.offset, part.squares)]
        weights, origins, offsets, squares = (
            np.concatenate(vectors).reshape(len(parts), 4, -1).swapaxes(0, 1)
        )
        seen = weights.sum(axis=0)
        origin = origins[weights.argmax(axis=0), np.arange(len(seen))]
        means = (origins - origin) + offsets
        offset = (weights * means).sum(axis=0) / np.maximum(seen, _TINY)
        bridges = (means - offset) * np.sqrt(weights)
        scatters: list[Any] = [part.scatter for part in parts]  # all are held by the same solver
        return cls(
            sum(part.count for part in parts),
            sum(part.weight for part in parts),
            sum(part.squared_weights for part in parts),
            seen,
            origin,
            offset,
            (squares + bridges * bridges).sum(axis=0),
            scatters[0].plus_all(scatters[1:], bridges),
        )

    def select(self, columns: Indices) -> Summary:
        """These features, in this order, where -1 is a new one of which nothing is known."""
        vectors = np.array([self.seen, self.origin, self.offset, self.squares])
        seen, origin, offset, squares = take_columns(vectors, columns)
        scatter = self.scatter.select(columns)
        return Summary(
            self.count, self.weight, self.squared_weights, seen, origin, offset, squares, scatter
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def variances(self) -> Floats:
        """Each feature's variance, with the divisor `W - sum(w²) / W`: unweighted, n - 1."""
        freedom = 1 - self.squared_weights / max(self.weight**2, _TINY)
        if freedom < 1e-12:  # in effect, one row
            return np.zeros_like(self.squares)
        return self.squares / np.maximum(self.seen * freedom, _TINY)

    def covariance(self, scale: Floats, vectors: Floats | None = None) -> Floats:
        """The covariance of the features divided by `scale`, times `vectors` if they are given."""
        return self.scatter.times(self._factors(scale), vectors)

    def spectrum(self, scale: Floats) -> tuple[Floats, Floats]:
        """That covariance's eigenvalues, falling, and its eigenvectors as rows."""
        values, vectors = self.scatter.spectrum(self._factors(scale))
        return values[: self.count - 1], vectors[: self.count - 1]

    def gaussian(self, scale: Floats, noise: Floats) -> Gaussian:
        """The Gaussian with that covariance plus `diag(noise)`."""
        return self.scatter.gaussian(self._factors(scale), noise)

    def _factors(self, scale: Floats) -> Floats:
        """The factors that scale the scatter to the covariance of the features over `scale`."""
        held = self.scatter.diagonal()
        factors: Floats = np.sqrt(self.variances) / np.sqrt(np.where(held > 0, held, np.inf))
        return factors / scale


def unit_scale(variances: Floats) -> Floats:
    """Standard deviations to divide by, where a constant feature keeps its own units."""
    return np.sqrt(np.where(variances > 0, variances, 1.0))
