"""Recognising a table with one metric in a row, whose values must not be pooled in one feature."""

import re

from streampca_connectors.errors import SettingsError
from streampca_connectors.files.names import length, listed, plain
from streampca_connectors.formats import JoinSettings
from streampca_connectors.inference.choices import Overrides
from streampca_connectors.inference.columns import IDENTIFIER, LABEL, TEXT, Columns
from streampca_connectors.inference.sources import is_surely_source

_VALUE = re.compile(
    r"(.*\.)?_?((metric|measure|sample|numeric|double|gauge)_?)?(values?|val|v|reading)"
    r"(_avg|::double)?"
)
# The best first. These name a metric whatever their cells are.
_NAMES = ("name_", "metric", "metric_name", "metricname", "measure_name", "field", "measurement")
# These may name something else, so they count only if the times bear it out.
_LIKELY = "name variable parameter target item counter series query label plugin"
_MOST_GUESSED = 64  # metrics, where the values' column has a name: more are likely to be sources
_BOOKKEEPING = re.compile(r"ns|type|table|interval|quality|status|flags?")  # beside a value
_REMARK = re.compile(r"(.*\.)?(status|quality|units?|comment|notes?|message|description|error.*)")


def find_join(columns: Columns, time: str | None, asked: Overrides) -> JoinSettings | None:
    """Which columns name the metric, hold its value and tell its series apart, if any do."""
    sample = columns.sample
    taken = {sample.resolve(name) for name in (*(asked.key or ()), *asked.keep)}
    texts = [n for n in columns.of_kind(TEXT, IDENTIFIER, LABEL) if n not in taken]
    value = next((name for name in columns.cells if _is_value(columns, name)), None)
    others = [
        name
        for name in columns.measurements
        if name not in {value, *taken} and not _BOOKKEEPING.fullmatch(plain(name))
        if not columns.is_constant(name) and (value is None or columns.filled(name) > 0.1)
    ]
    is_generic = bool(value and not others)
    if value is None and len(others) == 1:
        value, others = others[0], []
    if asked.metric:
        names = tuple(map(sample.resolve, asked.metric))
    else:
        names = _named_so(columns, texts, is_generic=is_generic, is_timed=bool(time))
        if not names and time and value and not others:
            most = columns.rows / 2 if is_generic else _MOST_GUESSED
            names = _shown_by_times(columns, texts, (time, *taken), most)
    if not names:
        return None
    labels = [
        n for n in texts if n not in names and columns.distinct(n) <= max(columns.rows / 2, 1)
    ]
    labels += [n for n in texts if n not in (*names, *labels) and is_surely_source(n)]
    # A remark such as `quality` changes within a series, unless it is all that keeps two apart.
    firm = [name for name in labels if not _REMARK.fullmatch(plain(name))]
    moment = (time or "", *names, *taken)
    if not time or columns.distinct(*moment, *firm) >= 0.95 * columns.distinct(*moment, *labels):
        labels = firm
    if value is None and not others:
        raise SettingsError(f"no column holds the values of the metrics in {listed(names)}")
    if value and length(columns.cells[value]):  # collectd's
        value += "[0]"
    return JoinSettings(
        name=names[0] if len(names) == 1 else names,
        value=None if others else value,
        labels=(*labels, *(name for name in map(sample.resolve, asked.key or ()))),
    )


def _is_value(columns: Columns, name: str) -> bool:
    """Some of a long table's metrics may be text, and its first may be 1, 2, 3."""
    is_numeric = any(isinstance(cell, int | float) for cell in columns.cells[name])
    is_numeric |= "dsnames" in columns.cells and name == "values"
    return is_numeric and bool(_VALUE.fullmatch(plain(name)))


def _named_so(
    columns: Columns, texts: list[str], *, is_generic: bool, is_timed: bool
) -> tuple[str, ...]:
    """The columns that are called a metric's name. `is_generic` if the only number is `value`."""
    called = _by_word([name for name in texts if columns.filled(name) > 0.5])
    if "measurement" in called and "field" in called:
        return called["measurement"], called["field"]
    for name in filter(None, map(called.get, _NAMES)):
        if is_generic or (is_timed and columns.distinct(name) > 1):
            return (name,)
    name = called.get("name", "")
    recurs = name and not is_surely_source(name) and columns.distinct(name) <= columns.rows / 2
    return (name,) if is_generic and recurs else ()


def _shown_by_times(
    columns: Columns, texts: list[str], moment: tuple[str, ...], most: float
) -> tuple[str, ...]:
    """Without a telling name, the evidence is that the same times come again under other text."""
    recurring = [name for name in texts if columns.distinct(name) <= columns.rows / 2]
    if columns.distinct(*moment, *recurring) < 0.95 * columns.rows:
        return ()  # events that happen to share a second
    moment += tuple(filter(is_surely_source, texts))
    called = _by_word(recurring)
    likely = [called[word] for word in _LIKELY.split() if word in called]
    rest = sorted(recurring, key=lambda name: (-columns.filled(name), -columns.distinct(name)))
    for name in likely + rest:
        if columns.distinct(name) <= most and columns.distinct(*moment, name) > columns.distinct(
            *moment
        ):
            return (name,)
    return ()


def _by_word(names: list[str]) -> dict[str, str]:
    """Columns by their plain names, and by the last part of their paths."""
    called = {plain(name).rpartition(".")[2].lstrip("_"): name for name in reversed(names)}
    return called | {plain(name).lstrip("_"): name for name in names}


def pooling_doubt(features: tuple[str, ...], possible: str | None) -> list[str]:
    """A warning if the one feature may yet be several metrics."""
    if possible and len(features) == 1 and _VALUE.fullmatch(plain(features[0])):
        name = listed([possible])
        return [f"If {name} names different metrics, they are now pooled: pass --metric {name}"]
    return []
