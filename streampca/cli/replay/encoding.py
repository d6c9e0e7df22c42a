"""Rows and samples, written as records that a config's decoder reads back as the same."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec

from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings, Samples, Series, paths
from streampca_connectors.formats.settings import VECTORS

PER_SECOND = {"auto": 1, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

type Writer = Callable[[float, float], bytes]  # a series' record, from a value and a time


def encode_rows(batch: Batch, events: EventSettings) -> list[bytes]:
    """The batch must have the key's fields among its texts."""
    if events.format in VECTORS:
        return [row.tobytes() for row in batch.values.astype(VECTORS[events.format])]
    others: dict[str, Iterable[object]] = {
        path: repeat(value) for path, value in events.where.items()
    }
    others |= {path: batch.texts[path] for path in events.key_fields + events.text_fields}
    if events.time and batch.times is not None:
        others[events.time] = (batch.times * PER_SECOND[events.time_unit]).tolist()
    # A path's flattest route cannot collide with another's, as `mem` would with `mem.used`.
    fields = *paths.numeric_features(events), *map(paths.field, others)
    columns = *batch.values.T.tolist(), *others.values()
    rows = _nested({field.routes[-1]: each for field, each in zip(fields, columns, strict=True)})
    return list(map(_encoder(events), rows))


def encode_samples(samples: Samples, events: EventSettings) -> list[bytes]:
    """One record for each sample."""
    codes, series = samples.codes.tolist(), samples.catalogue.series
    writers = {code: _writer(series[code], events) for code in set(codes)}
    times = (samples.times * PER_SECOND[events.time_unit]).tolist()
    columns = zip(codes, samples.values.tolist(), times, strict=True)
    return [writers[code](value, time) for code, value, time in columns]


def _writer(series: Series, events: EventSettings) -> Writer:
    labels, encode = dict(series.labels), _encoder(events)
    measurement, _, field = series.name.rpartition(".")
    if events.format == "influx":
        tags = "".join(f",{_escaped(name)}={_escaped(value)}" for name, value in series.labels)
        head = f"{_escaped(measurement, '[, ]')}{tags} {_escaped(field)}="
        finer = 1_000_000 if events.time_unit == "auto" else 1  # its times are whole numbers
        return lambda x, t: f"{head}{x} {round(t * finer)}".encode()
    if events.format == "telegraf":
        fixed: dict[str, object] = {"name": measurement, "tags": labels}
        return lambda x, t: encode({**fixed, "fields": {field: x}, "timestamp": t})
    if events.format == "prometheus":
        fixed = {"name": series.name, "labels": {"__name__": series.name, **labels}}
        return lambda x, t: encode({**fixed, "value": f"{x}", "timestamp": t})
    assert events.join is not None
    names, value = events.join.name_fields, events.join.value or field
    parts = (series.name if events.join.value else measurement).split(".", len(names) - 1)
    fixed = {**dict(zip(names, parts, strict=False)), "labels": labels}
    time = events.time or "time"
    return lambda x, t: encode({**fixed, value: x, time: t})


def _escaped(text: str, special: str = "[, =]") -> str:
    return re.sub(special, r"\\\g<0>", text).replace("\n", "\\n")


def _encoder(events: EventSettings) -> Callable[[object], bytes]:
    return msgspec.msgpack.encode if events.format == "msgpack" else msgspec.json.encode


def _nested(columns: Mapping[Sequence[Any], Iterable[object]]) -> Iterable[object]:
    """Rows of objects and arrays, from a column for each route into them.

    >>> list(_nested({("a",): [1, 2], ("b", 1): [3, 4]}))
    [{'a': 1, 'b': (None, 3)}, {'a': 2, 'b': (None, 4)}]
    """
    if () in columns:
        return columns[()]
    branches: dict[Any, dict[Sequence[Any], Iterable[object]]] = {}
    for route, column in columns.items():
        branches.setdefault(route[0], {})[route[1:]] = column
    inner = {step: _nested(branch) for step, branch in branches.items()}
    if all(isinstance(step, int) for step in inner):
        return zip(*(inner.get(i, repeat(None)) for i in range(max(inner) + 1)), strict=False)
    return (dict(zip(inner, row, strict=True)) for row in zip(*inner.values(), strict=False))
