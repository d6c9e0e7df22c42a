"""How long `inspect` and `export` take for 10,000 trained keys, as whole commands."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import Row
from streampca import Monitor
from streampca.worker.config import load_config
from streampca.worker.seed import save_seed
from streampca_connectors.kafka import connect
from tests.support.broker import Broker

KEYS = [f"host-{number}" for number in range(10_000)]
FEATURES = [f"x{number}" for number in range(32)]
HISTORY = 2 * 1440  # events a minute apart, so that each key has a calendar
BUDGET = 10.0  # seconds


def run() -> Iterator[Row]:
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        address = os.environ.get("TEST_BROKER") or running.enter_context(Broker()).address
        config, backup = trained_worker(folder, address), folder / "backup"
        work = f"{len(KEYS):,} keys of {len(FEATURES)} features"
        exporting = seconds("export", config, backup, "--wait", "0")
        yield Row(f"export of {work}", "ten seconds", exporting, BUDGET, "s")
        for source, place in ((config, "the state topic"), (backup, "a file")):
            taken = seconds("inspect", source, "--json")
            yield Row(f"inspect of {work} in {place}", "ten seconds", taken, BUDGET, "s", 1)


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "streampca", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def trained_worker(folder: Path, address: str) -> Path:
    """The config of a worker that has run once, and stored every key."""
    rng, name, path = np.random.default_rng(0), f"control-{uuid.uuid4().hex}", folder / "c.toml"
    monitor = Monitor(features=FEATURES)
    times = time.time() - 60.0 * np.arange(HISTORY, 0, -1)
    monitor.process(rng.normal(size=(HISTORY, len(FEATURES))), t=times)
    save_seed(folder / "seed", dict.fromkeys(KEYS, monitor))
    path.write_text(f"""
        name = "{name}"
        kafka = {{ brokers = "{address}", topic = "{name}" }}
        events = {{ key = "host", features = {FEATURES} }}
        state = {{ seed = '{folder / "seed"}' }}
        http = {{ listen = "127.0.0.1:0" }}
    """)
    rows = rng.normal(size=(len(KEYS), len(FEATURES))).tolist()
    events = [
        msgspec.json.encode(dict(zip(FEATURES, row, strict=True), host=key))
        for key, row in zip(KEYS, rows, strict=True)
    ]
    with connect(load_config(path).kafka) as cluster, closing(cluster.producer()) as producer:
        cluster.create(name, 1)
        producer.send(name, events, partition=0)
        producer.flush()
    seconds("run", path, "--until-end")
    return path
