"""What a scrape costs a busy worker that has 10,000 trained keys, and what it costs its scoring."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np

from benchmarks.harness import Row
from streampca import Monitor
from streampca.worker.config import Config, parse_config
from streampca.worker.http.server import serve
from streampca.worker.loop import Worker
from streampca.worker.seed import save_seed
from streampca_connectors.kafka.memory import MemoryCluster

KEYS = [f"host-{number}" for number in range(10_000)]
FEATURES = [f"x{number}" for number in range(32)]
BACKLOG = 200_000  # records, so that the worker never waits for input
BUDGET = 500.0  # milliseconds
SECONDS = 5  # of each turn, with one scrape a second: 15 times as often as usual
TURNS = 3


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    cluster = MemoryCluster(retention=2 * BACKLOG)
    cluster.create("events", 1)
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(seeded(Path(folder, "seed"), rng), cluster)
    rows = rng.normal(size=(5 * len(KEYS), len(FEATURES))).tolist()
    events = [
        msgspec.json.encode(dict(zip(FEATURES, row, strict=True), host=key))
        for key, row in zip(KEYS * 5, rows, strict=True)
    ]
    get = build_opener(ProxyHandler({})).open
    scrapes: list[float] = []

    def turn(scraped: bool) -> float:
        """Events scored a second, from one snapshot to a later one."""
        before = worker.snapshot
        while worker.snapshot.taken < before.taken + SECONDS and not running.done():
            while cluster.watermarks("events")[0].high < worker.snapshot.totals.events + BACKLOG:
                producer.send("events", events, partition=0)
            start = time.perf_counter()
            if scraped:
                with get(f"{url}/metrics") as reply:
                    assert f"streampca_keys {len(KEYS)}.0".encode() in reply.read()
                scrapes.append(1000 * (time.perf_counter() - start))
            time.sleep(max(start + 1 - time.perf_counter(), 0.0))
        after = worker.snapshot
        return (after.totals.events - before.totals.events) / (after.taken - before.taken)

    with (
        closing(cluster.producer()) as producer,
        serve("127.0.0.1:0", lambda: worker.snapshot, worker.history) as url,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(worker.run)
        try:
            producer.send("events", events, partition=0)
            while worker.snapshot.totals.events < len(events) and not running.done():
                time.sleep(0.1)
            rates = np.median([[turn(True), turn(False)] for _ in range(TURNS)], axis=0)
        finally:
            worker.stop()
            running.result()
    work = "10,000 keys of 32 features"
    yield Row(
        f"slowest scrape while scoring {work}", "half a second", max(scrapes), BUDGET, "ms", 1
    )
    yield Row(f"scoring {work}, scraped each second", "itself, unscraped", *rates, "/s", 0.75, True)


def seeded(path: Path, rng: np.random.Generator) -> Config:
    """Every key starts trained. No checkpoint or publication falls inside a turn and skews it."""
    monitor = Monitor(features=FEATURES)
    monitor.process(rng.normal(size=(2000, len(FEATURES))))
    save_seed(path, dict.fromkeys(KEYS, monitor))
    return parse_config(
        {
            "name": "scrape",
            "kafka": {"topic": "events"},
            "events": {"features": FEATURES, "key": "host"},
            "state": {"seed": str(path), "interval": "1h"},
            "output": {"models_interval": "1h"},
        }
    )
