"""The demo in a terminal: a live screen, or plain lines when the output is not a terminal."""

import threading
import time
from collections.abc import Iterator

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from streampca.views.content import Fact, Line, Overview
from streampca.worker.http.page import LivePage

REFRESH = 0.5  # seconds
TOTALS_EVERY = 5.0  # seconds between plain lines of totals
LISTED = 8  # incidents on the screen
COLOURS = {"plain": "default", "good": "green", "warn": "yellow", "bad": "red"}


def watch(console: Console, page: LivePage, stop: threading.Event) -> None:
    """Show what the live page shows, until `stop` is set."""

    def overviews() -> Iterator[Overview]:
        while not stop.wait(REFRESH):
            yield page.overview()

    if console.is_interactive:
        with Live(console=console, auto_refresh=False) as live:
            for overview in overviews():
                live.update(_screen(overview), refresh=True)
    else:
        for line in _news(overviews()):
            console.out(f"{time.strftime('%H:%M:%S')} {line}", highlight=False)


def _news(overviews: Iterator[Overview]) -> Iterator[str]:
    """Each incident and drift as it opens and as it ends, and the totals now and then."""
    told: dict[str, Fact] = {}
    due = time.monotonic() + TOTALS_EVERY / 2
    for overview in overviews:
        lines = sorted([*overview.incidents, *overview.drifts], key=lambda line: line.start)
        for line in lines:
            if told.get(line.id) != line.state:
                yield f"{line.state.label}: {_sentence(line)}"
        told = {line.id: line.state for line in lines}
        if time.monotonic() >= due:
            due = time.monotonic() + TOTALS_EVERY
            yield ", ".join(f"{tile.label.lower()} {tile.value}" for tile in overview.tiles)


def _screen(overview: Overview) -> RenderableType:
    totals = [
        Text.assemble((tile.label, "dim"), " ", (tile.value, f"bold {COLOURS[tile.tone]}"))
        for tile in overview.tiles
    ]
    table = Table(Column(no_wrap=True), Column(), box=None, show_header=False, pad_edge=False)
    for line in (*overview.incidents[:LISTED], *overview.drifts[:2]):
        table.add_row(Text(line.state.label, COLOURS[line.state.tone]), Text(_sentence(line)))
    verdict = Text(overview.verdict.label, f"bold {COLOURS[overview.verdict.tone]}")
    columns = Columns(totals, padding=(0, 3))
    return Group("", columns, "", verdict, table, "", Text("Ctrl-C stops the demo.", "dim"))


def _sentence(line: Line) -> str:
    return f"{line.key}: {line.what}, {line.when}."
