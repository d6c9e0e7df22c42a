"""Drift in a small part of the stream, such as a new topic among embeddings.

Such events lie far out along one direction that the others do not use. Power iteration finds it,
starting from each block's most distant rows, and it is always judged on rows that it has not seen.
"""

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.columns import Array, Stage, blend, column, features, ratio

NARROWEST = 16  # features: with fewer, such a part is hard to tell from a heavy tail
FAR = 4.0  # sigmas along the direction, from which an event belongs to the cluster
SHARES = 0.01, 0.3  # of the events. More than that is a change of the mean
WIDER = 1.8  # the variance along the direction, which is 1 for the events already learned
BLOCKS, EVENTS = 4, 1500  # for which it must last
EXAMPLES = 5


class ClusterDetector(Stage):
    direction = column(0.0, features)  # residuals times this are in sigmas
    blocks = column(0, dtype=np.int64)  # in a row that have shown it
    events = column(0, dtype=np.int64)
    since = column(np.nan)
    share = column(0.0)
    centre = column(0.0, features)  # of its events, as residuals in sigmas
    examples = column(-1, EXAMPLES, dtype=np.int64)

    def found(self, slots: Indices | int) -> Array:
        found: Array = (self.blocks[slots] >= BLOCKS) & (self.events[slots] >= EVENTS)
        return found

    def observe(self, slots: Indices, z: Floats, notes: Floats, gaussians: Array) -> None:
        """Take in a block's clipped residuals, which have no gaps."""
        length = z.shape[1]
        along = (z @ self.direction[slots, :, None])[:, :, 0]
        members = along > FAR
        share, opposite = members.mean(axis=1), (along < 1 - FAR).mean(axis=1)
        shown = (share > SHARES[0]) & (share < SHARES[1]) & (opposite < share / 4)
        shown &= (np.minimum(along * along, 100.0).mean(axis=1) > WIDER) | self.found(slots)
        # The cluster is spread through the block, where a short fault would be one stretch of it.
        shown &= (members[:, 1:] & members[:, :-1]).sum(axis=1) <= 0.6 * members.sum(axis=1)
        blocks = self.blocks[slots] = (self.blocks[slots] + 1) * shown
        self.events[slots] = (self.events[slots] + length) * shown
        if shown.any():
            self._describe(slots[shown], z[shown], notes[:, shown], along[shown])

        # Once it has been seen, the direction and its scale stay, or learning would hide it.
        if len(free := (blocks < 2).nonzero()[0]):
            distances = notes[Note.DISTANCE]
            far = (
                distances >= np.partition(distances, -1 - length // 10)[:, -1 - length // 10, None]
            )
            pointing = ((far + 4.0 * (along > FAR - 1))[:, None] @ z)[free, 0]
            pulls = np.array(
                [g.times_precision(u) for g, u in zip(gaussians[free], pointing, strict=True)]
            )
            sizes = np.sqrt(np.maximum(np.vecdot(pulls, pointing), 0.0))
            self.direction[slots[free]] = pulls / np.maximum(sizes, 1e-9)[:, None]

    def _describe(self, slots: Indices, z: Floats, notes: Floats, along: Floats) -> None:
        members = along > FAR
        latest = 1 / np.minimum(self.blocks[slots], 8)
        centre = ratio((members[:, None] @ z)[:, 0], members.sum(axis=1)[:, None])
        self.centre[slots] = blend(self.centre[slots], centre, latest[:, None])
        self.share[slots] = blend(self.share[slots], members.mean(axis=1), latest)
        keys = np.arange(len(slots))
        first = notes[Note.TIME, keys, members.argmax(axis=1)]
        self.since[slots] = np.where(self.blocks[slots] == 1, first, self.since[slots])
        farthest = keys[:, None], (-along).argsort(axis=1)[:, np.arange(EXAMPLES) % along.shape[1]]
        positions = notes[Note.POSITION][farthest].view(np.int64)
        self.examples[slots] = np.where(members[farthest], positions, -1)
