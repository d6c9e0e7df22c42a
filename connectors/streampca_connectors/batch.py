"""What every source yields: a matrix of events, and the records that were set aside."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_MAX_DETAIL = 300  # characters

type Rows = slice | list[int] | NDArray[Any]


class Reject(NamedTuple):
    """A record that holds no usable event."""

    position: int  # counted like `Batch.positions`
    reason: str  # one of a small fixed set, so that it can label a metric
    detail: str  # what was wrong with this record, for a person

    @classmethod
    def of(cls, position: int | np.integer, reason: str, detail: str) -> Self:
        return cls(int(position), reason, detail[:_MAX_DETAIL])


@dataclass(frozen=True, slots=True)
class Batch:
    """Events in the order that their source gave them."""

    values: NDArray[np.float64]  # events x features; NaN is a missing value
    positions: NDArray[np.int64]  # of each event's record in a poll or a file; they may repeat
    times: NDArray[np.float64] | None = None  # seconds since the epoch, if a time field is set
    keys: list[str] | None = None  # if a key field is set
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0  # tombstones and deletes, which are neither events nor faults
    texts: dict[str, list[str | None]] = field(default_factory=dict)  # categories and kept fields

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        """The events that a slice, a mask or some indices select. Rejects stay as they are."""
        return replace(
            self,
            values=self.values[rows],
            positions=self.positions[rows],
            times=None if self.times is None else self.times[rows],
            keys=None if self.keys is None else taken(self.keys, rows),
            texts={name: taken(cells, rows) for name, cells in self.texts.items()},
        )


def taken[T](cells: list[T], rows: Rows) -> list[T]:
    """Index a list as numpy indexes an array."""
    if isinstance(rows, slice):
        return cells[rows]
    return list(map(cells.__getitem__, np.arange(len(cells))[rows].tolist()))


def count_skipped(records: int, positions: NDArray[np.int64], rejects: list[Reject]) -> int:
    """How many records gave neither an event at one of these positions nor a reject."""
    used = np.zeros(records, bool)
    used[positions] = used[[reject.position for reject in rejects]] = True
    return records - int(np.count_nonzero(used))
