"""Every use of kafka-python's private parts, which is why its version has an upper bound.

Each one is here because the public way loses data, hangs or hides a cause, and names its test.
"""

import threading
from collections.abc import Mapping
from typing import Any

from kafka import TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch

# Connecting


class _Network(KafkaNetClient):  # type: ignore[misc]
    def await_ready(self, node_id: object, timeout_ms: float = 30_000) -> bool:
        """Told "no", a producer looks for a new coordinator. On an exception it drops its request.

        Test: test_the_loss_of_a_coordinator_and_leader_costs_no_restore.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            self.poll(timeout_ms=50)  # or it would ask again without a pause
            return False


def network(**config: Any) -> Any:
    """The network layer of a client, connected to one broker."""
    client = _Network(**config)
    # Neither option reaches its metadata. The first record for a topic waits out that backoff.
    # Test: test_reading_never_creates_a_topic.
    client.cluster.config.update(allow_auto_create_topics=False, retry_backoff_ms=20)
    _keep_last_words(client._manager)
    try:
        client._net.run(_first_contact, client._manager, config["bootstrap_timeout_ms"])
    except BaseException:
        client.close()
        raise
    return client


def _keep_last_words(manager: Any) -> None:
    """Bytes that come with a disconnect are dropped, and "wrong password" always comes with one.

    Test: test_a_refusal_names_the_setting.
    """
    build = manager._build_transport

    async def build_transport(*args: Any, **kwargs: Any) -> Any:
        transport = await build(*args, **kwargs)
        receive = transport._sock_recv

        def receive_first() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error  # the next read meets the disconnect again

        transport._sock_recv = receive_first
        return transport

    manager._build_transport = build_transport


async def _first_contact(manager: Any, timeout_ms: float) -> None:
    """Connect to any one broker, or raise the cause. A bootstrap only says that it timed out.

    Test: test_a_refusal_names_the_setting.
    """
    brokers = manager.cluster.bootstrap_brokers()
    for tried, broker in enumerate(brokers, 1):
        try:
            connection = await manager.get_connection(
                broker.node_id, timeout_ms / len(brokers), refresh_metadata_on_err=False
            )
        except errors.KafkaError, OSError:
            if tried == len(brokers):
                raise
        else:
            connection.close()
            return


# Reading


class _LenientBytes(bytearray):
    """Bytes whose slices decode whatever they hold."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _RecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Reads two things that brokers store, and at which kafka-python would stop for good."""

    _buffer: bytearray

    def has_producer_id(self) -> bool:
        """Compaction empties transaction markers, and its search for an abort fails on those.

        Test: test_markers_that_compaction_emptied_are_passed.
        """
        return bool(self.records_count and super().has_producer_id())

    def _read_msg(self) -> Any:
        """Test: test_a_header_name_that_is_not_text_stops_nothing."""
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return super()._read_msg()


memory_records.DefaultRecordBatch = _RecordBatch


def position(consumer: Any, partition: TopicPartition) -> int:
    """Where reading stands, or -1. The public `position` waits while a leader is unknown.

    Test: test_a_reader_gets_past_transaction_markers.
    """
    state = consumer._subscription.assignment.get(partition)
    return state.position.offset if state and state.position else -1


class Joins:
    """Runs each join of a consumer's group to its end, in the background.

    A join that ends between two polls is thrown away, so members that work between polls would
    never settle. Listeners would also run on the I/O thread. So the client's own poll never joins.
    Test: test_members_that_work_between_short_polls_settle.
    """

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._coordinator = consumer._coordinator
        self._coordinator.ensure_active_group = lambda timeout_ms: False
        self._join: Any = None  # the future of a join in progress
        self._ended = threading.Event()

    @property
    def needed(self) -> bool:
        return bool(self._join or self._coordinator.need_rejoin())

    def complete(self, timeout: float) -> bool:
        """Start a join unless one is under way, and say whether it ended in this time."""
        if self._join is None:
            self._ended.clear()
            self._join = self._consumer._manager.call_soon(self._run)
            self._join.add_both(lambda _: self._ended.set())
        if not self._ended.wait(timeout):
            return False
        join, self._join = self._join, None
        if join.failed():
            raise join.exception
        return True

    async def _run(self) -> None:
        # A leader that has not heard of the topic yet would hand out nothing, and start again.
        await self._consumer._cluster.request_update()
        await self._coordinator.ensure_active_group_async(timeout_ms=None)


# Writing. Test: test_a_stalled_broker_bounds_the_backlog_and_every_wait.


def close_without_flush(producer: Any) -> None:
    """Its `close` begins with a flush, and gives up there if anything is still queued."""
    producer.flush = lambda timeout: None
    producer.close(timeout=0)
    del producer.flush


def commit(producer: Any, offsets: Mapping[Any, Any], membership: object, timeout: float) -> None:
    """What the public methods do, but with a time limit."""
    manager = producer._transaction_manager
    _finish(producer, manager.send_offsets_to_transaction(offsets, membership), timeout)
    _finish(producer, manager.begin_commit(), timeout)


def abort(producer: Any, timeout: float) -> None:
    _finish(producer, producer._transaction_manager.begin_abort(), timeout)


def _finish(producer: Any, request: Any, timeout: float) -> None:
    producer._sender.wakeup()
    if not request.wait(timeout * 1000):
        raise TimeoutError(f"no answer within {timeout:g} s")
