"""A fixed number of cells for each key, in which the highest-ranked event survives thinning."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.void]
Indices = NDArray[np.intp]


@dataclass
class Track:
    """A table of keys x cells. Each row spans the positions 0 to 1 of its key's history.

    A cell's `rank` is 0 while it is empty. Its `sums` add up over all of its events, and its other
    fields describe the one with the highest rank. Keys share `budget` cells: the more keys there
    are, the coarser each row, down to `fewest` cells. `most` and `fewest` are powers of two.
    """

    fields: list[tuple[Any, ...]]
    budget: int
    most: int
    fewest: int
    sums: tuple[str, ...] = ()
    cells: Cells = field(init=False)

    def __post_init__(self) -> None:
        self.cells = np.zeros((0, self.most), np.dtype([*self.fields, ("rank", "f4")], align=True))

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    def grow(self, keys: int) -> None:
        """Make room for this many keys."""
        old = self.cells
        while old.shape[1] > self.fewest and keys * old.shape[1] > self.budget:
            old = self._paired(old)
        self.cells = np.zeros((keys, old.shape[1]), old.dtype)
        self.cells[: len(old)] = old

    def locate(self, slots: Indices, positions: NDArray[np.float64]) -> Indices:
        """The index into `flat` of each event's cell."""
        return slots * self.width + (positions * self.width).astype(np.intp)

    def flat(self, name: str) -> NDArray[Any]:
        """One field of every cell, to read or write."""
        return self.cells.reshape(-1)[name]

    def offer(self, at: Indices, ranks: NDArray[np.float32]) -> Indices:
        """Enter events for their cells, and return those that now lead: describe them next."""
        best = self.flat("rank")
        rising = np.flatnonzero(ranks > best[at])
        at, ranks = at[rising], ranks[rising]
        np.maximum.at(best, at, ranks)
        leaders: Indices = rising[ranks == best[at]]
        return leaders

    def squeeze(self, slots: Indices) -> None:
        """Free the second half of these rows by merging neighbours."""
        self._keep(slots, self._paired(self.cells[slots]))

    def slide(self, slots: Indices) -> None:
        """Free the second half of these rows by dropping their older cells."""
        self._keep(slots, self.cells[slots, self.width // 2 :])

    def clear(self, slot: int) -> None:
        self.cells[slot] = np.zeros((), self.cells.dtype)

    def read(self, slot: int) -> Cells:
        """A copy of one key's occupied cells, oldest first."""
        row: Cells = self.cells[slot]
        return row[row["rank"] > 0]

    def _keep(self, slots: Indices, half: Cells) -> None:
        self.cells[slots, : self.width // 2] = half
        self.cells[slots, self.width // 2 :] = np.zeros((), self.cells.dtype)

    def _paired(self, cells: Cells) -> Cells:
        left, right = cells[:, ::2], cells[:, 1::2]
        merged = np.where(left["rank"] >= right["rank"], left, right)
        for name in self.sums:
            merged[name] = left[name] + right[name]
        return merged
