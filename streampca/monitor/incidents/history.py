"""The incidents that have closed, and the latest episodes."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streampca.inputs import Indices
from streampca.monitor.baseline.levels import Change
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.results import Incident, Sketch
from streampca.monitor.stack.clock import DAY, HOUR
from streampca.monitor.stack.columns import Array, Stage, column
from streampca.summaries.scatter import take_columns

KEPT, SKETCHED = 100, 3  # incidents that a monitor remembers, and those with their sketch
RECENT = 16  # episodes that it remembers, to tell whether one recurs
RECURS_AFTER = (1, 2, 3, 7)  # days, give or take the next
PUNCTUAL = 1.25 * HOUR  # which allows for a change of the clocks


class Closed(NamedTuple):
    """An incident, with what it would take to accept it later."""

    incident: Incident
    change: Change | None
    runs: Array | None  # for a stuck or missing feature

    def select(self, columns: Indices, places: Indices) -> Closed:
        """For the features at `columns`, among which each old one has its place, or -1."""
        if change := self.change:
            moved = places[change.columns]
            kept = moved >= 0
            change = Change(moved[kept], change.shift[kept], change.scale[kept], change.flat[kept])
        return Closed(
            self.incident, change, None if self.runs is None else take_columns(self.runs, columns)
        )


class History(Stage):
    closed = column(None, dtype=object)  # a tuple of `Closed`, or None
    opened = column(0, dtype=np.int64)  # the number of incidents so far
    revision = column(0, dtype=np.int64)  # rises whenever something is learned, opens or closes
    starts = column(np.nan, RECENT)  # of the latest episodes
    leads = column(-1, RECENT, dtype=np.int64)  # the feature that each one blamed most

    def note(self, slot: int, episode: Episode) -> None:
        """Remember when an episode came, and what it blamed."""
        self.starts[slot] = np.append(self.starts[slot, 1:], episode.start)
        self.leads[slot] = np.append(self.leads[slot, 1:], episode.lead)

    def recurs(self, slot: int, episode: Episode) -> bool:
        """Whether one like it came at this hour on an earlier day."""
        ago = np.abs(episode.start - self.starts[slot, self.leads[slot] == episode.lead])
        return bool((np.abs(ago[:, None] - DAY * np.array(RECURS_AFTER)) < PUNCTUAL).any())

    def keep(self, slot: int, latest: Closed) -> None:
        closed = [*(self.closed[slot] or ()), latest]
        if len(closed) > SKETCHED:
            old = closed[-1 - SKETCHED]
            closed[-1 - SKETCHED] = old._replace(incident=replace(old.incident, sketch=Sketch()))
        self.closed[slot] = tuple(closed[-KEPT:])
