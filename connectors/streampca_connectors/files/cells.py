"""Columns of cells to a Batch: the rules that CSV and Parquet share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca_connectors.batch import Batch, Reject
from streampca_connectors.files.conventions import Dates, Decimal
from streampca_connectors.files.dates import SERIAL_EPOCH, spelled_time
from streampca_connectors.files.numbers import PADDING, is_missing, is_number, number
from streampca_connectors.files.rows import Rows
from streampca_connectors.values import MAX_KEY, MAX_VALUE, epoch_seconds, out_of_range

NOT_TEXT = "\N{REPLACEMENT CHARACTER}"
ENCODING_ADVICE = "pass the file's encoding, such as --encoding cp1252 or --encoding utf-16"

_DAY = 86400
_ISO = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")


@dataclass(frozen=True, slots=True)
class FileBatch(Batch):
    """A Batch, and the cells in it that held no number and so count as missing."""

    dirty: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Cells:
    """Which columns to take, and how their text is spelled."""

    features: Sequence[str]
    key: str | None
    time: str | None
    decimal: Decimal | None = None
    dates: Dates | None = None
    unit: str = "line"  # what messages call a place in the file

    def batch(self, rows: Rows) -> FileBatch:
        frame, dirty = rows.frame, list[tuple[int, str]]()
        faults: dict[int, tuple[str, str]] = {}  # by row: the first reason, and its detail

        def refuse(mask: NDArray[np.bool_], reason: str, column: str, fault: str) -> None:
            for row in np.flatnonzero(mask).tolist():
                faults.setdefault(row, (reason, f"{_show(frame[column], row)} {fault}"))

        values = self._numbers(pl.DataFrame([frame[name] for name in self.features]), dirty)
        # One pass finds the few rows that need a closer look: NaN and huge values spread.
        with np.errstate(over="ignore"):
            odd = np.flatnonzero(~(np.einsum("ij,ij->i", values, values) < MAX_VALUE))
        for row in odd[np.isnan(values[odd]).all(axis=1)].tolist():
            faults[row] = ("no_features", "no feature has a number")
        for at, column in np.argwhere(out_of_range(values[odd])).tolist():
            cell = _show(frame[self.features[column]], int(odd[at]))
            faults[int(odd[at])] = ("out_of_range", f"{cell} is beyond {MAX_VALUE:g}")

        times = keys = None
        if self.time is not None:
            times = self._times(frame[self.time])
            advice = "is not a time since 1970: use ISO 8601 or epoch numbers"
            refuse(np.isnan(times), "bad_time", self.time, advice)
        if self.key is not None:
            text = frame[self.key].cast(pl.String).str.strip_chars(PADDING).fill_null("")
            text = text.str.normalize("NFC")  # macOS spells the same accents another way
            unusable = ~text.str.len_chars().is_between(1, MAX_KEY).to_numpy()
            refuse(unusable, "bad_key", self.key, f"is not a key of 1 to {MAX_KEY} characters")
            garbled = text.str.contains(NOT_TEXT, literal=True).to_numpy()
            refuse(garbled, "bad_key", self.key, f"is not valid text: {ENCODING_ADVICE}")
            keys = text.to_list()

        def placed(row: int, detail: str) -> str:
            return f"{self.unit} {rows.lines[row]}: {detail}"

        notes = [placed(row, why) for row, why in sorted(dirty) if row not in faults]
        batch = FileBatch(values, rows.positions, times, keys, rows.rejects, dirty=notes)
        return without(
            batch, {row: (why, placed(row, what)) for row, (why, what) in faults.items()}
        )

    def _numbers(self, cells: pl.DataFrame, dirty: list[tuple[int, str]]) -> NDArray[np.float64]:
        """Plain numbers in bulk, and then the few other cells one by one."""
        if set(cells.dtypes) == {pl.Float64}:
            return cells.to_numpy(order="c", writable=True)
        plain = pl.col(pl.String).str.strip_chars()
        if self.decimal == ",":  # a point separates thousands, which the slow path checks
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
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        texts = [str(cell) for cell in cells.gather(rows).to_list()]
        spelled = {text: number(text, self.decimal) for text in set(texts)}
        for row, text in zip(rows.to_list(), texts, strict=True):
            if spelled[text] is None and not is_missing(text):
                advice = " without the right --decimal" if is_number(text) else ""
                dirty.append((row, f"{_show(cells, row)} is not a number{advice}"))
        return values.scatter(rows, pl.Series([spelled[text] for text in texts], dtype=pl.Float64))

    def _times(self, cells: pl.Series) -> NDArray[np.float64]:
        if cells.dtype in (pl.Datetime, pl.Date):
            return _seconds(cells)
        if self.dates == "serial":
            days = self._numbers(cells.to_frame(), [])[:, 0] - SERIAL_EPOCH
            return epoch_seconds(np.round(days * _DAY, 3), "s")  # spreadsheets keep milliseconds
        if cells.dtype.is_numeric():
            return epoch_seconds(cells.cast(pl.Float64).to_numpy())
        text = cells.cast(pl.String).str.strip_chars(PADDING).fill_null("")
        times = np.full(len(text), np.nan)
        if self.dates != "epoch":
            iso = text.str.replace(" ", "T", literal=True)
            for form in _ISO:
                if np.isnan(times).any():
                    parsed = iso.str.to_datetime(form, time_unit="us", strict=False, cache=False)
                    times = np.fmax(times, _seconds(parsed))
            maybe = text.str.contains(r"^(19|20)\d{6}(\d{4}|\d{6})?$|[^\d.,]|\..*\.").to_numpy()
            rows = np.flatnonzero(np.isnan(times) & maybe)
            times[rows] = [spelled_time(cell, self.dates) for cell in text.gather(rows).to_list()]
        rows = np.flatnonzero(np.isnan(times) & text.str.contains(r"^\d").to_numpy())
        times[rows] = epoch_seconds(self._numbers(text.gather(rows).to_frame(), [])[:, 0])
        return epoch_seconds(times, "s")


def without[B: Batch](batch: B, faults: Mapping[int, tuple[str, str]]) -> B:
    """Turn rows of a batch into rejects, each with its reason and detail."""
    if not faults:
        return batch
    kept = np.ones(len(batch), np.bool_)
    kept[list(faults)] = False
    rejects = [Reject(int(batch.positions[row]), *fault) for row, fault in faults.items()]
    return replace(
        batch,
        values=batch.values[kept],
        positions=batch.positions[kept],
        times=None if batch.times is None else batch.times[kept],
        keys=None if batch.keys is None else list(compress(batch.keys, kept)),
        rejects=sorted(batch.rejects + rejects),
    )


def _seconds(moments: pl.Series) -> NDArray[np.float64]:
    return epoch_seconds(moments.dt.epoch("us").cast(pl.Float64).to_numpy(), "us")


def _show(cells: pl.Series, row: int) -> str:
    cell = "" if cells[row] is None else str(cells[row])
    return f"{cell[:40]!r} in {cells.name!r}"
