"""The exact solver: the whole scatter matrix, for features² memory and one `dsyrk` a batch."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from msgspec import Struct
from scipy.linalg import blas, lapack

from streampca.errors import ConfigError
from streampca.inputs import Floats, Indices, largest
from streampca.summaries.gaussians import FullGaussian
from streampca.summaries.scatter import eigen, take_columns

WIDEST_EXACT = 16_384  # features: the covariance alone is then 1 GB
_NARROW = 128  # up to this width numpy's product is faster than scipy's `dsyrk`
# A feature whose sigma is under this share of the largest would get an eigenvalue with fewer than
# six correct digits from `eigen`.
_ILL_SCALED = 1e-5


class FullScatter(Struct, frozen=True, tag="covariance"):
    """A `Scatter` held whole, as one triangle."""

    solver: ClassVar[str] = "covariance"

    packed: Floats  # the upper triangle, column after column, as LAPACK packs it

    @classmethod
    def empty(cls, width: int) -> Self:
        _check_width(width)
        return cls(np.zeros(width * (width + 1) // 2))

    def of(self, rows: Floats, roots: Floats, centre: Floats) -> Self:
        upper = rows.T.dot(rows).T if len(centre) <= _NARROW else blas.dsyrk(1.0, rows.T)
        return type(self)(_plus_outer(_pack(upper), -blas.ddot(roots, roots), centre))

    def scaled(self, factor: float) -> Self:
        return type(self)(self.packed * factor)

    def plus(self, other: Self, bridge: Floats) -> Self:
        return type(self)(_plus_outer(self.packed + other.packed, 1.0, bridge))

    def plus_all(self, others: Sequence[Self], bridges: Floats) -> Self:
        total = _pack(blas.dsyrk(1.0, bridges.T))
        for scatter in (self, *others):
            total += scatter.packed
        return type(self)(total)

    def plus_covariance(self, covariance: Floats, scale: Floats) -> Self:
        return type(self)(self.packed + _pack((covariance * scale * scale[:, None]).T))

    def select(self, columns: Indices) -> Self:
        _check_width(len(columns))
        whole = self.times(np.ones(len(self.diagonal())), None)
        return type(self)(_pack(take_columns(take_columns(whole, columns).T, columns).T))

    def diagonal(self) -> Floats:
        return self.packed[_diagonal(len(self.packed))]

    def times(self, factors: Floats, vectors: Floats | None) -> Floats:
        upper = self._upper(factors)
        if vectors is not None:
            product: Floats = blas.dsymm(1.0, upper, vectors)
            return product
        whole = upper.T + upper
        whole.flat[:: len(whole) + 1] *= 0.5
        return whole

    def spectrum(self, factors: Floats) -> tuple[Floats, Floats]:
        sizes = np.sqrt(np.maximum(self.diagonal(), 0.0)) * factors
        if not np.count_nonzero((sizes > 0) & (sizes < _ILL_SCALED * largest(sizes))):
            return eigen(self._upper(factors))
        # The SVD of a square root, built from the correlations, is accurate for small features too.
        values, vectors = eigen(self._upper(factors / np.where(sizes > 0, sizes, 1.0)))
        _, roots, axes = np.linalg.svd(np.sqrt(values)[:, None] * vectors * sizes)
        return roots * roots, axes

    def gaussian(self, factors: Floats, noise: Floats) -> FullGaussian:
        upper = self._upper(factors)
        upper.flat[:: len(upper) + 1] += noise
        root, failed = lapack.dpotrf(upper, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        return FullGaussian(lapack.dtrtri(root, overwrite_c=1)[0])

    def _upper(self, factors: Floats) -> Floats:
        """The scaled matrix, column-major as LAPACK likes it, with zeros under the diagonal."""
        upper: Floats = lapack.dtpttr(len(factors), self.packed)[0]
        upper *= factors
        upper *= factors[:, None]
        return upper


def _pack(upper: Floats) -> Floats:
    packed: Floats = lapack.dtrttp(upper)[0]
    return packed


def _plus_outer(packed: Floats, factor: float, vector: Floats) -> Floats:
    """Add a multiple of the vector's outer product with itself, in place."""
    result: Floats = blas.dspr(len(vector), factor, vector, packed, overwrite_ap=1)
    return result


@lru_cache(maxsize=8)
def _diagonal(size: int) -> Indices:
    """Where the diagonal lies in a packed triangle of this size."""
    columns = np.arange(math.isqrt(2 * size))
    return columns * (columns + 3) // 2


def _check_width(width: int) -> None:
    if width > WIDEST_EXACT:
        raise ConfigError(
            f"the exact solver takes {WIDEST_EXACT} features, not {width}: use solver='svd'"
        )
