"""Names, numbers and times as people read them."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

# Control characters, line separators, direction marks and halves of a surrogate pair.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    r"""Spell out line breaks, terminal escapes and direction marks, so that they do nothing.

    >>> print(printable("café\n\x1b[2J"))
    café\n\x1b[2J
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def name(text: str, width: int = 200) -> str:
    """A user's text, on one line of at most this width."""
    text = printable(text[: width + 1])
    if len(text) <= width:
        return text
    return text[: width - 1] + "…"


def number(value: float | None) -> str:
    """About three significant digits, and an exponent only at the extremes.

    >>> [number(v) for v in (0.012345, 12.345, 12345.6, 1.7e15, None)]
    ['0.0123', '12.3', '12,346', '1.7e+15', 'n/a']
    """
    if value is None or math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e10 else f"{value:.3g}"


def contrast(value: float, expected: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to tell them apart.

    >>> contrast(7.00012, 7.0)
    ('7.0001', '7')
    """
    pair = number(value), number(expected)
    for digits in range(4, 18):
        if pair[0] != pair[1] or not abs(value - expected) > 0:
            break
        pair = f"{value:,.{digits}g}", f"{expected:,.{digits}g}"
    return pair


def counted(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def moment(time: float, timed: bool = True) -> str:
    """A time in UTC, or an event's number when events have no times."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}" if timed else f"#{time:,.0f}"


def duration(seconds: float) -> str:
    """The two largest units.

    >>> [duration(seconds) for seconds in (0.25, 45, 3599.9, 5400, 200_000)]
    ['0.25 s', '45 s', '1 h', '1 h 30 min', '2 d 7 h']
    """
    if seconds < 60:
        return f"{seconds:.2g} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "d"), (hours, "h")) if days else ((hours, "h"), (minutes, "min"))
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount)


def times(ratio: float) -> str:
    digits = f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio)
    return f"{digits}\N{MULTIPLICATION SIGN}"


def names(texts: Sequence[str], most: int = 3) -> str:
    return ", ".join(name(text, 40) for text in texts[:most])
