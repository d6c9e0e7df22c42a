"""An episode: a stretch with evidence of a fault. With enough of it, it is an incident.

Episodes begin, end and are learned alike at every sensitivity. That only says when people are told.
"""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streampca.inputs import Floats, Indices
from streampca.monitor.incidents.sample import Sample
from streampca.monitor.results import (
    Blame,
    Incident,
    IncidentKind,
    Outcome,
    Sensitivity,
    Series,
    Sketch,
)
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.columns import Mask, ratio
from streampca.summaries.scatter import take_columns

BLAMED = 3  # features that an incident names
WORST = 3  # events whose positions it gives


class Episode(Struct):
    start: float
    before: Sample  # rows from before it
    during: Sample
    steady: Sample  # the rows since it was last found to be still moving
    evidence: Floats  # up and down x features: how the evidence is shared out
    worst_row: Floats  # 3 x features: values, expected and usual
    began: float  # on the clock's `elapsed`, as is the next
    waiting_since: float  # for it to hold steady
    waiting_from: int  # the same on the clock's `events`
    taken: int  # rows of the present block that it has taken in, or that came before it
    worst: list[tuple[float, int]] = []  # distances and positions
    openings: dict[Sensitivity, float] = {}
    kind: IncidentKind = "unusual"
    id: int = 0
    frozen: bool = False
    adopted: bool = False  # whether it is now being learned
    recurs: bool = False  # whether it came at this time on an earlier day too
    related: int | None = None
    end: float | None = None  # where the present calm began
    peak: float = 0.0  # of the evidence
    area: float = 0.0  # the minutes past the fence, times the log of how far
    stale: int = 0  # rows with only a stuck or missing feature, less those past the fence
    told: float = 0.0  # its length in seconds when people were last told of it

    @property
    def shares(self) -> Floats:
        return ratio(self.evidence, self.evidence.sum(keepdims=True))

    @property
    def lead(self) -> int:
        return int(self.evidence.sum(axis=0).argmax())

    @property
    def leading(self) -> Mask:
        total = self.evidence.sum(axis=0)
        leading: Mask = total >= total.max() / 2
        return leading

    def holds(self, notes: Floats) -> Mask:
        """Which of its rows are not to be learned: all but those that are calm or only stale."""
        lasting = (notes[:, Note.CALM] == 0) & (self.stale <= 0)
        held: Mask = (notes[:, Note.EXCESS] > 0) | lasting
        return held

    def incident(
        self, features: tuple[str, ...], sensitivity: Sensitivity, outcome: Outcome | None = None
    ) -> Incident:
        """What people are told."""
        shares = self.shares.sum(axis=0)
        columns = [c for c in (-shares).argsort()[:BLAMED].tolist() if shares[c] >= 0.001]
        return Incident(
            id=self.id,
            kind=self.kind,
            start=self.start,
            opened=self.openings[sensitivity],
            end=self.end if outcome else None,
            outcome=outcome,
            severity=math.log2(1 + self.area),
            blame=tuple(
                Blame(features[c], float(shares[c]), *self.worst_row[:, c].tolist())
                for c in columns
            ),
            positions=tuple(position for _, position in self.worst),
            sketch=self._sketch(features, columns),
            frozen=self.frozen,
            openings=dict(self.openings),
        )

    def select(self, columns: Indices) -> Episode:
        """For the features at these columns, where -1 is a new one."""
        before, during, steady = (
            sample._replace(rows=take_columns(sample.rows, columns, np.nan))
            for sample in (self.before, self.during, self.steady)
        )
        evidence, worst = (
            take_columns(self.evidence, columns),
            take_columns(self.worst_row, columns, np.nan),
        )
        samples = {"before": before, "during": during, "steady": steady}
        return replace(self, **samples, evidence=evidence, worst_row=worst, related=None)

    def _sketch(self, features: tuple[str, ...], columns: list[int]) -> Sketch:
        times = np.concatenate((self.before.times, self.during.times))
        times, kept = np.unique(times, return_index=True)
        rows = np.concatenate((self.before.rows, self.during.rows))[kept[times == times]]
        related = [] if self.related is None else [self.related]
        return Sketch(
            tuple(times[times == times].tolist()),
            tuple(
                Series(features[c], *map(tuple, rows[:, :, c].T.tolist()))
                for c in dict.fromkeys(columns + related)
            ),
            features[related[0]] if related else None,
        )
