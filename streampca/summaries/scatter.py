"""What a solver provides: a way to hold a scatter matrix. Also the array helpers they share."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.linalg import blas, lapack

from streampca.inputs import Floats, Indices, copied
from streampca.summaries.gaussians import Gaussian

_NARROW = 32  # features: below this, a rank-one `dgemm` is up to twice as fast as `dger`


class Scatter(Protocol):
    """A sum of outer products of centred rows. Every method leaves its operands unchanged.

    `factors` has one entry a feature, and stands for the matrix `diag(f) @ scatter @ diag(f)`.
    """

    solver: ClassVar[str]

    def of(self, rows: Floats, roots: Floats, centre: Floats) -> Self:
        """The scatter of `rows - outer(roots, centre)`, held in the same way as this one.

        `rows` is scratch space, already multiplied by `roots`, the square roots of the weights.
        `centre` is the rows' weighted mean.
        """

    def scaled(self, factor: float) -> Self: ...

    def plus(self, other: Self, bridge: Floats) -> Self:
        """This scatter, the other, and the outer product of `bridge` with itself.

        The bridge is the weighted difference of the two means: the scatter between the groups.
        """

    def plus_all(self, others: Sequence[Self], bridges: Floats) -> Self:
        """This scatter, the others, and the outer product of each of the `bridges` with itself."""

    def plus_covariance(self, covariance: Floats, scale: Floats) -> Self:
        """This scatter plus the covariance from `Gaussian.conditional`, in units of `scale`."""

    def select(self, columns: Indices) -> Self:
        """These features, in this order, where -1 is a new and empty one."""

    def diagonal(self) -> Floats:
        """The exact diagonal, with any variance that the solver has discarded."""

    def times(self, factors: Floats, vectors: Floats | None) -> Floats:
        """The matrix times `vectors` (features x k), or the matrix itself."""

    def spectrum(self, factors: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues held, falling and never negative, and their eigenvectors as rows."""

    def gaussian(self, factors: Floats, noise: Floats) -> Gaussian:
        """The Gaussian whose covariance is the matrix plus `diag(noise)`, which is positive."""


def eigen(upper: Floats) -> tuple[Floats, Floats]:
    """A scatter matrix's eigenvalues, falling, and eigenvectors as rows. It is overwritten."""
    values, vectors, failed = lapack.dsyevd(upper, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return np.maximum(values[::-1], 0.0), vectors.T[::-1]


def take_columns(rows: Floats, columns: Indices, new: float = 0.0) -> Floats:
    """These columns, in this order, where -1 is one filled with `new`."""
    return np.where(columns < 0, new, rows.take(columns, axis=-1))


def minus_outer(rows: Floats, column: Floats, row: Floats, scratch: bool) -> Floats:
    """`rows - outer(column, row)`, in place if they are `scratch`. Broadcasting is slower."""
    rows = rows if scratch else copied(rows)
    result: Floats
    if len(row) < _NARROW:
        result = blas.dgemm(-1.0, row[:, None], column[None], 1.0, rows.T, overwrite_c=1)
    else:
        result = blas.dger(-1.0, row, column, a=rows.T, overwrite_a=1)
    return result.T
