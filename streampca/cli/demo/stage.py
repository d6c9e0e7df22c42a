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
from streampca.worker.http.server import serve
from streampca.worker.loop import Worker
from streampca_connectors.kafka import Cluster, local_cluster

TOPIC, PARTITIONS = "fleet", 4
RATE = 400  # a second from each host, which plays the fleet's script in 20 seconds
GARBLED_EVERY = 100  # bursts, so that there are rejects to see
# By default a change waits an hour before it is accepted, and nobody watches that long.
MODEL = {"half_life": 20_000, "quarantine": 10_000}


def run_demo(listen: str, stop: threading.Event) -> None:
    """Run until `stop` is set. If any part fails, the others stop and its error is raised."""
    logs.configure("error")  # the rejects are on purpose, and the screen counts them
    console = Console(stderr=True, highlight=False)
    with TemporaryDirectory(prefix="streampca-demo-") as folder, local_cluster() as cluster:
        cluster.create(TOPIC, PARTITIONS)
        worker = Worker(_config(Path(folder)), cluster)
        with (
            serve(listen, lambda: worker.snapshot, worker.history) as url,
            ThreadPoolExecutor() as pool,
        ):
            console.out(f"{len(fleet.HOSTS)} simulated servers, through {cluster.client}")
            console.out(f"Live page: {url}/\nMetrics: {url}/metrics")
            jobs: list[Callable[[], object]] = [worker.run, lambda: _send(cluster, stop)]
            running = [pool.submit(job) for job in jobs]
            for job in running:
                job.add_done_callback(lambda _: stop.set())
            try:
                watch(console, lambda: worker.snapshot, worker.history, stop)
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
            "model": MODEL,
            "output": {"models_interval": "2s"},
            "state": {"file": str(folder / "state")},
        }
    )


def _send(cluster: Cluster, stop: threading.Event) -> None:
    hosts = [host.encode() for host in fleet.HOSTS]
    with closing(cluster.producer()) as producer:
        for number, burst in enumerate(fleet.bursts(RATE, stop), start=1):
            if number % GARBLED_EVERY == 0:
                burst[0] = burst[0][:40]
            producer.send(TOPIC, burst, hosts * (len(burst) // len(hosts)))
