"""A table with one event in a row: its time, its key and its features."""

import re
from copy import replace

import numpy as np

from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files.names import length, listed, plain, printable
from streampca_connectors.formats import RECORD_KEY, EventSettings
from streampca_connectors.inference.choices import Inference, Overrides
from streampca_connectors.inference.columns import (
    IDENTIFIER,
    LABEL,
    RECENT,
    TEXT,
    TIME,
    TIME_NAME,
    Columns,
)
from streampca_connectors.inference.preparation import Readings, preparation
from streampca_connectors.inference.sources import is_surely_source, source_rank

# Whole numbers under these names may tell apart the rows of one moment, as in nvidia-smi and sar.
_PART = re.compile(r"index|gpu|cpu|core|socket|pid|unit|channel|slot|port")
_COLOURS = 12  # that an eye can tell apart


def infer_wide(columns: Columns, asked: Overrides) -> Inference:
    sample, notes = columns.sample, list[str]()
    clock = sample.resolve(asked.time) if asked.time else time_column(columns)
    found_key = _find_key(columns, clock, asked)
    key = found_key if asked.key is None else tuple(map(sample.resolve, asked.key))
    time = clock if asked.time else None
    if asked.time is None and clock and not asked.pooled and clock not in (asked.features or ()):
        time = clock if _is_usable_time(columns, clock, notes) else None

    used = {*key, time, *asked.where, *map(sample.resolve, asked.keep), RECORD_KEY}
    used.add(time and sample.date_column(time))
    if asked.features is None:
        left_out = {n: why for n, why in _unfit(columns).items() if n not in used}
        chosen = [name for name in columns.cells if name not in left_out and name not in used]
    else:
        left_out, chosen = {}, list(map(sample.resolve, asked.features))
    if not chosen:
        reasons = listed(f"{name} ({why})" for name, why in left_out.items())
        raise SettingsError(f"no column holds measurements: {reasons}. Pass --features")
    groups = columns.groups(*key)
    if asked.pooled and key:
        left_out |= {n: columns.unfit.get(n, IDENTIFIER) for n in key if not asked.features}
        if clock and not asked.declines_join and not is_surely_source(key[-1]):
            name = printable(key[-1])
            notes.append(f"Rows are pooled whatever their {name}: --metric {name} joins them.")
        key = ()

    readings = {n: Readings.of(columns.numbers[n], groups) for n in chosen if n in columns.numbers}
    sizes = {name: length(columns.cells.get(name, ())) for name in chosen}
    events = EventSettings(
        features=tuple(f"{name}[0:{sizes[name]}]" if sizes[name] else name for name in chosen),
        key=key[0] if len(key) == 1 else key,
        time=time,
    )
    constant = list(filter(columns.is_constant, chosen))
    possible = None if key or asked.key is not None else _recurring(columns)
    rates, logs = (
        names and tuple(map(sample.resolve, names)) for names in (asked.rates, asked.logs)
    )
    asked = replace(asked, rates=rates, logs=logs)
    found = Inference(events, asked, left_out, constant, notes, possible, _classes(columns))
    found.prepare(*preparation(readings, {}))
    return found


def time_column(columns: Columns) -> str | None:
    """Of several, the one that is called a time and changes most."""

    def merit(name: str) -> tuple[bool, bool, int]:
        distinct = columns.distinct(name)
        return distinct > 1, bool(TIME_NAME.fullmatch(plain(name))), distinct

    return max(columns.of_kind(TIME), key=merit, default=None)


def _is_usable_time(columns: Columns, name: str, notes: list[str]) -> bool:
    """A time that nobody asked for must cost no rows, and must be a clock and not a count."""
    shown = printable(name)
    try:
        times = columns.sample.times(name)
    except ConnectorError as doubt:
        notes.append(f"Not used as the time: {doubt}")
        return False
    if np.isnan(times).mean() > 0.1:
        notes.append(f"Not used as the time: too many cells of {shown} hold none")
        return False
    if not np.isnan(columns.numbers[name]).all() and np.nanmedian(times) < RECENT[0]:
        notes.append(f"Hint: --time {shown} takes it for seconds.")
        return False
    steps = np.diff(times)
    forwards, backwards = (np.sum(way) >= 0.7 * len(steps) for way in (steps >= 0, steps <= 0))
    if not (forwards or backwards or TIME_NAME.fullmatch(plain(name))):
        notes.append(f"Hint: --time {shown} dates the rows, though it is in no order.")
        return False
    if not forwards:
        notes.append("Each row is judged by those above it, and these are not oldest first.")
    if lacks := columns.sample.time_reader(name).lacks:
        origin = "its title" if columns.sample.hints.title else "when it was saved"
        notes.append(f"The file's times have no {lacks}, which is taken from {origin}.")
    return True


def _find_key(columns: Columns, time: str | None, asked: Overrides) -> tuple[str, ...]:
    """A column that is called like a source, and one that tells apart the rows of one moment.

    Recurring is not enough: keyed by `status`, faults would get a model in which they are normal.
    """
    taken = {plain(name) for name in (*(asked.features or ()), *asked.keep, *asked.where)}
    free = [n for n in columns.cells if plain(n) not in taken and columns.is_filled(n)]
    names = [name for name in columns.of_kind(TEXT, IDENTIFIER) if name in free]

    def recurs(name: str) -> bool:
        distinct = columns.distinct(name)
        if is_surely_source(name):
            return distinct < columns.rows or distinct == 1
        return 1 < distinct <= columns.rows / 2

    ranks = {n: rank for n in names if (rank := source_rank(n)) is not None and recurs(n)}
    key = (min(ranks, key=ranks.__getitem__),) if ranks else ()
    if time and columns.distinct(time, *key) <= 0.8 * columns.rows:
        whole = [
            n for n in free if _PART.fullmatch(plain(n)) and not np.any(columns.numbers[n] % 1 > 0)
        ]
        for name in sorted(names + whole, key=columns.distinct):
            unique = columns.distinct(time, *key, name) >= 0.99 * columns.rows
            # Each moment has a row for most of the values, which a request's id would not.
            per_moment = int(np.bincount(columns.groups(time, *key)).max())
            if unique and columns.distinct(name) <= min(2 * per_moment, columns.rows / 2):
                return (*key, name)
    return key


def _recurring(columns: Columns) -> str | None:
    counts = {
        n: columns.distinct(n) for n in columns.of_kind(TEXT, IDENTIFIER) if columns.is_filled(n)
    }
    recurring = [name for name, count in counts.items() if 1 < count <= columns.rows / 2]
    return max(recurring, key=counts.__getitem__, default=None)


def _classes(columns: Columns) -> str | None:
    """A label if there is one, or else the text column with the fewest values."""
    counts = {name: columns.distinct(name) for name in columns.of_kind(LABEL, TEXT)}
    few = [name for name, count in counts.items() if 1 < count <= min(_COLOURS, columns.rows / 2)]
    return min(few, key=lambda name: (columns.unfit[name] != LABEL, counts[name]), default=None)


def _unfit(columns: Columns) -> dict[str, str]:
    unfit = dict(columns.unfit)
    for name in columns.measurements:
        if clash := columns.sample.number_reader(name).clash:
            unfit[name] = f"units of different kinds, {clash}"
    return unfit
