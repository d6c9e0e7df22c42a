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
KEPT = 100_000  # records of a partition, which is room for the whole past of its hosts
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
            jobs: list[Callable[[], object]] = [worker.run, lambda: _send(cluster, worker, stop)]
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


def _send(cluster: Cluster, worker: Worker, stop: threading.Event) -> None:
    with closing(cluster.producer()) as producer:
        sent = 0
        for minute, burst in fleet.bursts(SPEED, stop):
            # The script goes on once the past is scored, however slow this machine is.
            while minute == fleet.PAST and worker.snapshot.totals.events < sent:
                if stop.wait(0.1):
                    return
            producer.send(TOPIC, [*burst.values()], [host.encode() for host in burst])
            sent += len(burst)
            if minute % GARBLED_EVERY == 0:
                producer.send(TOPIC, [burst["web-01"][:40]], [b"web-01"])
