"""Which columns are features, judged from a sample of a file or of a topic."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np

from streampca_connectors.errors import SettingsError
from streampca_connectors.files.dates import is_date
from streampca_connectors.files.names import Sample, length, listed, plain, resolve
from streampca_connectors.files.numbers import is_missing
from streampca_connectors.values import MAX_FEATURES, MAX_KEY, epoch_seconds

FEW = 10  # rows below which a pattern, such as 1, 2, 3, may be chance
_RECENT = (1e9, 4.1e9)  # seconds: 2001 to 2100, where a number may be a time

_TIME = re.compile(r"(.*\.)?[@_]?(t|ts|time|date|datetime|timestamp|epoch|ts_[mun]s)")
_TIME_SUFFIX = re.compile(r".*(time|date|timestamp|epoch|_at|_ts)(_[mun]?s)?")
_ROW = re.compile(r"#|index|idx|row|row_?(no|num|number)|seq|offset")
_FRAME_INDEX = re.compile(r"unnamed(:_0|_\(column_1\))|_index_level_\d+_")  # in any order
_IDENTIFIER = re.compile(r"(.*[._])?id")
_LABEL = re.compile(r"label|(is_)?anomaly|target|class")
_KEY = re.compile(
    r"(.*[._@])?(key|id|host|server|device|sensor|meter|machine|node|pod|container|instance|service"
    r"|station|site|source|tenant|customer)(_?name)?"
)
_HALF = re.compile(r"[\ud800-\udfff]")  # of a surrogate pair: JSON can spell it, UTF-8 cannot

TIME, TEXT, IDENTIFIER = "a time", "text", "an identifier"


@dataclass(frozen=True, slots=True)
class Choice:
    """The columns to use, in the data's own spelling, and what else the sample showed."""

    features: list[str]
    key: str | None
    time: str | None
    left_out: dict[str, str]  # name -> why; empty if the features were named
    constant: list[str]
    counters: list[str]
    likely_key: str | None
    likely_time: str | None

    def describe(self) -> list[str]:
        by_reason = defaultdict(list)
        for name, reason in self.left_out.items():
            by_reason[reason].append(name)
        lines = [f"Features: {listed(self.features, 60)}"]
        lines += [f"Left out ({why}): {listed(names)}" for why, names in by_reason.items()]
        if self.constant:
            lines.append(f"Constant in the sample: {listed(self.constant)}")
        if self.counters:
            lines.append(f"Ever rising, so better used as a rate: {listed(self.counters)}")
        return lines


def sample_of(records: Iterable[Mapping[str, object]]) -> dict[str, list[object]]:
    """Events as columns, nested fields under their paths.

    >>> sample_of([{"mem": {"used": 1}}, {"load": [1, 2]}])
    {'mem.used': [1, None], 'load': [None, [1, 2]]}
    """
    rows = [dict(_leaves(record, "")) for record in records]
    names = dict.fromkeys(name for row in rows for name in row if not _HALF.search(name))
    if len(names) > MAX_FEATURES:
        raise SettingsError(f"the events have over {MAX_FEATURES:,} different fields")
    parents = {name.rpartition(".")[0] for name in names}  # null in some events, objects in others
    columns = {name: [row.get(name) for row in rows] for name in names}
    return {n: c for n, c in columns.items() if n not in parents or c.count(None) < len(c)}


