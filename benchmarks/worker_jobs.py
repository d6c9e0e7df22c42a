"""Running the worker and its rivals, each in a process of its own."""

import hashlib
import json
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks import worker_events as events
from benchmarks.harness import Row
from streampca_connectors.kafka import Cluster
from tests.support.broker import CACHE

ROUNDS = 2
QUIX = ("quixstreams==3.28.1", "river==0.28.0")


class Stage:
    """Topics of one partition, and the jobs that read them."""

    def __init__(self, cluster: Cluster, address: str) -> None:
        self._cluster, self._address = cluster, address

    def topic(self, batches: Iterator[list[bytes]] | None = None) -> str:
        self._cluster.create(name := f"bench-{uuid.uuid4().hex[:12]}", 1)
        producer = self._cluster.producer()
        for batch in batches or ():
            producer.send(name, batch, partition=0)
        producer.flush(60)
        producer.close()
        return name

    def job(
        self,
        rival: str,
        topic: str,
        count: int,
        client: str = "confluent",
        tables: dict | None = None,
        **settings: object,
    ) -> Job:
        """`settings` are those of `[events]`, and `tables` the config's others.

        A `count` of 0 runs until it is stopped.
        """
        config = {
            "kafka": {"brokers": self._address, "topic": topic, "client": client},
            "events": {"features": events.FEATURES, "time": "ts", **settings},
            **(tables or {}),
        }
        return Job(self._cluster, rival, config, count)


class Job:
    def __init__(self, cluster: Cluster, rival: str, config: dict, count: int) -> None:
        self._cluster, self._rival, self.config, self.count = cluster, rival, config, count
        self.topic = config["kafka"]["topic"]

    def start(self) -> subprocess.Popen[bytes]:
        """Start it under a new name. It writes a record for each event to `self.scores`."""
        name = self.config["name"] = f"bench-{uuid.uuid4().hex[:12]}"
        self.scores = f"{name}.scores"
        self._cluster.create(self.scores, 1)
        program = [sys.executable, "-m", "benchmarks.worker_rivals", self._rival]
        if self._rival == "quix":
            program = [quix_python(), "-W", "ignore", "-m", "benchmarks.worker_quix"]
        arguments = [json.dumps(self.config), str(self.count)]
        return subprocess.Popen([*program, *arguments], stdout=subprocess.PIPE)

    def microseconds(self) -> float:
        """CPU for each event, once its score has reached the broker."""
        process = self.start()
        seconds = process.communicate()[0]
        written = self._cluster.watermarks(self.scores)[0].high
        anomalies_only = "output" in self.config
        if process.returncode or written < (1 if anomalies_only else self.count):
            raise RuntimeError(f"{self._rival} wrote {written} of {self.count} scores")
        return 1e6 * float(seconds) / (self.count if anomalies_only else written)


def costs(*jobs: Job) -> list[float]:
    """Each job's best. They take turns, so that a busy spell falls on all of them alike."""
    rounds = [[job.microseconds() for job in jobs] for _ in range(ROUNDS)]
    return list(map(min, zip(*rounds, strict=True)))


def cost_row(work: str, peer: str, ours: float, theirs: float, target: float | None = None) -> Row:
    return Row(work, peer, ours, theirs, "µs/event", target)


def quix_python() -> Path:
    """Quix Streams pins an older confluent-kafka, so it gets an environment of its own."""
    home = CACHE / f"quix-{hashlib.sha256(repr((QUIX, sys.version)).encode()).hexdigest()[:12]}"
    python, ready = home / "bin" / "python", home / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *QUIX], check=True)
        ready.touch()
    return python
