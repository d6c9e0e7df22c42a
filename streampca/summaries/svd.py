"""The solver for wide data: an incremental SVD, for features x components memory.

It follows Ross, Lim, Lin and Yang (2008), "Incremental learning for robust visual tracking", but
decomposes the small Gram matrix, keeps spare components, and accounts for what it discards.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.linalg import qr

from streampca.inputs import Floats, Indices
from streampca.summaries.gaussians import LowRankGaussian
from streampca.summaries.scatter import eigen, minus_outer, take_columns

OPEN_RANK = 64  # components followed when `n_components` is a share, or None
_SPARE = 10  # the fewest extra components that are followed, in case one of them grows


class LowRankScatter(Struct, frozen=True, tag="svd"):
    """A `Scatter` held as a few rows whose outer products make up most of it.

    Rows pile up to twice `rank`, and are then rotated and cut down to the `rank` strongest. The
    exact diagonal is kept beside them, so the discarded variance is known for each feature.
    """

    solver: ClassVar[str] = "svd"

    rank: int
    standardize: bool  # whether "strongest" is judged with every feature at unit variance
    rows: Floats
    squares: Floats

    @classmethod
    def empty(cls, width: int, n_components: float | None, standardize: bool) -> Self:
        rank = OPEN_RANK
        if isinstance(n_components, Integral):
            rank = int(n_components) + max(_SPARE, int(n_components) // 4)
        return cls(rank, bool(standardize), np.zeros((0, width)), np.zeros(width))

    @property
    def room(self) -> int:
        """The most rows that are held before truncation, and the cheapest number to add at once."""
        return 2 * self.rank

    def of(self, rows: Floats, roots: Floats, centre: Floats) -> Self:
        rows = minus_outer(rows, roots, centre, scratch=True)
        squares = np.einsum("ij,ij->j", rows, rows)
        held = rows[: self.room]
        for start in range(self.room, len(rows), self.room):
            held = self._truncated([held, rows[start : start + self.room]], self.squares + squares)
        return replace(self, rows=held, squares=squares)

    def scaled(self, factor: float) -> Self:
        return replace(self, rows=self.rows * factor**0.5, squares=self.squares * factor)

    def plus(self, other: Self, bridge: Floats) -> Self:
        parts = [self.rows, other.rows, bridge[None]]
        squares = self.squares + other.squares + bridge * bridge
        fits = sum(map(len, parts)) <= self.room
        rows = np.concatenate(parts) if fits else self._truncated(parts, squares)
        return replace(self, rows=rows, squares=squares)

    def plus_all(self, others: Sequence[Self], bridges: Floats) -> Self:
        total = self.plus(replace(self, rows=self.rows[:0], squares=0 * self.squares), bridges[0])
        for other, bridge in zip(others, bridges[1:], strict=True):
            total = total.plus(other, bridge)
        return total

    def plus_covariance(self, covariance: Floats, scale: Floats) -> Self:
        spread = covariance * scale * scale  # this solver's Gaussian gives only the diagonal
        if len(spread) > self.room:  # as rows, these would be the weakest, and be discarded
            return replace(self, squares=self.squares + spread)
        return self.plus(replace(self, rows=np.diag(np.sqrt(spread)), squares=spread), 0 * spread)

    def select(self, columns: Indices) -> Self:
        return replace(
            self, rows=take_columns(self.rows, columns), squares=take_columns(self.squares, columns)
        )

    def diagonal(self) -> Floats:
        return self.squares

    def times(self, factors: Floats, vectors: Floats | None) -> Floats:
        rows = self.rows * factors
        rest = self._discarded(rows, factors)
        held: Floats = rows.T @ (rows if vectors is None else rows @ vectors)
        return held + (np.diag(rest) if vectors is None else rest[:, None] * vectors)

    def spectrum(self, factors: Floats) -> tuple[Floats, Floats]:
        values, rows = _strongest([self.rows], factors, self.rank)
        rows *= factors
        # Dividing rows by their lengths would leave the weak ones far from orthogonal.
        axes = qr(rows.T, mode="economic", overwrite_a=True, check_finite=False)[0]
        return values, np.asarray(axes.T, dtype=np.float64)

    def gaussian(self, factors: Floats, noise: Floats) -> LowRankGaussian:
        rows = self.rows
        if len(rows) > self.rank:
            rows = _strongest([rows], factors, self.rank)[1]
        rows = rows * factors
        return LowRankGaussian(rows, noise + self._discarded(rows, factors))

    def _discarded(self, scaled_rows: Floats, factors: Floats) -> Floats:
        """The part of the diagonal that these rows do not account for."""
        held: Floats = np.einsum("ij,ij->j", scaled_rows, scaled_rows)
        return np.maximum(self.squares * factors * factors - held, 0.0)

    def _truncated(self, parts: Sequence[Floats], squares: Floats) -> Floats:
        factors = 1 / np.sqrt(np.where(squares, squares, 1.0)) if self.standardize else None
        return _strongest(parts, factors, self.rank)[1]


def _strongest(parts: Sequence[Floats], factors: Floats | None, rank: int) -> tuple[Floats, Floats]:
    """The leading eigenvalues of the scatter of `parts * factors`, and the rows that carry them.

    Those rows are a rotation of the parts, in the parts' units, so rounding errors never build up.
    """
    stacked = np.concatenate(parts)
    if factors is not None:
        stacked *= factors
    gram = stacked.dot(stacked.T)
    values, rotation = (array[: min(rank, stacked.shape[1])] for array in eigen(gram.T))
    if factors is not None:
        np.concatenate(parts, out=stacked)  # a factor may be zero, so it cannot be divided out
    return values, np.ascontiguousarray(rotation).dot(stacked)
