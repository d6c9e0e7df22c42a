"""The `Gaussian` of each solver, which measures rows and fills in their missing values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.blas import ddot

from streampca.inputs import Floats, Indices, copied

_CELLS = 1 << 20  # the most matrix entries that are solved at once, which bounds the memory
_SMALL = 12  # up to this size, LAPACK spends longer on a call than on inverting the matrix


class Gaussian(ABC):
    """A normal distribution with mean zero. `z` is rows x features."""

    @property
    @abstractmethod
    def precision_diagonal(self) -> Floats:
        """One over each feature's variance given all the others."""

    @abstractmethod
    def distance(self, z: Floats) -> Floats:
        """Each row's squared Mahalanobis distance."""

    @abstractmethod
    def times_precision(self, z: Floats) -> Floats:
        """`z` times the precision matrix, which is the inverse of the covariance."""

    @abstractmethod
    def conditional(
        self, z: Floats, gaps: Indices, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        """The means of the missing values given the rest of their rows, and their covariance.

        `gaps` are their places in the flattened `z`, rising, and `z` is zero there. The covariance
        is summed over the rows with these `weights`, for `Scatter.plus_covariance`, or is zero.
        """

    def fill(self, z: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """A copy with each NaN replaced by its conditional mean, and the summed covariance."""
        filled, gaps = copied(z), np.flatnonzero(np.isnan(z))
        filled.put(gaps, 0.0)
        means, covariance = self.conditional(filled, gaps, weights)
        filled.put(gaps, means)
        return filled, covariance


class FullGaussian(Gaussian):
    """A `Gaussian` held as the matrix that turns its rows into independent unit normals."""

    def __init__(self, whitener: Floats) -> None:
        self.whitener = whitener

    @cached_property
    def _precision(self) -> Floats:
        precision: Floats = self.whitener @ self.whitener.T
        return precision

    @cached_property
    def precision_diagonal(self) -> Floats:
        diagonal: Floats = np.vecdot(self.whitener, self.whitener)
        return diagonal

    def distance(self, z: Floats) -> Floats:
        white = z.dot(self.whitener)
        distances: Floats = ddot(white, white) if z.ndim == 1 else np.vecdot(white, white)
        return distances

    def times_precision(self, z: Floats) -> Floats:
        # Two products, so that each key of a fleet need not keep the precision matrix too.
        product: Floats = z @ self.whitener @ self.whitener.T
        return product

    def conditional(
        self, z: Floats, gaps: Indices, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        # With precision P, the missing features M of a row have the conditional covariance
        # inv(P[M, M]), and the conditional mean -inv(P[M, M]) @ P[M, rest] @ z[rest].
        width, precision = z.shape[1], self._precision
        rows, pulls = gaps // width, -(z @ precision).take(gaps)
        features, means, total = gaps - rows * width, np.empty(len(gaps)), np.zeros(width * width)
        for group in _by_count(rows, 0):
            columns = features.take(group)
            shared = _is_one_pattern(columns)
            distinct = columns[:, :1] if shared else columns
            cells = (distinct * width)[:, None] + distinct
            covariances = _inverses(precision.take(cells))
            means[group] = np.einsum("ijn,jn->in", covariances, pulls.take(group))
            if weights is not None:
                shares = weights.take(rows.take(group[0]))
                covariances *= shares.sum() if shared else shares
                np.add.at(total, cells.ravel(), covariances.ravel())
        return means, total.reshape(width, width)


class LowRankGaussian(Gaussian):
    """A `Gaussian` with the covariance `loadings.T @ loadings + diag(noise)`: factor analysis.

    By Woodbury's identity its precision, in units of the noise, is `I - basis @ basis.T`, so a
    row costs features x factors.
    """

    def __init__(self, loadings: Floats, noise: Floats) -> None:
        self._unit: Floats = np.sqrt(noise)
        # The QR of [loadings'; I] gives the basis without squaring the condition number.
        stacked = np.concatenate([(loadings / self._unit).T, np.eye(len(loadings))])
        self._basis, self._prior = np.split(np.linalg.qr(stacked)[0], [len(noise)])

    @cached_property
    def precision_diagonal(self) -> Floats:
        left: Floats = np.maximum(1 - np.vecdot(self._basis, self._basis), np.finfo(float).eps)
        return left / self._unit**2

    def distance(self, z: Floats) -> Floats:
        along, residuals = self._split(z)
        factors = along @ self._prior.T
        distances: Floats = np.vecdot(residuals, residuals) + np.vecdot(factors, factors)
        return distances

    def times_precision(self, z: Floats) -> Floats:
        return self._split(z)[1] / self._unit

    def conditional(
        self, z: Floats, gaps: Indices, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        width, rank = self._basis.shape
        (rows, features), along = np.divmod(gaps, width), z / self._unit @ self._basis
        means = np.empty(len(gaps))
        total = np.zeros(width)  # only the diagonal: the rest would not fit in memory
        for group in _by_count(rows, rank):
            members, columns = rows[group[0]], features[group.T]
            basis = self._basis[columns[:1] if _is_one_pattern(columns.T) else columns]
            if len(group) <= rank:  # two forms of one matrix: solve the smaller system
                gains = np.linalg.solve(np.eye(len(group)) - basis @ basis.mT, basis)
            else:
                gains = basis @ np.linalg.inv(np.eye(rank) - basis.mT @ basis)
            units = self._unit[columns]
            means[group.T] = (gains @ along[members, :, None])[:, :, 0] * units
            if weights is not None:
                variances = (1 + np.vecdot(gains, basis)) * units * units
                np.add.at(total, columns.ravel(), (variances * weights[members, None]).ravel())
        return means, total

    def _split(self, z: Floats) -> tuple[Floats, Floats]:
        residuals = z / self._unit
        along = residuals @ self._basis
        residuals -= along @ self._basis.T
        return along, residuals


def _by_count(rows: Indices, rank: int) -> Iterator[Indices]:
    """Group the rows that miss equally many values, given the row of each gap.

    Each group is the numbers of its gaps, as a matrix with a column for each row.
    """
    counts = np.bincount(rows)
    firsts, sizes = counts.cumsum() - counts, np.bincount(counts).tolist()
    steps = np.arange(len(sizes))[:, None]
    for count in range(1, len(sizes)):
        if sizes[count]:
            starts, most = firsts.compress(counts == count), _CELLS // (count * (rank or count)) + 1
            for start in range(0, len(starts), most):
                yield starts[start : start + most] + steps[:count]


def _is_one_pattern(columns: Indices) -> bool:
    """Whether all rows miss the same features, as when a field has gone for good."""
    return bool(columns[0, 0] == columns[0, -1] and (columns == columns[:, :1]).all())


def _inverses(matrices: Floats) -> Floats:
    """Invert positive definite matrices that lie along the last axis. They may be overwritten.

    Many small ones go through Gauss-Jordan elimination together, which needs no pivoting here.
    """
    size, _, count = matrices.shape
    if size == 1:
        return 1 / matrices
    if size > _SMALL or count < 5 * size:
        return np.linalg.inv(matrices.T).T.astype(np.float64, copy=False)
    for step in range(size):
        column = matrices[:, step].copy()
        matrices[:, step] = 0.0
        matrices[step, step] = 1.0
        row = matrices[step] / column[step]
        matrices -= column[:, None] * row
        matrices[step] = row
    return matrices
