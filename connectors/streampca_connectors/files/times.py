"""A column of times. Its sample settles what one cell leaves open: the day's place and the year."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.conventions import Dates
from streampca_connectors.spelling.dates import ORDERS, DayOrder, WrittenTime, parse
from streampca_connectors.spelling.numbers import PADDING
from streampca_connectors.values import TimeUnit, epoch_seconds

DAY = 86400

_SERIAL_EPOCH = 25569  # the spreadsheet serial number of 1970-01-01
_LIKELY_SERIALS = range(32874, 73051)  # 1990 to 2100
_ISO = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")
_WRITTEN = r"^(19|20)\d{6}(\d{4}|\d{6})?$|[^\d.,eE+]|\..*\."  # and so no epoch number
_COMPACT = r"^((?:19|20)\d{6})[T _]?(\d\d)(\d\d)(\d\d)?"
_CLOCK = r"^((?:.*?\D)??\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?)?)?(.*)$"


class DateHints(NamedTuple):
    """What a file says of its times, outside their cells."""

    saved: float  # when it was last written, which no row is later than
    title: str | None = None  # a date above the header, which is when the rows start
    order: DayOrder | None = None
    behind_utc: float = 0.0  # seconds


class TimeReader:
    """Reads a column's cells in order. Raises on creation if the sample leaves real doubt."""

    def __init__(
        self,
        sample: Sequence[tuple[str, str]],
        hints: DateHints,
        dates: Dates | None = None,
        unit: TimeUnit = "auto",
    ) -> None:
        """`sample` has the place and the text of some cells."""
        self._hints, self._dates, self._unit = hints, dates, unit
        self._order: DayOrder | None = next((o for o in ORDERS if o == dates), hints.order)
        self._latest: datetime | None = None
        self._is_undecided = False  # the sample reads alike in both orders, as on 01/01
        text = pl.Series([cell for _, cell in sample], dtype=pl.String)
        hours = _hours(text.filter(text.str.contains(_WRITTEN)))[0].to_list()
        lacking = [found.lacks for h in hours if (found := _either(h))]
        self.lacks = max(lacking, key=lacking.count) if 2 * len(lacking) > len(text) else None
        if dates is None and hints.order is None:
            _refuse_serial_days(sample)
            self._order = self._find_order(sample, text, hours)

    def read(self, cells: pl.Series) -> NDArray[np.float64]:
        """Seconds since the epoch, with NaN for each cell that is no time."""
        if cells.dtype in (pl.Datetime, pl.Date):
            return _seconds(cells)
        if self._dates == "serial":  # spreadsheets keep milliseconds
            return epoch_seconds(np.round((_numbers(cells) - _SERIAL_EPOCH) * DAY, 3), "s")
        if cells.dtype.is_numeric() or self._dates == "epoch":
            return epoch_seconds(_numbers(cells), self._unit)
        # The rows of a fleet share their times, so each run of equal cells is read once.
        lengths, runs = cells.cast(pl.String).fill_null("").rle().struct.unnest()
        return np.repeat(self._text(runs.str.strip_chars(PADDING)), lengths.to_numpy())

    def _text(self, text: pl.Series) -> NDArray[np.float64]:
        times = np.full(len(text), np.nan)
        iso = text.str.replace(" ", "T", literal=True)
        dashed = text.str.slice(4, 1).eq("-").any()  # polars would take 13-03-24 for the year 13
        for form in _ISO if dashed else ():
            if np.isnan(times).any():
                parsed = iso.str.to_datetime(form, time_unit="us", strict=False, cache=False)
                times = np.fmax(times, _seconds(parsed))
        if len(rows := np.flatnonzero(np.isnan(times))):
            rest = text.gather(rows)
            if (written := rest.str.contains(_WRITTEN).to_numpy()).any():
                times[rows[written]] = epoch_seconds(self._written(rest.filter(written)), "s")
            times[rows[~written]] = epoch_seconds(_numbers(rest.filter(~written)), self._unit)
        return times

    def _written(self, text: pl.Series) -> NDArray[np.float64]:
        """dateutil is slow, so it reads each hour once, and the minutes and seconds are added."""
        hours, seconds = _hours(text)
        lengths, runs = hours.rle().struct.unnest()
        starts = [self._timestamp(self._parse(hour)) for hour in runs]
        seconds += self._hints.behind_utc
        return np.repeat(np.array(starts, np.float64), lengths.to_numpy()) + seconds

    def _parse(self, hour: str) -> WrittenTime | None:
        """The first day that differs from its month decides an open order, by being the nearer."""
        if self._is_undecided and (latest := self._latest):
            readings = {order: found for order in ORDERS if (found := parse(hour, order))}
            if readings and parse(hour, "dmy") != parse(hour, "mdy"):
                self._order = min(
                    readings, key=lambda o: abs(self._completed(readings[o]) - latest)
                )
                self._is_undecided = False
        return parse(hour, self._order)

    def _timestamp(self, written: WrittenTime | None) -> float:
        if written is None or written.lacks not in (None, self.lacks):
            return np.nan
        self._latest = self._completed(written)
        return self._latest.timestamp()

    def _completed(self, written: WrittenTime) -> datetime:
        """The moment nearest to the row before. The first row goes by the hints."""
        if written.lacks is None:
            return written.moment
        title = parse(self._hints.title or "", self._order)
        if title and not self._latest and written.lacks == "date":
            return datetime.combine(title.moment.date(), written.moment.timetz())
        if near := self._latest or (title and title.moment):
            return min(_candidates(written, near), key=lambda each: abs(each - near))
        # A day's grace for the year, as the rows may be in a time zone that is ahead of UTC.
        saved = datetime.fromtimestamp(self._hints.saved + DAY * (written.lacks == "year"), UTC)
        return max(each for each in _candidates(written, saved) if each <= saved)

    def _find_order(
        self, sample: Sequence[tuple[str, str]], text: pl.Series, hours: list[str]
    ) -> DayOrder | None:
        """Day first or month first: the one that reads more cells, or that leaves no long gap."""
        title = [self._hints.title] if self.lacks and self._hints.title else []
        if not (open_cells := [c for c in title + hours if parse(c) != _either(c)]):
            return None
        dmy, mdy = (sum(parse(c, order) is not None for c in open_cells) for order in ORDERS)
        if dmy != mdy:
            return "dmy" if dmy > mdy else "mdy"
        if all(parse(cell, "dmy") == parse(cell, "mdy") for cell in open_cells):
            self._is_undecided = True
            return "dmy"
        gaps = {order: self._gaps(text, order) for order in ORDERS}
        best, worst = sorted(ORDERS, key=lambda order: gaps[order].max(initial=0))
        if gaps[best].max(initial=0) < DAY < gaps[worst].max(initial=0):
            return best
        place, cell = ("the title", title[0]) if open_cells == title else sample[0]
        raise ConnectorError(
            f"{place}: the time {cell!r} may be day first or month first: "
            "pass --dates dmy or --dates mdy"
        )

    def _gaps(self, text: pl.Series, order: DayOrder) -> NDArray[np.float64]:
        trial = copy(self)
        trial._order = order
        times = trial.read(text)
        if self.lacks and (title := self._hints.title and parse(self._hints.title, order)):
            times = np.append(times, title.moment.timestamp())
        return np.diff(np.sort(times[~np.isnan(times)]))


