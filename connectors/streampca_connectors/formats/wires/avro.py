"""Avro in Confluent framing. Each record is read with the schema that wrote it and its fields are
then chosen by name, so schemas may evolve in the middle of a topic."""

import io
import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats.cells import MAX_DECIMAL_BYTES, BadRecord
from streampca_connectors.formats.settings import RegistrySettings
from streampca_connectors.formats.wires.framing import frame_of
from streampca_connectors.formats.wires.registry import Registry

_GUARDED = "streampca:"  # a prefix for logical types, so that other users of fastavro see no change
_MAX_CACHED = 1000  # schemas; a topic has a few versions, and the rest would be made-up ids
_FORGET_UNKNOWN_AFTER = 60.0  # seconds, since a missing schema may yet be imported


class Avro:
    name = "Avro"

    def __init__(self, registry: RegistrySettings | None) -> None:
        if registry is None:
            raise SettingsError("Avro needs a Schema Registry: set url in [events.registry]")
        try:
            import fastavro
        except ImportError:
            raise SettingsError("Avro needs an extra: pip install 'streampca[avro]'") from None
        readers = fastavro.read.LOGICAL_READERS
        for name in [name for name in readers if _GUARDED not in name]:
            readers[name.replace("-", f"-{_GUARDED}", 1)] = partial(_guarded, readers[name])
        self._fastavro = fastavro
        self._registry = Registry(registry)
        self._schemas: dict[bytes, Any] = {}
        self._unknown: dict[bytes, tuple[float, str]] = {}

    def parse(self, record: bytes) -> object:
        frame = frame_of(record)
        body = io.BytesIO(record[len(frame) :])
        event = self._fastavro.schemaless_reader(
            body, self._schemas.get(frame) or self._load(frame)
        )
        if body.read(1):
            raise ValueError("it is longer than its schema allows")
        return event

    def reader(self, layout: type) -> Callable[[bytes], Any]:
        return lambda record: msgspec.convert(self.parse(record), layout, strict=False)

    def _load(self, frame: bytes) -> Any:
        until, detail = self._unknown.get(frame, (0.0, ""))
        if time.monotonic() < until:
            raise BadRecord("unknown_schema", detail)
        try:
            schema = self._compile(self._registry.avro_schemas(frame))
        except BadRecord as fault:
            _cache(self._unknown, frame, (time.monotonic() + _FORGET_UNKNOWN_AFTER, fault.detail))
            raise
        _cache(self._schemas, frame, schema)
        return schema

    def _compile(self, texts: list[str]) -> Any:
        named: dict[str, Any] = {}
        try:
            for text in texts:
                schema = self._fastavro.parse_schema(json.loads(text, object_hook=_guard), named)
            _takes_bytes(schema, named, {})
        except Exception as error:  # fastavro raises many kinds
            raise BadRecord("unknown_schema", f"its schema is unusable: {error}") from None
        return schema


def _cache(cache: dict[bytes, Any], frame: bytes, value: object) -> None:
    if len(cache) >= _MAX_CACHED:
        del cache[next(iter(cache))]
    cache[frame] = value


def _guard(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(name := schema.get("logicalType"), str):
        schema["logicalType"] = _GUARDED + name
    return schema


def _guarded(read: Callable[..., object], data: object, *schemas: object) -> object:
    """Leave a value raw if its logical type cannot hold it, as with a time that means "never".

    The field may not even be selected, and then it must not cost the event.
    """
    if isinstance(data, bytes) and len(data) > MAX_DECIMAL_BYTES:
        return data
    try:
        return read(data, *schemas)
    except ValueError, ArithmeticError:
        return data


def _takes_bytes(schema: Any, named: dict[str, Any], seen: dict[str, bool | None]) -> bool:
    """Whether a value takes any room, refusing the schemas under which one record can be endless.

    fastavro overflows the C stack on a record nested in itself deeply enough, and would loop for
    years over an array that claims 2**62 items of no bytes each.
    """
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, seen)
        return True
    if isinstance(schema, str):
        return _takes_bytes(named[schema], named, seen) if schema in named else schema != "null"
    match schema["type"]:
        case "record" | "error":
            if (name := schema["name"]) not in seen:
                seen[name] = None
                sized = [_takes_bytes(field["type"], named, seen) for field in schema["fields"]]
                seen[name] = any(sized)
            if seen[name] is None:
                raise ValueError(f"{name} is recursive")
            return bool(seen[name])
        case "array" if not _takes_bytes(schema["items"], named, seen):
            raise ValueError("it has an array of empty items")
        case "map":
            _takes_bytes(schema["values"], named, seen)
        case "fixed":
            return bool(schema["size"] > 0)
    return bool(schema["type"] != "null")
