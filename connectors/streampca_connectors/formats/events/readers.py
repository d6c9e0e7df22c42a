"""From single records to columns: by their fields, or as packed vectors."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import taken
from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import paths
from streampca_connectors.formats.cells import NUMBER, TEXT, TIME, BadRecord
from streampca_connectors.formats.events import avro_columns
from streampca_connectors.formats.events.reading import Faults, Quick, RawEvents, Reader
from streampca_connectors.formats.events.selection import Columns, Leaf, Selection
from streampca_connectors.formats.settings import VECTORS, EventSettings
from streampca_connectors.formats.wires import wire
from streampca_connectors.formats.wires.avro import Avro
from streampca_connectors.formats.wires.base import parse

MAX_ARRAY_VALUES = 4 << 20  # events times features, from one record
_EXAMPLES = 8  # records from which to learn the order of an event's keys


class FieldReader(Reader):
    """Events that name their fields. `texts` are the paths to read as text."""

    def __init__(
        self, settings: EventSettings, features: list[paths.Field], texts: list[str]
    ) -> None:
        leaves = [Leaf(feature.name, NUMBER, column) for column, feature in enumerate(features)]
        others = [Leaf(path, TEXT) for path in dict.fromkeys(texts)]
        if settings.time is not None:
            others.append(Leaf(settings.time, TIME))
        names = {leaf.name for leaf in leaves}
        for leaf in others:
            if leaf.name in names:
                raise SettingsError(f"events: {leaf.name!r} has two uses, and a field can have one")
            names.add(leaf.name)
        fields = [*features, *(paths.field(leaf.name) for leaf in others)]
        pairs = zip(fields, leaves + others, strict=True)
        self._routes = [(route, leaf) for field, leaf in pairs for route in field.routes]
        self._others = [leaf.name for leaf in others]
        self.width = len(features)
        self._wire = wire(settings.format, settings.registry)
        self._select(None)

    def shortcut(self, records: Sequence[bytes | None]) -> Quick:
        if not self._has_example and (example := self._example(records)):
            self._select(example)
        return self._quick

    def _select(self, example: object) -> None:
        self._has_example = example is not None
        self._selection = selection = Selection(self._routes, example)
        self._several = GenericAlias(list, selection.type)
        self._quick: Quick = _no_shortcut
        if selection.is_quick:
            self._quick = self._wire.reader(selection.type, [route for route, _ in self._routes])

    def _example(self, records: Sequence[bytes | None]) -> object:
        """The event with the most fields, among the first few."""
        events: list[Any] = []
        for record in islice(filter(None, records), _EXAMPLES):
            with suppress(BadRecord):
                event: Any = parse(self._wire, record)
                events += event[:1] if self._is_several(event) else [event]
        return max((e for e in events if isinstance(e, dict | list)), key=len, default=None)

    def _is_several(self, plain: object) -> bool:
        """Whether this is an array of events, and not one event that is an array."""
        if self._selection.is_array or not isinstance(plain, list):
            return False
        return not plain or any(isinstance(item, dict) for item in plain)

    def careful(self, record: bytes) -> tuple[list[Any], Faults]:
        plain: Any = parse(self._wire, record)
        selection = self._selection
        if self._is_several(plain):
            return self._all_of(plain)
        found: list[BadRecord] = []
        if (event := selection.adopt(plain, found)) is not None:
            return [event], {0: (found[0].reason, found[0].detail)} if found else {}
        if plain is None:
            return [], {}
        wanted = "an array" if selection.is_array else "an object"
        raise BadRecord("malformed", f"the record is not {wanted}")

    def _all_of(self, plain: list[object]) -> tuple[list[Any], Faults]:
        if len(plain) * (self.width + len(self._others)) > MAX_ARRAY_VALUES:
            detail = f"the record has {len(plain):,} events, of over {MAX_ARRAY_VALUES:,} values"
            raise BadRecord("too_large", detail)
        if self._selection.is_quick:
            with suppress(ValueError):
                return msgspec.convert(plain, self._several, strict=False), {}
        events: list[Any] = []
        faults: Faults = {}
        for place, item in enumerate(plain):
            found: list[BadRecord] = []
            if (event := self._selection.adopt(item, found)) is None:
                event = self._selection.type()
                found.append(BadRecord("malformed", f"item {place} of the record is not an object"))
            events.append(event)
            if found:
                faults[place] = found[0].reason, found[0].detail
        return events, faults

    def read(self, records: Sequence[bytes | None]) -> RawEvents:
        if not isinstance(self._wire, Avro) or len(records) < avro_columns.MIN_RECORDS:
            return super().read(records)
        cells: dict[str, list[Any]] = {name: [None] * len(records) for name in self._others}
        columns = Columns(np.full((len(records), self.width), np.nan), cells)
        done = avro_columns.read_columns(self._wire, records, self._selection, columns)
        if done.all():
            return RawEvents(columns, np.arange(len(records), dtype=np.int64), {}, [])
        rest = np.flatnonzero(~done)
        return _merged(columns, done, super().read([records[at] for at in rest.tolist()]))

    def fill(self, events: Sequence[Any], values: NDArray[np.float64]) -> dict[str, list[Any]]:
        values.fill(np.nan)
        cells: dict[str, list[Any]] = {}
        self._selection.gather(events, Columns(values, cells))
        return {name: cells.get(name) or [None] * len(events) for name in self._others}


class VectorReader(Reader):
    """Events that are nothing but their features, as IEEE floats in the configured order."""

    def __init__(self, settings: EventSettings, width: int) -> None:
        if settings.key_fields or settings.text_fields or settings.time or settings.where:
            raise SettingsError(
                f"events: a {settings.format} vector has no fields, so leave out time, where, "
                'categories and keep, and leave out key or set it to "@key"'
            )
        self._dtype, self.width = np.dtype(VECTORS[settings.format]), width
        self._size = width * self._dtype.itemsize

    def shortcut(self, records: Sequence[bytes | None]) -> Quick:
        return self._whole

    def careful(self, record: bytes) -> tuple[list[Any], Faults]:
        return [self._whole(record)], {}

    def _whole(self, record: bytes) -> bytes:
        if len(record) != self._size:
            detail = f"{self.width} features take {self._size} bytes, and this is {len(record)}"
            raise BadRecord("malformed", detail)
        return record

    def fill(self, events: Sequence[bytes], values: NDArray[np.float64]) -> dict[str, list[Any]]:
        packed = np.frombuffer(b"".join(events), self._dtype).reshape(values.shape)
        # Multiplying quiets any signalling NaN, which would make numpy warn in every later sum.
        with np.errstate(invalid="ignore"):
            np.multiply(packed, 1.0, out=values, dtype=np.float64)
        return {}


def _merged(columns: Columns, done: NDArray[np.bool_], rest: RawEvents) -> RawEvents:
    """The rows of `columns` that are done, and the events of the other records, in order."""
    others = np.flatnonzero(~done)
    positions = np.concatenate([others[rest.positions], np.flatnonzero(done)])
    order = np.argsort(positions, kind="stable")
    values = np.concatenate([rest.columns.values, columns.values[done]])[order]
    cells = {
        name: taken(rest.columns.cells[name] + taken(mine, done), order)
        for name, mine in columns.cells.items()
    }
    rows = np.argsort(order)
    faults = {int(rows[row]): fault for row, fault in rest.faults.items()}
    rejects = [each._replace(position=int(others[each.position])) for each in rest.rejects]
    return RawEvents(Columns(values, cells), positions[order], faults, rejects)


def _no_shortcut(record: bytes) -> Any:
    raise ValueError
