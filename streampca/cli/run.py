"""`streampca run`: the worker as a process, with its log, signals and HTTP server."""

import gc
import logging
import signal
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def run(
    config: Annotated[Path, typer.Argument(help="The worker's TOML config.")],
    until_end: Annotated[
        bool, typer.Option("--until-end", help="Checkpoint, publish and exit once caught up.")
    ] = False,
) -> None:
    """Run the worker: score a Kafka topic, publish its models, and serve metrics."""
    # Until there is a worker to stop, there is nothing to save.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _leave)

    from streampca.worker import logs
    from streampca.worker.config import load_config
    from streampca.worker.http.archive import Archive
    from streampca.worker.http.server import serve
    from streampca.worker.loop import Worker
    from streampca_connectors.kafka import connect

    settings = load_config(config)
    logs.configure(settings.log.level, settings.log.format, secrets=settings.secrets())
    with connect(settings.kafka, settings.name) as cluster:
        worker = Worker(settings, cluster)

        def stop(number: int, _: object) -> None:
            worker.stop()
            if number == signal.SIGINT:  # a second Ctrl-C does not wait, and is safe too
                signal.signal(number, signal.SIG_DFL)

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)
        with (
            closing(Archive(cluster, settings, worker.history)) as archive,
            serve(
                settings.http.listen, lambda: worker.snapshot, worker.history, archive, str(config)
            ) as url,
        ):
            log.info(
                "%s reads %s from %s with %s, and serves %s/metrics",
                *(settings.name, ", ".join(settings.kafka.topics), settings.kafka.brokers),
                *(cluster.client, url),
            )
            gc.freeze()  # full collections need not visit the imported libraries again
            worker.run(until_end)
    log.info("stopped after %d events", worker.snapshot.totals.events)


def _leave(*_: object) -> None:
    raise SystemExit(0)
