"""The faults that are known, from a column of labels or from a file."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from pathlib import Path

import polars as pl
from msgspec import Struct

from streampca.cli.reading import say
from streampca.cli.score.run import ScoringRun
from streampca.errors import ConfigError
from streampca.pipeline import UNKEYED, Scored
from streampca.views.text import counted
from streampca_connectors.files.names import listed
from streampca_connectors.formats.cells import seconds_of
from streampca_connectors.values import MISSING

WEEK = 7 * 86_400
_HEALTHY = MISSING | {"false", "f", "no", "n", "normal", "ok", "healthy"}


class Fault(Struct):
    """Without times, `start` and `end` count the key's rows, as those of incidents do."""

    key: str | None
    start: float
    end: float


class Spans:
    """The times of each key's first and last rows."""

    def __init__(self) -> None:
        self._first: dict[str, float] = {}
        self._last: dict[str, float] = {}

    def add(self, scored: Scored) -> None:
        if scored.times is None:
            return
        keys = scored.keys or [UNKEYED] * 2
        times = (scored.times if scored.keys else scored.times[[0, -1]]).tolist()
        self._last.update(zip(keys, times, strict=True))
        if len(self._last) > len(self._first):
            self._first = dict(zip(keys[::-1], times[::-1], strict=True)) | self._first

    @property
    def keys(self) -> list[str]:
        return list(self._first)

    @property
    def key_weeks(self) -> float:
        return math.fsum(abs(self._last[key] - first) for key, first in self._first.items()) / WEEK

    def overlaps(self, key: str, start: float, end: float) -> bool:
        if key not in self._first:
            return False
        first, last = sorted((self._first[key], self._last[key]))
        return start <= last and first <= end


class LabelColumn:
    """Each unbroken run of a key's marked rows is one fault."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: Counter[str] = Counter()
        self._faults: list[tuple[Fault, list[float]]] = []  # each with its period in a report
        self._open: dict[str, tuple[Fault, list[float]]] = {}

    def add(self, scored: Scored) -> None:
        keys, marks = scored.keys or [UNKEYED] * len(scored), scored.keep[self.name]
        if not self._open and not any(map(_is_fault, set(marks))):
            self._rows.update(keys)
            return
        times = repeat(None) if scored.times is None else scored.times.tolist()
        for key, mark, time, at in zip(keys, marks, times, scored.positions.tolist(), strict=False):
            self._rows[key] += 1
            if not _is_fault(mark):
                self._open.pop(key, None)
                continue
            moment, drawn = (self._rows[key] - 1, at + 1) if time is None else (time, time)
            if key not in self._open:
                self._open[key] = Fault(key or None, moment, moment), [drawn, drawn]
                self._faults.append(self._open[key])
            fault, period = self._open[key]
            fault.start, fault.end = min(fault.start, moment), max(fault.end, moment)
            period[:] = min(period[0], drawn), max(period[1], drawn)

    def faults(self, run: ScoringRun) -> list[Fault]:
        if not self._faults:
            raise ConfigError(f"--label {self.name} marks no row with 1 or true: check its name")
        faults = [fault for fault, _ in self._faults]
        for fault in () if run.timed else faults:  # a saved monitor's count did not start at 0
            key = fault.key or UNKEYED
            earlier = run.pipeline.monitors[key].status.events - self._rows[key]
            fault.start, fault.end = fault.start + earlier, fault.end + earlier
        return faults

    def periods(self) -> list[tuple[str, float, float]]:
        """For a report, which goes by the file's row numbers if there are no times."""
        return [(fault.key or UNKEYED, start, end) for fault, (start, end) in self._faults]


def read_faults(path: Path) -> list[Fault]:
    """From CSV, JSON or JSON Lines with the fields `start`, `end` and perhaps `key`."""
    data = path.read_bytes()
    try:
        match data.lstrip()[:1]:
            case b"{":
                frame = pl.read_ndjson(data)
            case b"[":
                frame = pl.read_json(data)
            case _:
                frame = pl.read_csv(data, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise ConfigError(f"cannot read {path}: {str(error).partition('\n')[0]}") from None
    rows = [{n.strip().lower(): cell for n, cell in row.items()} for row in frame.to_dicts()]
    if not rows or not {"start", "end"} <= rows[0].keys():
        raise ConfigError(f"{path} must list faults, with the columns key, start and end")
    faults = []
    for number, row in enumerate(rows, start=1):
        start, end = seconds_of(row["start"]), seconds_of(row["end"])
        if not start <= end:
            raise ConfigError(
                f"fault {number} of {path} needs a start and then an end, as ISO 8601 or epoch "
                f"times, and has {row['start']!r} and {row['end']!r}"
            )
        key = None if row.get("key") is None else str(row["key"]).strip()
        faults.append(Fault(key or None, start, end))
    return faults


def within(faults: Sequence[Fault], spans: Spans) -> list[Fault]:
    """The faults that the input covers. One without a key is of every key, as is any if none."""
    covered, strays = [], []
    for fault in faults:
        keys = [fault.key] if fault.key and spans.keys != [UNKEYED] else spans.keys
        keys = [key for key in keys if spans.overlaps(key, fault.start, fault.end)]
        covered += [Fault(key or None, fault.start, fault.end) for key in keys]
        strays += [] if keys else [fault]
    unknown = sorted({fault.key for fault in strays if fault.key}.difference(spans.keys))
    cause = f"no row has the key {listed(unknown)}" if unknown else "no row is in that time"
    if not covered:
        raise ConfigError(f"none of the known faults matches a row: {cause}")
    if strays:
        say(f"Left out {counted(len(strays), 'known fault')}: {cause}.")
    return covered


@lru_cache(maxsize=256)
def _is_fault(mark: str | None) -> bool:
    """Anything but zero, nothing, or a word for no.

    >>> [_is_fault(mark) for mark in ("1", "disk full", "0.0", "False", None)]
    [True, True, False, False, False]
    """
    text = (mark or "").strip().lower()
    try:
        return text not in _HEALTHY and float(text) != 0
    except ValueError:
        return True
