"""Written dates, read by dateutil. A time without an offset is UTC."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from dateutil import parser

DayOrder = Literal["dmy", "mdy"]
ORDERS: tuple[DayOrder, ...] = ("dmy", "mdy")

_LONGEST = 64  # characters
# dateutil fills in what a cell leaves out. Two different fillings show which parts those are.
_FILLINGS = datetime(2000, 1, 1), datetime(2004, 3, 3)
_DAY_AND_MONTH = re.compile(r"(?i)(?:(?:mon|[stwf][auehr])[a-z]*,? )?(\d\d?)([-/. ])(\d\d?)\b(?!:)")
# Kibana's `@`, the colon after an access log's year, and the `GMT` that would flip an offset.
_NOISE = re.compile(r" @ |(?<=/\d{4}):|(?:GMT|UTC)(?=[+-]\d)")
# Hours east of UTC, for the abbreviations that mean one thing.
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11}


class WrittenTime(NamedTuple):
    moment: datetime  # with a placeholder for what is lacking
    lacks: Literal["year", "date"] | None


@lru_cache(4096)
def parse(cell: str, order: DayOrder | None = None) -> WrittenTime | None:
    """A date, a time of day, or both. None if the cell is neither, or needs an `order`.

    >>> parse("1/2/1970 12:01 AM", "mdy").moment.timestamp(), parse("1/2/1970")
    (86460.0, None)
    >>> parse("Mar 13 12:00:00").lacks, parse("12:00").lacks, parse("may")
    ('year', 'date', None)
    """
    if len(cell) > _LONGEST:
        return None
    numeric = _DAY_AND_MONTH.match(cell)
    if numeric and order is None and numeric[2] != ".":  # dots go with the day first
        return None
    options = {"dayfirst": bool(numeric) and order != "mdy", "tzinfos": _offset}
    try:
        one, other = (parser.parse(_NOISE.sub(" ", cell), default=d, **options) for d in _FILLINGS)
        one.utcoffset()  # raises if it is beyond a day
    except ValueError, OverflowError, ArithmeticError:
        return None
    if numeric and one.day != int(numeric[3 if order == "mdy" else 1]):
        return None  # dateutil fell back on the other order
    given = [getattr(one, part) == getattr(other, part) for part in ("year", "month", "day")]
    if all(given):
        return WrittenTime(one, None)
    if ":" in cell and given[1] == given[2] and not given[0]:
        return WrittenTime(one, "year" if given[1] else "date")
    return None


def is_time(cell: str) -> bool:
    """Whether a cell is a date or a time of day, in either order of day and month."""
    return any(parse(cell, order) for order in ORDERS)


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is not None or zone is None:
        return seconds or 0
    if zone not in _ZONES:
        raise ValueError(zone)
    return 3600 * _ZONES[zone]
