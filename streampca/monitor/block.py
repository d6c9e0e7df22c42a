"""The events that wait between two points of the grid."""

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats, Indices
from streampca.summaries.scatter import pick

NO_TIME = np.float64(np.nan).tobytes()
# Thousands of keys fragment the heap if their rows are kept one by one, or in buffers that grow.
# So rows are kept in pieces, and a run of small pieces is joined into one.
_SMALL = 2048  # bytes
_RUN = 8


class Block(Struct):
    """Events that are scored and not yet learned, as packed float64s, which are cheap to extend."""

    start: int  # events before it
    room: int  # events that it still needs
    packed_rows: list[bytes]
    packed_times: bytearray  # NaN for an event without one
    packed_distances: bytearray
    packed_scores: bytearray

    @classmethod
    def blank(cls, start: int, room: int) -> Block:
        return cls(start, room, [], bytearray(), bytearray(), bytearray())

    def __len__(self) -> int:
        return len(self.packed_times) // 8

    def extend(self, rows: bytes, times: bytes, distances: bytes, scores: bytes) -> None:
        pieces = self.packed_rows
        pieces.append(rows)
        if len(pieces) >= _RUN and len(pieces[-_RUN]) < _SMALL:
            pieces[-_RUN:] = [b"".join(pieces[-_RUN:])]
        self.packed_times += times
        self.packed_distances += distances
        self.packed_scores += scores
        self.room -= len(times) // 8

    @property
    def rows(self) -> Floats:
        return np.frombuffer(b"".join(self.packed_rows)).reshape(len(self), -1)

    @rows.setter
    def rows(self, rows: Floats) -> None:
        self.packed_rows = [rows.tobytes()]

    @property
    def times(self) -> Floats:
        """A view, like the next two, to be dropped before the block grows again."""
        return np.frombuffer(self.packed_times)

    @property
    def distances(self) -> Floats:
        return np.frombuffer(self.packed_distances)

    @property
    def scores(self) -> Floats:
        return np.frombuffer(self.packed_scores)

    @property
    def time(self) -> float | None:
        """The median time, which a few wild ones cannot move."""
        if self.packed_times == NO_TIME * len(self):
            return None
        times = np.sort(self.times)
        known = int(times.searchsorted(np.inf))
        return float(times[known // 2]) if known else None

    def select(self, columns: Indices) -> None:
        if len(self):
            self.rows = pick(self.rows, columns, np.nan)
