"""Counting what passes through the worker, a batch at a time."""

import logging
import time

import numpy as np

from streampca.monitor import Scores
from streampca.worker.cells import KEY_LIMIT
from streampca.worker.status.snapshot import Totals
from streampca_connectors.values import REASONS

log = logging.getLogger(__name__)

# Events without a feature after which it counts as absent. One that has been seen gets longer,
# because it may just be sparse.
NEVER_SEEN_AFTER = 20
VANISHED_AFTER = 1000


class Tally:
    """The mappings in `totals` are replaced, never changed, so a shallow copy is a safe one."""

    def __init__(self, features: tuple[str, ...]) -> None:
        self.totals = Totals(rejects=dict.fromkeys([*REASONS, KEY_LIMIT], 0))
        self.absent: tuple[str, ...] = ()
        self.last_event_at: float | None = None
        self.event_age: float | None = None
        self.checkpointed_at: float | None = None
        self.checkpoint_seconds: float | None = None
        self.published_at: float | None = None
        self._features = features
        self._missing = np.zeros(len(features), np.int64)
        self._patience = np.full(len(features), NEVER_SEEN_AFTER)  # events until absent

    def scored(self, scores: Scores, last_time: float) -> None:
        totals = self.totals
        totals.events += len(scores)
        totals.anomalies += int(np.count_nonzero(scores.anomaly))
        totals.scores = totals.scores.observed(scores.score / scores.limit)
        self.last_event_at = time.time()
        self.event_age = self.last_event_at - last_time
        holes = np.isnan(scores.values)
        if not holes.any():
            self._patience.fill(VANISHED_AFTER)
            self.absent = ()
            return
        missing = np.count_nonzero(holes, axis=0)
        self._missing += missing
        counts = zip(self._features, self._missing.tolist(), strict=True)
        totals.missing = {feature: count for feature, count in counts if count}
        self._patience = np.where(missing < len(scores), VANISHED_AFTER, self._patience - missing)
        absent = tuple(self._features[i] for i in np.flatnonzero(self._patience <= 0))
        if not set(absent) <= set(self.absent):
            log.warning(
                "no recent event has %s: check events.features for a misspelt or renamed field",
                ", ".join(absent[:10]),
            )
        self.absent = absent

    def rejected(self, reason: str, count: int) -> None:
        rejects = self.totals.rejects
        self.totals.rejects = {**rejects, reason: rejects.get(reason, 0) + count}
