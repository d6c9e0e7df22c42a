"""Merging what is read from many partitions into one stream in the order of its times."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import Batch
from streampca_connectors.formats import Samples

type Columns = dict[str | tuple[str], NDArray[Any]]  # a text field's name is in a tuple

# An entry's place in the merge is the median time of this many entries on each side of it. That is
# its own time in a partition that is in order, and its neighbours' if its sender's clock is wrong.
NEIGHBOURS = 256


class LaneBuffer:
    """The events or samples that have been read from one partition, and not passed on yet."""

    def __init__(self) -> None:
        self._columns: Columns = {}
        self._places = np.zeros(0)  # each entry's place in the merge; they never fall
        self._recent = np.full(NEIGHBOURS, -np.inf)  # the last times that were read

    def __len__(self) -> int:
        return len(self._places)

    @property
    def first_position(self) -> int:
        return int(self._columns["positions"][0])

    @property
    def frontier(self) -> float:
        """The place up to which no entry that is still to be read can belong."""
        return self.place(len(self) - NEIGHBOURS - 1)

    def place(self, index: int) -> float:
        """The place of an entry, and infinite on either side of them."""
        return (
            -math.inf
            if index < 0
            else float(self._places[index])
            if index < len(self)
            else math.inf
        )

    def last_place_before(self, position: int) -> float:
        count = self._columns["positions"].searchsorted(position) if len(self) else 0
        return self.place(int(count) - 1)

    def add(self, piece: Batch | Samples) -> None:
        from scipy.ndimage import median_filter  # slow to import, and only gathering needs it

        new = _columns_of(piece)
        times = np.concatenate([self._recent, new["times"]])
        medians = median_filter(times, 2 * NEIGHBOURS + 1, mode="nearest")
        unsettled = min(len(self), NEIGHBOURS)  # their later neighbours were not known
        settled = self._places[: len(self) - unsettled]
        places = np.concatenate([settled, medians[len(self._recent) - unsettled :]])
        self._columns = _concatenate([self._columns, new]) if len(self) else new
        self._places = np.maximum.accumulate(places)
        self._recent = times[-2 * NEIGHBOURS :]

    def take(self, limit: float) -> Columns | None:
        """Remove the whole records that begin at or before this place."""
        if not (count := self._places.searchsorted(limit, "right")):
            return None
        positions = self._columns["positions"]
        count = positions.searchsorted(positions[count - 1], "right")
        taken = {name: column[:count] for name, column in self._columns.items()}
        self._columns = {name: column[count:] for name, column in self._columns.items()}
        self._places = self._places[count:]
        return taken


def merge[T: Batch | Samples](buffers: Collection[LaneBuffer], limit: float, like: T) -> T | None:
    """Remove what the buffers hold up to a place, and sort it by time. `like` is any one piece."""
    if not (parts := [part for buffer in buffers if (part := buffer.take(limit))]):
        return None
    columns = _concatenate(parts)
    order = columns["times"].argsort(kind="stable")
    fields: dict[str, Any] = {"texts": {}, "rejects": [], "skipped": 0}
    for name, column in columns.items():
        ordered = column[order]
        if isinstance(name, tuple):
            fields["texts"][name[0]] = ordered.tolist()
        else:
            fields[name] = ordered.tolist() if name == "keys" else ordered
    if "counts" in fields and np.isnan(fields["counts"]).all():
        fields["counts"] = None
    return replace(like, **fields)


def _columns_of(piece: Batch | Samples) -> Columns:
    columns: Columns = {(name,): np.array(texts, object) for name, texts in piece.texts.items()}
    columns |= {name: getattr(piece, name) for name in ("values", "times", "positions")}
    if isinstance(piece, Samples):
        counts = np.full(len(piece), np.nan) if piece.counts is None else piece.counts
        columns |= {"codes": piece.codes, "counts": counts}
    elif piece.keys is not None:
        columns["keys"] = np.array(piece.keys, object)
    return columns


def _concatenate(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
