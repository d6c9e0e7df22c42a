"""The cluster through kafka-python's admin client."""

import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

import kafka
from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource

from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.producer import Producer, Transactions
from streampca_connectors.kafka.python.client import open_client, translated
from streampca_connectors.kafka.python.consumer import PythonConsumer
from streampca_connectors.kafka.python.producer import PythonProducer, PythonTransactions
from streampca_connectors.kafka.security import connection_error
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import TopicLayout
from streampca_connectors.kafka.waiting import within

_CONNECTION_ERRORS = (
    errors.KafkaConnectionError,
    errors.NodeNotReadyError,
    errors.SaslAuthenticationFailedError,
)


class PythonCluster(Cluster):
    client = f"kafka-python {kafka.__version__}"

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._admin: Any = None
        self._lock = threading.Lock()

    def consumer(self, topic: str, group: Group | None = None) -> Consumer:
        return PythonConsumer(self, self._settings, topic, group)

    def producer(self) -> Producer:
        return PythonProducer(self._settings)

    def transactions(self, transactional_id: str) -> Transactions:
        return PythonTransactions(self._settings, transactional_id)

    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        new = {"num_partitions": partitions, "replication_factor": -1, "configs": config or {}}
        exists = suppress(errors.TopicAlreadyExistsError)
        with self._new_admin() as admin, translated(f"create topic {topic}"), exists:
            admin.create_topics({topic: new})
        self._await_partitions(topic, 1)

    def grow(self, topic: str, partitions: int) -> None:
        enough = suppress(errors.InvalidPartitionsError)
        with self._new_admin() as admin, translated(f"add partitions to {topic}"), enough:
            admin.create_partitions({topic: partitions})
        self._await_partitions(topic, partitions)

    def close(self) -> None:
        with self._lock:
            if self._admin is not None:
                self._admin.close()
                self._admin = None

    def _connect(self) -> Any:
        with self._lock:
            if self._admin is None:
                self._admin = open_client(KafkaAdminClient, self._settings, {})
            return self._admin

    def _new_admin(self) -> closing[Any]:
        """For changes. A client sends those to the controller that it first met, dead or alive."""
        return closing(open_client(KafkaAdminClient, self._settings, {}))

    def _ping(self, timeout: float) -> object:
        return self._ask("reach Kafka", timeout, lambda admin: admin.describe_topics([]))

    def _layout(self, topic: str, timeout: float) -> TopicLayout | None:
        doing = f"describe topic {topic}"
        (found,) = self._ask(doing, timeout, lambda admin: admin.describe_topics([topic]))
        if (error := errors.for_code(found["error_code"])) is errors.UnknownTopicOrPartitionError:
            return None
        if error is not errors.NoError:
            with translated(doing):
                raise error()
        return TopicLayout.of(
            uuid.UUID(str(found["topic_id"])).int if found.get("topic_id") else 0,
            {each["partition_index"]: each["leader_id"] for each in found["partitions"]},
            found.get("authorized_operations"),
        )

    def _config(self, topic: str, timeout: float) -> Mapping[str, str]:
        def ask(admin: Any) -> Any:  # without the right to see them, they come back empty
            return admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")

        entries = self._ask(f"describe topic {topic}", timeout, ask)["topic"][topic]
        return {name: entry["value"] for name, entry in entries.items()}

    def _offsets(
        self, topic: str, stamp: int, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, int]:
        wanted = {TopicPartition(topic, partition): stamp for partition in partitions}
        isolation = "read_committed" if committed else "read_uncommitted"

        def ask(admin: Any) -> Any:
            return admin.list_partition_offsets(wanted, isolation, timeout * 1000)

        found = self._ask(f"list the offsets of {topic}", timeout, ask)
        return {where.partition: answer.offset for where, answer in found.items()}

    def _ask(self, doing: str, timeout: float, question: Callable[[Any], Any]) -> Any:
        admin = self._connect()
        with translated(doing):
            try:
                return within(timeout, lambda: question(admin))
            except (*_CONNECTION_ERRORS, OSError) as error:
                raise connection_error(self._settings, str(error)) from None
