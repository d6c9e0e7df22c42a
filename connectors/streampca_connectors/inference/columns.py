"""What each column of a sample holds: measurements, times, names or something else."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.errors import SettingsError
from streampca_connectors.files import CellSample
from streampca_connectors.files.names import length, plain
from streampca_connectors.formats import RECORD_KEY
from streampca_connectors.formats.cells import text
from streampca_connectors.spelling.dates import is_time
from streampca_connectors.spelling.numbers import is_missing
from streampca_connectors.values import MAX_KEY, epoch_seconds

FEW = 10  # rows below which a pattern, such as 1, 2, 3, may be chance
RECENT = (1e9, 4.1e9)  # seconds: 2001 to 2100, where a number may be a time
TIME, TEXT, IDENTIFIER = "a time", "text", "an identifier"

TIME_NAME = re.compile(r"(.*\.)?[@_]?(t|ts|clock|epoch|ts_[mun]s|(time|date|datetime|timestamp)s?)")
_TIME_SUFFIX = re.compile(r".*(time|date|timestamp|epoch|_at|_ts)(_[mun]?s)?")
_ROW = re.compile(r"#|index|idx|row|row_?(no|num|number)|seq|offset")
_FRAME_INDEX = re.compile(r"unnamed(:_0|_\(column_1\))|_index_level_\d+_")  # in any order
_IDENTIFIER = re.compile(r"(.*[._]|item|host)?id")
_LABEL = re.compile(r"label|(is_)?anomaly|target|class")
LABEL = "a label"


class Columns:
    """A sample's columns, each judged by itself."""

    def __init__(self, sample: CellSample) -> None:
        self.sample = sample
        self.cells = sample.columns
        self.rows = max(map(len, self.cells.values()), default=0)
        self.numbers: dict[str, NDArray[np.float64]] = {}
        self.unfit: dict[str, str] = {}  # the columns that are no features, and why
        for name, cells in self.cells.items():
            numbers = [_number(cell) for cell in cells]
            self.numbers[name] = np.array(numbers, np.float64)
            if why := _why_not(name, cells, numbers):
                self.unfit[name] = why
        if self.cells.keys() >= {"us", "sy", "id"}:  # to vmstat, `id` is the idle time
            self.unfit.pop("id", None)

    @property
    def measurements(self) -> list[str]:
        return [name for name in self.cells if name not in self.unfit]

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, why in self.unfit.items() if why in kinds]

    def is_constant(self, name: str) -> bool:
        numbers = self.numbers.get(name, np.empty(0))
        return len(numbers) >= FEW and len(set(numbers[~np.isnan(numbers)].tolist())) == 1

    def filled(self, name: str) -> float:
        """The share of its cells that hold something."""
        return 1 - self.cells[name].count(None) / self.rows

    def is_filled(self, name: str) -> bool:
        """Whether it is in every row, but for strays such as a row of units or of totals."""
        return self.filled(name) >= (0.9 if self.rows < 10 * FEW else 0.98)

    def groups(self, *names: str) -> NDArray[np.intp]:
        """For each row, a number that stands for its cells in these columns."""
        columns = [map(str, self.cells[name]) for name in names if name in self.cells]
        rows = zip(*columns, strict=True) if columns else [()] * self.rows
        seen: dict[tuple[str, ...], int] = {}
        return np.array([seen.setdefault(row, len(seen)) for row in rows], np.intp)

    def distinct(self, *names: str) -> int:
        return int(self.groups(*names).max(initial=-1)) + 1


def columns_for(sample: CellSample, where: Mapping[str, object]) -> Columns:
    """The columns of the rows that `where` wants. Of a Debezium change, only the new row counts."""
    for name, value in where.items():
        cells = sample.cells.get(name, ())
        if not (rows := [at for at, cell in enumerate(cells) if text(cell) == text(value)]):
            raise SettingsError(f"no row of the sample has {name} = {value!r}")
        sample = sample.take(rows)
    if not ("op" in sample.cells and any(name.startswith("after.") for name in sample.cells)):
        return Columns(sample)
    columns = Columns(sample.take([at for at, op in enumerate(sample.cells["op"]) if op != "d"]))
    outside = [
        n for n in sample.cells if not n.startswith("after.") and n not in ("ts_ms", RECORD_KEY)
    ]
    columns.unfit |= dict.fromkeys(outside, "part of the envelope")
    return columns


def _number(cell: object) -> float | None:
    if isinstance(cell, bytes):  # `float` would read its digits
        return None
    try:
        value = float(cell)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return None
    return value if math.isfinite(value) else None


def _why_not(name: str, cells: Sequence[object], numbers: list[float | None]) -> str | None:
    """Why a column is no feature, if it is none."""
    values = [value for value in numbers if value is not None]
    others = [
        cell
        for cell, value in zip(cells, numbers, strict=True)
        if value is None and cell is not None and not is_missing(str(cell)[:MAX_KEY])
    ]
    if length(others):
        items = [item for cell in others[:FEW] if isinstance(cell, list) for item in cell]
        return None if any(_number(item) is not None for item in items) else "a list of no numbers"
    if len(others) > len(values):
        dated = [isinstance(c, date) or is_time(str(c)[:MAX_KEY]) for c in others[:FEW]]
        return TIME if 2 * sum(dated) > len(dated) else TEXT
    if not values:  # a first "n/a" on a pipe promises numbers
        return None if len(cells) < FEW and any(cells) else "empty in the sample"
    return _what_numbers(plain(name), np.array(values))


def _what_numbers(name: str, values: np.ndarray) -> str | None:
    steps = np.diff(values)
    in_order = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= 0.9 * len(steps)  # some come late
    seconds = epoch_seconds(values)
    recent = np.mean((seconds >= RECENT[0]) & (seconds < RECENT[1])) > 0.9
    named = TIME_NAME.fullmatch(name)
    ticks = len(values) >= FEW and np.any(steps > 0) != np.any(steps < 0)
    if (named and in_order) or (recent and (named or ticks or _TIME_SUFFIX.fullmatch(name))):
        return TIME
    if np.any(values % 1):
        return None
    # Only the start of a sample is sure to be consecutive rows.
    counts = len(values) >= FEW and np.all(steps[: 10 * FEW] == 1) and np.all(steps > 0)
    if counts or _FRAME_INDEX.fullmatch(name) or (_ROW.fullmatch(name) and np.all(steps > 0)):
        return "a row number"
    if name == "interval":
        return "the time between rows"
    # nvidia-smi's only GPU, and sar's stand-in for all processors.
    if _IDENTIFIER.fullmatch(name) or np.all(values == {"index": 0, "cpu": -1}.get(name)):
        return IDENTIFIER
    return LABEL if _LABEL.fullmatch(name) and len(set(values)) <= FEW else None
