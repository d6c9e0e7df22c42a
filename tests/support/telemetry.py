"""A fleet's metrics on a topic without record keys: `init`, then `run` with no edit.

python -m tests.support.telemetry influx --hosts 200 --partitions 32 --workers 3 --kills 3 --live

It fails unless the workers' scores are those of `score --config` on the same records, and every
fault opens one incident on its own host. TEST_BROKER=HOST:PORT names a running broker.
"""

import argparse
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from streampca.worker.config import load_config
from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.broker import Broker
from tests.support.rig import Rig, wait_for

START, STEP = 1_700_000_000, 10
FAULT_STEPS = 60
PATIENCE = 600  # seconds
ENVIRONMENT = {
    "STREAMPCA_HTTP__LISTEN": "127.0.0.1:0",
    "STREAMPCA_KAFKA__SESSION_TIMEOUT": "3",
    "STREAMPCA_KAFKA__TRANSACTION_TIMEOUT": "10",
}


def simulate(hosts, steps):
    """Values by step, host and metric, and the step at which each faulty host's CPU runs away."""
    rng = np.random.default_rng(0)
    load = 1 + 0.15 * rng.normal(size=(steps, hosts, 1))
    noise = 1 + 0.02 * rng.normal(size=(steps, hosts, 6))
    values = noise * np.array([30, 8, 55, 40, 2e6, 5e5]) * load ** np.array([1, 1, 0.2, 0, 1, 1])
    faults = {host: steps - FAULT_STEPS - int(rng.integers(30)) for host in range(1, hosts, 5)}
    for host, step in faults.items():
        values[step : step + FAULT_STEPS, host, 0] += 25
    values[..., 4:] = (STEP * values[..., 4:]).cumsum(axis=0).round()  # the network's counters
    return values.round(3), faults


def influx(host, when, user, system, memory, disk, received, sent):
    lines = (
        f"cpu,cpu=cpu-total,host={host} usage_user={user},usage_system={system}",
        f"mem,host={host} used_percent={memory}",
        f"disk,device=sda1,host={host},path=/ used_percent={disk}",
        f"net,host={host},interface=eth0 bytes_recv={received:.0f}i,bytes_sent={sent:.0f}i",
    )
    return [f"{line} {when}000000000\n".encode() for line in lines]


def prometheus(host, when, *values):
    names = "cpu_user cpu_system memory_used disk_used received_bytes_total sent_bytes_total"
    stamp = datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    labels = f'"instance":"{host}","job":"node"'
    return [
        f'{{"labels":{{"__name__":"node_{name}",{labels}}},"name":"node_{name}",'
        f'"timestamp":"{stamp}","value":"{value}"}}'.encode()
        for name, value in zip(names.split(), values, strict=True)
    ]


def otlp(host, when, *values):
    message = MetricsData()
    resource = message.resource_metrics.add()
    resource.resource.attributes.add(key="host.name").value.string_value = host
    metrics = resource.scope_metrics.add().metrics
    names = "cpu.user cpu.system memory.used disk.used network.received network.sent"
    for name, value in zip(names.split(), values, strict=True):
        metric = metrics.add(name=f"system.{name}")
        if counter := name.startswith("network"):
            metric.sum.is_monotonic, metric.sum.aggregation_temporality = True, 2
        points = (metric.sum if counter else metric.gauge).data_points
        points.add(time_unix_nano=when * 10**9, as_double=value)
    return [message.SerializeToString()]


# How each format writes one host's step, and how its records follow each other in a file.
FORMATS = {
    "influx": (influx, lambda record: record),
    "prometheus": (prometheus, lambda record: record + b"\n"),
    "otlp": (otlp, lambda record: struct.pack(">I", len(record)) + record),
}


