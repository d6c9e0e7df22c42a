"""The cluster through librdkafka's admin client."""

import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from copy import replace
from typing import Any

import confluent_kafka as rd
from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from streampca_connectors.errors import ConnectorError, Unavailable
from streampca_connectors.kafka.cluster import EARLIEST, LATEST, Cluster
from streampca_connectors.kafka.confluent.client import open_client, translate
from streampca_connectors.kafka.confluent.consumer import ConfluentConsumer
from streampca_connectors.kafka.confluent.producer import ConfluentProducer, ConfluentTransactions
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.producer import NO_COORDINATOR, Producer, Transactions
from streampca_connectors.kafka.security import connection_error
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import TIMEOUT, NoTransactions, Refused, TopicLayout

_HALF = 1 << 64  # a topic's id comes as two signed halves
_REFRESH_TIMEOUT = 0.3


class ConfluentCluster(Cluster):
    client = f"confluent-kafka {rd.version()}"

    def __init__(self, settings: KafkaSettings, group: str | None = None) -> None:
        self._settings = settings
        self._reader_group = group or "streampca"  # the brokers log a denial if it is not allowed
        self._faults: deque[KafkaError] = deque(maxlen=16)  # why connections have been failing
        self._admin: AdminClient | None = None
        self._lock = threading.Lock()

    def consumer(self, topic: str, group: Group | None = None) -> Consumer:
        self._reader_group = group.name if group else self._reader_group
        return ConfluentConsumer(self, self._settings, topic, group, self._reader_group)

    def producer(self) -> Producer:
        return ConfluentProducer(self._settings)

    def transactions(self, transactional_id: str) -> Transactions:
        try:
            return ConfluentTransactions(self._settings, transactional_id)
        except Unavailable as error:
            if not self.reachable():
                raise
            if self._lacks_transactions(transactional_id):
                raise NoTransactions from None
            raise Unavailable(f"{error}. {NO_COORDINATOR}") from None

    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        new = NewTopic(topic, partitions, -1, config=dict(config or {}))
        asked = self._connect().create_topics([new], request_timeout=TIMEOUT)[topic]
        self._result(asked, f"create topic {topic}", harmless=KafkaError.TOPIC_ALREADY_EXISTS)
        self._await_partitions(topic, 1)

    def grow(self, topic: str, partitions: int) -> None:
        new = NewPartitions(topic, partitions)
        asked = self._connect().create_partitions([new], request_timeout=TIMEOUT)[topic]
        self._result(asked, f"add partitions to {topic}", harmless=KafkaError.INVALID_PARTITIONS)
        self._await_partitions(topic, partitions)

    def close(self) -> None:
        self._admin = None

    def _connect(self) -> AdminClient:
        with self._lock:
            if self._admin is None:
                role = {"error_cb": self._faults.append}
                self._admin = open_client(AdminClient, self._settings, role)
            return self._admin

    def _ping(self, timeout: float) -> object:
        return self._result(
            self._connect().describe_cluster(request_timeout=timeout), "reach Kafka"
        )

    def _layout(self, topic: str, timeout: float) -> TopicLayout | None:
        asked = self._connect().describe_topics(
            rd.TopicCollection([topic]), request_timeout=timeout, include_authorized_operations=True
        )
        absent = KafkaError.UNKNOWN_TOPIC_OR_PART
        if (found := self._result(asked[topic], f"describe topic {topic}", absent)) is None:
            return None
        high = found.topic_id.get_most_significant_bits() % _HALF
        low = found.topic_id.get_least_significant_bits() % _HALF
        leaders = {each.id: each.leader.id if each.leader else -1 for each in found.partitions}
        allowed = [operation.name for operation in found.authorized_operations or ()]
        return TopicLayout.of(high * _HALF + low, leaders, allowed)

    def _config(self, topic: str, timeout: float) -> Mapping[str, str]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        asked = self._connect().describe_configs([resource], request_timeout=timeout)[resource]
        hidden = KafkaError.TOPIC_AUTHORIZATION_FAILED
        entries = self._result(asked, f"describe topic {topic}", harmless=hidden) or {}
        return {name: entry.value for name, entry in entries.items()}

    def _offsets(
        self, topic: str, stamp: int, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, int]:
        named = {EARLIEST: OffsetSpec.earliest, LATEST: OffsetSpec.latest}
        spec = named[stamp]() if stamp in named else OffsetSpec.for_timestamp(stamp)  # type: ignore[no-untyped-call]
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        wanted = {TopicPartition(topic, partition): spec for partition in partitions}
        asked = self._connect().list_offsets(wanted, isolation_level=level, request_timeout=timeout)
        doing = f"list the offsets of {topic}"
        return {where.partition: self._result(asked[where], doing).offset for where in wanted}

    def _lacks_transactions(self, transactional_id: str) -> bool:
        """librdkafka keeps asking such brokers in silence. kafka-python passes their answer on."""
        from streampca_connectors.kafka.python.producer import PythonTransactions

        try:
            PythonTransactions(replace(self._settings, options={}), transactional_id).close()
        except ConnectorError as error:
            return isinstance(error, NoTransactions)
        return False

    def _result(self, asked: Future[Any], doing: str, harmless: int | None = None) -> Any:
        """Wait for an answer. librdkafka would retry a wrong password until time ran out."""
        admin = self._connect()
        while not wait([asked], timeout=0.05).done:
            admin.poll(0)
            if isinstance(failure := self._connection_error(), Refused):
                self._faults.clear()
                raise failure
        admin.poll(0)
        try:
            answer = asked.result()
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                # Questions go to the broker that the last metadata named as the controller, even
                # if it has died since. Fresh metadata comes from any broker, and names another.
                with suppress(KafkaException):
                    admin.list_topics(self._settings.topics[0], _REFRESH_TIMEOUT)
                raise self._connection_error() from None
            if error.code() != harmless:
                raise translate(error, doing) from None
            answer = None
        self._faults.clear()
        return answer

    def _connection_error(self) -> Exception:
        faults = [f.str() for f in list(self._faults) if f.code() != KafkaError._ALL_BROKERS_DOWN]
        return connection_error(self._settings, faults[-1] if faults else "no answer in time")
