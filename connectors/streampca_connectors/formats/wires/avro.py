"""Avro in Confluent framing. Each record is read with the schema that wrote it and its fields are
then chosen by name, so schemas may evolve in the middle of a topic."""

import io
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from streampca_connectors.formats.cells import MAX_DECIMAL_BYTES
from streampca_connectors.formats.paths import Route
from streampca_connectors.formats.settings import RegistrySettings
from streampca_connectors.formats.wires import connect
from streampca_connectors.formats.wires.framing import frame_of
from streampca_connectors.formats.wires.registry import SchemaText
from streampca_connectors.formats.wires.schemas import Schemas

TEXT_ERRORS = "backslashreplace"  # bad UTF-8 in a field that is not wanted must not cost the event
_GUARDED = "streampca:"  # a prefix for logical types, so that other users of fastavro see no change
_VARIABLE_DECIMAL = "variable-decimal"


class Avro:
    name = "Avro"

    def __init__(self, registry: RegistrySettings) -> None:
        import fastavro

        readers = fastavro.read.LOGICAL_READERS
        plain = {name: read for name, read in readers.items() if _GUARDED not in name}
        plain[f"record-{_VARIABLE_DECIMAL}"] = _variable_decimal
        for name, read in plain.items():
            readers[name.replace("-", f"-{_GUARDED}", 1)] = partial(_guarded, read)
        self._fastavro = fastavro
        self.schemas = Schemas(registry, "AVRO", self._compile)

    def parse(self, record: bytes) -> object:
        frame = frame_of(record)
        body, (schema, _) = io.BytesIO(record[len(frame) :]), self.schemas[frame]
        try:
            event = self._fastavro.schemaless_reader(
                body, schema, handle_unicode_errors=TEXT_ERRORS
            )
        except EOFError:
            raise ValueError("it is shorter than its schema demands") from None
        if body.read(1):
            raise ValueError("it is longer than its schema allows")
        return event

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        return lambda record: msgspec.convert(self.parse(record), layout, strict=False)

    def _compile(self, texts: list[SchemaText]) -> tuple[Any, dict[str, Any]]:
        """The parsed schema, and the types that it names."""
        named: dict[str, Any] = {}
        for _, text in texts:
            schema = self._fastavro.parse_schema(json.loads(text, object_hook=_prepared), named)
        _takes_bytes(schema, named, {})
        return schema, named


def logical_type(schema: dict[str, Any]) -> str:
    return str(schema.get("logicalType", "")).removeprefix(_GUARDED)


def _prepared(schema: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema, as fastavro is to read it.

    Defaults go: a writer's are never used, and registries accept ill-typed ones that fastavro does
    not. Connect's own types become logical types.
    """
    schema.pop("default", None)
    if schema.get("connect.name") in connect.DATES:
        schema["logicalType"] = "date"
    elif schema.get("name") == "VariableScaleDecimal" or (
        schema.get("connect.name") == connect.VARIABLE_DECIMAL
    ):
        schema["logicalType"] = _VARIABLE_DECIMAL
    if isinstance(name := schema.get("logicalType"), str):
        schema["logicalType"] = _GUARDED + name
    return schema


def _variable_decimal(data: Any, *schemas: object) -> object:
    return connect.scaled(data["value"], data["scale"])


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
