"""What brokers other than a plain Apache Kafka answer."""

import pytest

from streampca.worker import topics
from streampca.worker.config import parse_config
from streampca_connectors.kafka import KafkaSettings, Refused, connect
from streampca_connectors.kafka.memory import MemoryCluster
from tests.kafka.imitation import REDPANDA_WRONG_PASSWORD, Imitation

LOGIN = {"sasl": "SCRAM-SHA-256", "username": "someone", "password": "wrong"}


def cluster_at(broker, client, **fields):
    return connect(KafkaSettings(brokers=broker.address, topic="t", client=client, **fields))


@pytest.mark.parametrize("words", [REDPANDA_WRONG_PASSWORD, "[3f2a]: Access denied"])
def test_a_wrong_password_is_final_however_it_is_worded(client, words):
    with (
        Imitation(words) as broker,
        cluster_at(broker, client, **LOGIN) as cluster,
        pytest.raises(Refused, match="username and its password"),
    ):
        cluster.describe("t")


def test_a_limit_on_the_rate_of_sign_ins_is_waited_out(client):
    with (
        Imitation("[3f2a]: Too many connects") as broker,
        cluster_at(broker, client, **LOGIN) as cluster,
    ):
        assert not cluster.reachable(0.5)


def test_brokers_without_transactions_are_named_with_the_way_out(client, monkeypatch):
    monkeypatch.setattr("streampca_connectors.kafka.confluent.producer.TIMEOUT", 0.5)
    with (
        Imitation() as broker,
        cluster_at(broker, client) as cluster,
        pytest.raises(Refused, match=r"no transactions: set state\.file"),
    ):
        cluster.transactions("id")


def test_a_topic_setting_that_the_brokers_reject_is_a_refusal(real):
    with pytest.raises(Refused):
        real.cluster.create(real.topic, 1, {"segment.ms": "-1"})


@pytest.mark.parametrize("fixed", [set(), {"segment.ms"}, {"segment.ms", "segment.bytes"}])
def test_topics_are_made_with_as_much_tuning_as_the_service_allows(fixed):
    made = {}

    class Serverless(MemoryCluster):
        def create(self, topic, partitions, config=None):
            if fixed & config.keys():
                raise Refused(f"cannot create topic {topic}: POLICY_VIOLATION")
            made[topic] = config
            super().create(topic, partitions, config)

    config = parse_config({"name": "w", "kafka": {"topic": "t"}, "events": {"features": ["a"]}})
    topics.prepare(Serverless(), config, ["a"], 2)
    assert made["w.state"]["cleanup.policy"] == "compact"
    assert {"segment.ms", "segment.bytes"} - made["w.state"].keys() == fixed


def test_librdkafka_options_with_an_underscore_keep_it(broker):
    with cluster_at(broker, "confluent", options={"log_level": 3, "client_rack": "a"}) as cluster:
        assert cluster.reachable(30)
