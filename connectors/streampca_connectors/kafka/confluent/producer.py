"""Producers over librdkafka, which queues and sends on its own threads."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat

import confluent_kafka as rd

from streampca_connectors.errors import ConnectorError, Unavailable
from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.confluent.client import open_client, translate, translated
from streampca_connectors.kafka.confluent.consumer import offsets
from streampca_connectors.kafka.consumer import Consumer
from streampca_connectors.kafka.producer import Producer, Transactions
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import (
    FAILOVER,
    MAX_RECORD_BYTES,
    TIMEOUT,
    DeliveryFailed,
)
from streampca_connectors.kafka.waiting import within

_CONFIG = {
    **tuning.PRODUCER,
    "message.max.bytes": MAX_RECORD_BYTES,
    "partitioner": "murmur2_random",  # Java's and kafka-python's
    "delivery.report.only.error": True,  # a success then costs no Python call
    "queue.buffering.max.messages": 0,  # no limit here, because `Producer` sets one
    "topic.metadata.propagation.max.ms": round(TIMEOUT * 1000) // 2,  # then a topic is missing
}

# librdkafka remembers a group's coordinator even after that broker has left the cluster, and looks
# again only when some connection changes its state. Closing an idle one is such a change. The time
# is a little over the usual interval between checkpoints, so that they seldom have to reconnect.
_TRANSACTIONAL = {"connections.max.idle.ms": 12_000}


class ConfluentProducer(Producer):
    def __init__(self, settings: KafkaSettings, extra: Mapping[str, object] = {}) -> None:
        super().__init__()
        # A method as the callback would tie the client into a cycle, and so keep it open.
        failures: list[tuple[rd.KafkaError, rd.Message]] = []

        # It must call nothing: after a fatal error, the binding runs it with an exception pending.
        def on_failure(error: rd.KafkaError, message: rd.Message) -> None:
            if not failures:
                failures[:] = [(error, message)]

        self._failures = failures
        config = {**_CONFIG, **extra, "on_delivery": on_failure}
        self.client = open_client(rd.Producer, settings, config)

    def close(self) -> None:
        if hasattr(self, "client"):
            with suppress(rd.KafkaException):  # a fenced producer raises at every call
                self.client.purge(blocking=False)
                self.client.poll(0)
            del self.client  # its own `close` would wait for the brokers

    def _send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        partition: int | None,
    ) -> None:
        where = repeat(-1 if partition is None else partition)
        calls = map(self.client.produce, repeat(topic), values, keys or repeat(None), where)
        with translated(f"write to {topic}", DeliveryFailed):
            deque(calls, maxlen=0)  # runs the loop in C

    def _wait(self, timeout: float) -> bool:
        with translated("write", DeliveryFailed):
            self.client.poll(0)
            waiting = self.client.flush(timeout) if timeout else len(self.client)
        if self._failures:
            error, message = self._failures[0]
            self._failure = translate(error, f"write to {message.topic()}", DeliveryFailed)
        return not waiting


class ConfluentTransactions(Transactions):
    _producer: ConfluentProducer

    def __init__(self, settings: KafkaSettings, transactional_id: str) -> None:
        role = {**_TRANSACTIONAL, **tuning.transactional(settings, transactional_id)}
        super().__init__(ConfluentProducer(settings, role))
        try:
            with translated(f"start transactions as {transactional_id}"):
                self._producer.client.init_transactions(TIMEOUT)
        except ConnectorError:
            self.close()
            raise

    def _explain(self) -> None:
        """Records that an ACL forbids are reported as purged. The next call gives the cause."""
        with suppress(Unavailable), translated("write in a transaction"):
            self._producer.client.begin_transaction()

    def _begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.client.begin_transaction()

    def _commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        client, sent = self._producer.client, offsets(consumer.topic, positions)
        with translated("commit a transaction"):
            send = partial(client.send_offsets_to_transaction, sent, consumer.membership, FAILOVER)
            within(FAILOVER, send)
            client.commit_transaction(FAILOVER)

    def _abort(self) -> None:
        with translated("abort a transaction"):
            self._producer.client.abort_transaction(tuning.ABORT_TIMEOUT)
