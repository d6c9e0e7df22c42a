"""From the rows of a file to records that a config's decoder reads back as the same rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import repeat
from typing import Any

import msgspec

from streampca.cli.reading import Input
from streampca.errors import ConfigError
from streampca_connectors.batch import Batch
from streampca_connectors.files import Table
from streampca_connectors.files.records import RecordTable
from streampca_connectors.formats import Decoder, EventSettings, paths
from streampca_connectors.formats.settings import VECTORS

Values = list[bytes]
Keys = list[bytes | None] | None

PER_SECOND = {"auto": 1, "s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def records_of(
    table: Table, events: EventSettings, key: str | None
) -> Iterator[tuple[Values, Keys]]:
    """Batches of records and their keys. What cannot work is refused before the first."""
    if events.format == "avro":
        raise ConfigError("replay does not write Avro, since it would have to register a schema")
    if events.uses_record_key != (key is not None):
        raise ConfigError('give --key COLUMN if events.key is "@key", and only then')
    Decoder(events)  # raises if the settings contradict themselves
    key = key or next(iter(events.key_fields), None)
    if isinstance(table, RecordTable) and events.format in ("json", "connect"):
        return _as_they_are(table, msgspec.structs.replace(events, key=key))
    if filters := sorted(events.where.keys() & table.sample.cells.keys()):
        raise ConfigError(f"replay cannot apply events.where: filter on {filters[0]} and drop it")
    source = Input(table, msgspec.structs.replace(events, key=key, where={}), ExitStack())
    return (
        (_encode(batch, events), batch.keys and [key.encode() for key in batch.keys])  # type: ignore[misc]
        for batch in source.read()
        if isinstance(batch, Batch)
    )


def _as_they_are(table: Table, events: EventSettings) -> Iterator[tuple[Values, Keys]]:
    """Bad lines go too, for the worker to reject as it would in earnest."""
    decoder = Decoder(events)
    for lines in table.lines():
        keys: Keys = None
        if events.key:
            batch = decoder.decode(lines)
            found = dict(
                zip(batch.positions.tolist(), map(str.encode, batch.keys or ()), strict=True)
            )
            keys = list(map(found.get, range(len(lines))))
        yield lines, keys


def _encode(batch: Batch, events: EventSettings) -> Values:
    if events.format in VECTORS:
        return [row.tobytes() for row in batch.values.astype(VECTORS[events.format])]
    fields = paths.features(events.features)
    columns: list[Iterable[object]] = batch.values.T.tolist()
    others: dict[str, Iterable[object]] = {
        path: repeat(value) for path, value in events.where.items()
    }
    if events.key_fields and batch.keys:
        others[events.key_fields[0]] = batch.keys
    if events.time and batch.times is not None:
        others[events.time] = (batch.times * PER_SECOND[events.time_unit]).tolist()
    # A path's flattest route cannot collide with another's, as `mem` would with `mem.used`.
    routes = [field.routes[-1] for field in (*fields, *map(paths.field, others))]
    rows = _nested(dict(zip(routes, [*columns, *others.values()], strict=True)))
    encode = msgspec.msgpack.encode if events.format == "msgpack" else msgspec.json.encode
    return list(map(encode, rows))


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
