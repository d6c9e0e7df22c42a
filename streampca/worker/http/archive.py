"""The whole group's incidents and drift, read back from their topics while a page is open."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress

import msgspec

from streampca.records import DriftRecord, IncidentRecord, decode_drift, decode_incident
from streampca.views.history import History
from streampca.worker.config import Config
from streampca_connectors.errors import ConnectorError
from streampca_connectors.kafka import Cluster, Consumer, Refused

log = logging.getLogger(__name__)

LOOK_BACK = 20_000  # records of each topic: a few for each incident that the history keeps
PACE = 1.0  # seconds between looks at the topics
LINGER = 60.0  # seconds for which it reads on after the page last asked
FIRST_WAIT = 1.0  # seconds that a page waits for it to catch up, before it shows what there is
RETRY, RETRY_REFUSED = 10.0, 600.0  # seconds; brokers log each refusal

_OWN = "Only this worker's own incidents and drift are shown"

type Reader = Callable[[Iterable[bytes]], Iterator[IncidentRecord | DriftRecord]]


class _Named(msgspec.Struct):
    id: str


class Archive:
    """It has a thread of its own, and costs nothing while nobody looks."""

    def __init__(self, cluster: Cluster, config: Config, history: History) -> None:
        self.timezone = config.model.arguments().get("timezone", "UTC")
        self._cluster, self._history = cluster, history
        self._readers: dict[str, Reader] = {
            config.topic("incidents"): _incidents,
            config.topic("drift"): _drift,
        }
        self._positions: dict[str, dict[int, int]] = {topic: {} for topic in self._readers}
        self._problem: str | None = None
        self._asked = self._retry_at = 0.0
        self._thread: threading.Thread | None = None
        self._settled, self._closed = threading.Event(), threading.Event()

    def follow(self) -> str | None:
        """Keep the history up to date for a while. Returns why it is not whole, if it is not."""
        self._asked = time.monotonic()
        if not (self._thread and self._thread.is_alive()) and self._asked >= self._retry_at:
            self._settled.clear()
            self._thread = threading.Thread(target=self._run, name="archive", daemon=True)
            self._thread.start()
            self._settled.wait(FIRST_WAIT)
        reading = None if self._settled.is_set() else "Still reading the group's history."
        return self._problem or reading

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(2 * PACE)

    def _run(self) -> None:
        try:
            with ExitStack() as opened:
                consumers = [
                    opened.enter_context(closing(self._cluster.consumer(topic)))
                    for topic in self._readers
                ]
                self._read(consumers)
        except Refused as error:
            topics = " and ".join(self._readers)
            self._fail(f"{_OWN}, because it may not read {topics}.", error, RETRY_REFUSED)
        except ConnectorError as error:
            self._fail(f"{_OWN} for now, because their topics are out of reach.", error, RETRY)

    def _read(self, consumers: list[Consumer]) -> None:
        for consumer in consumers:
            consumer.seek(self._starts(consumer.topic))
        while time.monotonic() < self._asked + LINGER:
            for consumer in consumers:
                for records in consumer.drain():
                    self._history.add(self._readers[consumer.topic](filter(None, records.values)))
                    self._positions[consumer.topic][records.partition] = records.end
            self._problem = None
            self._settled.set()
            if self._closed.wait(PACE):
                return

    def _starts(self, topic: str) -> dict[int, int]:
        marks, starts = self._cluster.watermarks(topic), {}
        for partition, (low, high) in marks.items():
            reached = self._positions[topic].get(partition, 0)
            reached *= reached <= high  # else the topic was made anew
            starts[partition] = max(low, high - LOOK_BACK // len(marks), reached)
        return starts

    def _fail(self, problem: str, error: ConnectorError, retry: float) -> None:
        if problem != self._problem:
            log.warning("the live page cannot show the group's history: %s", error)
        self._problem, self._retry_at = problem, time.monotonic() + retry
        self._settled.set()


def _incidents(values: Iterable[bytes]) -> Iterator[IncidentRecord]:
    """Only the last record of each incident is decoded whole. What is no record is passed over."""
    latest = {}
    for value in values:
        with suppress(ValueError):
            latest[msgspec.json.decode(value, type=_Named).id] = value
    for value in latest.values():
        with suppress(ValueError):
            yield decode_incident(value)


def _drift(values: Iterable[bytes]) -> Iterator[DriftRecord]:
    for value in values:
        with suppress(ValueError):
            yield decode_drift(value)
