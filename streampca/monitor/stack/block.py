"""The rows that have been scored and wait to be learned."""

from collections import deque
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.columns import Array, Stage, column, features

WARM_UP = 200  # events: one block finds the first baseline, and a second one the first limit
SHORTEST, USUAL, LONGEST = 32, 96, 2048  # rows in a block
SPAN = 300.0  # seconds: a fast stream's blocks grow until they last this long
LATEST = 7200.0  # seconds, after which a block is learned although it is not full
EARLIER = 12  # rows of the last block that are kept, to show what came before an incident


class Note(IntEnum):
    """The columns of what is noted about each row."""

    RAW_TIME = 0  # as it was given, or NaN
    LOCAL_TIME = 1  # what the calendar goes by
    TIME = 2  # as people are told it
    POSITION = 3  # the bits of an int64
    LEARN = 4  # 0 if the monitor was frozen
    DISTANCE = 5
    SCORE = 6
    EXCESS = 7  # the evidence in the distance
    STALE = 8  # 1 if a feature was stuck or missing
    EVIDENCE = 9
    CALM = 10
    HELD = 11  # 1 if it is part of an episode, and 2 if that episode recurs at this time of day


class Rows(NamedTuple):
    """The equally long blocks of some keys."""

    slots: Indices
    values: Floats  # keys x rows x features
    notes: Floats  # notes x keys x rows


class Block(Stage):
    """Nothing that was learned changes within a block, so batches can be cut anywhere.

    Each key's rows are packed in a `bytearray`, which is cheap to extend and no longer than it
    needs to be.
    """

    values = column(None, dtype=object)
    notes = column(None, dtype=object)
    length = column(0, dtype=np.int64)
    size = column(WARM_UP // 2, dtype=np.int64)  # the length at which it is learned
    began = column(0.0)  # on the clock's `elapsed`, as is the next
    deadline = column(np.inf)
    last = column(np.nan, features)  # the latest row
    learned = column(0, dtype=np.int64)  # the events that came while it was not frozen
    anomalies = column(0, dtype=np.int64)

    def reset(self, slots: Indices | int) -> None:
        super().reset(slots)
        for slot in np.atleast_1d(slots).tolist():
            self.values[slot], self.notes[slot] = bytearray(), bytearray()

    def append(self, slots: Indices, values: Floats, notes: Floats, counts: Indices) -> None:
        """Add the first `counts` rows of each key. Both arrays are keys x rows x columns."""
        whole = counts.min() == values.shape[1]
        for buffers, rows in ((self.values, values), (self.notes, notes)):
            parts = rows if whole else map(_first, rows, counts.tolist(), strict=True)
            deque(map(bytearray.extend, buffers[slots].tolist(), parts, strict=True), maxlen=0)
        self.length[slots] += counts
        self.last[slots] = values[np.arange(len(slots)), counts - 1]

    def view(self, slot: int) -> tuple[Floats, Floats]:
        """One key's values and notes, row by row. Drop both before the block grows again."""
        values, notes = np.frombuffer(self.values[slot]), np.frombuffer(self.notes[slot])
        return values.reshape(-1, self.width), notes.reshape(-1, len(Note))

    def read(self, slots: Indices) -> Rows:
        """A copy of blocks that are equally long."""
        values, notes = (
            np.frombuffer(b"".join(buffers[slots].tolist())).reshape(len(slots), -1, columns)
            for buffers, columns in ((self.values, self.width), (self.notes, len(Note)))
        )
        return Rows(slots, values, notes.transpose(2, 0, 1).copy())

    def restart(self, rows: Rows, elapsed: Floats, step: Floats, events: Array) -> None:
        """Begin the next blocks. A fast stream's are longer, which spreads their fixed cost.

        `step` is NaN for a key whose clock is not running.
        """
        slots, learned = rows.slots, self.learned[rows.slots]
        for buffers in (self.values, self.notes):
            deque(map(bytearray.clear, buffers[slots].tolist()), maxlen=0)
        wanted = np.where(np.isnan(step), LONGEST // 4, SPAN / np.maximum(step, SPAN / LONGEST))
        size = np.minimum(wanted, learned / 8).clip(max(USUAL, min(self.width, 512)), LONGEST)
        size = size.astype(np.int64) // 32 * 32
        # Keys that are fed in turn would all fill their blocks in one batch and stall a worker, so
        # the first block after warm-up takes its length from its key's own data.
        if (warmed := (events >= WARM_UP) & (events - self.length[slots] < WARM_UP)).any():
            phase = rows.values[warmed, :, 0].argmax(axis=1) % 8
            size[warmed] = SHORTEST + phase * (USUAL // 8)
        self.size[slots] = np.where(learned < WARM_UP, np.minimum(WARM_UP - learned, 100), size)
        self.length[slots], self.began[slots] = 0, elapsed
        self.deadline[slots] = np.where(
            (step == step) & (learned >= WARM_UP), elapsed + LATEST, np.inf
        )


class Earlier(Stage):
    """A few evenly spaced rows of each key's last block."""

    values = column(np.nan, EARLIER, features)
    times = column(np.nan, 2, EARLIER)  # as people are told them, and for the calendar

    def learn(self, rows: Rows) -> None:
        chosen = np.linspace(0, rows.values.shape[1] - 1, EARLIER).astype(np.intp)
        self.values[rows.slots] = rows.values[:, chosen]
        times = rows.notes[[Note.TIME, Note.LOCAL_TIME]][:, :, chosen]
        self.times[rows.slots] = times.transpose(1, 0, 2)


def _first(rows: Floats, count: int) -> Floats:
    return rows[:count]
