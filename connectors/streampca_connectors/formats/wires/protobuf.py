"""Protobuf in Confluent framing. Like Avro, each record is read with the schema that wrote it."""

import base64
import importlib
import re
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from streampca_connectors.formats.memo import Memo
from streampca_connectors.formats.paths import Route
from streampca_connectors.formats.settings import RegistrySettings
from streampca_connectors.formats.wires.connect import scaled
from streampca_connectors.formats.wires.framing import frame_of
from streampca_connectors.formats.wires.registry import SchemaText
from streampca_connectors.formats.wires.schemas import Schemas

type Convert = Callable[[Any], object]

_File = descriptor_pb2.FileDescriptorProto
# Registries know these files, so a schema imports them without a reference.
_GOOGLE = re.compile(r"(google/(?:protobuf|type)/\w+)\.proto")
_OPTIONS_ONLY = "confluent/meta.proto"
_DECIMAL = _File(
    name="confluent/type/decimal.proto",
    package="confluent.type",
    message_type=[
        {
            "name": "Decimal",
            "field": [
                {"name": "value", "number": 1, "type": "TYPE_BYTES"},
                {"name": "scale", "number": 3, "type": "TYPE_INT32"},
            ],
        }
    ],
)
_WRAPPERS = "google/protobuf/wrappers.proto"
_MEANINGS: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: time.ToDatetime(),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "confluent.type.Decimal": lambda number: scaled(number.value, number.scale),
}


class Protobuf:
    name = "Protobuf"

    def __init__(self, registry: RegistrySettings) -> None:
        self._schemas = Schemas(registry, "PROTOBUF", _Schema)

    def parse(self, record: bytes) -> object:
        frame = frame_of(record)
        schema = self._schemas[frame]
        count, start = _varint(record, len(frame))
        indexes = []
        for _ in range(count):
            index, start = _varint(record, start)
            indexes.append(index)
        return schema.readers[tuple(indexes) or (0,)](record[start:])

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        return lambda record: msgspec.convert(self.parse(record), layout, strict=False)


class _Schema:
    """A file of messages. A record says which one it is, by its place in the file."""

    def __init__(self, texts: list[SchemaText]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        for name, text in texts:
            try:
                self._file = _File.FromString(base64.b64decode(text, validate=True))
            except ValueError:
                raise ValueError("the registry does not offer format=serialized") from None
            self._file.name = name or "the record's schema"
            self._add(self._file)
        self.readers = Memo(self._reader, 1 << 20)
        self._converters = Memo(self._converter)

    def _add(self, file: Any) -> None:
        needed = [name for name in file.dependency if name != _OPTIONS_ONLY]
        if needed != file.dependency:
            for listing in ("dependency", "public_dependency", "weak_dependency"):
                file.ClearField(listing)
            file.dependency.extend(needed)
        for name in needed:
            if name == _DECIMAL.name:
                self._add(_DECIMAL)
            elif name not in self._added and (known := _GOOGLE.fullmatch(name)):
                module = importlib.import_module(f"{known[1].replace('/', '.')}_pb2")
                self._add(_File.FromString(module.DESCRIPTOR.serialized_pb))
        if file.name not in self._added:
            self._added.add(file.name)
            self._pool.Add(file)

    def _reader(self, indexes: tuple[int, ...]) -> Callable[[bytes], object]:
        names, messages = [self._file.package], self._file.message_type
        for index in indexes:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        message = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        parse = message_factory.GetMessageClass(message).FromString
        convert = self._converters[message]
        return lambda body: convert(parse(body))

    def _converter(self, message: Any) -> Convert:
        """A function from such a message to plain values.

        A field that cannot tell whether it was set is never missing: its absence means 0.
        """
        if meaning := _MEANINGS.get(message.full_name):
            return partial(_or_nothing, meaning)
        if message.file.name == _WRAPPERS:
            return attrgetter("value")
        fields = [(field.name, field.has_presence, self._field(field)) for field in message.fields]

        def convert(given: Any) -> dict[str, object]:
            return {
                name: read(getattr(given, name)) if read else getattr(given, name)
                for name, optional, read in fields
                if not optional or given.HasField(name)
            }

        return convert

    def _field(self, field: Any) -> Convert | None:
        """How to make this field's value plain, or None if it is so already."""
        if field.message_type and field.message_type.GetOptions().map_entry:
            read = self._item(field.message_type.fields_by_name["value"])
            return lambda pairs: {str(k): read(v) if read else v for k, v in pairs.items()}
        item = self._item(field)
        if field.is_repeated:
            return lambda items: list(map(item, items)) if item else items[:]
        return item

    def _item(self, field: Any) -> Convert | None:
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        if inner := field.message_type:  # looked up late, since a message may hold its own kind
            return lambda given: self._converters[inner](given)
        return None


def _or_nothing(meaning: Convert, given: object) -> object:
    """A field that may not even be selected must not cost the event."""
    try:
        return meaning(given)
    except ValueError, ArithmeticError:
        return None


def _varint(record: bytes, at: int) -> tuple[int, int]:
    """A small zigzag number that is not negative, and where the next thing starts."""
    low = record[at]
    if low < 0x80:
        return low >> 1, at + 1
    return (low & 0x7F | record[at + 1] << 7) >> 1, at + 2
