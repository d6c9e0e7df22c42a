"""A sample of a table's cells, and what it shows of how each column is spelled."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca_connectors.errors import SettingsError
from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.names import Columns, resolve
from streampca_connectors.files.times import DateHints, TimeReader
from streampca_connectors.formats import EventSettings
from streampca_connectors.spelling.dates import ORDERS, parse
from streampca_connectors.spelling.numbers import NumberReader, is_number, unpadded
from streampca_connectors.values import MAX_FEATURES, TimeUnit

SAMPLE_ROWS = 1000
SAMPLE_CELLS = 100_000  # so that wide data starts as quickly as narrow
PARTS = " / "  # between the numbers of one cell, as in `1.2GiB / 8GiB`

_HALF = re.compile(r"[\ud800-\udfff]")  # of a surrogate pair: JSON can spell it, UTF-8 cannot


@dataclass(frozen=True)
class CellSample:
    cells: Columns = field(default_factory=dict)  # as they are written
    places: Sequence[str] = ()  # of each row, for messages
    conventions: Conventions = field(default_factory=Conventions)
    hints: DateHints = field(default_factory=lambda: DateHints(time.time()))
    open_ended: bool = False  # whether the table may have columns that the sample lacks

    @cached_property
    def columns(self) -> Columns:
        """The cells, with a number for each that spells one."""
        return {name: self._read(name) for name in self.cells}

    def take(self, rows: Sequence[int]) -> CellSample:
        cells = {name: [column[at] for at in rows] for name, column in self.cells.items()}
        return replace(self, cells=cells, places=[self.places[at] for at in rows])

    def resolve(self, name: str) -> str:
        return resolve(self.columns, name, open_ended=self.open_ended)

    def respelled(self, events: EventSettings) -> EventSettings:
        """Settings with the sample's own spelling of the fields that a decoder is to read."""
        if not self.cells or events.joining:
            return events
        features = tuple(f if f in events.categories else self.resolve(f) for f in events.features)
        key = tuple(map(self.resolve, events.key_parts))
        time = events.time and self.resolve(events.time)
        return replace(events, features=features, key=key or None, time=time, rates=(), logs=())

    def texts(self, name: str) -> list[str]:
        return [cell for cell in self.cells.get(name, ()) if isinstance(cell, str)]

    def number_reader(self, name: str, *, mixed: bool = False) -> NumberReader:
        return NumberReader(name, self.conventions.decimal, self.texts(name), mixed=mixed)

    def time_reader(self, name: str, unit: TimeUnit = "auto") -> TimeReader:
        """Raises if the sample leaves doubt."""
        text = self._time_text(name)
        sample = [(place, c) for place, c in zip(self.places, text, strict=False) if c]
        return TimeReader(sample, self.hints, self.conventions.dates, unit)

    def times(self, name: str, unit: TimeUnit = "auto") -> NDArray[np.float64]:
        return self.time_reader(name, unit).read(pl.Series(self._time_text(name), dtype=pl.String))

    def date_column(self, time: str) -> str | None:
        """The column of dates that goes with a column that has only the time of day."""
        if _first_cell_lacks(self.texts(time)) != "date":
            return None
        dates = {name: self.texts(name)[:1] for name in self.cells if "date" in name.lower()}
        return next((n for n, c in dates.items() if _first_cell_lacks(c) is None), None)

    def _time_text(self, name: str) -> list[str]:
        columns = [self.cells.get(n, ()) for n in (self.date_column(name), name) if n is not None]
        return [
            " ".join(str(c) for c in row if c is not None) for row in zip(*columns, strict=True)
        ]

    def _read(self, name: str) -> Sequence[object]:
        if not (texts := self.texts(name)):
            return self.cells[name]
        reader = self.number_reader(name, mixed=True)

        def read(text: str) -> object:
            if PARTS in text and all(map(is_number, parts := text.split(PARTS))):
                return list(map(reader.read, parts))
            return (text or None) if (value := reader.read(text)) is None else value

        values = {text: read(unpadded(text)) for text in set(texts)}
        return [values[cell] if isinstance(cell, str) else cell for cell in self.cells[name]]


def _first_cell_lacks(cells: list[str]) -> str | None:
    found = [written for cell in cells[:1] for order in ORDERS if (written := parse(cell, order))]
    return found[0].lacks if found else "time"


def thinned[T](rows: Sequence[T], width: int) -> list[T]:
    """A sample: the first rows, which show patterns, and a spread, which shows late starters."""
    half = min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(width, 1), 20)) // 2
    stride = -(-len(rows[half:]) // half) or 1
    return [*rows[:half], *rows[half::stride]]


def ordinary[E: Mapping[str, object]](events: Mapping[int, E]) -> dict[int, E]:
    """The events without the few that have far more fields than the rest, such as a dump."""
    sizes = {at: sum(1 for _ in _leaves(event, "")) for at, event in events.items()}
    usual = np.quantile(list(sizes.values()) or [0], 0.9, method="lower")
    return {at: events[at] for at, size in sizes.items() if size <= max(10 * usual, 1000)}


def columns_of(records: Iterable[Mapping[str, object]]) -> dict[str, list[object]]:
    """Events as columns, nested fields under their paths.

    >>> columns_of([{"mem": {"used": 1}}, {"load": [1, 2]}])
    {'mem.used': [1, None], 'load': [None, [1, 2]]}
    """
    rows = [dict(_leaves(record, "")) for record in records]
    names = dict.fromkeys(name for row in rows for name in row if not _HALF.search(name))
    if len(names) > MAX_FEATURES:
        raise SettingsError(f"the events have over {MAX_FEATURES:,} different fields")
    parents = {name.rpartition(".")[0] for name in names}  # null in some events, objects in others
    columns = {name: [row.get(name) for row in rows] for name in names}
    return {n: c for n, c in columns.items() if n not in parents or c.count(None) < len(c)}


def _leaves(record: Mapping[str, object], prefix: str) -> Iterable[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
