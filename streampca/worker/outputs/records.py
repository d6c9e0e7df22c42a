"""Sending what came of each batch: scores, incidents, drift and rejects."""

import logging
from collections import Counter
from collections.abc import Sequence

from streampca.monitor import DriftChange
from streampca.monitor.results import Incident, IncidentEvent
from streampca.pipeline import Scored, Units
from streampca.records import (
    DriftRecord,
    Origin,
    drift_record,
    encode,
    encode_each,
    encode_reject,
    incident_record,
)
from streampca.worker.context import Context
from streampca.worker.outputs.incidents import IncidentLog
from streampca.worker.partition import Partition
from streampca_connectors.batch import Batch, Reject
from streampca_connectors.formats import Samples
from streampca_connectors.kafka import Producer, Records

log = logging.getLogger(__name__)


class Outputs:
    """If any of this raises, the partitions are ahead of their outputs and must be dropped."""

    def __init__(self, context: Context, producer: Producer) -> None:
        self.incidents = IncidentLog(context, producer)
        self.flush = producer.flush
        self._context = context
        self._config = context.config
        self._producer = producer

    def scored(self, partition: Partition, scored: Scored, behind: bool) -> None:
        """Everything that a run of rows gave."""
        self.scores(partition, scored)
        for record in scored.incident_records(partition.origin):
            self.incidents.write(partition, record, behind)
        for drift in scored.drift_records(partition.origin):
            self._drift(partition, drift)
        self._context.counters.scored(scored, len(partition.monitors))
        self._context.history.record(scored.scores, scored.keys, scored.times)

    def scores(self, partition: Partition, scored: Scored) -> None:
        anomalies_only = self._config.output.scores == "anomalies"
        keys = scored.keys
        if keys and anomalies_only:
            keys = [keys[row] for row in scored.anomaly.nonzero()[0].tolist()]
        if values := encode_each(scored.score_records(partition.origin, anomalies_only)):
            self._producer.send(
                self._config.topic("scores"),
                values,
                list(map(str.encode, keys)) if keys else None,
                partition.number % self._context.metadata.own["scores"],
            )

    def drift(self, partition: Partition, key: str, change: DriftChange) -> None:
        """A change that a command made."""
        drift = Units.of(partition.monitors[key].features).drift(change.drift)
        record = drift_record(change._replace(drift=drift), key or None, partition.origin, None)
        self._drift(partition, record)

    def incident(
        self, partition: Partition, key: str, event: IncidentEvent, incident: Incident
    ) -> None:
        """A change that no event made. An old incident pages only once it is known to last."""
        shown = Units.of(partition.monitors[key].features).incident(incident)
        record = incident_record(shown, event, key or None, partition.origin)
        self.incidents.write(partition, record, behind=True)

    def put(self, partition: Partition, key: str, saved: bytes) -> None:
        """Replace a key's monitor, and bring its open incident in line."""
        partition.put(key, saved)
        incident = partition.monitors[key].status.incident
        self.incidents.abandon(partition, key, but=incident)
        if incident:
            self.incident(partition, key, "updated", incident)

    def set_aside(self, records: Records, decoded: Batch | Samples) -> None:
        """Account for the records that gave no event."""
        self._context.counters.totals.skipped += decoded.skipped
        if decoded.rejects:
            offsets = records.offsets.tolist()
            rejects = [each._replace(position=offsets[each.position]) for each in decoded.rejects]
            self.rejects(rejects, Origin(records.partition), records)

    def rejects(self, rejects: Sequence[Reject], origin: Origin, records: Records | None) -> None:
        """Each quotes its record, if that is among `records`."""
        topic, default = self._config.topic("rejects"), self._config.kafka.topics[0]
        originals = (
            dict(zip(records.offsets.tolist(), records.values, strict=True)) if records else {}
        )
        places = [origin.locate(reject.position) for reject in rejects]
        values = [
            encode_reject(
                reject.reason,
                reject.detail,
                originals.get(place.offset),
                topic=records.topic if records else place.topic or default,
                partition=place.partition,
                offset=place.offset,
            )
            for reject, place in zip(rejects, places, strict=True)
        ]
        destination = origin.partition % self._context.metadata.own["rejects"]
        self._producer.send(topic, values, None, destination)
        self._context.counters.rejected(Counter(reject.reason for reject in rejects))
        log.warning(
            "sent %d to %s, starting at partition %d offset %d (%s): %s",
            *(len(rejects), topic, places[0].partition, places[0].offset, *rejects[0][1:]),
        )

    def _drift(self, partition: Partition, record: DriftRecord) -> None:
        """A drift record is keyed like the model that it concerns."""
        key = record.key or ""
        name = self._context.record_key(key).encode()
        self._producer.send(self._config.topic("drift"), [encode(record)], [name])
        self._context.history.add([record])
        partition.views.renew(key)
