"""What counts as a valid matrix of events and a valid time, checked before anything is learned."""

import math
from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ddot

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

LARGEST = 1e100  # sums of squares of such values stay far from overflow
MOST_FEATURES = 1_000_000  # the limit on features that are discovered from events
LATEST = 1e11  # a later time is refused: as seconds it is past the year 5138, so it is a finer unit
_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")
_UNTHREADED = 10_000  # OpenBLAS wakes its threads for a dot product of more values than this


def default_features(width: int) -> tuple[str, ...]:
    """The names of an array's columns."""
    return tuple(f"x{i}" for i in range(width))


def as_matrix(X: Any, width: int | None = None) -> Floats:
    """View or convert `X` as C-ordered float64 rows, of `width` columns if that is given."""
    rows = np.asarray(X)
    if rows.dtype.kind in "cmM":
        raise ValueError(f"expected real numbers, got {rows.dtype}")
    if rows.dtype.kind == "O" and rows.size and isinstance(rows.flat[0], Mapping):
        raise ValueError("expected an array or a dataframe: give dicts to the methods named *_one")
    rows = np.asarray(rows, dtype=np.float64, order="C")
    if hasattr(X, "mask") and np.ma.is_masked(X):
        rows = np.where(X.mask, np.nan, rows)
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(f"expected a matrix of events x features, got shape {rows.shape}")
    if width is not None and rows.shape[1] != width:
        raise ValueError(f"expected {width} features, got {rows.shape[1]}")
    return rows


def copied(rows: Floats, out: Floats | None = None) -> Floats:
    """A copy. On AMD Zen 3, memcpy is five times slower between neighbouring blocks of a heap."""
    return np.add(rows, 0.0, out=out)


def largest(values: Floats) -> float:
    """The maximum of a vector, which `max` takes three times as long to find in a short one."""
    return float(values[values.argmax()])


def is_clean(rows: Floats) -> bool:
    """Whether one quick pass shows every value to be present and valid."""
    return _sum_of_squares(rows) <= LARGEST**2


def has_gaps(rows: Floats) -> bool:
    """Whether any value is missing."""
    return math.isnan(_sum_of_squares(rows))


def is_finite(values: Floats) -> bool:
    """Whether every value is finite."""
    return math.isfinite(_sum_of_squares(values)) or bool(np.isfinite(values).all())


def _sum_of_squares(rows: Floats) -> float:
    flat = rows.reshape(-1)
    total = 0.0
    for start in range(0, len(flat), _UNTHREADED):
        part = flat[start : start + _UNTHREADED]
        total += ddot(part, part)
        if math.isnan(total):
            break
    return total


def is_complete(rows: Floats, features: Sequence[Hashable]) -> bool:
    """Say whether no value is missing, and refuse an infinite or absurd one by its name."""
    if is_clean(rows):
        return True
    if np.fmax.reduce(rows, axis=None) > LARGEST or np.fmin.reduce(rows, axis=None) < -LARGEST:
        row, column = np.argwhere(np.abs(rows) > LARGEST)[0].tolist()
        raise out_of_range(features[column], rows[row, column], f" in row {row}")
    return not has_gaps(rows)


def out_of_range(feature: Hashable, value: float, where: str = "") -> ValueError:
    return ValueError(
        f"feature {feature!r} is {value:g}{where}: "
        f"values must be finite and within ±{LARGEST:g} (use NaN for a missing one)"
    )


def as_time(t: float | datetime | np.datetime64) -> float:
    """One time, as seconds since the epoch."""
    if isinstance(t, str):
        raise ValueError(f"t must be seconds since the epoch or a datetime, got text: {t[:40]}")
    if isinstance(t, np.datetime64):
        t = (t - _EPOCH) / _SECOND
    seconds = t.timestamp() if isinstance(t, datetime) else float(t)
    if abs(seconds) < LATEST:
        return seconds
    if not np.isfinite(seconds):
        raise ValueError(f"t must be a finite number of seconds since the epoch, got {seconds}")
    unit = "milli" if abs(seconds) < 1e14 else "micro" if abs(seconds) < 1e17 else "nano"
    raise ValueError(f"t = {seconds:.0f} looks like {unit}seconds: give seconds since the epoch")


def as_times(t: Any, count: int) -> Floats:
    """A time in seconds since the epoch for each of `count` rows, from one time or one a row."""
    if np.ndim(t) == 0:
        return np.full(count, as_time(t))
    times = np.asarray(t)
    if times.dtype.kind == "M":
        times = (times - _EPOCH) / _SECOND
    elif times.dtype.kind in "OU":
        times = np.array([as_time(time) for time in times])
    if times.shape != (count,):
        raise ValueError(f"t has shape {times.shape}, but there are {count} rows")
    times = times.astype(np.float64)
    if count:
        as_time(np.abs(times).max())
    return times
