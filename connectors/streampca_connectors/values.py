"""What counts as a usable value, time and key, whether it comes from a file or from a topic."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

MAX_VALUE = 1e100  # squares of such values, summed over any stream, stay finite
MAX_TIME = 1e11  # seconds: the year 5138. As milliseconds it is 1973, so units cannot be confused
MAX_FEATURES = 100_000  # the widest data that the SVD solver is tried on
MAX_KEY = 256  # characters: a key goes into every score record and into metric labels

# How people and exporters spell "no value", in lower case.
MISSING = frozenset({"", "-", "?", "#n/a", "n/a", "na", "nan", "nil", "none", "null", "\\n"})

# Why a record may be set aside. They label a metric, so the set is small and fixed.
REASONS = (
    "malformed",
    "too_large",
    "not_a_number",
    "out_of_range",
    "no_features",
    "bad_time",
    "bad_key",
    "unknown_schema",
)

TimeUnit = Literal["auto", "s", "ms", "us", "ns"]
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNITS = np.array(list(_PER_SECOND.values()))


def epoch_seconds(numbers: NDArray[np.float64], unit: TimeUnit = "auto") -> NDArray[np.float64]:
    """Turn epoch times into seconds, or into NaN where they are before 1970 or past `MAX_TIME`.

    "auto" gives each number the coarsest unit that keeps it in range, which is the right one for
    any time since 1974.

    >>> epoch_seconds(np.array([1.7e9, 1.7e12, 1.7e15, 1.7e18, -1])).tolist()
    [1700000000.0, 1700000000.0, 1700000000.0, 1700000000.0, nan]
    """
    if unit == "auto":
        seconds = numbers / _UNITS[np.searchsorted(MAX_TIME * _UNITS[:-1], numbers, side="right")]
    else:
        seconds = numbers / _PER_SECOND[unit]
    return np.where((seconds >= 0) & (seconds < MAX_TIME), seconds, np.nan)


def out_of_range(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark infinities and values past `MAX_VALUE`. NaN is missing, and so not marked."""
    return np.abs(values) > MAX_VALUE


def finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Samples, with a plain NaN for each infinity, stale marker and value past `MAX_VALUE`."""
    with np.errstate(invalid="ignore"):  # Prometheus's stale marker is a signalling NaN
        return np.where(np.abs(values) <= MAX_VALUE, values, np.nan)


def key_of(parts: Sequence[str | None]) -> str | None:
    r"""The key that these fields spell, or None if one is empty or the key is too long.

    Surrounding space and the spelling of accents make no difference.

    >>> key_of([" web-1 "]), key_of(["eu", "web-1"]), key_of(["a/b", "c"]), key_of(["eu", ""])
    ('web-1', 'eu/web-1', 'a\\/b/c', None)
    """
    texts = [unicodedata.normalize("NFC", part or "").strip() for part in parts]
    if len(texts) > 1:
        texts = [text.replace("\\", "\\\\").replace("/", "\\/") for text in texts]
    key = "/".join(texts)
    return key if all(texts) and len(key) <= MAX_KEY else None
