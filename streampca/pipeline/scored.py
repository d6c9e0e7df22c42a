"""A run of scored rows in people's names and units, and the records that tell of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streampca import records
from streampca.inputs import Floats
from streampca.model import SCHEMA
from streampca.monitor import Blame, DriftChange, IncidentChange, Monitor, Scores
from streampca.pipeline.keys import UNKEYED
from streampca.pipeline.units import Units
from streampca.records import Blamed, DriftRecord, IncidentRecord, Origin, ScoreRecord
from streampca_connectors.batch import Batch

_STATUS = np.array(["ok", "warming_up"], object)


class Scored:
    """What `Scores` offers, together with each row's key, time, position and kept fields."""

    def __init__(
        self,
        scores: Scores,
        batch: Batch,
        values: Floats,
        keep: Sequence[str],
        monitors: Mapping[str, Monitor],
    ) -> None:
        self.scores = scores  # as the monitors saw the rows
        self._monitors = monitors
        self._units = Units.of(scores.features)
        self.features, self.values = self._units.names, values
        self.keys, self.times, self.positions = batch.keys, batch.times, batch.positions
        self.keep = {field: batch.texts[field] for field in keep}
        self.score, self.limit, self.anomaly = scores.score, scores.limit, scores.anomaly
        self.incident = scores.incident

    def __len__(self) -> int:
        return len(self.score)

    def key(self, row: int) -> str:
        return self.keys[row] if self.keys else UNKEYED

    @property
    def t2(self) -> Floats:
        return self.scores.t2

    @property
    def spe(self) -> Floats:
        return self.scores.spe

    @cached_property
    def usual(self) -> Floats:
        return self._units.values(self.scores.usual)

    @cached_property
    def spread(self) -> Floats:
        return self._units.spread(self.scores.usual, self.scores.spread)

    def blame(self, top: int = 3) -> dict[int, list[Blame]]:
        """The `top` features behind each anomalous row, by the row's number."""
        blame = self.scores.blame(top) if self.anomaly.any() else {}
        if not self._units.prepared:
            return blame
        return {row: list(map(self._units.blame, causes)) for row, causes in blame.items()}

    @cached_property
    def changes(self) -> list[DriftChange]:
        """Where drift began or ended."""

        def shown(change: DriftChange) -> DriftChange:
            usual = None
            if self._units.logs and change.drift.details:
                row = self.scores.usual[change.row].tolist()
                usual = dict(zip(self.scores.features, row, strict=True))
            return change._replace(drift=self._units.drift(change.drift, usual))

        return list(map(shown, self.scores.changes))

    @cached_property
    def incident_changes(self) -> list[IncidentChange]:
        return [
            change._replace(incident=self._units.incident(change.incident))
            for change in self.scores.incident_changes
        ]

    def incident_ids(self) -> list[str | None]:
        """For each row, the id in the records of the incident then open."""
        known = {(self.key(c.row), c.incident.id): c.incident for c in self.incident_changes}
        rows = np.flatnonzero(self.incident)
        owners = list(zip(map(self.key, rows.tolist()), self.incident[rows].tolist(), strict=True))
        texts = {}
        for key, number in set(owners):
            # An incident that did not change in these rows is open still.
            if incident := known.get((key, number)) or self._monitors[key].status.incident:
                texts[key, number] = records.incident_id(key, incident.kind, incident.start)
        ids: list[str | None] = [None] * len(self)
        for row, owner in zip(rows.tolist(), owners, strict=True):
            ids[row] = texts.get(owner)
        return ids

    def incident_records(self, origin: Origin, backlog: bool = False) -> list[IncidentRecord]:
        return [
            records.incident_record(incident, event, self.key(row) or None, origin, backlog)
            for row, event, incident in self.incident_changes
        ]

    def drift_records(self, origin: Origin) -> list[DriftRecord]:
        return [
            records.drift_record(c, self.key(c.row) or None, origin, int(self.positions[c.row]))
            for c in self.changes
        ]

    def score_records(self, origin: Origin, anomalies_only: bool = False) -> Iterator[ScoreRecord]:
        """A record for each row, or for each anomaly.

        They are made one at a time from views of the columns, with no Python code per row, so that
        an encoder finds each record still in the processor's cache.
        """
        rows = np.flatnonzero(self.anomaly) if anomalies_only else slice(None)

        def column(values: NDArray[Any] | Sequence[Any] | None) -> Iterable[Any]:
            if values is None:
                return repeat(None)
            if isinstance(values, np.ndarray):
                return values[rows].data
            return values if isinstance(rows, slice) else map(values.__getitem__, rows.data)

        blame: list[list[Blamed] | None] = [None] * len(self)
        for row, causes in self.blame().items():
            blame[row] = list(starmap(Blamed, causes))
        partitions, offsets, topics = origin.columns(self.positions[rows])
        kept = zip(*map(column, self.keep.values()), strict=True)
        return map(
            ScoreRecord,
            repeat(SCHEMA),
            partitions,
            offsets,
            column(self.keys),
            column(self.times),
            _STATUS[np.isnan(self.score[rows]).view(np.int8)].tolist(),
            *map(column, (self.score, self.limit, self.anomaly, self.t2, self.spe)),
            column(blame),
            _missing(self.values[rows], self.features),
            column(self.incident_ids() if self.incident.any() else None),
            map(dict, map(zip, repeat(self.keep), kept)) if self.keep else repeat(None),
            topics,
        )


def _missing(values: Floats, features: Sequence[str]) -> Iterable[list[str] | None]:
    gaps = np.flatnonzero(np.isnan(values))
    if not gaps.size:
        return repeat(None)
    rows, columns = np.divmod(gaps, values.shape[1])
    names = np.array(features, object)[columns].tolist()
    edges = np.searchsorted(rows, np.arange(len(values) + 1))
    starts, ends = edges[:-1], np.minimum(edges[1:], edges[:-1] + records.MAX_NAMES)
    return [names[start:end] or None for start, end in zip(starts.data, ends.data, strict=True)]