def choose_columns(
    sample: Sample,
    *,
    features: Sequence[str] | None = None,
    key: str | None = None,
    time: str | None = None,
    open_ended: bool = False,
) -> Choice:
    """Check the named columns or, without `features`, take those that hold measurements.

    >>> choose_columns({"ts": [1.7e9, 1.8e9], "cpu": [0.5, "n/a"], "os": ["a", "b"]}).describe()
    ['Features: cpu', 'Left out (a time): ts', 'Left out (text): os']
    """
    key, time = (name and resolve(sample, name, open_ended=open_ended) for name in (key, time))
    numbers = {name: [_number(cell) for cell in cells] for name, cells in sample.items()}
    unfit = {name: _why_not(name, cells, numbers[name]) for name, cells in sample.items()}
    likely_key = key or _likely_key(sample, unfit)
    times = [name for name, why in unfit.items() if why == TIME]
    likely_time = time or max(times, key=lambda n: bool(_TIME.fullmatch(plain(n))), default=None)

    left_out = {}
    if features is None:
        unfit |= {name: why for name, why in [(key, "the key"), (time, "the time")] if name}
        left_out = {name: why for name, why in unfit.items() if why}
        chosen = [name for name in sample if name not in left_out]
        if not chosen:
            reasons = listed(f"{name} ({why})" for name, why in left_out.items())
            raise SettingsError(f"no column holds measurements: {reasons}. Pass --features")
    else:
        chosen = [resolve(sample, name, open_ended=open_ended) for name in features]

    groups = [str(cell) for cell in sample.get(likely_key, ())] if likely_key else None
    seen = [name for name in chosen if len(numbers.get(name, ())) >= FEW]
    return Choice(
        features=[f"{n}[0:{size}]" if (size := length(sample.get(n, ()))) else n for n in chosen],
        key=key,
        time=time,
        left_out=left_out,
        constant=[name for name in seen if len(set(numbers[name]) - {None}) == 1],
        counters=[name for name in seen if _is_counter(numbers[name], groups)],
        likely_key=likely_key,
        likely_time=likely_time,
    )


def names_a_source(name: str) -> bool:
    """Whether a column is called like the source of events, and not like, say, their outcome."""
    return bool(_KEY.fullmatch(plain(name)))


def _leaves(record: Mapping[str, object], prefix: str) -> Iterable[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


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
        dated = [isinstance(c, date) or is_date(str(c)[:MAX_KEY]) for c in others[:FEW]]
        return TIME if 2 * sum(dated) > len(dated) else TEXT
    if not values:  # a first "n/a" on a pipe promises numbers
        return None if len(cells) < FEW and any(cells) else "empty in the sample"
    return _what_numbers(plain(name), np.array(values))


def _what_numbers(name: str, values: np.ndarray) -> str | None:
    steps = np.diff(values)
    in_order = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= 0.9 * len(steps)  # some come late
    seconds = epoch_seconds(values)
    recent = np.mean((seconds >= _RECENT[0]) & (seconds < _RECENT[1])) > 0.9
    named = _TIME.fullmatch(name)
    ticks = len(values) >= FEW and np.any(steps > 0) != np.any(steps < 0)
    if (named and in_order) or (recent and (named or ticks or _TIME_SUFFIX.fullmatch(name))):
        return TIME
    if np.any(values % 1):
        return None
    # Only the start of a sample is sure to be consecutive rows.
    counts = len(values) >= FEW and np.all(steps[: 10 * FEW] == 1) and np.all(steps > 0)
    if counts or _FRAME_INDEX.fullmatch(name) or (_ROW.fullmatch(name) and np.all(steps > 0)):
        return "a row number"
    if _IDENTIFIER.fullmatch(name):
        return IDENTIFIER
    return "a label" if _LABEL.fullmatch(name) and len(set(values)) <= FEW else None


def _likely_key(sample: Sample, unfit: Mapping[str, str | None]) -> str | None:
    """A column of names that is always there and recurs, with a telling name if there is one."""
    candidates = {}
    for name, cells in sample.items():
        if unfit[name] in (TEXT, IDENTIFIER) and cells.count(None) <= len(cells) / 100:
            distinct = len(set(map(str, cells)))
            if 1 < distinct <= len(cells) / 2:
                candidates[name] = (names_a_source(name), distinct)
    return max(candidates, key=candidates.__getitem__, default=None)


def _is_counter(numbers: list[float | None], keys: list[str] | None) -> bool:
    """Whether a column mostly rises and all but never falls, within each key."""
    series = defaultdict(list)
    for key, value in zip(keys or [""] * len(numbers), numbers, strict=True):
        if value is not None:
            series[key].append(value)
    steps = np.array([b - a for values in series.values() for a, b in pairwise(values)])
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    return bool(rises >= FEW and falls <= rises / 100)  # a restart resets a counter
