"""Kafka Connect's JSON, which Debezium also writes: a `payload`, and the `schema` that types it."""

import base64
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from streampca_connectors.formats.cells import MAX_DECIMAL_BYTES
from streampca_connectors.formats.memo import Memo
from streampca_connectors.formats.paths import Route
from streampca_connectors.formats.wires.base import Json

# The types whose values mislead without their schema: base64 can look like a number, and a count
# of days like one of seconds.
DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_DECIMAL = "org.apache.kafka.connect.data.Decimal"


class Connect:
    """Paths start inside the payload. A record without the wrapper is its own payload."""

    name = "Connect JSON"

    def parse(self, record: bytes) -> object:
        event: Any = Json().parse(record)
        return _typed(event["payload"], event["schema"]) if is_wrapped(event) else event

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        fields = [("schema", msgspec.Raw), ("payload", layout)]
        unwrap = Json().reader(msgspec.defstruct("Wrapper", fields, forbid_unknown_fields=True))

        def selects_typed(text: bytes) -> bool:
            schema = msgspec.json.decode(text)
            return any(_needs_schema(schema, route) for route in routes)

        needs_schema = Memo(selects_typed, 4 << 20)

        def read(record: bytes) -> Any:
            wrapper = unwrap(record)
            if needs_schema[bytes(wrapper.schema)]:
                raise ValueError
            return wrapper.payload

        return read


def is_wrapped(event: object) -> bool:
    return isinstance(event, dict) and event.keys() == {"schema", "payload"}


def scaled(unscaled: bytes, scale: str | int) -> Decimal:
    if len(unscaled) > MAX_DECIMAL_BYTES:
        raise ValueError("a decimal is too long")
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-int(scale)}")


def _needs_schema(schema: Any, route: Route) -> bool:
    """Whether the route reaches a date or a decimal, or a map, which may hold them."""
    if schema is None:
        return False
    if schema.get("name") in (*DATES, _DECIMAL, VARIABLE_DECIMAL) or schema.get("type") == "map":
        return True
    inner = (schema.get("items") or _fields(schema).get(route[0])) if route else None
    return _needs_schema(inner, route[1:])


def _typed(value: Any, schema: Any) -> Any:
    if value is None or schema is None:
        return value
    name, kind = schema.get("name"), schema.get("type")
    if name == _DECIMAL and isinstance(value, str):
        return scaled(base64.b64decode(value, validate=True), schema["parameters"]["scale"])
    if name == VARIABLE_DECIMAL:
        return scaled(base64.b64decode(value["value"], validate=True), value["scale"])
    if name in DATES and isinstance(value, int):
        try:
            return date(1970, 1, 1) + timedelta(days=value)
        except OverflowError:  # as for PostgreSQL's "infinity", in a field that may not be wanted
            return None
    if kind == "array":
        return [_typed(item, schema["items"]) for item in value]
    if kind == "map" and isinstance(value, list):  # pairs, unless the keys are text
        return [[key, _typed(item, schema["values"])] for key, item in value]
    if kind == "map":
        return {key: _typed(item, schema["values"]) for key, item in value.items()}
    if kind == "struct":
        fields = _fields(schema)
        return {field: _typed(item, fields.get(field)) for field, item in value.items()}
    return value


def _fields(schema: Any) -> dict[str | int, Any]:
    return {field["field"]: field for field in schema.get("fields", ())}
