"""Kafka Connect's JSON, which Debezium also writes: a `payload`, and the `schema` that types it."""

import base64
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec

from streampca_connectors.formats.cells import MAX_DECIMAL_BYTES
from streampca_connectors.formats.wires.base import Json

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


class Connect:
    """Paths start inside the payload. A record without the wrapper is its own payload."""

    name = "Connect JSON"

    def parse(self, record: bytes) -> object:
        event: Any = Json().parse(record)
        return _with_decimals(event["payload"], event["schema"]) if is_wrapped(event) else event

    def reader(self, layout: type) -> Callable[[bytes], Any]:
        fields = [("schema", msgspec.Raw), ("payload", layout)]
        unwrap = Json().reader(msgspec.defstruct("Wrapper", fields, forbid_unknown_fields=True))

        def read(record: bytes) -> Any:
            if b"Decimal" in record:  # base64 can look like a number, and only the schema tells
                raise ValueError
            return unwrap(record).payload

        return read


def is_wrapped(event: object) -> bool:
    return isinstance(event, dict) and event.keys() == {"schema", "payload"}


def _with_decimals(value: Any, schema: Any) -> Any:
    if value is None or schema is None:
        return value
    if schema.get("name") == _DECIMAL and isinstance(value, str):
        return _decimal(value, schema["parameters"]["scale"])
    if schema.get("name") == _VARIABLE_DECIMAL:
        return _decimal(value["value"], value["scale"])
    if schema.get("type") == "array":
        return [_with_decimals(item, schema["items"]) for item in value]
    if schema.get("type") == "struct":
        fields = {field["field"]: field for field in schema["fields"]}
        return {name: _with_decimals(item, fields.get(name)) for name, item in value.items()}
    return value


def _decimal(digits: str, scale: str | int) -> Decimal:
    if len(digits) > MAX_DECIMAL_BYTES:
        raise ValueError("a decimal is too long")
    unscaled = int.from_bytes(base64.b64decode(digits, validate=True), signed=True)
    return Decimal(f"{unscaled}e{-int(scale)}")