def _either(cell: str) -> WrittenTime | None:
    return parse(cell, "dmy") or parse(cell, "mdy")


def _hours(text: pl.Series) -> tuple[pl.Series, NDArray[np.float64]]:
    """Each time as of its full hour, and the seconds since then."""
    text = text.str.replace(_COMPACT, "${1} ${2}:${3}:${4}").str.replace_all(r"\s+", " ")
    before, minutes, seconds, after = text.str.extract_groups(_CLOCK).struct.unnest()
    elapsed = 60 * np.nan_to_num(_numbers(minutes)) + np.nan_to_num(_numbers(seconds))
    return (before + ":00" + after).fill_null(text), elapsed


def _candidates(written: WrittenTime, near: datetime) -> list[datetime]:
    if written.lacks == "date":
        same_day = datetime.combine(near.date(), written.moment.timetz())
        return [same_day + timedelta(days) for days in range(-2, 2)]
    moments = []
    for year in range(near.year - 8, near.year + 2):
        with suppress(ValueError):  # the 29th of February
            moments.append(written.moment.replace(year=year))
    return moments


def _refuse_serial_days(sample: Sequence[tuple[str, str]]) -> None:
    numbers = [(place, m) for place, c in sample if (m := re.fullmatch(r"(\d{1,20})([.,]\d*)?", c))]
    if numbers and all(int(digits[1]) in _LIKELY_SERIALS for _, digits in numbers):
        place, digits = numbers[0]
        raise ConnectorError(
            f"{place}: the time {digits[0]!r} may be a spreadsheet's count of days or a count of "
            "seconds: pass --dates serial or --dates epoch"
        )


def _numbers(cells: pl.Series) -> NDArray[np.float64]:
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars(PADDING).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _seconds(moments: pl.Series) -> NDArray[np.float64]:
    return epoch_seconds(moments.dt.epoch("us").cast(pl.Float64).to_numpy(), "us")
