"""Parquet, read a few row groups at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import polars as pl

from streampca_connectors.batch import Batch
from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.conversion import Rows
from streampca_connectors.files.long import cell_reader
from streampca_connectors.files.sample import PARTS, CellSample, thinned
from streampca_connectors.files.source import BLOCK, Source
from streampca_connectors.files.table import Table
from streampca_connectors.files.times import DateHints
from streampca_connectors.formats import EventSettings, Samples

MAGIC = b"PAR1"


class ParquetTable(Table):
    def __init__(self, source: Source, file: IO[bytes], conventions: Conventions) -> None:
        super().__init__(source)
        self._read = 0
        with self._errors():
            # An open file, not its name: polars would take a name for a pattern or an address.
            rows = pl.scan_parquet(file)
            self._rows = rows.select(_leaves(rows.collect_schema(), None, ""))
            self._count: int = rows.select(pl.len()).collect().item()
            if not self._count:
                raise ConnectorError(f"{self.name} has columns and no rows")
            first = self._rows.head(1).collect().row(0)
            width = sum(len(cell) if isinstance(cell, list) else 1 for cell in first)
            top = self._rows.head(max(BLOCK // 8 // max(width, 1), 20)).collect()
        picked = thinned(range(top.height), width)
        cells, places = top[picked].to_dict(as_series=False), [f"row {at + 1}" for at in picked]
        self.sample = CellSample(cells, places, conventions, DateHints(source.saved))

    @property
    def progress(self) -> float:
        return self._read / self._count

    def read(self, events: EventSettings) -> Iterator[Batch | Samples]:
        cells = cell_reader(self.sample, events)
        columns = {name: self._column(name) for name in (*cells.numeric, *cells.others)}
        rows = self._rows.select(columns.values())
        with self._errors():
            for name, kind in rows.collect_schema().items():
                dated = name in cells.others and kind in (pl.Date, pl.Datetime)
                if not (dated or kind.is_numeric() or kind in (pl.Boolean, pl.String, pl.Null)):
                    raise SettingsError(f"{name!r} cannot be used: its type is {kind}")
            for frame in rows.collect_batches(chunk_size=max(BLOCK // 8 // len(columns), 1)):
                positions = self._read + np.arange(frame.height)
                self._read += frame.height
                yield cells.read(Rows(frame, positions, positions + 1, [], "row"))

    def _column(self, name: str) -> pl.Expr:
        places = list(self.sample.cells)
        if name in places:
            return pl.nth(places.index(name))
        array, _, index = name.removesuffix("]").rpartition("[")
        if array not in places or not index.isdigit():
            raise SettingsError(f"{name!r} is neither a column nor an item of a list")
        lists = pl.nth(places.index(array))
        lists = lists.str.split(PARTS) if self.sample.texts(array) else lists
        return lists.list.get(int(index), null_on_oob=True).alias(name)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise ConnectorError(f"{self.name} cannot be read as Parquet: {cause}") from None


def _leaves(schema: dict[str, pl.DataType], parent: pl.Expr | None, prefix: str) -> list[pl.Expr]:
    """Every column, structs opened into dotted paths, in the few types that `CellReader` knows."""
    leaves = []
    for place, (name, kind) in enumerate(schema.items()):
        column = pl.nth(place) if parent is None else parent.struct[place]
        if isinstance(kind, pl.Struct):
            leaves += _leaves(dict(pl.Schema(kind.to_schema())), column, f"{prefix}{name}.")
            continue
        if isinstance(kind, pl.Array):
            column = column.arr.to_list()
        elif isinstance(kind, pl.Categorical | pl.Enum):
            column = column.cast(pl.String)
        elif isinstance(kind, pl.Duration):
            column = column.dt.total_seconds(fractional=True)
        leaves.append(column.alias(prefix + name))
    return leaves
