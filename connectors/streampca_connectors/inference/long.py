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
# These may name something else, unless the value's column has no name of its own.
_LIKELY = "name variable parameter target item counter series query label plugin"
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
    if asked.metric:
        names = tuple(map(sample.resolve, asked.metric))
    else:
        names = _metric_names(columns, texts, time, lone_value=bool(value and not others))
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


def _metric_names(
    columns: Columns, texts: list[str], time: str | None, *, lone_value: bool
) -> tuple[str, ...]:
    texts = [name for name in texts if columns.filled(name) > 0.5]
    called = {plain(name).rpartition(".")[2].lstrip("_"): name for name in reversed(texts)}
    called |= {plain(name).lstrip("_"): name for name in texts}
    if "measurement" in called and "field" in called:
        return called["measurement"], called["field"]
    for word in _NAMES:
        if word in called and (lone_value or (time and columns.distinct(called[word]) > 1)):
            return (called[word],)
    if not lone_value:
        return ()
    # Without a telling name, the evidence is that times come again under another name.
    candidates = [name for name in texts if not is_surely_source(name)]
    candidates.sort(
        key=lambda name: (_rank(called, name), -columns.filled(name), -columns.distinct(name))
    )
    sources = [name for name in texts if is_surely_source(name)]
    recurring = [name for name in texts if columns.distinct(name) <= columns.rows / 2]
    for name in candidates:
        if name == called.get("name") and name in recurring:
            return (name,)
        if time and name in recurring:
            again = columns.distinct(time, *sources, name) > columns.distinct(time, *sources)
            if again and columns.distinct(time, *recurring) >= 0.95 * columns.rows:
                return (name,)
    return ()


def _rank(called: dict[str, str], name: str) -> int:
    words = _LIKELY.split()
    return next((at for at, word in enumerate(words) if called.get(word) == name), len(words))


def pooling_doubt(features: tuple[str, ...], possible: str | None) -> list[str]:
    """A warning if the one feature may yet be several metrics."""
    if possible and len(features) == 1 and _VALUE.fullmatch(plain(features[0])):
        name = listed([possible])
        return [f"If {name} names different metrics, they are now pooled: pass --metric {name}"]
    return []
