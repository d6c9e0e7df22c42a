"""The ways of writing an object as bytes. Each turns a record into dicts, lists and values."""

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats.settings import FRAMED_FORMATS, FormatName, RegistrySettings
from streampca_connectors.formats.wires.avro import Avro
from streampca_connectors.formats.wires.base import Json, MessagePack, Wire
from streampca_connectors.formats.wires.connect import Connect


def wire(name: FormatName, registry: RegistrySettings | None = None) -> Wire:
    if name not in FRAMED_FORMATS:
        wires: dict[str, Wire] = {"json": Json(), "connect": Connect(), "msgpack": MessagePack()}
        return wires[name]
    if registry is None:
        raise SettingsError(f"{name.title()} needs a Schema Registry: set url in [events.registry]")
    try:
        if name == "avro":
            return Avro(registry)
        from streampca_connectors.formats.wires.protobuf import Protobuf
    except ImportError:
        raise SettingsError(
            f"{name.title()} needs an extra: pip install 'streampca[{name}]'"
        ) from None
    return Protobuf(registry)
