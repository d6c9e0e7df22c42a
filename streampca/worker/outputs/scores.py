"""The path of a batch: admit its keys, score and learn, then send what came of it."""

import logging
import time
from collections import Counter
from collections.abc import Iterator

from streampca.monitor import DriftChange, Scores, process_by_key
from streampca.records import encode_drift, encode_reject, encode_scores
from streampca.worker.context import Context
from streampca.worker.control.protocol import Frozen
from streampca.worker.inputs.events import Decoded, Events
from streampca.worker.partition import Partition
from streampca.worker.status.snapshot import UNKEYED
from streampca_connectors.batch import Reject
from streampca_connectors.kafka import Producer, Records

log = logging.getLogger(__name__)


class Scorer:
    def __init__(self, context: Context, producer: Producer) -> None:
        self._context = context
        self._config = context.config
        self._producer = producer

    def process(self, partition: Partition, records: Records, decoded: Decoded) -> None:
        """If this raises, the cells are ahead of their outputs and must be dropped."""
        rejects = list(decoded.rejects)
        for events, frozen in _by_freeze(partition, records, decoded.events):
            for run in partition.cells.admit(events, rejects):
                self._emit(partition.number, run, _score(partition, run, frozen))
        if rejects:
            self._reject(records, sorted(rejects))
        self._context.tally.totals.skipped += decoded.skipped
        partition.position = records.end

    def announce(self, change: DriftChange, key: str, partition: int, offset: int | None) -> None:
        """Send a drift record. It is keyed like the model that it concerns."""
        name = self._context.record_key(key)
        shown = None if self._config.events.key is None else key
        record = encode_drift(change, key=shown, partition=partition, offset=offset)
        self._producer.send(self._config.topic("drift"), [record], [name.encode()])

    def _emit(self, partition: int, events: Events, scores: Scores) -> None:
        anomalies_only = self._config.output.scores == "anomalies"
        values = encode_scores(
            scores,
            events.offsets,
            partition=partition,
            times=events.times,
            keys=events.keys,
            anomalies_only=anomalies_only,
        )
        keys = events.keys
        if keys and anomalies_only:
            keys = [keys[row] for row in scores.anomaly.nonzero()[0]]
        if values:
            self._producer.send(
                self._config.topic("scores"),
                values,
                list(map(str.encode, keys)) if keys else None,
                partition % self._context.survey.partitions["scores"],
            )
        for change in scores.changes:
            key = events.keys[change.row] if events.keys else UNKEYED
            self.announce(change, key, partition, int(events.offsets[change.row]))
        self._context.tally.scored(scores, float(events.times[-1]))
        self._context.history.record(scores, events.keys, events.times)

    def _reject(self, records: Records, rejects: list[Reject]) -> None:
        topic, partition = self._config.kafka.topic, records.partition
        offsets = records.offsets.tolist()
        values = [
            encode_reject(
                reason,
                detail,
                records.values[i],
                topic=topic,
                partition=partition,
                offset=offsets[i],
            )
            for i, reason, detail in rejects
        ]
        destination = partition % self._context.survey.partitions["rejects"]
        self._producer.send(self._config.topic("rejects"), values, None, destination)
        for reason, count in Counter(reject.reason for reject in rejects).items():
            self._context.tally.rejected(reason, count)
        first = rejects[0]
        log.warning(
            "sent %d to %s, starting at partition %d offset %d (%s): %s",
            *(len(rejects), self._config.topic("rejects"), partition, offsets[first.position]),
            *(first.reason, first.detail),
        )


def _by_freeze(
    partition: Partition, records: Records, events: Events
) -> Iterator[tuple[Events, Frozen]]:
    if len(events.offsets) == 0:
        return
    if not partition.freezes.spans:
        yield events, frozenset()
        return
    for rows, frozen in partition.freezes.runs(records.times()[events.positions], time.time()):
        yield events.take(rows), frozen


def _score(partition: Partition, events: Events, frozen: Frozen) -> Scores:
    monitors = partition.cells.monitors
    present = set(events.keys or [UNKEYED]) if frozen else set()
    held = [monitors[key] for key in present if None in frozen or key in frozen]
    for monitor in held:
        monitor.frozen = True
    if events.keys is None:
        scores = monitors[UNKEYED].process(events.values, t=events.times)
    else:
        scores = process_by_key(monitors, events.keys, events.values, t=events.times)
    for monitor in held:
        monitor.frozen = False
    return scores
