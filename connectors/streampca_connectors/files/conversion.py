"""Columns of cells to numbers, times and text: the rules that all tables share."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca_connectors.batch import Batch, Reject
from streampca_connectors.errors import SettingsError
from streampca_connectors.files.sample import PARTS, CellSample
from streampca_connectors.formats import EventSettings, paths
from streampca_connectors.formats.cells import text as text_of
from streampca_connectors.spelling.numbers import NumberReader, is_missing, unpadded
from streampca_connectors.values import MAX_KEY, MAX_VALUE, key_of, out_of_range

NOT_TEXT = "\N{REPLACEMENT CHARACTER}"
ENCODING_ADVICE = "pass the file's encoding, such as --encoding cp1252 or --encoding utf-16"

type Faults = dict[int, tuple[str, str]]  # by row: the first reason, and its detail


class Rows(NamedTuple):
    """Well-formed rows with their places, and the rows that were not."""

    frame: pl.DataFrame
    positions: NDArray[np.int64]
    lines: NDArray[np.int64]
    rejects: list[Reject]
    counted_in: str = "line"  # what messages call a place in the file

    def take(self, kept: NDArray[np.bool_]) -> Self:
        frame = self.frame.filter(kept)
        return self._replace(frame=frame, positions=self.positions[kept], lines=self.lines[kept])

    def placed(self, row: int, detail: str) -> str:
        return f"{self.counted_in} {self.lines[row]}: {detail}"

    def with_faults(self, faults: Faults) -> list[Reject]:
        """The rejects so far, and one for each of these rows."""
        rejects = [
            Reject(int(self.positions[row]), reason, self.placed(row, detail))
            for row, (reason, detail) in faults.items()
        ]
        return sorted(self.rejects + rejects)

    def column(self, name: str) -> pl.Series:
        """A column, or an item of one that holds lists, such as `load[1]`."""
        with suppress(pl.exceptions.ColumnNotFoundError):
            return self.frame[name]
        array, _, index = name.removesuffix("]").rpartition("[")
        if array not in self.frame.columns or not index.isdigit():
            return pl.repeat(None, self.frame.height, dtype=pl.String, eager=True).alias(name)
        lists = self.frame[array]
        lists = lists.str.split(PARTS) if lists.dtype == pl.String else lists
        return lists.list.get(int(index), null_on_oob=True).alias(name)


@dataclass(frozen=True, slots=True)
class FileBatch(Batch):
    """A Batch, and the cells in it that held no number and so count as missing."""

    dirty: list[str] = field(default_factory=list)


class CellReader:
    """What a wide and a long table both need. Names are matched as a person would match them."""

    numeric: list[str]  # the columns that are read as nothing but numbers

    def __init__(self, sample: CellSample, events: EventSettings) -> None:
        self._sample = sample
        self._time = events.time and sample.resolve(events.time)
        self._date = self._time and sample.date_column(self._time)
        self._time_reader = sample.time_reader(self._time, events.time_unit) if self._time else None
        self._where = {sample.resolve(name): text_of(v) for name, v in events.where.items()}
        self._texts = {name: sample.resolve(name) for name in events.text_fields}
        self._readers: dict[str, NumberReader] = {}
        self._mixed = events.joining is not None
        self.others = [
            n for n in (self._time, self._date, *self._where, *self._texts.values()) if n
        ]

    def _wanted(self, rows: Rows) -> Rows:
        for name, value in self._where.items():
            found, index = distinct([rows.column(name)])
            rows = rows.take(np.array([cells == (value,) for cells in found], bool)[index])
        return rows

    def _numbers(
        self, rows: Rows, names: Sequence[str], dirty: list[tuple[int, str]]
    ) -> NDArray[np.float64]:
        """Plain numbers in bulk, and then each distinct other cell once."""
        if not names:
            return np.empty((rows.frame.height, 0))
        cells = pl.DataFrame([rows.column(name) for name in names])
        if set(cells.dtypes) == {pl.Float64}:
            return cells.to_numpy(order="c", writable=True)
        plain = pl.col(pl.String).str.strip_chars()
        if self._sample.conventions.decimal == ",":  # the slow path checks points between thousands
            plain = plain.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
        values = cells.with_columns(plain).cast(pl.Float64, strict=False)
        columns = [
            self._spelled(text, found, dirty) if found.null_count() > text.null_count() else found
            for text, found in zip(cells, values, strict=True)
        ]
        return pl.DataFrame(columns).to_numpy(order="c", writable=True)

    def _spelled(
        self, cells: pl.Series, values: pl.Series, dirty: list[tuple[int, str]]
    ) -> pl.Series:
        if (name := cells.name) not in self._readers:
            self._readers[name] = self._sample.number_reader(name, mixed=self._mixed)
        reader = self._readers[name]
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        found, index = distinct([cells.gather(rows)])
        texts = [text or "" for (text,) in found]
        numbers = np.array([reader.read(text) for text in texts], np.float64)
        unread = np.isnan(numbers)
        unread[unread] = [not is_missing(texts[at]) for at in np.flatnonzero(unread)]
        for at in np.flatnonzero(unread[index]).tolist():
            dirty.append((rows[at], f"{show(cells, rows[at])} {reader.why_not(texts[index[at]])}"))
        return values.scatter(rows, numbers[index])

    def _times(self, rows: Rows, faults: Faults) -> NDArray[np.float64] | None:
        if not self._time or not self._time_reader:
            return None
        cells = rows.column(self._time)
        if self._date:
            cells = (rows.column(self._date).cast(pl.String) + " " + cells).alias(self._time)
        times = self._time_reader.read(cells)
        fault = "is not a time since 1970: use ISO 8601 or epoch numbers"
        for row in np.flatnonzero(np.isnan(times)).tolist():
            faults.setdefault(row, ("bad_time", f"{show(cells, row)} {fault}"))
        return times

    def _text_columns(self, rows: Rows) -> dict[str, list[str | None]]:
        texts = {}
        for path, name in self._texts.items():
            found, index = distinct([rows.column(name)])
            texts[path] = spread([text[:MAX_KEY] if text else None for (text,) in found], index)
        return texts


class RowCells(CellReader):
    """A wide table, in which each row is an event."""

    def __init__(self, sample: CellSample, events: EventSettings) -> None:
        super().__init__(sample, events)
        features = [sample.resolve(path) for path in events.numeric_features]
        self._features = [feature.name for feature in paths.features(features)]
        self.key = [sample.resolve(name) for name in events.key_parts]
        self._categories = events.categories
        self.others += self.key
        self.numeric = [name for name in self._features if name not in self.others]
        for name in self._features:
            if clash := sample.number_reader(name).clash:
                raise SettingsError(f"{name!r} mixes units of different kinds: {clash}")

    def read(self, given: Rows) -> FileBatch:
        rows, dirty = self._wanted(given), list[tuple[int, str]]()
        values, texts = self._numbers(rows, self._features, dirty), self._text_columns(rows)
        faults = self._check(rows, values, texts)
        times, keys = self._times(rows, faults), self._keys(rows, faults)
        batch = FileBatch(
            values,
            rows.positions,
            times,
            keys,
            rows.with_faults(faults),
            skipped=given.frame.height - rows.frame.height,
            texts=texts,
            dirty=[rows.placed(row, why) for row, why in sorted(dirty) if row not in faults],
        )
        return batch.take(np.delete(np.arange(len(batch)), list(faults))) if faults else batch

    def _check(
        self, rows: Rows, values: NDArray[np.float64], texts: Mapping[str, list[str | None]]
    ) -> Faults:
        faults: Faults = {}
        # One pass finds the few rows that need a closer look: NaN and huge values spread.
        with np.errstate(over="ignore"):
            odd = np.flatnonzero(~(np.einsum("ij,ij->i", values, values) < MAX_VALUE))
        for row in odd[np.isnan(values[odd]).all(axis=1)].tolist():
            if not any(texts[name][row] for name in self._categories):
                faults[row] = ("no_features", "no feature has a number")
        for at, column in np.argwhere(out_of_range(values[odd])).tolist():
            cell = show(rows.column(self._features[column]), int(odd[at]))
            faults[int(odd[at])] = ("out_of_range", f"{cell} is beyond {MAX_VALUE:g}")
        return faults

    def _keys(self, rows: Rows, faults: Faults) -> list[str] | None:
        if not self.key:
            return None
        columns = [rows.column(name) for name in self.key]
        found, index = distinct(columns)
        keys = [key_of(parts) or "" for parts in found]
        unusable = np.array([not key or NOT_TEXT in key for key in keys], bool)
        for row in np.flatnonzero(unusable[index]).tolist():
            cells = ", ".join(show(column, row) for column in columns)
            fault = f"valid text: {ENCODING_ADVICE}" if keys[index[row]] else _A_KEY
            faults.setdefault(row, ("bad_key", f"{cells} is not {fault}"))
        return spread(keys, index)


_A_KEY = f"a key of 1 to {MAX_KEY} characters"


def distinct(columns: Sequence[pl.Series]) -> tuple[list[tuple[str | None, ...]], NDArray[np.intp]]:
    """The different rows of some columns as text, and which of them each row is."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    firsts = frame.with_row_index("row").select(pl.col("row").min().over(frame.columns))["row"]
    rows, index = np.unique(firsts.to_numpy(), return_inverse=True)
    return [tuple(map(_text, cells)) for cells in frame[rows].iter_rows()], index


def _text(cell: object) -> str | None:
    return unpadded(cell) if isinstance(cell, str) else text_of(cell)


def spread[T](values: list[T], index: NDArray[np.intp]) -> list[T]:
    """The value of each row, from those of `distinct` rows."""
    return list(map(values.__getitem__, index.tolist()))


def show(cells: pl.Series, row: int) -> str:
    cell = "" if cells[row] is None else str(cells[row])
    return f"{cell[:40]!r} in {cells.name!r}"
