"""Blocks of delimited text to frames, so that a broken row costs that row only."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from streampca_connectors.batch import Reject
from streampca_connectors.files.conversion import Rows
from streampca_connectors.files.delimited.layout import MAX_ROW_LINES, Layout, row_at


class RowReader:
    """Reads a file's blocks in order, counting lines and rows."""

    def __init__(self, layout: Layout, numeric: Iterable[str] = (), position: int = 0) -> None:
        self._separator = layout.separator
        self._text: dict[str, type[pl.DataType]] = dict.fromkeys(layout.names, pl.String)
        self._typed = self._text | dict.fromkeys(numeric, pl.Float64)
        # Our own header comes first, or polars would take a row that starts "x^" for zlib data.
        self._header = layout.separator.join(f"c{i}" for i in range(len(layout.names))) + "\n"
        self._line = layout.skip + 1
        self.position = position
        self._held = ""  # a row whose quote was still open when its block ended

    def read(self, blocks: Iterable[str]) -> Iterator[Rows]:
        for block in blocks:
            text, self._held = self._held + block, ""
            yield self._regular(text) or self._irregular(text, final=False)
        if self._held:
            yield self._irregular(self._held, final=True)

    def _parse(self, data: bytes, schema: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
        return pl.read_csv(
            data, has_header=False, skip_lines=1, separator=self._separator, schema=schema
        )

    def _frame(self, data: bytes) -> pl.DataFrame:
        """Plain numbers are parsed on the way in. Any other spelling leaves the block as text."""
        try:
            return self._parse(data, self._typed)
        except pl.exceptions.PolarsError:
            return self._parse(data, self._text)

    def _regular(self, text: str) -> Rows | None:
        """The fast path: every line is one full row."""
        data = (self._header + text).encode()
        try:
            frame = self._frame(data)
        except pl.exceptions.PolarsError:
            return None
        codes = np.frombuffer(data, np.uint8)
        if np.count_nonzero(codes == ord("\n")) != frame.height + 1:
            return None
        if frame[:, -1].has_nulls():  # polars pads a short row, which may have lost any cell
            separators = np.count_nonzero(codes == ord(self._separator))
            if '"' in text or separators != (frame.height + 1) * (frame.width - 1):
                return None
            if frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
                return None
        rows = np.arange(frame.height)
        found = Rows(frame, self.position + rows, self._line + rows, [])
        self.position += frame.height
        self._line += frame.height
        return found

    def _irregular(self, text: str, *, final: bool) -> Rows:
        """Go line by line, and give polars only the rows that it cannot misread."""
        lines, width = text.split("\n")[:-1], len(self._text)
        tidy = io.StringIO()
        tidy.write(self._header)
        writer = csv.writer(tidy, delimiter=self._separator, lineterminator="\n")
        positions, numbers, rejects = [], [], []
        at = 0
        while at < len(lines):
            line, span, fault = lines[at], 1, None
            if not line.strip(f' "{self._separator}\t'):
                at += 1
                continue
            if '"' not in line and line.count(self._separator) == width - 1:
                tidy.write(line + "\n")
            else:
                cells, span = row_at(lines, at, self._separator)
                if cells is None and at + span == len(lines) and span < MAX_ROW_LINES and not final:
                    self._held = "\n".join(lines[at:]) + "\n"
                    break
                if cells is None:
                    span, fault = 1, "has an unmatched quote"
                elif len(cells) != width:
                    span, fault = 1, f"has {len(cells)} cells where the header has {width}"
                else:
                    writer.writerow(cells)
            if fault:
                detail = f"line {self._line + at} {fault}: {line[:60]!r}"
                rejects.append(Reject(self.position, "malformed", detail))
            else:
                positions.append(self.position)
                numbers.append(self._line + at)
            self.position += 1
            at += span
        self._line += at
        frame = self._frame(tidy.getvalue().encode())
        return Rows(frame, np.array(positions, np.int64), np.array(numbers, np.int64), rejects)