class Trial:
    def __init__(self, rig, folder, format, hosts, partitions, steps):
        self.rig, self.folder, self.partitions = rig.create(partitions), folder, partitions
        self.random = random.Random(0)
        self.config = folder / "streampca.toml"
        self.workers = []
        values, self.faults = simulate(hosts, steps)
        write, frame = FORMATS[format]
        self.records = [
            record
            for step, rows in enumerate(values.tolist())
            for host, row in enumerate(rows)
            for record in write(f"host-{host}", START + STEP * step, *row)
        ]
        (folder / "history").write_bytes(b"".join(map(frame, self.records)))

    def run(self, workers=1, kills=0, live=False):
        """Raises `AssertionError` unless it all held. Returns what was found."""
        parts = np.array_split(np.arange(len(self.records)), 10 + kills)
        for part in parts[: 2 if live else None]:
            self._send(part)
        brokers = self.rig.tables["kafka"]["brokers"]
        self.config.write_text(self._command("init", self.rig.topic, "--brokers", brokers))
        self.rig.name = load_config(self.config).name
        try:
            if live or kills:
                self._run_through(parts[2:] if live else [[]] * kills, workers, kills)
            self.workers = [self._start("--until-end") for _ in range(workers)]
            self._await_workers()
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()
        return self._verify()

    def _run_through(self, parts, workers, kills):
        self.workers = [self._start() for _ in range(workers)]
        for number, part in enumerate(parts):
            scored = sum(self.rig.scored()) if len(part) else 0
            for burst in np.array_split(part, 5):
                self._send(burst)
                time.sleep(0.05)
            if number < kills:
                wait_for(lambda scored=scored: sum(self.rig.scored()) > scored, PATIENCE)
                victim = self.workers.pop(self.random.randrange(workers))
                victim.kill()
                victim.wait()
                self.workers.append(self._start())
        wait_for(lambda: all("serves" in w.log.read_text() for w in self.workers), PATIENCE)
        for worker in self.workers:
            worker.terminate()
        self._await_workers()

    def _await_workers(self):
        for worker in self.workers:
            assert worker.wait(PATIENCE) == 0, worker.log.read_text()

    def _send(self, rows):
        """A few records to one partition and then to another, as producers without keys do."""
        by_partition = [[] for _ in range(self.partitions)]
        for start in range(0, len(rows), 7):
            self.random.choice(by_partition).extend(
                self.records[i] for i in rows[start : start + 7]
            )
        self.rig.producer = producer = self.rig.producer or self.rig.cluster.producer()
        for partition, records in enumerate(by_partition):
            producer.send(self.rig.topic, records, partition=partition)
        producer.flush()

    def _start(self, *options):
        log = self.folder / f"{time.time_ns()}.log"
        with log.open("w") as errors:
            arguments = [sys.executable, "-m", "streampca", "run", self.config, *options]
            worker = subprocess.Popen(arguments, stderr=errors, env=os.environ | ENVIRONMENT)
        worker.log = log
        return worker

    def _command(self, *arguments):
        done = subprocess.run(
            [sys.executable, "-m", "streampca", *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _verify(self):
        lines = self._command("score", self.folder / "history", "--config", self.config)
        expected = {(r["key"], r["time"]): r for r in map(json.loads, lines.splitlines())}
        written = self.rig.read("scores")
        assert {(score["key"], score["time"]) for score in written} == expected.keys()
        pairs = [(score, expected[score["key"], score["time"]]) for score in written]
        assert all(ours.get("incident") == theirs.get("incident") for ours, theirs in pairs)
        scores = np.array([(ours["score"], theirs["score"]) for ours, theirs in pairs], float)
        np.testing.assert_allclose(*scores.T, rtol=1e-6)

        opened = {r["id"]: r for r in self.rig.read("incidents") if r["event"] == "opened"}
        caught = Counter(
            record["key"]
            for record in opened.values()
            if (step := self.faults.get(int(record["key"].removeprefix("host-"))))
            and 0 <= record["opened"] - (START + STEP * step) <= STEP * FAULT_STEPS
            and "user" in record["blame"][0]["feature"]
        )
        assert caught == {f"host-{host}": 1 for host in self.faults}
        return {
            "records": len(self.records),
            "rows": len(expected),
            "repeated scores": len(written) - len(expected),
            "faults caught": len(caught),
            "other incidents": len(opened) - len(caught),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("format", choices=FORMATS)
    sizes = {"hosts": 200, "partitions": 32, "steps": 720, "workers": 1, "kills": 0}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--live", action="store_true", help="write while the workers run")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streampca-")))
        address = os.environ.get("TEST_BROKER") or stack.enter_context(Broker()).address
        cluster = stack.enter_context(connect(KafkaSettings(brokers=address, topic="-")))
        rig = stack.enter_context(closing(Rig(cluster, address)))
        trial = Trial(rig, folder, options.format, options.hosts, options.partitions, options.steps)
        print(trial.run(options.workers, options.kills, options.live))


if __name__ == "__main__":
    main()
