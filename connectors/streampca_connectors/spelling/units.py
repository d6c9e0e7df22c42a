"""Units and magnitude suffixes, such as `MiB`, `ms` and `K`. QuantiPhy knows their sizes."""

import re
from functools import lru_cache
from typing import NamedTuple

from quantiphy import QuantiPhyError, Quantity

SECONDS, BYTES = "s", "B"

# Units that take a prefix, and units that do not. With any other word, a cell is text.
_SCALED = "s B By b bit bits bps Bps Hz W Wh VA V A J Pa bar m g l L Ω"
_PLAIN = (
    "°C °F C F ℃ ℉ ° dB dBm rpm RPM ppm ppb psi hPa cm mph km/h fps iops IOPS ops pps rps qps tps "
    "req reqs requests packets cores"
)
_SAME = {"By": BYTES, "bit": "b", "bits": "b", "bps": "b/s", "Bps": "B/s", "bit/s": "b/s"}
_WORDS = {"Mil": "M", "Bil": "G", "Tri": "T", "Quadr": "P", "msec": "ms", "usec": "us"}
_WORDS |= {"Bytes": BYTES, "bytes": BYTES, "byte": BYTES, "g": "G"}
_TIMES = {"h": "hour", "d": "day", "mins": "min", "secs": "sec", "hrs": "hour"}
_LONG_TIMES = {"week": 7 * 86400.0, "year": 365 * 86400.0}
_MAGNITUDE = re.compile(r"[kKMGTPE]i?|[mun]")
_RATE = re.compile(r"(?:([kKMG]|Mil|Bil) )?([A-Za-z]+)/(s|sec|m|min|h)")


class Unit(NamedTuple):
    size: float  # in the base unit
    base: str  # "" for a bare magnitude, which goes with any unit


@lru_cache(1024)
def unit(text: str, column: str = "") -> Unit | None:
    """What a suffix stands for, or None. The column's base unit settles `m` and `K`.

    >>> unit("MiB"), unit("K"), unit("K", column="B"), unit("m", column="s")
    (Unit(size=1048576.0, base='B'), Unit(size=1000.0, base=''),
     Unit(size=1024.0, base='B'), Unit(size=60.0, base='s'))
    """
    if text == column or text in _PLAIN.split():
        return Unit(1.0, text)
    if column == SECONDS and text == "m":
        text = "min"
    text = _WORDS.get(text, text)
    if _MAGNITUDE.fullmatch(text):
        # Tools that print `512B` beside `12k` count in powers of 1,024.
        binary = column == BYTES and text not in "un"
        return _prefixed(f"{text[0].upper()}iB" if binary else text)
    return _duration(text) or _prefixed(text) or _rate(text)


def _prefixed(text: str) -> Unit | None:
    try:
        one = Quantity(f"1 {text}", binary=True)
    except QuantiPhyError:
        return None
    known = one.units.removesuffix("/s") in _SCALED.split() or _MAGNITUDE.fullmatch(text)
    return Unit(float(one), _SAME.get(one.units, one.units)) if known else None


def _duration(text: str) -> Unit | None:
    if size := _LONG_TIMES.get(text.removesuffix("s")):
        return Unit(size, SECONDS)
    try:
        return Unit(float(Quantity(1, units=_TIMES.get(text, text)).scale(SECONDS)), SECONDS)
    except QuantiPhyError:
        return None


def _rate(text: str) -> Unit | None:
    """Anything in a unit of time, such as `K req/s`."""
    if rate := _RATE.fullmatch(text):
        magnitude = unit(rate[1]) if rate[1] else None
        return Unit(magnitude.size if magnitude else 1.0, f"{rate[2]}/{rate[3]}")
    magnitude_text, _, rest = text.partition(" ")
    if rest in _PLAIN.split() and (magnitude := unit(magnitude_text)) and not magnitude.base:
        return Unit(magnitude.size, rest)
    return None
