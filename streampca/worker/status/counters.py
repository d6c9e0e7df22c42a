"""Counting what passes through the worker, a batch at a time."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from typing import get_args

import numpy as np

from streampca.monitor.results import IncidentKind
from streampca.pipeline import KEY_LIMIT, Join, Scored
from streampca.worker.inputs.topic import Location
from streampca.worker.status.snapshot import Totals
from streampca_connectors.values import REASONS

log = logging.getLogger(__name__)

# Events in a row without a feature after which it counts as absent. One that has been seen gets
# longer, because it may just be sparse.
NEVER_SEEN_AFTER = 20  # for each key, since a key's first rows have no rates
VANISHED_AFTER = 1000


class Counters:
    """The mappings in `totals` are replaced, never changed, so a shallow copy is a safe one."""

    def __init__(self) -> None:
        self.totals = Totals(
            incidents=dict.fromkeys(get_args(IncidentKind.__value__), 0),
            rejects=dict.fromkeys([*REASONS, KEY_LIMIT], 0),
        )
        self.absent: tuple[str, ...] = ()
        self.last_event_at: float | None = None
        self.event_age: float | None = None
        self.checkpointed_at: float | None = None
        self.checkpoint_seconds: float | None = None
        self.published_at: float | None = None
        self._features: tuple[str, ...] = ()
        self._lacking = np.zeros(0, np.int64)  # events since each feature had a value
        self._seen = np.zeros(0, bool)

    def scored(self, scored: Scored, keys: int) -> None:
        """`keys` is how many the partition holds."""
        totals = self.totals
        totals.events += len(scored)
        totals.anomalies += int(np.count_nonzero(scored.anomaly))
        totals.scores = totals.scores.observed(scored.score / scored.limit)
        self.last_event_at = time.time()
        if scored.times is not None:
            self.event_age = self.last_event_at - float(scored.times[-1])
        self._count_missing(scored, keys)

    def joined(self, join: Join) -> None:
        """Take over a join's counts of the samples that had no effect."""
        self.totals.late += join.late + join.repeated
        if join.late:
            log.warning(
                "%d samples came after their row was closed: if that goes on, raise "
                "events.join.lateness",
                join.late,
            )
        join.late = join.repeated = 0

    def opened(self, kind: str) -> None:
        self.totals.incidents = _added(self.totals.incidents, {kind: 1})

    def rejected(self, reasons: Counter[str]) -> None:
        self.totals.rejects = _added(self.totals.rejects, reasons)

    def located(self, location: Location) -> None:
        self.totals.gaps += location.gap
        self.totals.lost_events += location.lost

    def _count_missing(self, scored: Scored, keys: int) -> None:
        features, holes = scored.features, np.isnan(scored.values)
        if features != self._features:
            self._features = features
            self._lacking, self._seen = (
                np.zeros(len(features), np.int64),
                np.zeros(len(features), bool),
            )
        missing = np.count_nonzero(holes, axis=0) if holes.any() else np.zeros_like(self._lacking)
        if counts := {features[i]: int(missing[i]) for i in np.flatnonzero(missing)}:
            self.totals.missing = _added(self.totals.missing, counts)
        self._seen |= missing < len(scored)
        self._lacking = np.where(missing < len(scored), 0, self._lacking + missing)
        patience = np.maximum(NEVER_SEEN_AFTER * keys, self._seen * VANISHED_AFTER)
        absent = tuple(features[i] for i in np.flatnonzero(self._lacking >= patience))
        if not set(absent) <= set(self.absent):
            log.warning(
                "no recent event has %s: check events.features for a misspelt or renamed field",
                ", ".join(absent[:10]),
            )
        self.absent = absent


def _added(counts: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    return {**counts, **{name: counts.get(name, 0) + count for name, count in more.items()}}
