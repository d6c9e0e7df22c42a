"""`streampca demo`: the whole product, with nothing to set up."""

import signal
import sys
import threading
from typing import Annotated

import typer

EVENTS_SPEED = 1  # simulated minutes a second: slow enough for Prometheus to see each incident


def demo(
    seconds: Annotated[
        float | None,
        typer.Option(min=0, max=1e9, help="Stop after this long, and not only on Ctrl-C."),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="For the page and metrics. Port 0 is any.")
    ] = "127.0.0.1:9464",
    events: Annotated[
        bool, typer.Option("--events", help="Only print the fleet's events, as JSON Lines.")
    ] = False,
) -> None:
    """Watch a simulated fleet go through the real worker. Needs no broker or config."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if events:
        from streampca.cli.demo.fleet import bursts

        _stop_after(seconds, stop)
        for _, burst in bursts(EVENTS_SPEED, stop):
            sys.stdout.buffer.write(b"\n".join(burst.values()) + b"\n")
            sys.stdout.buffer.flush()
    else:
        from streampca.cli.demo.stage import run_demo

        _stop_after(seconds, stop)
        run_demo(listen, stop)


def _stop_after(seconds: float | None, stop: threading.Event) -> None:
    if seconds is not None:
        timer = threading.Timer(seconds, stop.set)
        timer.daemon = True
        timer.start()
