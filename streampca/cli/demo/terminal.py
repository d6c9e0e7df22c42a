"""The demo in a terminal: a live table, or plain lines when the output is not a terminal."""

import threading
import time
from collections.abc import Callable, Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from streampca.views import panels, text
from streampca.views.history import History
from streampca.views.panels import Fact
from streampca.worker.http.overview import STATES, Overview, Standing, standings
from streampca.worker.status.snapshot import Snapshot

REFRESH = 0.25  # seconds
TOTALS_EVERY = 5.0  # seconds between plain lines of totals
SPARK = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 12
COLOURS = {"plain": "default", "good": "green", "warn": "yellow", "bad": "red"}


def watch(
    console: Console, snapshot: Callable[[], Snapshot], history: History, stop: threading.Event
) -> None:
    """Show the worker until `stop` is set."""

    def frames() -> Iterator[tuple[list[Fact], list[Standing]]]:
        overview = Overview(history)
        while not stop.wait(REFRESH):
            keys = sorted(standings(now := snapshot()), key=lambda key: key.key)
            yield overview.tiles(now, keys), keys

    if console.is_interactive:
        with Live(console=console, auto_refresh=False) as live:
            for tiles, keys in frames():
                live.update(_screen(tiles, keys, history), refresh=True)
    else:
        for line in _lines(frames(), history):
            console.out(f"{time.strftime('%H:%M:%S')} {line}", highlight=False)


def _lines(frames: Iterator[tuple[list[Fact], list[Standing]]], history: History) -> Iterator[str]:
    """Each key's changes of state, and the totals now and then."""
    states: dict[str, str] = {}
    due = time.monotonic() + TOTALS_EVERY / 2
    for tiles, keys in frames:
        for key in keys:
            if states.get(key.key, "warming up") != key.state:
                states[key.key] = key.state
                about = _cause(key, history) or (
                    key.status.model and panels.describe(key.status.model)
                )
                yield f"{key.key}: {key.state}: {about}"
        if time.monotonic() >= due:
            due = time.monotonic() + TOTALS_EVERY
            yield ", ".join(f"{tile.label.lower()} {tile.value}" for tile in tiles)


def _screen(tiles: list[Fact], keys: list[Standing], history: History) -> RenderableType:
    totals = Table(*(tile.label for tile in tiles), box=None, header_style="dim", pad_edge=False)
    totals.add_row(*(Text(tile.value, f"bold {COLOURS[tile.tone]}") for tile in tiles))
    table = Table(
        Column("Host", no_wrap=True),
        Column("State", no_wrap=True, width=10),
        Column("Score", no_wrap=True, width=SPARK_WIDTH),
        Column("Anomalies", no_wrap=True, justify="right"),
        Column("PC1 PC2 PC3", no_wrap=True),
        Column("Cause", no_wrap=True, width=20),
        box=box.SIMPLE_HEAD,
        header_style="dim",
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for key in keys:
        status, colour = key.status, COLOURS[STATES[key.state]]
        spark = panels.spark(history.read(key.key), SPARK_WIDTH)
        shares = status.model.explained_variance_ratio[:3].tolist() if status.model else []
        table.add_row(
            Text(key.key, "bold"),
            Text(key.state, colour),
            Text.assemble(*(_bar(height) for height in spark)),
            f"{status.anomalies:,}",
            " ".join(f"{share:3.0%}" for share in shares),
            Text(_cause(key, history), colour),
        )
    legend = "PC1 to PC3: each component's share of the variance. Ctrl-C stops the demo."
    return Group("", totals, "", table, "", Text(legend, "dim"))


def _bar(height: float) -> tuple[str, str]:
    """Only what stands above the limit, which is at half height."""
    level = round(max(2 * height - 1, 0) * (len(SPARK) - 1))
    return SPARK[level], "red" if level >= len(SPARK) / 2 else "blue"


def _cause(key: Standing, history: History) -> str:
    """The features behind a key's trouble, if it has any."""
    if key.state == "drifting":
        return text.names(key.status.drift.features)
    if key.state == "incident" and (recording := history.read(key.key)):
        latest = recording.anomalies[-4:]  # the very last may already be an ordinary false alarm
        if len(latest):
            blame = latest["blame"][latest["rank"].argmax()]
            return text.names([cause.feature for cause in blame if cause.share >= 0.15])
    return ""
