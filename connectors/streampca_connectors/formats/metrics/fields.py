"""Samples in records of any other shape, from the fields that `[events.join]` names."""

import reprlib
from collections.abc import Callable
from operator import methodcaller
from typing import Any

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import cells, paths
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics.collector import ENTRY_BYTES, Collector, spell
from streampca_connectors.formats.metrics.samples import LABEL_OBJECTS, UNWANTED, label_name
from streampca_connectors.formats.metrics.series import Series
from streampca_connectors.formats.settings import EventSettings, JoinSettings
from streampca_connectors.formats.wires import wire

type Event = dict[Any, Any]


class FieldSamples:
    """A series is called after the `name` fields, and then after the field that holds its value."""

    def __init__(self, settings: EventSettings, join: JoinSettings) -> None:
        if join.value and not join.name_fields:
            raise SettingsError("events.join.value needs events.join.name: the metric's name field")
        self._wire = wire(settings.format, settings.registry)
        self.name = self._wire.name
        self._settings, self._join = settings, join
        selectors = [Series.parse(field.name) for field in paths.numeric_features(settings)]
        labels = [*settings.key_fields, *settings.where, *join.labels]
        labels += [label for selector in selectors for label, _ in selector.labels]
        self._labels = [(label_name(path), _getter(path)) for path in dict.fromkeys(labels)]
        self._names = [_getter(path) for path in join.name_fields]
        self._identity = _getters([*join.name_fields, *labels, *LABEL_OBJECTS])
        self._value = _getter(join.value) if join.value else None
        self._value_routes = paths.field(join.value or "").routes
        self._time = _getter(settings.time) if settings.time else None
        self._texts = {path: _getter(path) for path in settings.text_fields}
        self._paths = {selector.name: _getter(selector.name) for selector in selectors}
        self._taken = {*labels, *join.name_fields, *LABEL_OBJECTS, *self._texts, settings.time}

    def __call__(self, record: bytes, out: Collector) -> None:
        found = self._wire.parse(record)
        problem = None
        for event in found if type(found) is list else () if found is None else (found,):
            try:
                self._read(event, out)
            except BadRecord as fault:
                problem = problem or fault
        if problem:
            raise problem

    def _read(self, event: object, out: Collector) -> None:
        if not isinstance(event, dict):
            raise BadRecord("malformed", "the record is not an object")
        time = None
        if self._time and (time := self._time(event)) is None:
            time = ""  # a time that is asked for and absent is a wrong one
        value = self._value(event) if self._value else None
        if type(value) not in (float, int, str) or self._texts:
            self._add(event, time, out)
        elif (code := out.known.get(spelling := spell(self._identity(event)))) is None:
            if (added := self._add(event, time, out)) or out.catalogue.features:
                out.known[spelling] = out.codes[-1] if added else UNWANTED
                out.size += ENTRY_BYTES + len(spelling)
        else:  # one number of a known series, as nearly every record of such a stream is
            out.codes.append(code)
            out.values.append(value)
            out.times.append(time)

    def _add(self, event: Event, time: object, out: Collector) -> int:
        """Add an event's samples, and count them."""
        labels: Event = {}
        for holder in LABEL_OBJECTS:
            if holder in event and type(event[holder]) is dict:
                labels |= event[holder]
        for label, get in self._labels:
            if (cell := get(event)) is not None:
                labels[label] = cell
        if self._settings.where and out.catalogue.excludes(labels):
            return 0  # it may be another kind of record, with no name or value
        before = len(out.codes)
        measurement, fields = self._measurement(event), self._fields(event)
        if self._value and not out.catalogue.features:  # here, text may spell a sample
            fields = {name: cells.NUMBER.read(name, cell) for name, cell in fields.items()}
        out.add_fields(measurement, labels, fields, time)
        if self._texts:
            out.add_texts(lambda path: self._texts[path](event), len(out.codes) - before)
        return len(out.codes) - before

    def _measurement(self, event: Event) -> str:
        parts = [get(event) for get in self._names]
        try:
            return ".".join(parts)
        except TypeError:
            texts = [cells.text(part) for part in parts]
        for path, part, text in zip(self._join.name_fields, parts, texts, strict=True):
            if text is None:
                raise BadRecord("malformed", f"{path} is {reprlib.repr(part)}, not a metric's name")
        return ".".join(filter(None, texts))

    def _fields(self, event: Event) -> Event:
        if self._value:
            value = self._value(event)
            if type(value) is dict:
                return _flat(value)
            if value is None and paths.look_up(event, self._value_routes, absent=True):
                raise BadRecord("no_features", f"{self._join.value} is missing")
            return {"": value}
        if self._paths and not self._names:
            return {path: v for path, get in self._paths.items() if (v := get(event)) is not None}
        return {path: cell for path, cell in _flat(event).items() if path not in self._taken}


def _getter(path: str) -> Callable[[Event], Any]:
    routes = paths.field(path).routes
    if routes == [(path,)]:
        return methodcaller("get", path)
    return lambda event: paths.look_up(event, routes)


def _getters(wanted: list[str]) -> Callable[[Event], list[Any]]:
    wanted = list(dict.fromkeys(wanted))
    getters = list(map(_getter, wanted))
    if all(isinstance(get, methodcaller) for get in getters):
        return lambda event: [*map(event.get, wanted)]
    return lambda event: [get(event) for get in getters]


def _flat(fields: Event, depth: int = 1) -> Event:
    """The values of nested objects, under their dotted paths."""
    if dict not in map(type, fields.values()):
        return fields
    flat: Event = {}
    for name, cell in fields.items():
        if type(cell) is not dict:
            flat[name] = cell
        elif depth < paths.MAX_STEPS and name not in LABEL_OBJECTS:
            flat |= {f"{name}.{path}": inner for path, inner in _flat(cell, depth + 1).items()}
    return flat
