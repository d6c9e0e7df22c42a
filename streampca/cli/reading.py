"""Reading a file for a person: what was chosen, progress, and which row was wrong, on stderr."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import replace
from itertools import chain
from pathlib import Path
from time import monotonic

from streampca.errors import ConfigError
from streampca.views.text import counted
from streampca_connectors.batch import Batch
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files import Conventions, FileBatch, Table, open_table
from streampca_connectors.files.spool import Spool, comes_by_series, recoded, with_times
from streampca_connectors.formats import (
    METRIC_FORMATS,
    Catalogue,
    EventSettings,
    FormatName,
    Samples,
    paths,
)
from streampca_connectors.inference import Inference, Overrides, has_enough_steps, infer

SHOWN = 20  # faults that are always shown; later ones at most one a second


@contextmanager
def open_input(
    file: str,
    conventions: Conventions,
    settings: Overrides | EventSettings,
    *,
    prepare: bool = True,
) -> Iterator[Input]:
    """Open a file by a config's `[events]`, or else find its settings and say what they are."""
    if isinstance(settings, EventSettings):
        format: FormatName | None = settings.format
    else:
        format = "json" if settings.declines_join else None
        settings = settings if prepare else replace(settings, rates=(), logs=())
    with ExitStack() as stack:
        source = Input(stack.enter_context(open_table(file, conventions, format)), settings, stack)
        say(*source.describe())
        yield source


class Input:
    """An open file, with the settings by which it is read."""

    def __init__(self, table: Table, settings: Overrides | EventSettings, stack: ExitStack) -> None:
        self.table, self.name = table, table.name
        self.inference: Inference | None = None
        self._stack, self._faults = stack, Faults()
        self._spool: Spool | None = None
        self._unspooled: Iterator[Samples] = iter(())
        if isinstance(settings, EventSettings):
            self.events = _fitted(settings, table)
        else:
            self.inference = infer(table.format, table.sample, self._first_samples, settings)
            self.events = _as_typed(self.inference.events, settings)
        self.features = tuple(field.name for field in paths.numeric_features(self.events))

    def describe(self) -> list[str]:
        return self.inference.describe() if self.inference else []

    def notes(self) -> list[str]:
        """What a result should be read with."""
        return self._faults.notes()

    def read(self, *, bar: bool = True) -> Iterator[Batch | Samples]:
        """Rows as they come, or samples in time order. Raises at the end if there was none."""
        is_empty = True
        pieces = self._samples(bar) if self.events.joining else self._pieces(self.events, bar)
        for piece in filter(len, pieces):
            is_empty = False
            yield piece
        if is_empty:
            raise ConnectorError(f"{self.name} has no usable row{self._faults.cause}")
        say(*self.notes())

    def _pieces(self, events: EventSettings, bar: bool) -> Iterator[Batch | Samples]:
        pieces = self.table.read(events)
        with progress(lambda: self.table.progress, bar) as advance:
            for piece in pieces if self.table.progress is None else _ahead(pieces):
                yield self._faults.count(with_times(piece) if isinstance(piece, Samples) else piece)
                advance()

    def _first_samples(self, events: EventSettings) -> Samples:
        """Spool a file, or as much of a pipe as shows its series, and return the earliest part."""
        if not (events.time or events.format in METRIC_FORMATS):
            raise ConfigError(
                f"{self.name} has one metric in a row, and no time to join them by: name its "
                "column with --time, or pass --metric none to take the rows as they are"
            )
        self._spool = spool = Spool(Path(self._stack.enter_context(tempfile.TemporaryDirectory())))
        pieces = self._pieces(events, bar=True)
        self._unspooled = (piece for piece in pieces if isinstance(piece, Samples))
        may_be_live = self.table.progress is None
        for samples in self._unspooled:
            spool.add(samples)
            if may_be_live and (head := spool.head()):
                if comes_by_series(head):
                    may_be_live = False
                elif events.features or has_enough_steps(head):
                    break
        if (head := spool.head()) is None:
            raise ConnectorError(f"{self.name} has no usable sample{self._faults.cause}")
        return head

    def _samples(self, bar: bool) -> Iterator[Samples]:
        if self._spool is None:
            self._first_samples(self.events)
        spool, catalogue = self._spool, Catalogue(self.events)
        assert spool is not None
        with progress(lambda: spool.progress, bar, "Joining") as advance:
            for samples in chain(spool, self._unspooled):
                yield self._faults.count(recoded(replace(samples, rejects=[]), catalogue))
                advance()


class Faults:
    """Counts the rows and cells that could not be used, and shows some of them."""

    def __init__(self) -> None:
        self.cause = ""  # the latest, as the end of a sentence
        self._rejected = self._dirty = self._shown = 0
        self._last_shown = 0.0

    def count[P: Batch | Samples](self, piece: P) -> P:
        dirty = piece.dirty if isinstance(piece, FileBatch) else []
        faults = [f"rejected {reject.detail}" for reject in piece.rejects[:SHOWN]]
        for fault in faults + [f"missing value at {cell}" for cell in dirty[:SHOWN]]:
            if self._shown < SHOWN or monotonic() > self._last_shown + 1:
                say(fault)
                self._shown, self._last_shown = self._shown + 1, monotonic()
        if piece.rejects:
            self.cause = f": {piece.rejects[-1].detail}"
        self._rejected += len(piece.rejects)
        self._dirty += len(dirty)
        return piece

    def notes(self) -> list[str]:
        notes = {
            f"Rejected {counted(self._rejected, 'row')}.": self._rejected,
            f"Took {counted(self._dirty, 'cell')} with no number as missing.": self._dirty,
        }
        return [note for note, count in notes.items() if count]


def _fitted(events: EventSettings, table: Table) -> EventSettings:
    """A config's format is its topic's. A file may differ, but not in whether it holds series."""
    if (events.format in METRIC_FORMATS) != (table.format in METRIC_FORMATS):
        kind = table.format if table.format in METRIC_FORMATS else "a table"
        raise ConfigError(f"events.format is {events.format}, and {table.name} is {kind}")
    return events


def _as_typed(events: EventSettings, asked: Overrides) -> EventSettings:
    """Features keep the user's spelling, so that saved monitors match a config's."""
    pairs = zip(events.features, asked.features or events.features, strict=True)
    typed = {found: name for found, name in pairs if "[" not in found}

    def respelled(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(typed.get(name, name) for name in names)

    features, rates, logs = map(respelled, (events.features, events.rates or (), events.logs))
    return replace(events, features=features, rates=rates, logs=logs)


def say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


def write(data: bytes) -> bool:
    """Write to stdout. Returns False once its reader has had enough, as `head` does."""
    rest = memoryview(data)
    try:
        while rest:  # under PYTHONUNBUFFERED, a write may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return False
    return True


def _ahead[P](batches: Iterator[P]) -> Iterator[P]:
    """Parse the next batch while this one is in use. Not for a pipe, which could block the exit."""
    with ThreadPoolExecutor(1) as reader:
        pending = reader.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = reader.submit(next, batches, None)
            yield batch


@contextmanager
def progress(
    share: Callable[[], float | None], wanted: bool, label: str = "Reading"
) -> Iterator[Callable[[], None]]:
    if not wanted or not sys.stderr.isatty() or share() is None:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda: bar.update(task, completed=share())
