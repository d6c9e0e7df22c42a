"""What `init` finds in a sample, and the config that it writes."""

import gzip
import json
import tomllib
from copy import replace
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from streampca.cli import app
from streampca.cli.init.topic import infer_topics
from streampca.worker.config import parse_config
from streampca.worker.topics import model_bytes
from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.formats import Decoder
from streampca_connectors.inference import Overrides
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.events import FORMATS, START, matrix


def init(*arguments, env=None):
    result = CliRunner().invoke(
        app, ["init", *map(str, arguments)], env=env, catch_exceptions=False
    )
    return parse_config(tomllib.loads(result.stdout)), result.stdout


def from_topic(values, keys=None, headers=None, registry=None, partitions=1, **asked):
    """What `init` finds in a topic with these records, dealt out to its partitions."""
    cluster = MemoryCluster(retention=10**6)
    cluster.create("events", partitions, {"max.message.bytes": str(16 << 20)})
    for partition in range(partitions):
        cluster.producer().send("events", values[partition::partitions], keys, partition)
    config = parse_config({"name": "a", "kafka": {"topic": "events"}, "events": {"features": []}})
    config = replace(config, events=replace(config.events, registry=registry))
    with patch.object(
        type(cluster.sample("events", 1)[0]), "headers", lambda poll: headers or [None] * len(poll)
    ):
        return infer_topics(cluster, config, Overrides(**asked), None)


def lines(events):
    return [json.dumps(event).encode() for event in events]


@pytest.fixture
def jsonl(tmp_path):
    def write(events):
        (tmp_path / "events.jsonl").write_bytes(b"\n".join(lines(events)))
        return tmp_path / "events.jsonl"

    return write


@pytest.fixture
def export(tmp_path):
    rows = [
        f"{i},2024-03-01 00:{i // 60:02}:{i % 60:02},h{i % 3},{a},{b},7,{i * i}"
        for i, (a, b) in enumerate(matrix(90)[:, :2])
    ]
    path = tmp_path / "My servers (1).csv.gz"
    path.write_bytes(
        gzip.compress("\n".join(["row,when,host,cpu,Mem Used,disks,sent", *rows]).encode())
    )
    return path


def test_a_csv_export(export):
    config, text = init(export)
    assert (config.name, config.kafka.topic) == ("My-servers-1-pca", "My-servers-1")
    assert config.events.features == ("cpu", "Mem Used", "disks", "sent")
    assert (config.events.key, config.events.time) == ("host", "when")
    assert '"disks",  # constant' in text
    assert config.events.rates == ("sent",)
    assert "# Left out (a row number): row" in text


def test_what_is_asked_for_wins(export):
    config, _ = init(
        export, "--features", "sent,mem_used", "--key", "disks", "--brokers", "127.0.0.1:7"
    )
    assert (config.events.features, config.events.key) == (("sent", "Mem Used"), "disks")
    assert config.kafka.brokers == "127.0.0.1:7"


def test_an_identifier_is_the_key_unless_it_is_asked_for_as_a_feature(jsonl):
    path = jsonl({"a": a, "device_id": i % 3} for i, a in enumerate(matrix(30)[:, 0]))
    config, text = init(path)
    assert (config.events.features, config.events.key) == (("a",), "device_id")
    assert "Left out" not in text
    config, _ = init(path, "--features", "a,device_id")
    assert (config.events.features, config.events.key) == (("a", "device_id"), None)


def test_a_login_is_copied_from_the_environment_but_not_its_secret(export):
    login = {"SASL": "PLAIN", "USERNAME": "me", "PASSWORD": "s3cret", "TLS": "true"}
    env = {f"STREAMPCA_KAFKA__{name}": value for name, value in login.items()}
    result = CliRunner().invoke(app, ["init", str(export)], env=env)
    kafka = tomllib.loads(result.stdout)["kafka"]
    assert (kafka["sasl"], kafka["username"], kafka["tls"]) == ("PLAIN", "me", True)
    assert "s3cret" not in result.output


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"telegraf"}))
def test_each_format_gets_the_settings_that_it_was_written_for(name, registry):
    settings, values, headers = FORMATS[name](matrix(40), registry)
    found = from_topic(values, None, headers, settings.registry).events
    assert replace(found, rates=None, gather="auto") == settings


