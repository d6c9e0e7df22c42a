"""From a topic in each format, through `init` and a worker, to scores: on real Kafka."""

import json
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import Producer
from typer.testing import CliRunner

from streampca import Monitor
from streampca.cli import app
from streampca.worker.config import load_config
from streampca.worker.loop import Worker
from streampca_connectors.errors import ConnectorError
from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.events import FORMATS, HOSTS, START, matrix
from tests.support.metrics import FEATURES, METRICS, STEP, fleet

EVENTS = 1200  # enough for each key to warm up


def command(*arguments, env=None):
    return CliRunner().invoke(app, [*map(str, arguments)], env=env, catch_exceptions=False).stdout


def read(cluster, topic):
    with closing(cluster.consumer(topic)) as reader:
        reader.seek({0: 0})
        return [json.loads(value) for records in reader.drain() for value in records.values]


def produce(broker, topic, values, headers):
    producer = Producer({"bootstrap.servers": broker.address})
    for value, its in zip(values, headers, strict=True):
        producer.produce(topic, value, partition=0, headers=its)
    assert producer.flush(30) == 0


def run(path, client):
    """The scores and rejects of a worker that runs this config to the end of its topic."""
    config = load_config(path, {"STREAMPCA_KAFKA__CLIENT": client})
    with connect(config.kafka) as cluster:
        Worker(config, cluster).run(until_end=True)
        return read(cluster, config.topic("scores")), read(cluster, config.topic("rejects"))


# The clients differ only in how they hand over values and headers. The other formats differ from
# these only in their decoding, which is tested without a broker.
CASES = [(name, "confluent") for name in ("json", "debezium-connect", "avro", "float32be")]
CASES += [("protobuf-header", "confluent"), ("avro-header", "kafka-python")]


@pytest.mark.parametrize(("name", "client"), CASES)
def test_init_then_run(name, client, broker, cluster, topic, registry, tmp_path):
    X = matrix(EVENTS)
    settings, values, headers = FORMATS[name](X, registry)
    cluster.create(topic, 1)
    produce(broker, topic, [*values, b"\x02junk", None], [*headers, None, None])

    path = tmp_path / "config.toml"
    options = ["--brokers", broker.address, "--registry", registry.url]
    path.write_text(command("init", topic, *options, env={"STREAMPCA_KAFKA__CLIENT": client}))
    scores, rejects = run(path, client)

    assert [(reject["offset"], reject["reason"]) for reject in rejects] == [(EVENTS, "malformed")]
    assert [score["offset"] for score in scores] == list(range(EVENTS))
    mine = slice(0, None, len(HOSTS) if settings.key else 1)
    times = [score["time"] for score in scores[mine]]
    if settings.key:
        assert {score["key"] for score in scores[mine]} == {HOSTS[0]}
        assert times == list(range(START, START + EVENTS))[mine]
    expected = Monitor().process(X[mine], t=np.array(times)).score
    assert np.isfinite(expected[-1])
    np.testing.assert_allclose(np.array([s["score"] for s in scores[mine]], float), expected)


@pytest.mark.parametrize("name", ["influx", "query-range", "otlp"])
def test_metrics_go_from_a_file_to_a_row_for_each_host_and_step(name, broker, topic, tmp_path):
    file, path = tmp_path / f"{topic}.txt", tmp_path / "config.toml"
    records = METRICS[name][1](fleet(steps=40)[1])
    file.write_bytes(b"".join(len(r).to_bytes(4) + r if name == "otlp" else r for r in records))
    path.write_text(command("init", file, "--brokers", broker.address))
    command("replay", file, path)
    scores, rejects = run(path, "auto")
    rows = [(START + STEP * step, host) for step in range(40) for host in ("web-0", "web-1")]
    assert (sorted((score["time"], score["key"]) for score in scores), rejects) == (rows, [])
    assert not any("missing" in score for score in scores)
    assert set(load_config(path).events.features) == set(FEATURES)


def test_a_file_goes_from_init_to_scores(broker, topic, tmp_path):
    rows = [f"2024-03-01T00:{i:02}:00Z;h{i % 2};{a};{b}" for i, (a, b, *_) in enumerate(matrix(60))]
    file, path = tmp_path / f"{topic}.csv", tmp_path / "config.toml"
    file.write_text("\n".join(["Time;Host;CPU %;mem.used", *rows]))
    path.write_text(command("init", file, "--brokers", broker.address))
    command("replay", file, path)
    scores, rejects = run(path, "auto")
    assert (len(scores), rejects) == (60, [])
    assert (scores[1]["key"], scores[1]["time"]) == ("h1", 1709251260)
    assert not any("missing" in score for score in scores)


def test_init_says_when_a_topic_is_absent_or_empty(broker, topic):
    with pytest.raises(ConnectorError, match="no such topic"):
        command("init", topic, "--brokers", broker.address)
    with connect(KafkaSettings(brokers=broker.address, topic=topic)) as cluster:
        cluster.create(topic, 1)
    with pytest.raises(ConnectorError, match="is empty"):
        command("init", topic, "--brokers", broker.address)
