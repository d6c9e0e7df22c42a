"""Making the snapshots in which other threads see the worker."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from streampca.worker.config import Config
from streampca.worker.status.counters import Counters
from streampca.worker.status.snapshot import Phase, Snapshot

log = logging.getLogger(__name__)

SNAPSHOT_SECONDS = 0.5

_UNASSIGNED: dict[str, Any] = {
    "partitions": {},
    "inputs": {},
    "unjoined": 0,
    "incidents": (),
    "silent": frozenset(),
    "published_at": None,
}


class Reporter:
    def __init__(self, config: Config, client: str, features: tuple[str, ...]) -> None:
        self.counters = Counters()
        self.snapshot = Snapshot(
            name=config.name,
            client=client,
            features=features,
            keyed=bool(config.events.key_parts),
            key_limit=config.keys.limit,
            metric_keys=config.http.metric_keys,
            alarm_rate=config.model.alarm_rate,
            totals=replace(self.counters.totals),
        )
        self._shown = 0.0

    def is_due(self, phase: Phase) -> bool:
        return phase != self.snapshot.phase or time.monotonic() - self._shown >= SNAPSHOT_SECONDS

    def show(self, phase: Phase, problem: str | None = None, **fields: Any) -> None:
        """Replace the snapshot. Without `fields` about partitions, it shows none."""
        if phase == "running" and self.snapshot.phase == "waiting":
            log.info("running again")
        self._shown = time.monotonic()
        self._replace(phase=phase, problem=problem, **_UNASSIGNED | fields)

    def pulse(self) -> None:
        """Show that long work is not stuck. It leaves the partitions as they were last shown."""
        if time.monotonic() - self.snapshot.taken >= SNAPSHOT_SECONDS:
            self._replace()

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Around the one call of a checkpoint that can be long and cannot pulse."""
        self._replace(committing=True)
        try:
            yield
        finally:
            self._replace(committing=False)

    def _replace(self, **fields: Any) -> None:
        counters = self.counters
        self.snapshot = replace(
            self.snapshot,
            totals=replace(counters.totals),
            absent_features=counters.absent,
            last_event_at=counters.last_event_at,
            event_age=counters.event_age,
            checkpointed_at=counters.checkpointed_at,
            checkpoint_seconds=counters.checkpoint_seconds,
            taken=time.monotonic(),
            **fields,
        )
