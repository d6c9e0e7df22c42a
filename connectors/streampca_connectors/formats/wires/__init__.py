"""The ways of writing an object as bytes. Each turns a record into dicts, lists and values."""

from streampca_connectors.formats.settings import FormatName, RegistrySettings
from streampca_connectors.formats.wires.avro import Avro
from streampca_connectors.formats.wires.base import Json, MessagePack, Wire
from streampca_connectors.formats.wires.connect import Connect


def wire(name: FormatName, registry: RegistrySettings | None = None) -> Wire:
    if name == "avro":
        return Avro(registry)
    wires: dict[str, Wire] = {"json": Json(), "connect": Connect(), "msgpack": MessagePack()}
    return wires[name]