def test_awkward_names_stay_names(jsonl):
    events = [
        {'a"\n[x]\x7f': a, "sys.cpu": {"é😀": b}, "io.wait": c, "\ud800": d, "no\nte": "text"}
        for a, b, c, d in matrix(20).tolist()
    ]
    config, _ = init(jsonl(events))
    assert_array_equal(Decoder(config.events).decode(lines(events)).values, matrix(20)[:, :3])


def test_telegrafs_json_is_joined_unless_that_is_declined(jsonl):
    events = [
        {"name": name, "fields": {"used": a}, "tags": {}, "timestamp": START + 10 * i}
        for i, a in enumerate(matrix(30)[:, 0])
        for name in ("cpu", "mem")
    ]
    config, _ = init(jsonl(events))
    assert (config.events.format, config.events.features) == ("telegraf", ("cpu.used", "mem.used"))
    config, _ = init(jsonl(events), "--every", "none", "--where", "Name=mem")
    assert (config.events.where, config.events.features) == ({"name": "mem"}, ("fields.used",))


def test_a_long_topic_gets_a_join():
    events = [
        {"ts": START + 900 * i, "host": host, "metric": name, "path": path, "value": a}
        for i, a in enumerate(matrix(30)[:, 0])
        for host in "ab"
        for name, path in (("load", None), ("free", "/"), ("free", "/var"))
    ]
    found = from_topic(lines(events)).events
    assert (found.features, found.key) == (('free{path="/"}', 'free{path="/var"}', "load"), "host")
    assert (found.join.name, found.join.every, found.join.stale) == ("metric", "15m", "45m")


def test_a_few_huge_events_do_not_cost_the_topic():
    events = [{"a": a, "b": b} for a, b in matrix(300)[:, :2].tolist()]
    for at in (0, 100, 200):
        events[at] = {"a": 1, **{f"x{at}.{i}": i for i in range(40_000)}}
    events[299] = {"a": 1, "padding": "x" * (9 << 20)}
    found = from_topic(lines(events))
    assert found.events.features == ("a", "b")
    assert "1 of the 300 sampled records would be rejected" in found.notes[0]


def test_recurring_record_keys_are_the_key_and_unique_ones_are_not():
    values = lines(matrix(40).tolist())
    for distinct, key in ((4, "@key"), (40, None)):
        events = from_topic(values, [b"%d" % (i % distinct) for i in range(40)]).events
        assert (events.features, events.key) == (("[0:4]",), key)


def test_what_the_worker_could_not_read_is_said():
    events = [{"a": a, "date": "Nov 14 10:00"} for a in matrix(40)[:, 0]]
    found = from_topic([*lines(events), b"{"])
    assert found.events.time is None
    assert found.notes[0].startswith("Not used as the time: date is 'Nov 14 10:00'")
    assert "1 of the 41 sampled records would be rejected" in found.notes[1]


def test_samples_that_lead_nowhere_say_why(registry):
    _, avro, _ = FORMATS["avro"](matrix(10), registry)
    with pytest.raises(SettingsError, match="--registry URL"):
        from_topic(avro)
    with pytest.raises(ConnectorError, match="none of the 50 records"):
        from_topic([np.random.default_rng(i).bytes(64) for i in range(50)])
    with pytest.raises(FileNotFoundError):
        init("mistyped.csv")


def test_an_outcome_is_only_suggested_as_the_key(jsonl):
    events = [{"cpu": i % 7 / 3, "status": "ok" if i % 5 else "fault"} for i in range(50)]
    config, text = init(jsonl(events))
    assert config.events.key is None
    assert '# key = "status"' in text


def test_a_wide_embedding_gets_a_config_whose_models_fit_in_a_record(jsonl):
    config, _ = init(jsonl([{"embedding": [i / 3] * 4096} for i in range(3)]))
    assert model_bytes(config, Decoder(config.events).features) < 8 << 20
