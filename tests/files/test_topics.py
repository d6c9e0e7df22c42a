"""`init` and `check` on the topics that metric agents write, and the configs that come of it."""

import json
import tomllib
from copy import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from rich.filesize import decimal

from streampca.cli.check import steps
from streampca.cli.init.draft import config_text
from streampca.cli.init.topic import infer_topics
from streampca.monitor import memory_per_key
from streampca.pipeline import joined
from streampca.worker.config import load_config, parse_config
from streampca.worker.loop import Worker
from streampca_connectors.formats import decoder_for
from streampca_connectors.inference import Overrides
from streampca_connectors.kafka.memory import MemoryCluster
from tests.files import fleets

CONFIGS = Path(__file__).parents[2] / "configs"


def topic_of(records, partitions=1, topic="metrics"):
    """Dealt out to the partitions, with no record keys."""
    cluster, records = MemoryCluster(retention=10**6), list(records)
    cluster.create(topic, partitions)
    for partition in range(partitions):
        places = range(partition, len(records), partitions)
        stamps = [fleets.START + at / 1000 for at in places]
        cluster.write(topic, [records[at] for at in places], partition, stamps)
    return cluster


def config_of(**events):
    events = {"features": []} | events
    return parse_config({"name": "pca", "kafka": {"topic": "metrics"}, "events": events})


def initialized(cluster):
    text = config_text(config_of(), infer_topics(cluster, config_of(), Overrides(), None))
    return parse_config(tomllib.loads(text))


def checked(cluster, config, level):
    with patch.object(steps, "connect", return_value=cluster):
        return "\n".join(text for found, text in steps.findings(config) if found == level)


def test_a_telegraf_fleet_gets_a_config_that_needs_no_edit():
    cluster = topic_of(fleets.telegraf(13, 200), partitions=32)
    config = initialized(cluster)
    events = config.events
    assert (events.format, events.key, events.gather) == ("influx", "host", True)
    assert events.join.every == "10s"
    for feature in ('cpu.usage_user{cpu="cpu-total"}', 'disk.used_percent{path="/var"}'):
        assert feature in events.features
    assert "mem.used_percent" in events.features
    assert not any("veth" in feature or "sda" in feature for feature in events.features)
    assert set(events.rates) == {name for name in events.features if name.startswith("net.")}
    assert not checked(cluster, config, "FAULT")
    expected = decimal(memory_per_key(len(events.features)))
    assert f"{expected} of memory for each key" in checked(cluster, config, "ok")


@pytest.mark.parametrize("fleet", [fleets.telegraf, fleets.prometheus, fleets.otlp])
def test_a_worker_with_inits_config_opens_an_incident_on_the_right_host(fleet):
    cluster = topic_of(fleet(700, 2, {1: 660}), partitions=4)
    config = initialized(cluster)
    Worker(config, cluster).run(until_end=True)
    polls = cluster.sample("pca.incidents", 100)
    incidents = [json.loads(value) for poll in polls for value in poll.values]
    assert {incident["key"].removesuffix(":9100") for incident in incidents} == {"web-1"}
    assert "mem" in incidents[0]["blame"][0]["feature"].lower()


@pytest.mark.parametrize(
    ("name", "fleet"),
    [
        ("telegraf", fleets.telegraf),
        ("prometheus", fleets.prometheus),
        ("opentelemetry", fleets.otlp),
    ],
)
def test_the_example_configs_read_their_producers_records(name, fleet):
    config, records = load_config(CONFIGS / f"{name}.toml", {}), list(fleet(40, 3))
    assert not checked(topic_of(records, 4, config.kafka.topic), config, "FAULT")
    decoder = decoder_for(config.events)
    batches = joined([decoder.decode(records)], config.events, decoder.features)
    rows = np.concatenate([batch.values for batch in batches])[3:]  # a rate needs two readings
    assert np.isfinite(rows).all()
    counter = next(at for at, name in enumerate(decoder.features) if name.lower().count("net"))
    assert 0 < rows[:, counter].max() < 2e5  # bytes a second, and not since the start


def measurements(*sources):
    return [
        json.dumps(
            {"name": name, "tags": {"host": host, **tags}, "fields": {"used": step / 3 + len(name)}}
            | {"timestamp": fleets.START + 10 * step}
        ).encode()
        for step in range(20)
        for host in "ab"
        for name, tags in sources
    ]


def test_check_fails_a_config_that_pools_different_metrics():
    cluster = topic_of(measurements(("mem", {}), ("disk", {"path": "/"}), ("disk", {"path": "/x"})))
    plain = {"features": ["fields.used"], "key": "tags.host"}
    assert "whose name is disk, mem" in checked(cluster, config_of(**plain), "FAULT")
    disks = config_of(**plain, where={"name": "disk"})
    assert "whose tags.path is /, /x" in checked(cluster, disks, "FAULT")
    assert not checked(cluster, config_of(**plain, where={"name": "mem"}), "FAULT")
    summed = config_of(format="telegraf", features=["disk.used"], key="host")
    assert "sums of several series: disk.used" in checked(cluster, summed, "note")


def test_check_fails_a_config_that_takes_samples_for_rows():
    cluster = topic_of(fleets.prometheus(3, 2))
    config = config_of(features=["value"], key="labels.instance")
    assert "value pools different metrics" in checked(cluster, config, "FAULT")


def test_check_fails_a_join_that_lacks_a_label():
    events = [
        {"ts": fleets.START + step, "metric": "used", "mount": mount, "value": step + len(mount)}
        for step in range(20)
        for mount in ("/", "/var")
    ]
    cluster = topic_of(json.dumps(event).encode() for event in events)
    join = {"name": "metric", "value": "value"}
    config = config_of(features=["used"], time="ts", join=join)
    assert "events.join.labels" in checked(cluster, config, "FAULT")
    config = config_of(features=["used"], time="ts", join=join | {"labels": ["mount"]})
    assert not checked(cluster, config, "FAULT")


def test_check_says_when_a_worker_should_gather():
    cluster = topic_of(measurements(("mem", {})), partitions=3)
    config = config_of(features=["fields.used"], key="tags.host")
    assert "a new worker will gather" in checked(cluster, config, "ok")
    in_place = replace(config, events=replace(config.events, gather=False))
    assert "events.gather is false, but 2 of 2" in checked(cluster, in_place, "note")
    Worker(in_place, cluster).run(until_end=True)
    assert "should gather and does not" in checked(cluster, config, "note")
