"""From single records to columns: by their fields, or as packed vectors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import paths
from streampca_connectors.formats.cells import NUMBER, TEXT, TIME, BadRecord
from streampca_connectors.formats.events.selection import Columns, Leaf, Selection
from streampca_connectors.formats.settings import VECTORS, EventSettings
from streampca_connectors.formats.wires import wire
from streampca_connectors.formats.wires.base import parse

_EXAMPLES = 8  # records from which to learn the order of an event's keys

Quick = Callable[[bytes], Any]


class Reader(Protocol):
    def shortcut(self, records: Sequence[bytes | None], /) -> Quick:
        """A function from a usual record to its event. If that raises, `careful` decides."""

    def careful(self, record: bytes, faults: list[BadRecord], /) -> Any:
        """The event, or None for a tombstone. Adds a fault for each field that it cannot read.

        Raises BadRecord if nothing can be read.
        """

    def fill(self, events: Sequence[Any], values: NDArray[np.float64], /) -> dict[str, list[Any]]:
        """Write the events' features to `values`, and return their other fields by path."""


class FieldReader:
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
        self._wire = wire(settings.format, settings.registry)
        self._select(None)

    def shortcut(self, records: Sequence[bytes | None]) -> Quick:
        if not self._has_example and (example := self._example(records)):
            self._select(example)
        return self._quick

    def _select(self, example: object) -> None:
        self._has_example = example is not None
        self._selection = selection = Selection(self._routes, example)
        self._quick = self._wire.reader(selection.type) if selection.is_quick else _no_shortcut

    def _example(self, records: Sequence[bytes | None]) -> object:
        """The event with the most fields, among the first few."""
        events: list[Any] = []
        for record in islice(filter(None, records), _EXAMPLES):
            with suppress(BadRecord):
                events.append(parse(self._wire, record))
        return max((e for e in events if isinstance(e, dict | list)), key=len, default=None)

    def careful(self, record: bytes, faults: list[BadRecord]) -> Any:
        plain = parse(self._wire, record)
        event = self._selection.adopt(plain, faults)
        if event is None and plain is not None:
            wanted = "an array" if self._selection.is_array else "an object"
            raise BadRecord("malformed", f"the record is not {wanted}")
        return event

    def fill(self, events: Sequence[Any], values: NDArray[np.float64]) -> dict[str, list[Any]]:
        values.fill(np.nan)
        cells: dict[str, list[Any]] = {}
        self._selection.gather(events, Columns(values, cells))
        return {name: cells.get(name) or [None] * len(events) for name in self._others}


class VectorReader:
    """Events that are nothing but their features, as IEEE floats in the configured order."""

    def __init__(self, settings: EventSettings, width: int) -> None:
        if settings.key_fields or settings.text_fields or settings.time or settings.where:
            raise SettingsError(
                f"events: a {settings.format} vector has no fields, so leave out time, where, "
                'categories and keep, and leave out key or set it to "@key"'
            )
        self._dtype, self._width = np.dtype(VECTORS[settings.format]), width
        self._size = width * self._dtype.itemsize

    def shortcut(self, records: Sequence[bytes | None]) -> Quick:
        return self._whole

    def careful(self, record: bytes, faults: list[BadRecord]) -> bytes:
        return self._whole(record)

    def _whole(self, record: bytes) -> bytes:
        if len(record) != self._size:
            detail = f"{self._width} features take {self._size} bytes, and this is {len(record)}"
            raise BadRecord("malformed", detail)
        return record

    def fill(self, events: Sequence[bytes], values: NDArray[np.float64]) -> dict[str, list[Any]]:
        packed = np.frombuffer(b"".join(events), self._dtype).reshape(values.shape)
        # Multiplying quiets any signalling NaN, which would make numpy warn in every later sum.
        with np.errstate(invalid="ignore"):
            np.multiply(packed, 1.0, out=values, dtype=np.float64)
        return {}


def _no_shortcut(record: bytes) -> Any:
    raise ValueError
