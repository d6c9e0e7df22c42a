"""A batch through a stack: cut into pieces that have equally many rows of each of their keys."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.calendar import local_times
from streampca.monitor.results import DriftChange, IncidentChange
from streampca.monitor.stack.columns import Array, Mask
from streampca.monitor.stack.stack import Stack
from streampca.monitor.step import Piece, Scored, attend, step

_TOGETHER = 1 << 16  # values in a piece, so that it stays in the cache


class Trace(NamedTuple):
    """What a piece was scored by, from which blame, T² and SPE are worked out on demand."""

    rows: Indices  # keys x rows, in the batch
    scored: Scored
    gaussians: Array  # for each key, as are the rest
    jump_weights: Floats
    models: Array
    tables: Array


class Batch:
    """Checked rows, and their results as they are filled in."""

    def __init__(self, values: Floats, times: Floats | None, positions: Array | None) -> None:
        self.values, self.positions = values, positions
        self.times = np.full(len(values), np.nan) if times is None else times
        self.score, self.limit = np.full((2, len(values)), np.nan)
        self.incident = np.zeros(len(values), np.int64)
        self.traces: list[Trace] = []
        self.drift_changes: list[DriftChange] = []
        self.incident_changes: list[IncidentChange] = []

    def run(
        self, stack: Stack, slots: Indices, order: Indices, sizes: Indices, learn: Mask
    ) -> None:
        """Score rows of the batch. `order` lists them key by key, and each key has its `sizes`."""
        local, ends = local_times(self.times, stack.settings.timezone), sizes.cumsum()
        cursors, places = ends - sizes, np.zeros(stack.capacity, np.intp)
        places[slots] = np.arange(len(slots))
        while len(waiting := (cursors < ends).nonzero()[0]):
            room = (stack.block.size - stack.block.length)[slots[waiting]]
            lengths = np.minimum((ends - cursors)[waiting], room)
            longer = lengths > lengths.max() // 2
            keys, length = waiting[longer], int(lengths[longer].min())
            most, stopped = max(_TOGETHER // (length * stack.width), 1), []
            for part in (keys[start : start + most] for start in range(0, len(keys), most)):
                rows = order[cursors[part, None] + np.arange(length)]
                positions = None if self.positions is None else self.positions[rows]
                values, times = self.values.take(rows, axis=0), self.times[rows]
                piece = Piece(slots[part], values, times, local[rows], positions, learn[part])
                scored, due = step(stack, piece)
                self._keep(stack, piece.slots, rows, scored)
                cursors[part] += scored.counts
                stopped.append(due)
            if len(due := np.concatenate(stopped)):
                changes, latest = attend(stack, due), order[cursors - 1]
                self.incident[latest[places[due]]] = stack.evidence.incident[due]
                for slot, change in changes:
                    self._note(change._replace(row=int(latest[places[slot]])))

    def _keep(self, stack: Stack, slots: Indices, rows: Indices, scored: Scored) -> None:
        self.score[rows], self.limit[rows] = scored.scores, scored.limits[:, None]
        self.incident[rows] = scored.incidents[:, None]
        if (scored.limits == scored.limits).any():
            gaussians, jumps = stack.gaussians(slots), stack.smoother.jump_weights[slots]
            models, tables = stack.pca.model[slots], stack.pca.table[slots]
            self.traces.append(Trace(rows, scored, gaussians, jumps, models, tables))

    def _note(self, change: DriftChange | IncidentChange) -> None:
        if isinstance(change, DriftChange):
            self.drift_changes.append(change)
        else:
            self.incident_changes.append(change)
