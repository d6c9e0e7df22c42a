"""Scored batches that wait to be read as one, since each pass of numpy has a fixed cost."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streampca.views.track import Indices

if TYPE_CHECKING:
    from streampca.monitor import DriftChange, Scores

# Either is enough to hide that cost, and little enough to hold on to.
FULL_VALUES = 2**19
FULL_BATCHES = 256


class Backlog:
    """Rows are numbered through all of its batches."""

    def __init__(self) -> None:
        self.keys: list[str] = []  # stays empty for a stream without keys
        self._batches: list[Scores] = []
        self._times: list[NDArray[np.float64]] = []
        self._starts = [0]

    def __len__(self) -> int:
        return self._starts[-1]

    def add(self, scores: Scores, keys: Sequence[str] | None, times: NDArray[np.float64]) -> None:
        self.keys += keys or ()
        self._batches.append(scores)
        self._times.append(times)
        self._starts.append(len(self) + len(scores))

    @property
    def width(self) -> int:
        return len(self._batches[0].features)

    @property
    def full(self) -> bool:
        return len(self._batches) >= FULL_BATCHES or len(self) * self.width >= FULL_VALUES

    def column(self, name: str) -> NDArray[Any]:
        """`time`, or an array of `Scores`."""
        parts = self._times if name == "time" else [getattr(b, name) for b in self._batches]
        return np.concatenate(parts)

    def values(self, rows: Indices) -> NDArray[np.float64]:
        """These rows, which must be rising and at least one."""
        return np.concatenate([batch.values[own] for batch, own in self._split(rows)])

    def blame(self, rows: Indices) -> NDArray[np.object_]:
        """The list of `Blame` of each of these rising rows."""
        found = (batch.blame()[row] for batch, own in self._split(rows) for row in own.tolist())
        return np.fromiter(found, object, len(rows))

    def changes(self) -> Iterator[tuple[int, DriftChange]]:
        for start, batch in zip(self._starts, self._batches, strict=False):
            yield from ((start + change.row, change) for change in batch.changes)

    def _split(self, rows: Indices) -> Iterator[tuple[Scores, Indices]]:
        bounds = rows.searchsorted(self._starts).tolist()
        for i, batch in enumerate(self._batches):
            if bounds[i] < bounds[i + 1]:
                yield batch, rows[bounds[i] : bounds[i + 1]] - self._starts[i]
