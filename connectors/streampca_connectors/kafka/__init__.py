"""Kafka behind one small interface, over kafka-python, confluent-kafka or memory."""

from importlib.util import find_spec

from streampca_connectors.errors import SettingsError
from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.merged import Lane, MergedReader
from streampca_connectors.kafka.producer import Producer, Transactions, partition_for
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import (
    CommitFailed,
    DeliveryFailed,
    Gap,
    NoTransactions,
    Outgoing,
    Records,
    Refused,
    Topic,
    TopicLayout,
    Watermarks,
)

__all__ = [
    "Cluster",
    "CommitFailed",
    "Consumer",
    "DeliveryFailed",
    "Gap",
    "Group",
    "KafkaSettings",
    "Lane",
    "MergedReader",
    "NoTransactions",
    "Outgoing",
    "Producer",
    "Records",
    "Refused",
    "Topic",
    "TopicLayout",
    "Transactions",
    "Watermarks",
    "connect",
    "partition_for",
]


def connect(settings: KafkaSettings, group: str | None = None) -> Cluster:
    """The cluster that the settings name. Making it needs no broker.

    `group` is one that the ACLs allow. Nothing joins it, but librdkafka's readers must name one.
    """
    installed = find_spec("confluent_kafka") is not None
    if settings.client == "confluent" and not installed:
        raise SettingsError('kafka.client = "confluent" needs the extra `fast` to be installed')
    if settings.client != "kafka-python" and installed:
        from streampca_connectors.kafka.confluent.cluster import ConfluentCluster

        return ConfluentCluster(settings, group)
    from streampca_connectors.kafka.python.cluster import PythonCluster

    return PythonCluster(settings)
