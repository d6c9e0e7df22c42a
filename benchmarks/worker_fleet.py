"""The worker on 10,000 trained keys that each have a row or two in a poll."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks import worker_events as events
from benchmarks.harness import Row
from benchmarks.worker_jobs import Job, Stage, cost_row, costs
from benchmarks.worker_latency import deliveries
from streampca import Monitor
from streampca.worker.config import parse_config
from streampca.worker.loop import Worker
from streampca.worker.seed import save_seed
from streampca_connectors.kafka import Cluster

ROUNDS = 150  # events of each key: enough for each to refresh its model more than once
LIVE_EVENTS = 30_000  # half a minute, which covers a checkpoint of every key and a round of models
RESTORE_SECONDS, PAUSE_MILLISECONDS = 3.0, 250.0


def on_a_fleet(cluster: Cluster, stage: Stage) -> Iterator[Row]:
    work, count = f"worker, {events.KEYS:,} keys", ROUNDS * events.KEYS
    with tempfile.TemporaryDirectory(prefix="streampca-bench-") as folder:
        fleet = {"tables": {"state": {"seed": seed(Path(folder))}}, "key": "host"}
        long, short = stage.topic(events.as_json(count)), stage.topic(events.as_json(events.KEYS))
        once = stage.job("worker", short, events.KEYS, **fleet)
        unkeyed, keyed, fixed = costs(
            stage.job("worker", long, count), stage.job("worker", long, count, **fleet), once
        )
        # Loading the seed, and the last checkpoint and models, cost the same however long it runs.
        running = (ROUNDS * keyed - fixed) / (ROUNDS - 1)
        yield cost_row(f"{work}, once running", "itself, unkeyed", running, unkeyed, 0.6)
        yield cost_row(f"{work}, with its start and stop", "itself, unkeyed", keyed, unkeyed)
        yield Row(
            f"{work}: restore", "the allowance", restore(cluster, once), RESTORE_SECONDS, "s", 1
        )
        live = stage.job("worker", stage.topic(), 0, **fleet)
        pause = 1000 * np.diff(deliveries(cluster, live, events.KEYS, LIVE_EVENTS)[1]).max()
        yield Row(f"{work}: longest pause", "the allowance", pause, PAUSE_MILLISECONDS, "ms", 1)


def seed(folder: Path) -> str:
    """Trained monitors that are at every point of a block, as a fleet's are."""
    history = next(events.rows(events.BATCH))
    trained = [Monitor(features=events.FEATURES) for _ in range(64)]
    for number, monitor in enumerate(trained):
        count = 10_000 + 5 * number
        monitor.process(history[:count], t=events.START - 10.0 * np.arange(count, 0, -1))
    hosts = (f"host-{number}" for number in range(events.KEYS))
    save_seed(folder / "seed", dict(zip(hosts, cycle(trained))))
    return str(folder / "seed")


def restore(cluster: Cluster, job: Job) -> float:
    """Seconds from getting the partition that the job last checkpointed to being ready."""
    worker = Worker(parse_config({**job.config, "state": {}}), cluster)
    began = None
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(worker.run)
        while not running.done() and (phase := worker.snapshot.phase) != "running":
            began = began or (time.monotonic() if phase == "restoring" else None)
            time.sleep(0.01)
        ended, keys = time.monotonic(), len(worker.snapshot.by_key)
        worker.stop()
        running.result()
    if began is None or keys != events.KEYS:
        raise RuntimeError(f"the worker restored {keys} keys")
    return ended - began
