"""The demo's moving parts: a throwaway cluster, the fleet, a worker and its HTTP server."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from streampca.cli.demo import fleet
from streampca.cli.demo.terminal import watch
from streampca.worker import logs
from streampca.worker.config import Config, parse_config
from streampca.worker.http.page import LivePage
from streampca.worker.http.server import serve
from streampca.worker.loop import Worker
from streampca_connectors.kafka import Cluster
from streampca_connectors.kafka.memory import MemoryCluster

TOPIC, PARTITIONS = "fleet", 4
KEPT = 150_000  # records of a partition, which is room for the whole past of its hosts
SPEED = 10  # simulated minutes a second, which plays the fleet's script within a minute
GARBLED_EVERY = 5000  # minutes, so that there are rejects to see


def run_demo(listen: str, stop: threading.Event) -> None:
    """Run until `stop` is set. If any part fails, the others stop and its error is raised."""
    logs.configure("error")  # the rejects are on purpose, and the screen counts them
    console = Console(stderr=True, highlight=False)
    with TemporaryDirectory(prefix="streampca-demo-") as folder, MemoryCluster(KEPT) as cluster:
        cluster.create(TOPIC, PARTITIONS)
        worker = Worker(_config(Path(folder)), cluster)
        with (
            serve(listen, lambda: worker.snapshot, worker.history) as url,
            ThreadPoolExecutor() as pool,
        ):
            console.out(
                f"{len(fleet.HOSTS)} simulated servers: two weeks of their past, and then "
                f"{SPEED} minutes a second"
            )
            console.out(f"Live page: {url}/\nMetrics: {url}/metrics")
            jobs: list[Callable[[], object]] = [worker.run, lambda: _send(cluster, stop)]
            running = [pool.submit(job) for job in jobs]
            for job in running:
                job.add_done_callback(lambda _: stop.set())
            try:
                watch(console, LivePage(lambda: worker.snapshot, worker.history), stop)
            finally:
                stop.set()
                worker.stop()
            for job in running:
                job.result()


def _config(folder: Path) -> Config:
    return parse_config(
        {
            "name": "demo",
            "kafka": {"topic": TOPIC},
            "events": {"features": list(fleet.METRICS), "key": "host", "time": "ts"},
            "output": {"models_interval": "2s"},
            "state": {"file": str(folder / "state")},
        }
    )


def _send(cluster: Cluster, stop: threading.Event) -> None:
    with closing(cluster.producer()) as producer:
        for minute, burst in enumerate(fleet.bursts(SPEED, stop), start=1):
            events = [*burst.values()]
            if minute % GARBLED_EVERY == 0:
                events[0] = events[0][:40]
            producer.send(TOPIC, events, [host.encode() for host in burst])
