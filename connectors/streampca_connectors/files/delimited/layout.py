"""Where the table is in a delimited file: its separator, its header and its width."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_high

from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.delimited.aligned import GAPS, with_tabs
from streampca_connectors.spelling.dates import is_time
from streampca_connectors.spelling.numbers import is_missing, is_number

SEPARATORS = "\t;|,"  # by precedence: a comma is the likeliest to be part of a cell
MAX_ROW_LINES = 100  # that quoted cells may span; past it, the quote is taken for a stray one


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: list[str]  # one for each cell of a row, all different
    skip: int  # lines above the first row
    above: list[list[str]] = field(default_factory=list, repr=False)  # their cells, header last
    gap: re.Pattern[str] | None = field(default=None, repr=False)  # between aligned columns


def row_at(lines: Sequence[str], start: int, separator: str) -> tuple[list[str] | None, int]:
    """The cells of a row, or None if its quotes do not match; and how many lines were read."""
    spanned = range(start, min(start + MAX_ROW_LINES, len(lines)))
    reader = csv.reader(
        (lines[at] + "\n" for at in spanned),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, reader.line_num


def find_layout(lines: Sequence[str], header: int | None) -> Layout | None:
    """The layout of a file that starts with these lines, or None if they hold no number yet.

    >>> find_layout(["Plant report", "", "flow;level", "1,5;2,25"], None)
    Layout(separator=';', names=['flow', 'level'], skip=3)
    """
    separator, gap, rows = _best_split(lines)
    width = _usual_width(rows[header or 0 :])
    if not width:
        return None
    if header == 0:
        return Layout(separator, [f"x{i}" for i in range(width)], 0, gap=gap)
    if header is None and (roles := _sample_roles(rows)):
        return Layout(separator, roles, 0, gap=gap)
    header = header or _find_header(rows, width, nearest=bool(gap))
    names = list(rows[header - 1])
    if not any(names):
        raise ConnectorError(f"line {header} holds no names: pass another line as --header")
    # A separator may end the header and not the rows, or the rows and not the header.
    if not any(any(row[len(names) :]) for row in rows[header:] if len(row) == width):
        names += [""] * (width - len(names))
    while len(names) > width and not names[-1]:
        names.pop()
    if gap and is_time(names[0]):  # sar starts even its header with the time
        names[0] = "time"
    skip = header - 1 + row_at(lines, header - 1, separator)[1]
    return Layout(separator, _distinct(names), skip, rows[:header], gap)


def _best_split(lines: Sequence[str]) -> tuple[str, re.Pattern[str] | None, list[list[str]]]:
    """The separator, the gap that it stands for if columns are aligned, and each line's cells."""
    splits = [(separator, None, _split(lines, separator)) for separator in SEPARATORS]
    best = max(splits, key=lambda split: _plausibility(split[2]))
    if _plausibility(best[2])[0]:
        return best
    aligned = [("\t", gap, _split([with_tabs(line, gap) for line in lines], "\t")) for gap in GAPS]
    return max(best, *aligned, key=lambda split: _plausibility(split[2]))


def _sample_roles(rows: list[list[str]]) -> list[str] | None:
    """Names for a metric, a value and a time under no header, as Graphite writes them."""

    def role(cell: str) -> str:
        if is_time(cell) or re.fullmatch(r"1\d{9}(\d{3})?", cell):
            return "time"
        return "value" if is_number(cell) or is_missing(cell) else "metric"

    roles, *others = ([role(cell) for cell in row[:4]] for row in rows[:3])
    if any(other != roles for other in others):
        return None
    return roles if roles in (["metric", "value", "time"], ["metric", "time", "value"]) else None


def on_one_line(name: str) -> str:
    """A name as it is written, but for its padding and line breaks."""
    return re.sub(r"[ \t\r\n]+", " ", name).strip()


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    """For each line, the cells of the row that starts on it."""
    rows: list[list[str]] = []
    while len(rows) < len(lines):
        cells, span = row_at(lines, len(rows), separator)
        if cells is None:
            rows.append([])
        else:
            rows += [list(map(on_one_line, cells))] + [[]] * (span - 1)
    return rows


def _numbers(row: list[str]) -> int:
    return sum(map(is_number, row))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(map(is_number, row)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _plausibility(rows: list[list[str]]) -> tuple[bool, int]:
    """The right separator cuts names and rows alike, and sets the most numbers free."""
    width = _usual_width(rows)
    named = width > 1 and any(len(row) == width and not _numbers(row) for row in rows)
    return named, sum(map(_numbers, rows))


def _find_header(rows: list[list[str]], width: int, *, nearest: bool) -> int:
    """The line with the most names. A title has fewer, and so has a row of numbers.

    Of equals it is the first, as units follow names, or the `nearest`, as titles have many words.
    """
    places = [str(i) for i in range(width)]
    if width > 2 and rows[0] in (places, ["", *places[:-1]]):  # as pandas writes an array
        return 1
    numbers = [_numbers(row) if len(row) == width else 0 for row in rows]
    usual = median_high(filter(None, numbers))
    first_row = next(i for i, count in enumerate(numbers) if count >= usual)
    names = [sum(map(_is_name, row[:width])) for row in rows]
    best = max(
        range(first_row),
        key=lambda i: (names[i], len(rows[i]) == width, i if nearest else -i),
        default=0,
    )
    if numbers[best] or not names[best]:
        line = best if numbers[best] else first_row
        raise ConnectorError(
            f"line {line + 1} holds numbers, and no line above it names the columns: pass --header "
            "with the line of the column names, or --header 0 if there is none"
        )
    return best + 1


def _is_name(cell: str) -> bool:
    """vmstat pads the names of groups with dashes."""
    return not (is_missing(cell) or is_number(cell) or cell.startswith("--"))


def _distinct(names: list[str]) -> list[str]:
    """Name unnamed and repeated columns by their place, so that none passes for another."""
    names = [name.removeprefix("# ") for name in names]  # numpy writes its header as a comment
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name or 'unnamed'} (column {place})"
        for place, name in enumerate(names, 1)
    ]
