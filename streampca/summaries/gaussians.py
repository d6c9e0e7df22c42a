"""The `Gaussian` of each solver, which measures rows and fills in their missing values."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ddot

from streampca.inputs import Floats, Indices

_CELLS = 1 << 20  # the most matrix entries that one round of filling holds at a time


class FullGaussian:
    """A `Gaussian` held as the matrix that turns its rows into independent unit normals."""

    def __init__(self, whitener: Floats) -> None:
        self._whitener = whitener

    @cached_property
    def _precision(self) -> Floats:
        precision: Floats = self._whitener @ self._whitener.T
        return precision

    @cached_property
    def stiffness(self) -> Floats:
        diagonal: Floats = np.vecdot(self._whitener, self._whitener)
        return diagonal

    def distance(self, z: Floats) -> Floats:
        white = z.dot(self._whitener)
        distances: Floats = ddot(white, white) if z.ndim == 1 else np.vecdot(white, white)
        return distances

    def pull(self, z: Floats) -> Floats:
        # Two products, so that each key of a fleet need not keep the precision matrix too.
        product: Floats = z @ self._whitener @ self._whitener.T
        return product

    def fill(self, z: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        # With precision P, the missing features M of a row have the conditional covariance
        # inv(P[M, M]), and the conditional mean -inv(P[M, M]) @ P[M, rest] @ z[rest].
        missing, width = np.isnan(z), z.shape[1]
        filled = np.where(missing, 0.0, z)
        pull = self.pull(filled)
        spread = np.zeros(width * width)
        for rows, columns in _alike(missing, 0):
            shared = (columns == columns[0]).all()  # as when a field has gone for good
            distinct = columns[:1] if shared else columns
            cells = distinct[:, :, None] * width + distinct[:, None, :]
            blocks = self._precision.take(cells)
            covariances = np.linalg.inv(blocks) if columns.shape[1] > 1 else 1 / blocks
            places = rows[:, None], columns
            filled[places] = -(covariances @ pull[places][:, :, None])[:, :, 0]
            if weights is not None:
                shares = weights[rows].sum(keepdims=True) if shared else weights[rows]
                np.add.at(spread, cells.ravel(), (covariances * shares[:, None, None]).ravel())
        return filled, spread.reshape(width, width)


class LowRankGaussian:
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
    def stiffness(self) -> Floats:
        left: Floats = np.maximum(1 - np.vecdot(self._basis, self._basis), np.finfo(float).eps)
        return left / self._unit**2

    def distance(self, z: Floats) -> Floats:
        along, residuals = self._split(z)
        factors = along @ self._prior.T
        distances: Floats = np.vecdot(residuals, residuals) + np.vecdot(factors, factors)
        return distances

    def pull(self, z: Floats) -> Floats:
        return self._split(z)[1] / self._unit

    def fill(self, z: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        missing, rank = np.isnan(z), self._basis.shape[1]
        filled = np.where(missing, 0.0, z)
        along = filled / self._unit @ self._basis
        spread = np.zeros(z.shape[1])  # only the diagonal: the rest would not fit in memory
        for rows, columns in _alike(missing, rank):
            shared = (columns == columns[0]).all()
            basis = self._basis[columns[:1] if shared else columns]
            if columns.shape[1] <= rank:  # two forms of one matrix: solve the smaller system
                gains = np.linalg.solve(np.eye(columns.shape[1]) - basis @ basis.mT, basis)
            else:
                gains = basis @ np.linalg.inv(np.eye(rank) - basis.mT @ basis)
            units = self._unit[columns]
            filled[rows[:, None], columns] = (gains @ along[rows, :, None])[:, :, 0] * units
            if weights is not None:
                variances = (1 + np.vecdot(gains, basis)) * units * units
                np.add.at(spread, columns.ravel(), (variances * weights[rows, None]).ravel())
        return filled, spread

    def _split(self, z: Floats) -> tuple[Floats, Floats]:
        residuals = z / self._unit
        along = residuals @ self._basis
        residuals -= along @ self._basis.T
        return along, residuals


def _alike(missing: NDArray[np.bool_], rank: int) -> Iterator[tuple[Indices, Indices]]:
    """Group the rows that miss equally many values; yield their numbers and missing columns."""
    counts = missing.sum(axis=1)
    rows = counts.argsort(kind="stable")
    columns = np.flatnonzero(missing[rows]) % missing.shape[1]
    for count, left in enumerate(np.bincount(counts).tolist()):
        while left:
            size = min(left, max(1, _CELLS // (count * (rank or count)))) if count else left
            if count:
                yield rows[:size], columns[: size * count].reshape(size, count)
            rows, columns, left = rows[size:], columns[size * count :], left - size
