"""Levels: a lasting change becomes a new normal beside the old one, which stays normal too."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.clock import DAY
from streampca.monitor.stack.columns import Mask, Stage, column, features

LEVELS = 6
# A level that was left lasts twice as long as it was lived in, within these bounds. So a rollback
# and an idle machine stay normal, and last week's outage does not.
SHORTEST_LIFE, LONGEST_LIFE = 2 * DAY, 30 * DAY


class Change(NamedTuple):
    """The features that a new level moves, and where to."""

    columns: Indices
    shift: Floats
    scale: Floats
    flat: Mask


class Levels(Stage):
    """In a level, each value is `shift + scale * y`, and all else that is learned is about `y`.

    The present level comes first.
    """

    shift = column(0.0, LEVELS, features)
    scale = column(1.0, LEVELS, features)
    flat = column(False, LEVELS, features, dtype=bool)  # it is constant there, and teaches nothing
    lived = column(0.0, LEVELS)  # seconds
    expires = column(-np.inf, LEVELS)  # on the clock's `elapsed`; infinite for an accepted one
    others = column(0, dtype=np.int64)  # the levels that are alive besides the present one

    def add(self, slot: int, change: Change, now: float, *, enter: bool, permanent: bool) -> None:
        """Add a level in place of the one that would expire first."""
        place = 1 + int(self.expires[slot, 1:].argmin())
        for array, moved in zip((self.shift, self.scale, self.flat), change[1:], strict=True):
            array[slot, place] = array[slot, 0]
            array[slot, place, change.columns] = moved
        self.lived[slot, place] = 0.0
        self.expires[slot, place] = np.inf if permanent else now + SHORTEST_LIFE
        self._sort(np.array([slot]), np.array([place if enter else 0]), np.array([now]))

    def keep(self, slot: int, change: Change, now: float) -> None:
        """Make this level last for ever, and add it unless it is already known."""
        columns, alive = change.columns, slice(1 + self.others[slot])
        known = (self.shift[slot, alive][:, columns] == change.shift).all(axis=1).nonzero()[0]
        if len(known):
            self.expires[slot, known[0]] = np.inf
        else:
            self.add(slot, change, now, enter=False, permanent=True)

    def learn(self, slots: Indices, chosen: Indices, calm: Mask, now: Floats, step: Floats) -> None:
        """Note which levels explained a block's calm rows, and put the latest one first."""
        inside = (chosen[:, :, None] == np.arange(LEVELS)) & calm[:, :, None]
        rows = inside.sum(axis=1)
        lived = self.lived[slots] = self.lived[slots] + rows * step[:, None]
        until = now[:, None] + (2 * lived).clip(SHORTEST_LIFE, LONGEST_LIFE)
        visited = rows > chosen.shape[1] / 4
        self.expires[slots] = np.maximum(self.expires[slots], np.where(visited, until, -np.inf))
        if (several := self.others[slots] > 0).any():
            latest = inside[several, -12:].sum(axis=1).argmax(axis=1)
            self._sort(slots[several], latest, now[several])

    def _sort(self, slots: Indices, present: Indices, now: Floats) -> None:
        """Put the present level first, and the other live ones next."""
        alive = self.expires[slots] > now[:, None]
        rank = np.where(np.arange(LEVELS) == present[:, None], 0, 2 - alive)
        at = slots[:, None], rank.argsort(axis=1, kind="stable")
        for array in (self.shift, self.scale, self.flat, self.lived, self.expires):
            array[slots] = array[at]
        self.others[slots] = np.count_nonzero(rank == 1, axis=1)
