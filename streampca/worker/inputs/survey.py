"""What the brokers say of the input topic, and whether a stored position still fits it."""

import logging
import time

from streampca.worker import topics
from streampca.worker.config import Config, Role
from streampca.worker.partition import Partition
from streampca.worker.status.snapshot import Totals
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Watermarks

log = logging.getLogger(__name__)

INTERVAL = 2.0  # seconds: how stale lag and readiness may be
PROBE_TIMEOUT = 3.0


class Waiting(Unavailable):
    """Something is out of reach, but the cells and their outputs are still in step."""


class Survey:
    def __init__(self, cluster: Cluster, config: Config, features: tuple[str, ...]) -> None:
        self.topic_id: str | None = None
        self.marks: dict[int, Watermarks] = {}
        self.partitions: dict[Role, int] = {}  # of the worker's own topics
        self._cluster = cluster
        self._config = config
        self._features = features
        self._next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def refresh(self, *, prepare: bool = False) -> None:
        """Ask again. The worker's topics are seen to on request, or if the input has changed."""
        kafka = self._config.kafka
        try:
            if not self._cluster.reachable(PROBE_TIMEOUT):
                raise Unavailable(f"no broker answers at {kafka.brokers}")
            if (topic := self._cluster.describe(kafka.topic)) is None:
                raise Unavailable(f"topic {kafka.topic} does not exist")
            marks = self._cluster.watermarks(kafka.topic)
            if prepare or len(marks) != len(self.marks):
                self.partitions = topics.prepare(
                    self._cluster, self._config, self._features, len(marks)
                )
        except Unavailable as error:
            raise Waiting(str(error)) from error
        self.topic_id, self.marks = topic.id, marks
        self._next = time.monotonic() + INTERVAL

    def was_recreated(self, partition: Partition) -> bool:
        ids = {self.topic_id, partition.topic_id}
        return len(ids) == 2 and None not in ids

    def align(self, partition: Partition, totals: Totals) -> None:
        """Move a position that is no longer in the topic to the nearest one that is, and say so."""
        if partition.number not in self.marks:
            return  # it went with its topic, and a rebalance will follow
        low, high = self.marks[partition.number]
        position, cause = partition.position, None
        if self.was_recreated(partition) or (position > high and self.topic_id is None):
            partition.position, cause = low, "the topic was recreated"
        elif position > high:
            partition.position, cause = high, "the brokers lost the end of the log"
        elif position < low:
            partition.position, cause = low, f"{low - position} records expired unread"
            totals.lost_events += low - position
        partition.topic_id = self.topic_id or partition.topic_id
        if cause:
            totals.gaps += 1
            log.error(
                "gap in %s partition %d: %s, so reading goes on at offset %d instead of %d",
                *(self._config.kafka.topic, partition.number, cause, partition.position, position),
            )
