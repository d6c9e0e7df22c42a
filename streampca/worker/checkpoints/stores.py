"""Where checkpoints go: a compacted topic, or a file. Either takes one whole or not at all."""

import logging
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from streampca.errors import ConfigError, StateError
from streampca.worker.checkpoints.layout import HEAD, Head, read_head
from streampca.worker.config import Config
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Consumer, Outgoing, Records, Transactions

log = logging.getLogger(__name__)

Entry = tuple[int, bytes | None, bytes | None]  # partition, key, value

_TAIL = 8  # records: a checkpoint ends with its head, which only a transaction's marker follows


class Store(Protocol):
    place: str  # for messages

    def read(self, partitions: list[int]) -> Iterator[Entry]:
        """Everything committed for these partitions, each one's head last."""

    def commit(
        self, entries: Iterable[Entry], consumer: Consumer, positions: Mapping[int, int]
    ) -> None:
        """Store the entries together. If this raises, only `read` can tell whether it did."""

    def close(self) -> None: ...


def open_store(config: Config, cluster: Cluster) -> Store:
    if config.state.file is not None:
        return FileStore(config.state.file)
    if not cluster.transactional:
        raise ConfigError("these brokers have no transactions: set state.file")
    return TopicStore(cluster, config)


def latest_heads(config: Config, cluster: Cluster) -> list[Head]:
    """What some partitions last stored. It changes nothing, and reads little from the brokers."""
    file, topic, entries = config.state.file, config.topic("state"), list[Entry]()
    if file is not None and Path(file).exists():
        with closing(FileStore(file)) as store:
            entries = [entry for entry in store.read([0]) if entry[1] == HEAD]
    elif file is None and (found := cluster.describe(topic)):
        entries = list(_entries(cluster.sample(topic, _TAIL * found.partitions)))
    latest = {number: value for number, key, value in entries if key == HEAD}
    return [read_head(value) for value in latest.values() if value]


class TopicStore:
    """The group's offsets travel in the same transaction, which is what fences a stale worker."""

    def __init__(self, cluster: Cluster, config: Config) -> None:
        self._cluster = cluster
        self._topic = config.topic("state")
        self._id = f"{config.name}.{uuid.uuid4().hex}"
        self._timeout = config.kafka.transaction_timeout
        self._transactions: Transactions | None = None
        self.place = f"topic {self._topic}"

    def read(self, partitions: list[int]) -> Iterator[Entry]:
        self._open()  # ends any transaction that a failure left open, which would block the read
        marks = self._cluster.watermarks(self._topic)
        with closing(self._cluster.consumer(self._topic)) as reader:
            reader.seek({number: marks[number].low for number in partitions})
            yield from _entries(reader.drain())

    def commit(
        self, entries: Iterable[Entry], consumer: Consumer, positions: Mapping[int, int]
    ) -> None:
        records = (Outgoing(self._topic, *entry) for entry in entries)
        started = time.monotonic()
        try:
            self._open().commit(records, consumer, positions)
        except Unavailable:
            if (elapsed := time.monotonic() - started) > self._timeout:
                log.error(
                    "a checkpoint failed after %.0f s. If the state is just large, every one will: "
                    "raise kafka.transaction_timeout, or add partitions and workers",
                    elapsed,
                )
            self.close()
            raise

    def close(self) -> None:
        transactions, self._transactions = self._transactions, None
        if transactions is not None:
            transactions.close()

    def _open(self) -> Transactions:
        if self._transactions is None:
            self._transactions = self._cluster.transactions(self._id)
        return self._transactions


class FileStore:
    """SQLite, because it replaces single cells atomically and locks a second worker out."""

    def __init__(self, path: str) -> None:
        self.place = f"file {path}"
        with self._explained():
            self._db = sqlite3.connect(path, timeout=0)
            try:
                self._db.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE;"
                    "CREATE TABLE IF NOT EXISTS state (partition INTEGER, key BLOB, value BLOB,"
                    " PRIMARY KEY (partition, key)); COMMIT"
                )
            except sqlite3.Error:
                self._db.close()
                raise

    def read(self, partitions: list[int]) -> Iterator[Entry]:
        with self._explained():
            for number in partitions:
                for comparison in ("!=", "="):
                    query = f"SELECT * FROM state WHERE partition = ? AND key {comparison} ?"
                    yield from self._db.execute(query, (number, HEAD))

    def commit(
        self, entries: Iterable[Entry], consumer: Consumer, positions: Mapping[int, int]
    ) -> None:
        with self._explained(), self._db:
            for entry in entries:
                if entry[2] is None:
                    self._db.execute("DELETE FROM state WHERE partition = ? AND key = ?", entry[:2])
                else:
                    self._db.execute("REPLACE INTO state VALUES (?, ?, ?)", entry)
        try:
            consumer.commit(positions)
        except Unavailable as error:  # only tools that measure the group's lag read these
            log.warning("the group's offsets were not updated: %s", error)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another worker is using it" if busy else error
            raise OSError(f"cannot use the state {self.place}: {cause}") from None
        except sqlite3.DatabaseError as error:
            raise StateError(f"{self.place} is damaged, or not a worker's state: {error}") from None


def _entries(batches: Iterable[Records]) -> Iterator[Entry]:
    for records in batches:
        for key, value in zip(records.keys(), records.values, strict=True):
            yield records.partition, key, value
