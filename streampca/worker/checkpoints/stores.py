"""Where checkpoints go: a compacted topic, or a file. Either takes one whole or not at all."""

import logging
import sqlite3
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from streampca.errors import StateError
from streampca.worker.checkpoints.layout import HEAD, PLAN, Record
from streampca.worker.config import Config
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Consumer, Outgoing, Records, Transactions

log = logging.getLogger(__name__)

type Entry = tuple[int, bytes | None, bytes | None]  # partition, key, value


class Store(Protocol):
    place: str  # for messages

    def read(self, partitions: list[int] | None = None) -> Generator[Entry]:
        """Everything committed for these partitions or for all: any plan first, each head last."""

    def append(self, record: Record) -> None:
        """Add one record to partition 0, outside any checkpoint."""

    def write(self, partition: int, records: Iterable[Record]) -> None:
        """Add records to the open transaction, which the first of them begins."""

    def commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        """Store all that was written. If this raises, only `read` can tell whether it did."""

    def abort(self) -> None:
        """Drop what was written and not committed, if anything was."""

    def close(self) -> None: ...


def open_store(config: Config, cluster: Cluster, *, read_only: bool = False) -> Store:
    """A store that is opened to read disturbs no worker."""
    if config.state.file is not None:
        return FileStore(config.state.file, read_only)
    return TopicStore(cluster, config, read_only)


class TopicStore:
    """The group's offsets travel in the same transaction, which is what fences a stale worker."""

    def __init__(self, cluster: Cluster, config: Config, read_only: bool = False) -> None:
        self._cluster = cluster
        self._read_only = read_only
        self._topic = config.topic("state")
        self._id = f"{config.name}.{uuid.uuid4().hex}"
        self._timeout = config.kafka.transaction_timeout
        self._transactions: Transactions | None = None
        self._began: float | None = None  # the open transaction
        self._failed = False
        self.place = f"topic {self._topic}"

    def read(self, partitions: list[int] | None = None) -> Generator[Entry]:
        if self._failed:
            self._open()  # ends any transaction that the failure left open, and the read waits on
        # A new owner waits for an open transaction, which may yet be committed. A visitor does not.
        marks = self._cluster.watermarks(self._topic, partitions, committed=self._read_only)
        with closing(self._cluster.consumer(self._topic)) as reader:
            reader.seek({number: mark.low for number, mark in marks.items()})
            yield from entries(reader.drain(ends={n: mark.high for n, mark in marks.items()}))

    def append(self, record: Record) -> None:
        with closing(self._cluster.producer()) as producer:
            producer.send(self._topic, [record[1]], [record[0]], 0)
            producer.flush()

    def write(self, partition: int, records: Iterable[Record]) -> None:
        self.send(Outgoing(self._topic, partition, *record) for record in records)

    def send(self, records: Iterable[Outgoing]) -> None:
        """Add records for any topic to the open transaction."""
        with self._transaction() as transactions:
            transactions.write(records)

    def commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        with self._transaction() as transactions:
            transactions.commit((), consumer, positions)
        self._began = None

    def abort(self) -> None:
        if self._began is not None:
            self._failed = True
            self.close()

    def close(self) -> None:
        transactions, self._transactions, self._began = self._transactions, None, None
        if transactions is not None:
            transactions.close()

    @contextmanager
    def _transaction(self) -> Iterator[Transactions]:
        began = self._began = self._began or time.monotonic()
        try:
            yield self._open()
        except Unavailable:
            if (elapsed := time.monotonic() - began) > self._timeout:
                log.error(
                    "a checkpoint failed after %.0f s. If the state is just large, every one will: "
                    "raise kafka.transaction_timeout, or add partitions and workers",
                    elapsed,
                )
            self.abort()
            raise

    def _open(self) -> Transactions:
        if self._transactions is None:
            self._transactions = self._cluster.transactions(self._id)
            self._failed = False
        return self._transactions


class FileStore:
    """SQLite, because it replaces single cells atomically, and can be read while it is written."""

    def __init__(self, path: str, read_only: bool = False) -> None:
        self.place = f"file {path}"
        with self._explained(), ExitStack() as opened:
            if not read_only:
                lock = opened.enter_context(closing(sqlite3.connect(f"{path}.lock", timeout=0)))
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            uri = f"{Path(path).absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
            self._db = opened.enter_context(closing(sqlite3.connect(uri, uri=True)))
            if not read_only:
                self._db.executescript(
                    "CREATE TABLE IF NOT EXISTS state (partition INTEGER, key BLOB, value BLOB,"
                    " PRIMARY KEY (partition, key));"
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
                )
            self._opened = opened.pop_all()

    def read(self, partitions: list[int] | None = None) -> Generator[Entry]:
        # The keys are sorted without their values, which may be gigabytes.
        order = "ORDER BY partition, substr(key, 1, ?) != ?, key = ?"
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            query = f"SELECT rowid, partition FROM state {order}"
            for row, number in self._db.execute(query, (len(PLAN), PLAN, HEAD)).fetchall():
                if partitions is None or number in partitions:
                    yield from self._db.execute("SELECT * FROM state WHERE rowid = ?", (row,))

    def append(self, record: Record) -> None:
        with self._explained(), self._db:
            self.write(0, [record])

    def write(self, partition: int, records: Iterable[Record]) -> None:
        with self._explained():
            for key, value in records:
                if value is None:
                    query = "DELETE FROM state WHERE partition = ? AND key = ?"
                    self._db.execute(query, (partition, key))
                else:
                    self._db.execute("REPLACE INTO state VALUES (?, ?, ?)", (partition, key, value))

    def commit(self, consumer: Consumer, positions: Mapping[int, int]) -> None:
        with self._explained():
            self._db.commit()
        try:
            consumer.commit(positions)
        except Unavailable as error:  # only tools that measure the group's lag read these
            log.warning("the group's offsets were not updated: %s", error)

    def abort(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._opened.close()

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


def entries(batches: Iterable[Records]) -> Iterator[Entry]:
    for records in batches:
        for key, value in zip(records.keys(), records.values, strict=True):
            yield records.partition, key, value
