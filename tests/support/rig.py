"""An input topic, a worker's config for it, and ways to run that worker and read what it wrote."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import msgspec
import numpy as np

from streampca.worker.config import parse_config
from streampca.worker.control.protocol import Command
from streampca.worker.loop import Worker
from streampca_connectors.errors import Unavailable
from tests.support import processes

EXACT = {"half_life": float("inf"), "quarantine": 0, "n_components": "all"}
EPOCH = 1.7e9


def correlated(count, width=4, seed=0):
    """Rows from one fixed distribution, whatever the seed."""
    mixing = np.random.default_rng(width).normal(size=(width, width))
    return np.random.default_rng(seed).normal(size=(count, width)) @ mixing + 10


def wait_for(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def fail_once(monkeypatch, owner, name, failing):
    """Have `failing(original, ...)` stand in for the next call of a method."""
    original = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, original)
        return failing(original, *arguments)

    monkeypatch.setattr(owner, name, once)


def model_error(record, rows):
    """How far a published model is from numpy's, as a share of the largest variance."""
    scale, axes = np.array(record["scale"]), np.array(record["components"])
    expected = np.cov(rows / scale, rowvar=False)
    rebuilt = axes.T * record["explained_variance"] @ axes
    offset = np.abs((record["mean"] - rows.mean(axis=0)) / scale).max()
    return float(max(np.abs(rebuilt - expected).max(), offset) / np.linalg.eigvalsh(expected)[-1])


class Rig:
    """Keyword arguments named after config tables are laid over the rig's own settings."""

    def __init__(self, cluster, brokers="127.0.0.1:9092", client="auto"):
        self.cluster = cluster
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.topic = f"{self.name}.input"
        self.sent = 0
        self.producer = None
        self.tables = {
            "kafka": {"brokers": brokers, "topic": self.topic, "client": client},
            "events": {"features": ["x0", "x1", "x2", "x3"], "time": "ts"},
            "model": EXACT,
            "http": {"listen": "127.0.0.1:0"},
        }

    def create(self, partitions=1, **tables):
        self.cluster.create(self.topic, partitions)
        self.tables = self._with(tables)
        return self

    def config(self, **tables):
        return parse_config({"name": self.name, **self._with(tables)})

    def send(self, rows, keys=None, partitions=(0,), start=EPOCH):
        """Send rows as JSON, a second apart, dealt out to the partitions in turn."""
        names = [f"x{i}" for i in range(rows.shape[1])]
        keys = [keys] * len(rows) if keys is None or isinstance(keys, str) else keys
        values = [
            msgspec.json.encode(dict(zip(names, row, strict=True), ts=start + i, host=key))
            for i, (row, key) in enumerate(zip(rows.tolist(), keys, strict=True), self.sent)
        ]
        self.sent += len(rows)
        for turn, partition in enumerate(partitions):
            self.write(values[turn :: len(partitions)], partition=partition)

    def write(self, values, keys=None, partition=0, role="input"):
        self.producer = self.producer or self.cluster.producer()  # opening one takes a while
        self.producer.send(f"{self.name}.{role}", values, keys, partition)
        self.producer.flush(120)

    def close(self):
        """Close the producer. A later write opens another."""
        if self.producer:
            self.producer.close()
            self.producer = None

    def command(self, command, **fields):
        record = Command(command=command, **{"time": time.time(), **fields})
        self.write([record.encode()], role="control")

    def run(self, **tables):
        """Run a worker to the end of the topic, and return it."""
        worker = Worker(self.config(**tables), self.cluster)
        worker.run(until_end=True)
        return worker

    @contextmanager
    def running(self, **tables):
        """A worker on a thread, which has its partitions by the time the block starts."""
        worker = Worker(self.config(**tables), self.cluster)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(worker.run)
            try:
                wait_for(lambda: running.done() or not worker.snapshot.unready())
                yield worker
            finally:
                worker.stop()
                running.result()

    def spawn(self, folder, *arguments, launch=processes.start, **tables):
        """`streampca run` as a process. Its attribute `log` is the path of its standard error."""
        path = folder / f"{time.time_ns()}.toml"
        lines = [f'name = "{self.name}"']
        for table, settings in self._with(tables).items():
            lines += [f"{table}.{key} = {json.dumps(value)}" for key, value in settings.items()]
        path.write_text("\n".join(lines).replace("Infinity", "inf"))
        log = path.with_suffix(".log")
        log.touch()
        process = launch(["run", str(path), *arguments], log)
        process.log = log
        return process

    def scored(self):
        """How many scores each partition has, or an empty list if the brokers cannot say."""
        try:
            return [mark.high for mark in self.cluster.watermarks(f"{self.name}.scores").values()]
        except Unavailable:
            return []

    def records(self, role):
        """Each key and value of one of the worker's topics."""
        topic = f"{self.name}.{role}"
        with closing(self.cluster.consumer(topic)) as reader:
            reader.seek({p: mark.low for p, mark in self.cluster.watermarks(topic).items()})
            for records in reader.drain(60):
                yield from zip(records.keys(), records.values, strict=True)

    def read(self, role):
        return [json.loads(value) for _, value in self.records(role)]

    def models(self):
        """The last model of each key, as compaction would leave them."""
        latest = dict(self.records("models"))
        return {key.decode(): json.loads(value) for key, value in latest.items() if value}

    def model(self):
        return self.models()[self.name]

    def _with(self, tables):
        names = {**self.tables, **tables}
        return {name: {**self.tables.get(name, {}), **tables.get(name, {})} for name in names}
