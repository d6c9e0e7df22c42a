"""Evidence that something is wrong, and that it is over, as two running sums."""

import math
from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.results import Sensitivity
from streampca.monitor.stack.columns import Mask, Stage, column, features, running_sum

# A row is worth the log of how many fences out it is, up to this, for each minute that it stands
# for. So a gross fault is clear within a minute or two, however fast its events come.
MOST = 4.0
STALE = 2.0  # what a row with a stuck or missing feature is worth
LEAST_MINUTES, MOST_MINUTES = 1 / 16, 5.0
BARS: dict[Sensitivity, float] = {"high": 2.0, "normal": 5.0, "low": 16.0}  # opens an incident
WATCH = BARS["high"]  # the evidence that begins an episode, whatever the sensitivity
CALM = 1800.0  # seconds without evidence that end one
RELAPSE = 8.0  # a row with evidence takes back this many rows of calm
SPARSE = 4.5  # times the evidence, for a feature that seldom changes: one row of it never pages
MARGIN = 1.5  # times the evidence of a feature's earlier episodes: what its next one needs
RISE = 2.0  # the most that one episode can multiply that by
LONGEST_TICK = CALM / 3  # so that it takes three rows, however slow the stream


class Weighed(NamedTuple):
    """Each is keys x rows."""

    excess: Floats  # the evidence in the distance alone, before it is weighted
    evidence: Floats
    calm: Floats
    due: Mask  # where the key's episode must begin, or be looked at


class Evidence(Stage):
    """The sums, and the points at which each key's episode next needs attention."""

    evidence = column(0.0)
    calm = column(0.0)
    episode = column(None, dtype=object)
    active = column(False, dtype=bool)  # whether there is an episode
    incident = column(0, dtype=np.int64)  # its id, once it has opened
    held = column(0, dtype=np.int64)  # the rows that it has kept from the model
    calm_for = column(CALM)
    trigger = column(WATCH)  # on the evidence
    due_at = column(np.inf)  # on the clock's `elapsed`
    due_after = column(np.inf)  # on its `events`

    def read(
        self, slots: Indices, fences: Floats, stale: Mask, ticks: Floats, step: Floats
    ) -> Weighed:
        """Weigh rows whose distances are this many fences beyond the median."""
        excess: Floats = np.log(fences.clip(math.exp(-1.0), math.exp(MOST)))
        worth = np.maximum(excess, STALE, out=excess.copy(), where=stale)
        evidence = running_sum(self.evidence[slots], worth * minutes(step)[:, None])
        due, active = evidence >= self.trigger[slots, None], self.active[slots]
        if not active.any():
            return Weighed(excess, evidence, np.zeros_like(evidence), due)
        seconds = np.minimum(ticks, LONGEST_TICK) * active[:, None]
        calm = running_sum(self.calm[slots], np.where(worth > 0, -RELAPSE, 1.0) * seconds)
        return Weighed(excess, evidence, calm, due | (calm >= self.calm_for[slots, None]))


class Tolerance(Stage):
    """How many times the usual evidence each feature needs, going up and going down.

    A feature that has episodes by nature earns a higher bar. One episode can only double it, so a
    real fault hardly delays the page for its repeat.
    """

    factor = column(1.0, 2, features, dtype=np.float32)

    def learn(self, slot: int, evidence: Floats) -> None:
        factor = self.factor[slot]
        self.factor[slot] = (MARGIN * evidence / BARS["normal"]).clip(factor, RISE * factor)

    def fade(self, slots: Indices, fade: Floats) -> None:
        self.factor[slots] = 1 + (self.factor[slots] - 1) * fade[:, None, None]


def minutes(step: Floats) -> Floats:
    """What each row of a stream with these seconds between events counts for."""
    return np.minimum(np.maximum(step / 60, LEAST_MINUTES), MOST_MINUTES)
