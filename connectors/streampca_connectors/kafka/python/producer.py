"""Producers over kafka-python, whose `flush` hides failures and whose commits can hang."""

import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from kafka import KafkaProducer, errors

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.consumer import Consumer
from streampca_connectors.kafka.producer import NO_COORDINATOR, Producer, Transactions
from streampca_connectors.kafka.python import internals
from streampca_connectors.kafka.python.client import TIMEOUT_MS, open_client, translate, translated
from streampca_connectors.kafka.python.consumer import committable
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import (
    FAILOVER,
    MAX_RECORD_BYTES,
    DeliveryFailed,
    NoTransactions,
)

_CONFIG = {**tuning.PRODUCER, "max_request_size": MAX_RECORD_BYTES, "max_block_ms": TIMEOUT_MS}

# It wraps the brokers' answer in an error of no particular class.
_UNSUPPORTED = re.compile("Unsupported(Version|ForMessageFormat)|IncompatibleBrokerVersion")


class PythonProducer(Producer):
    def __init__(self, settings: KafkaSettings, extra: Mapping[str, object] = {}) -> None:
        super().__init__()
        self.client = open_client(KafkaProducer, settings, {**_CONFIG, **extra})
        self._unconfirmed: deque[tuple[str, list[Any]]] = deque()  # each send's topic and futures

    def close(self) -> None:
        internals.close_without_flush(self.client)
        self._unconfirmed.clear()

    def _send(
        self,
        topic: str,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None] | None,
        partition: int | None,
    ) -> None:
        records = zip(keys or repeat(None), values, strict=False)
        with translated(f"write to {topic}", DeliveryFailed):
            try:
                futures = [
                    self.client.send(topic, value, key, None, partition) for key, value in records
                ]
            except ValueError as error:  # such as a partition too new for it to know
                raise DeliveryFailed(f"cannot write to {topic}: {error}") from None
        self._unconfirmed.append((topic, futures))

    def _wait(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self._unconfirmed:
            topic, futures = self._unconfirmed[0]
            while futures:  # from the end: when the last is done, most others are
                future = futures[-1]
                if not future.is_done:
                    with suppress(Exception):  # the future itself is asked below
                        future.get(max(deadline - time.monotonic(), 0))
                    if not future.is_done:
                        return False
                if future.exception is not None:
                    self._failure = translate(future.exception, f"write to {topic}", DeliveryFailed)
                    return False
                futures.pop()
            self._unconfirmed.popleft()
        return True


class PythonTransactions(Transactions):
    _producer: PythonProducer

    def __init__(self, settings: KafkaSettings, transactional_id: str) -> None:
        super().__init__(PythonProducer(settings, tuning.transactional(settings, transactional_id)))
        try:
            self._producer.client.init_transactions()
        except errors.KafkaError as error:
            self.close()
            if _UNSUPPORTED.search(repr(error)):
                raise NoTransactions from None
            failure = translate(error, f"start transactions as {transactional_id}")
            if isinstance(failure, Unavailable):
                failure = Unavailable(f"{str(failure).rstrip('.')}. {NO_COORDINATOR}")
            raise failure from None

    def _begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.client.begin_transaction()

    def _commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        offsets = committable(consumer.topic, positions)
        with translated("commit a transaction"):
            internals.commit(self._producer.client, offsets, consumer.membership, FAILOVER)

    def _abort(self) -> None:
        with translated("abort a transaction"):
            internals.abort(self._producer.client, tuning.ABORT_TIMEOUT)
