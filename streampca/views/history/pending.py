"""Scored batches that wait to be read as one, since each pass of numpy has a fixed cost."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streampca.views.history.track import Indices

# Either is enough to hide that cost, and little enough to hold on to.
FULL_VALUES = 2**19
FULL_BATCHES = 256


class ScoredRows(Protocol):
    """The part of a monitor's `Scores` that is drawn."""

    features: tuple[str, ...]
    score: NDArray[np.float64]
    limit: NDArray[np.float64]
    anomaly: NDArray[np.bool_]

    @property
    def values(self) -> NDArray[np.float64]: ...

    def __len__(self) -> int: ...


class PendingScores:
    """Rows are numbered through all of its batches."""

    def __init__(self) -> None:
        self.keys: list[str] = []  # stays empty for a stream without keys
        self._batches: list[ScoredRows] = []
        self._times: list[NDArray[np.float64]] = []
        self._starts = [0]

    def __len__(self) -> int:
        return self._starts[-1]

    def add(
        self, scores: ScoredRows, keys: Sequence[str] | None, times: NDArray[np.float64]
    ) -> None:
        self.keys += keys or ()
        self._batches.append(scores)
        self._times.append(times)
        self._starts.append(len(self) + len(scores))

    @property
    def full(self) -> bool:
        values = len(self) * len(self._batches[0].features)
        return len(self._batches) >= FULL_BATCHES or values >= FULL_VALUES

    def column(self, name: str) -> NDArray[Any]:
        """`time`, or an array of `Scores`."""
        parts = self._times if name == "time" else [getattr(b, name) for b in self._batches]
        return np.concatenate(parts)

    def values(self, rows: Indices) -> NDArray[np.float64]:
        """These rows, which must be rising and at least one."""
        return np.concatenate([batch.values[own] for batch, own in self._split(rows)])

    def _split(self, rows: Indices) -> Iterator[tuple[ScoredRows, Indices]]:
        bounds = rows.searchsorted(self._starts).tolist()
        for i, batch in enumerate(self._batches):
            if bounds[i] < bounds[i + 1]:
                yield batch, rows[bounds[i] : bounds[i + 1]] - self._starts[i]
