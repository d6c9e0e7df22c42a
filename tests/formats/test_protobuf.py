"""Protobuf, as Confluent's own serializer registers and writes it."""

import sys

import numpy as np
import pytest
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import wrappers_pb2
from numpy.testing import assert_array_equal

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import EventSettings, JoinSettings, RegistrySettings, decoder_for
from tests.support.events import message, protobuf_class


def decode(registry, written, features, **settings):
    how = {"format": "protobuf", "registry": RegistrySettings(url=registry.url)} | settings
    return decoder_for(EventSettings(features=features, **how)).decode(*zip(*written, strict=True))


def write(registry, kind, *events):
    serialize = registry.serializer(kind, kind="PROTOBUF")
    return [serialize(kind(**event)) for event in events]


def test_zero_is_a_value_unless_the_field_can_tell_that_it_is_unset(registry):
    event = message("Event", plain="double", maybe="double", boxed=".google.protobuf.Int64Value")
    event["oneof_decl"] = [{"name": "_maybe"}]
    event["field"][1] |= {"oneof_index": 0, "proto3_optional": True}
    kind = protobuf_class([event], imports=[wrappers_pb2.DESCRIPTOR])
    written = write(registry, kind, {}, {"plain": 1, "maybe": 0, "boxed": {"value": 0}})
    batch = decode(registry, written, ("plain", "maybe", "boxed"))
    assert_array_equal(batch.values, [[0, np.nan, np.nan], [1, 0, 0]])


def test_references_maps_enums_decimals_and_a_nested_message(registry):
    shared = protobuf_class([message("Memory", used="float")], file="shared/memory.proto")
    inner = message(
        "Inner",
        mem=".test.Memory",
        price=".confluent.type.Decimal",
        zone=".test.Outer.Inner.Zone",
        load=["test.Outer.Inner.LoadEntry"],
        next=".test.Outer.Inner",
    )
    inner["field"][2]["type"] = "TYPE_ENUM"
    inner["enum_type"] = [{"name": "Zone", "value": [{"name": "EU", "number": 0}]}]
    entry = message("LoadEntry", key="string", value="double") | {"options": {"map_entry": True}}
    inner["nested_type"] = [entry]
    others = [message(f"Other{n}") for n in range(70)]  # so that its index takes two bytes
    kind = protobuf_class(
        [*others, message("Outer") | {"nested_type": [inner]}],
        imports=[meta_pb2.DESCRIPTOR, shared.DESCRIPTOR.file, decimal_pb2.DESCRIPTOR],
        pick="Outer.Inner",
    )
    price = {"value": (-1250).to_bytes(2, signed=True), "scale": 2}
    event = {"mem": {"used": 2}, "price": price, "load": {"m1": 3}, "next": {"mem": {"used": 4}}}
    features = ("mem.used", "price", "load.m1", "next.mem.used")
    batch = decode(registry, write(registry, kind, event), features, key="zone")
    assert (batch.values.tolist(), batch.keys) == ([[2, -12.5, 3, 4]], ["EU"])


def test_samples_for_a_join(registry):
    kind = protobuf_class([message("Sample", name="string", value="double")])
    written = write(registry, kind, {"name": "b", "value": 2}, {"name": "a"})
    samples = decode(registry, written, ("a", "b"), join=JoinSettings(name="name", value="value"))
    assert (samples.values.tolist(), samples.catalogue.columns) == ([2, 0], [1, 0])


@pytest.mark.parametrize(
    ("schema", "detail"),
    [
        ({"schema": '"int"'}, "AVRO, not Protobuf"),
        ({"schemaType": "PROTOBUF", "schema": "message A {}"}, "format=serialized"),
    ],
)
def test_unusable_schemas(registry, schema, detail):
    registry.register("s", schema)
    (reject,) = decode(registry, [(b"\0\0\0\0\1\0", None)], ("a",)).rejects
    assert reject.reason == "unknown_schema"
    assert detail in reject.detail


def test_the_extra_is_named_when_it_is_missing(registry, monkeypatch):
    monkeypatch.delitem(sys.modules, "streampca_connectors.formats.wires.protobuf", raising=False)
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(SettingsError, match=r"streampca\[protobuf\]"):
        decode(registry, [(b"", None)], ("a",))
