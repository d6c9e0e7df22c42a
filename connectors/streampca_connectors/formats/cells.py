"""The three kinds of field that are read, and every spelling of each.

A kind has a type, which msgspec reads at full speed, and a function for the rarer spellings.
"""

import math
import re
import reprlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np
from numpy.typing import NDArray

from streampca_connectors.spelling import dates, numbers
from streampca_connectors.values import MAX_KEY, MISSING, TimeUnit, epoch_seconds

MAX_DECIMAL_BYTES = 1024  # thousands of digits; the time to convert them grows with their square

_WORDS = dict.fromkeys(MISSING, math.nan) | {"true": 1.0, "false": 0.0}
_DIGIT = re.compile(r"\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)  # so that a time without an offset is UTC on every machine


class BadRecord(Exception):
    """This record holds no usable event. `reason` is one of `values.REASONS`."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


class FieldKind(NamedTuple):
    type: Any
    absent: object
    read: Callable[[str, object], object]  # a field's name and value -> `type` or BadRecord


def _shown(cell: object) -> str:
    return repr(cell[:40]) if isinstance(cell, str) else reprlib.repr(cell)


def _number(name: str, cell: object) -> float | BadRecord:
    if isinstance(cell, str) and (word := _WORDS.get(cell.strip().lower())) is not None:
        return word
    if isinstance(cell, (str, int, float, Decimal)):
        try:
            return float(cell)
        except OverflowError:
            return math.inf
        except ValueError:
            pass
    if isinstance(cell, str) and (value := _spelled_number(name, cell.strip())) is not None:
        return value
    if type(cell) is date:  # Avro and Connect write it as this number
        return float((cell - _NAIVE_EPOCH.date()).days)
    detail = f"{name} is {_shown(cell)}, not a number"
    if isinstance(cell, list):
        detail += f": to use this array, write the feature as {name}[0:{len(cell)}]"
    return BadRecord("not_a_number", detail)


def _spelled_number(name: str, cell: str) -> float | None:
    """A number with a unit or a sign of currency, or one of the rarer words for "no value"."""
    if _DIGIT.search(cell):
        return numbers.NumberReader(name, None).read(cell)
    return math.nan if numbers.is_missing(cell) else None


def _time(name: str, cell: object) -> object:
    try:
        return msgspec.convert(cell, TIME.type, strict=False)
    except ValueError:
        pass
    try:
        if isinstance(cell, str | date):
            text = str(cell).strip()
            # Python would take some runs of digits for dates.
            return float(text) if text.isdecimal() else datetime.fromisoformat(text)
    except ValueError:
        if len(text) <= MAX_KEY and (written := dates.parse(text)) and not written.lacks:
            return written.moment
    return BadRecord("bad_time", f"{name} is {_shown(cell)}, not an epoch time or a whole date")


def text(cell: object) -> str | None:
    """A key, or a value to match. Objects and arrays are neither.

    >>> text(7), text(7.0), text(True), text([7])
    ('7', '7', 'true', None)
    """
    if isinstance(cell, str):
        return cell.encode(errors="backslashreplace").decode()  # JSON can hold half a character
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, int | float | Decimal | UUID | date) and cell == cell:
        return str(cell)
    return None


def is_number(cell: object) -> bool:
    """Whether a parser gave this cell as a number, and not as text that may spell one."""
    return isinstance(cell, int | float | Decimal)


def bad_time(name: str, cell: object, unit: TimeUnit) -> str:
    if cell is None:
        return f"{name} is missing"
    shown = cell if isinstance(cell, float | datetime) else _shown(cell)
    return f"{name} is {shown}, which is not from 1970 to 5138 with time_unit {unit}"


def bad_key(names: Sequence[str], parts: Sequence[object]) -> str:
    """Why the fields called `names` make no key."""
    for name, part in zip(names, parts, strict=True):
        if part is None:
            return f"{name} is missing or not text"
    shown = ", ".join(map(_shown, parts))
    return f"{', '.join(names)} is {shown}: a key has 1 to {MAX_KEY} characters"


def record_key(raw: bytes | None) -> str:
    """A Kafka record's key. Binary keys stay distinct, with escapes for what is not text."""
    return (raw or b"").decode(errors="backslashreplace")


NUMBER = FieldKind(float | bool | None, math.nan, _number)
TIME = FieldKind(float | datetime | None, None, _time)
TEXT = FieldKind(str | int | None, None, lambda _, cell: text(cell))


def seconds(cells: Sequence[Any], unit: TimeUnit) -> NDArray[np.float64]:
    """Seconds since the epoch for cells of kind `TIME`, with NaN for each unusable one."""
    if datetime not in set(map(type, cells)):
        return epoch_seconds(np.array(cells, np.float64), unit)
    elapsed = [
        (cell - (_EPOCH if cell.tzinfo else _NAIVE_EPOCH)).total_seconds()
        if type(cell) is datetime
        else math.nan
        for cell in cells
    ]
    times = epoch_seconds(np.array(elapsed), "s")
    others = np.flatnonzero(np.isnan(elapsed)).tolist()
    times[others] = epoch_seconds(np.array([cells[row] for row in others], np.float64), unit)
    return times


def spelled_seconds(cells: Sequence[Any], unit: TimeUnit = "auto") -> NDArray[np.float64]:
    """`seconds` for cells as they came: epoch numbers, or those or ISO 8601 times as text.

    >>> spelled_seconds(["1970-01-02", "1700000000000", "soon", None]).tolist()
    [86400.0, 1700000000.0, nan, nan]
    """
    kinds = set(map(type, cells))
    if kinds <= {int, float, NoneType}:
        with suppress(OverflowError):
            return seconds(cells, unit)
    if kinds & {list, dict, bool}:
        cells = [None if isinstance(cell, list | dict | bool) else cell for cell in cells]
    distinct = list(dict.fromkeys(cells))  # many samples share each time
    read = [None if isinstance(time := _time("", cell), BadRecord) else time for cell in distinct]
    times = dict(zip(distinct, seconds(read, unit).tolist(), strict=True))
    return np.fromiter(map(times.__getitem__, cells), np.float64, len(cells))


def seconds_of(cell: object, unit: TimeUnit = "auto") -> float:
    """One time in seconds since the epoch, or NaN if it is unusable."""
    return float(spelled_seconds([cell], unit)[0])
