"""CSV and its kin."""

import re
from collections.abc import Iterator
from copy import replace
from itertools import chain

import numpy as np
import polars as pl

from streampca_connectors.batch import Batch, Reject
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.conversion import ENCODING_ADVICE, NOT_TEXT, Rows
from streampca_connectors.files.delimited.aligned import tabulated
from streampca_connectors.files.delimited.layout import Layout, find_layout, on_one_line
from streampca_connectors.files.delimited.rows import RowReader
from streampca_connectors.files.long import cell_reader
from streampca_connectors.files.sample import CellSample, thinned
from streampca_connectors.files.source import Source
from streampca_connectors.files.table import Table
from streampca_connectors.files.times import DateHints
from streampca_connectors.formats import EventSettings, Samples
from streampca_connectors.spelling.dates import ORDERS, is_time, parse
from streampca_connectors.spelling.numbers import find_decimal, is_number, unpadded

TOP_LINES = 100  # in which the header and a first number must lie
TOP_SIZE = 1 << 16  # characters after which a few lines are enough: the file is wide
_CHECKED = 100  # rejected rows of a block, among which another header is looked for
_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|average|mean):?\s*$"
_YEAR = re.compile(r"\b(19|20)\d\d\b|\d\d/\d\d/\d\d")  # which a version number lacks
# Windows' Performance Monitor puts the month first, and heads its times with their offset.
_PERFMON = re.compile(r"\(PDH-[CT]SV 4\.0\).*\((-?\d{1,4})\)")


class DelimitedTable(Table):
    def __init__(self, source: Source, blocks: Iterator[str], conventions: Conventions) -> None:
        super().__init__(source)
        self._layout, body = self._start(blocks, conventions.header)
        self._blocks: Iterator[str] = chain([body], blocks)
        if gap := self._layout.gap:
            self._blocks = tabulated(self._blocks, gap, self._layout.above)
            body = next(self._blocks)
            self._blocks = chain([body], self._blocks)
        rows = next(RowReader(self._layout).read([body]))
        if not rows.frame.height:
            cause = rows.rejects[0].detail if rows.rejects else "a quote is never closed"
            raise ConnectorError(f"{self.name} has no whole row under its header: {cause}")
        hints = _date_hints(self._layout, source.saved)
        self.sample = sample_rows(rows, self._layout.separator, conventions, hints)

    def read(self, events: EventSettings) -> Iterator[Batch | Samples]:
        cells = cell_reader(self.sample, events)
        numeric = [
            name
            for name in cells.numeric
            if name in self.sample.cells and self.sample.conventions.decimal != ","
        ]
        first = self._layout.names[0]
        recurs = any(re.match(_TOTAL, cell) for cell in self.sample.texts(first)[:-1])
        is_name = first in cells.others and first != events.time
        has_totals = not (is_name and (recurs or self.progress is None))  # else a key's name
        for rows in RowReader(self._layout, numeric).read(self._blocks):
            piece = cells.read(_without_totals(rows) if has_totals else rows)
            self._refuse_another_header(rows, piece.rejects)
            yield piece

    def _refuse_another_header(self, rows: Rows, rejects: list[Reject]) -> None:
        """Files that were joined end to end may not agree on their columns."""
        if not (rejects and self._layout.above):
            return
        header = [name.removeprefix("# ") for name in self._layout.above[-1]]
        rejected = np.isin(rows.positions, [reject.position for reject in rejects[:_CHECKED]])
        for line, row in zip(rows.lines[rejected], rows.frame.filter(rejected).rows(), strict=True):
            cells = [on_one_line(unpadded(str(cell or ""))).removeprefix("# ") for cell in row]
            if any(map(is_number, cells)) or cells[: len(header)] == header[: len(cells)]:
                continue
            is_timed = bool(self._layout.gap) and is_time(cells[0])
            if is_timed or len(set(header).intersection(filter(None, cells))) >= 2:
                raise ConnectorError(
                    f"line {line} of {self.name} is a header with other columns, or with them in "
                    "another order: make the parts alike, or read them separately"
                )

    def _start(self, blocks: Iterator[str], header: int | None) -> tuple[Layout, str]:
        """Read until the layout is clear. Returns it, and the text read from below the header."""
        text, most = "", (header or 0) + TOP_LINES
        for block in blocks:
            text += block
            lines = text.split("\n", most)[:-1]
            top = lines[: (header or 0) + max(text.count("\n", 0, TOP_SIZE), TOP_LINES // 10)]
            layout = find_layout(top, header)
            named = "".join(layout.names) if layout else lines[0]
            if NOT_TEXT in named or "\0" in named:
                raise ConnectorError(f"{self.name} is not valid text: {ENCODING_ADVICE}")
            if layout:
                return layout, text.split("\n", layout.skip)[-1]
            if len(lines) == most:
                break
        if "\n" not in text.strip():
            raise ConnectorError(f"{self.name} has a header and no rows")
        raise ConnectorError(
            f"{self.name} has no number in its first {most} lines: cells must be separated by "
            "commas, semicolons, tabs, bars or spaces, and --header skips a long preamble"
        )


def sample_rows(
    rows: Rows, separator: str, conventions: Conventions, hints: DateHints
) -> CellSample:
    """A sample of rows of text, with the decimal mark that it shows."""
    picked = thinned(range(rows.frame.height), rows.frame.width)
    lines = rows.lines[picked].tolist()
    text = {
        name: [unpadded(cell or "") for cell in cells]
        for name, cells in rows.frame[picked].to_dict(as_series=False).items()
    }
    by_row = ((line, c) for line, *row in zip(lines, *text.values(), strict=True) for c in row)
    decimal = conventions.decimal or find_decimal(by_row, separator)
    places = [f"line {line}" for line in lines]
    return CellSample(text, places, replace(conventions, decimal=decimal), hints)


def _date_hints(layout: Layout, saved: float) -> DateHints:
    if perfmon := _PERFMON.fullmatch(layout.names[0]):
        return DateHints(saved, order="mdy", behind_utc=60 * int(perfmon[1]))
    for cell in chain.from_iterable(layout.above[:-1]):
        if _YEAR.search(cell) and any((t := parse(cell, o)) and not t.lacks for o in ORDERS):
            return DateHints(saved, title=cell)
    return DateHints(saved)


def _without_totals(rows: Rows) -> Rows:
    """A spreadsheet's totals are no event, and would pass for a gross outlier."""
    first = rows.frame[:, 0]
    if first.dtype != pl.String or not (found := first.str.contains(_TOTAL)).any():
        return rows
    totals = found.fill_null(False).to_numpy()
    rejects = [
        Reject(int(rows.positions[row]), "malformed", f"line {rows.lines[row]} is a row of totals")
        for row in np.flatnonzero(totals)
    ]
    return rows.take(~totals)._replace(rejects=sorted(rows.rejects + rejects))
