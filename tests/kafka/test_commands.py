"""`replay` and `check`, on the real broker."""

import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from streampca.cli import app
from streampca.errors import ConfigError
from streampca.worker.config import load_config
from streampca.worker.inputs.decoding import RecordDecoder
from streampca.worker.loop import Worker
from streampca_connectors.errors import ConnectorError
from streampca_connectors.kafka import connect
from tests.support.broker import HOST, free_port

CSV = "ts,host,cpu,mem.used\n" + "".join(
    f"{1_700_000_000 + n},h{n % 4},{n / 8},{'' if n == 5 else n * n}\n" for n in range(40)
)
ROWS = np.array([[n / 8, np.nan if n == 5 else n * n] for n in range(40)])
FEATURES = 'features = ["cpu", "mem.used"]\n'


@pytest.fixture
def client():
    """The commands sit above the adapter, and this client starts the sooner."""
    return "kafka-python"


@pytest.fixture
def configure(real, client, tmp_path):
    def write(events=FEATURES, kafka="", brokers=real.address):
        (path := tmp_path / "worker.toml").write_text(
            f'name = "{real.topic}-w"\n[kafka]\nbrokers = "{brokers}"\ntopic = "{real.topic}"\n'
            f'client = "{client}"\n{kafka}\n[events]\n{events}'
        )
        return path

    return write


@pytest.fixture
def csv(tmp_path):
    (path := tmp_path / "events.csv").write_text(CSV)
    return path


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def received(scene, path):
    """The topic's events as a worker would decode them, for each partition's poll."""
    events = load_config(path).events
    sample = scene.cluster.sample(scene.topic, 1000)
    decoded = [(records.partition, RecordDecoder(events).decode(records)) for records in sample]
    assert not [reject for _, each in decoded for reject in each.rejects]
    return decoded


@pytest.mark.parametrize(
    "events",
    [
        "",
        'format = "connect"\nwhere = {"tags.name" = "cpu"}',
        'format = "msgpack"',
        'format = "float32be"',
    ],
)
def test_replay_deals_rows_to_every_partition_in_the_configs_format(real, configure, csv, events):
    config = configure(FEATURES + events)
    assert "Sent 40 events" in run("replay", csv, config, "--partitions", 3).stderr
    for partition in range(3):
        values = [each.values for p, each in received(real, config) if p == partition]
        np.testing.assert_array_equal(np.concatenate(values), ROWS[partition::3])


@pytest.mark.parametrize(("key", "options"), [("host", []), ("@key", ["--key", "host"])])
def test_replay_keeps_times_and_each_key_in_one_partition(real, configure, csv, key, options):
    config = configure(f'{FEATURES}key = "{key}"\ntime = "ts"\ntime_unit = "ms"')
    run("replay", csv, config, "--partitions", 3, *options)
    events = [
        (p, *event)
        for p, each in received(real, config)
        for event in zip(each.keys, each.times, strict=True)
    ]
    assert sorted((t, key) for _, key, t in events) == [(1.7e9 + n, f"h{n % 4}") for n in range(40)]
    assert len({(p, key) for p, key, _ in events}) == 4


def test_replay_builds_arrays_for_ranges(real, configure, tmp_path):
    (file := tmp_path / "events.jsonl").write_text('{"emb": [9, 1, 2], "a": {"b": [3]}}\n')
    config = configure('features = ["emb[1:3]", "a.b[0]"]\nformat = "msgpack"')
    run("replay", file, config)
    assert received(real, config)[0][1].values.tolist() == [[1, 2, 3]]


def test_replay_sends_piped_lines_as_they_are_and_as_they_come(real, configure):
    real.cluster.create(real.topic, 1)
    command = [sys.executable, "-m", "streampca", "replay", "-", configure(f'{FEATURES}key = "h"')]
    lines = [b'{"h": "a", "cpu": 1, "mem": {"used": 2}}', b"{"]
    reader = real.reader({0: 0})
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        for count, line in enumerate(lines, 1):
            process.stdin.write(line + b"\n")
            assert reader.read(count) == lines[:count]
    assert process.returncode == 0
    assert [records.keys() for records in reader.records] == [[b"a"], [None]]


@pytest.mark.parametrize(
    ("events", "kafka", "words"),
    [
        (f'{FEATURES}key = "@key"', "", "--key"),
        (f'{FEATURES}format = "avro"', "", "Avro"),
        (FEATURES + 'where = {host = "h1"}', "", "events.where"),
        ('features = ["cpus"]', "", "cpus"),
        (FEATURES, "create_topics = false", "does not exist"),
    ],
)
def test_replay_refuses_before_it_changes_anything(real, configure, csv, events, kafka, words):
    with pytest.raises((ConfigError, ConnectorError), match=words):
        run("replay", csv, configure(events, kafka))
    assert real.cluster.describe(real.topic) is None


def test_check_passes_a_good_setup_and_creates_nothing(real, configure, csv):
    run("replay", csv, config := configure(f'{FEATURES}key = "host"'))
    real.fill([b"{"])
    result = run("check", config)
    assert result.exit_code == 0
    assert "events: 40 of the newest 41 records, 4 keys" in result.stdout
    assert "note  1 of 41 records are malformed" in result.stdout
    assert real.cluster.describe(f"{real.topic}-w.state") is None


@pytest.mark.parametrize(
    ("events", "kafka", "words"),
    [
        ('features = ["cpu", "memory"]', "", "no sampled event has memory"),
        (f'{FEATURES}time = "when"', "", "check events.time"),
        (f'{FEATURES}format = "msgpack"', "", "check events.format"),
        (FEATURES + 'where = {name = "cpu"}', "", "check events.where"),
        (FEATURES, "create_topics = false", "create it with partitions=1, cleanup.policy=compact"),
    ],
)
def test_check_says_how_to_fix_a_fault(real, configure, events, kafka, words):
    real.fill([b'{"cpu": 1, "mem": {"used": 2}}'])
    result = run("check", configure(events, kafka))
    assert result.exit_code == 1
    assert any(line.startswith("FAULT") and words in line for line in result.stdout.splitlines())


@pytest.mark.parametrize("store", ["topic", "file"])
def test_check_compares_the_config_with_the_stored_state(configure, csv, tmp_path, store):
    state = f'\n[state]\nfile = "{tmp_path / "state.db"}"' if store == "file" else ""
    run("replay", csv, config := configure(FEATURES + state))
    settings = load_config(config)
    with connect(settings.kafka) as cluster:
        Worker(settings, cluster).run(until_end=True)
    for events, code, words in [
        (FEATURES, 0, "ok    the stored state fits"),
        ('features = ["cpu"]', 0, "note  events.features no longer has mem.used"),
        (f'{FEATURES}key = "host"', 1, "FAULT events.key is host, but was not set"),
        (f'{FEATURES}[model]\nsolver = "svd"', 1, "solver cannot become 'svd'"),
    ]:
        result = run("check", configure(events + state))
        assert (result.exit_code, words in result.stdout) == (code, True), result.stdout


def test_check_finds_faults_in_the_cluster(real, configure):
    assert (
        "FAULT cannot reach Kafka"
        in run("check", configure(brokers=f"{HOST}:{free_port()}")).stdout
    )
    assert "check kafka.topic" in run("check", configure()).stdout
    for name in (real.topic, f"{real.topic}-w.state"):
        real.cluster.create(name, 1)
    assert "set its cleanup.policy to compact" in run("check", configure()).stdout
