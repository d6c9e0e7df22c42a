"""The same events in every wire format, each written by that format's own library."""

import json
from typing import NamedTuple

import msgpack
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2

from streampca_connectors.formats import EventSettings, RegistrySettings

START = 1_700_000_000
HOSTS = ("web-1", "web-2")


def record(name, **fields):
    """An Avro record's schema."""
    typed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": typed}


AVRO = record(
    "Event",
    host="string",
    ts={"type": "long", "logicalType": "timestamp-millis"},
    cpu=["null", "double"],
    mem=record("Memory", used="double"),
    load={"type": "array", "items": "float"},
)


def message(name, /, **fields):
    """A Protobuf message's descriptor. A type in a list is repeated."""

    def field(number, name, kind):
        label, kind = ("REPEATED", kind[0]) if isinstance(kind, list) else ("OPTIONAL", kind)
        named = {"type": "TYPE_MESSAGE", "type_name": f".{kind.lstrip('.')}"}
        typed = named if "." in kind else {"type": f"TYPE_{kind.upper()}"}
        return {"name": name, "number": number, "label": f"LABEL_{label}", **typed}

    return {"name": name, "field": [field(n, *pair) for n, pair in enumerate(fields.items(), 1)]}


def protobuf_class(messages, imports=(), file="event.proto", pick=None):
    """The class of the last message, or of the one to `pick`, in a file of the package `test`."""
    pool = descriptor_pool.DescriptorPool()

    def add(imported):
        for each in imported.dependencies:
            add(each)
        pool.AddSerializedFile(imported.serialized_pb)

    for imported in imports:
        add(imported)
    names = {"name": file, "package": "test", "dependency": [each.name for each in imports]}
    pool.Add(descriptor_pb2.FileDescriptorProto(syntax="proto3", message_type=messages, **names))
    found = pool.FindMessageTypeByName(f"test.{pick or messages[-1]['name']}")
    return message_factory.GetMessageClass(found)


PROTOBUF = protobuf_class(
    [
        message("Memory", used="double"),
        message(
            "Event",
            host="string",
            ts=".google.protobuf.Timestamp",
            cpu="double",
            mem=".test.Memory",
            load=["float"],
        ),
    ],
    imports=[timestamp_pb2.DESCRIPTOR],
)


class Written(NamedTuple):
    settings: EventSettings
    values: list
    headers: list


def matrix(count):
    """Four correlated features that float32 holds exactly."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 4)) @ rng.normal(size=(4, 4)) + 50
    return rows.astype(np.float32).astype(np.float64)


def _events(X):
    return [
        {"host": HOSTS[i % 2], "ts": (START + i) * 1000, "cpu": a, "mem": {"used": b}, "load": rest}
        for i, (a, b, *rest) in enumerate(X.tolist())
    ]


def _settings(prefix="", **others):
    features = tuple(prefix + path for path in ("cpu", "mem.used", "load[0:2]"))
    return EventSettings(features=features, key=f"{prefix}host", time=f"{prefix}ts", **others)


def _plain(write, prefix="", **settings):
    def written(X, registry):
        values = [write(event) for event in _events(X)]
        return Written(_settings(prefix, **settings), values, [None] * len(X))

    return written


def _framed(schema, kind, in_header):
    def written(X, registry):
        write = registry.serializer(schema, kind=kind, in_header=in_header)
        events = _events(X)
        if kind == "PROTOBUF":
            events = [
                schema(**event | {"ts": {"seconds": event["ts"] // 1000}}) for event in events
            ]
        values, headers = zip(*map(write, events), strict=True)
        how = {"format": kind.lower(), "registry": RegistrySettings(url=registry.url)}
        return Written(_settings(**{} if kind == "JSON" else how), list(values), list(headers))

    return written


def _packed(format, dtype):
    def written(X, registry):
        settings = EventSettings(features=("v[0:4]",), format=format)
        return Written(settings, [row.tobytes() for row in X.astype(dtype)], [None] * len(X))

    return written


def _telegraf(X, registry):
    values = [
        _json({"fields": dict(zip("abcd", row, strict=True)), "name": "cpu", "tags": tags} | when)
        for i, row in enumerate(X.tolist())
        for tags, when in [({"host": HOSTS[i % 2], "port": "80"}, {"timestamp": START + i})]
    ]
    settings = EventSettings(
        features=tuple(f"fields.{name}" for name in "abcd"),
        key="tags.host",
        time="timestamp",
        where={"name": "cpu"},
    )
    return Written(settings, values, [None] * len(X))


def _json(event):
    return json.dumps(event).encode()


def _connect(payload):
    fields = [{"field": name, "type": "double", "optional": True} for name in payload]
    return _json({"schema": {"type": "struct", "fields": fields}, "payload": payload})


def _change(row):
    source = {"connector": "postgresql", "lsn": row["ts"] % 9973, "ts_ms": row["ts"]}
    return {"before": None, "after": row, "source": source, "op": "c", "ts_ms": row["ts"] + 5}


# name -> a function of a matrix and a running registry
FORMATS = {
    "json": _plain(_json),
    "telegraf": _telegraf,
    "connect": _plain(_connect, format="connect"),
    "debezium": _plain(lambda row: _json(_change(row)), "after."),
    "debezium-connect": _plain(lambda row: _connect(_change(row)), "after.", format="connect"),
    "msgpack": _plain(msgpack.packb, format="msgpack"),
    "avro": _framed(AVRO, "AVRO", in_header=False),
    "avro-header": _framed(AVRO, "AVRO", in_header=True),
    "protobuf": _framed(PROTOBUF, "PROTOBUF", in_header=False),
    "protobuf-header": _framed(PROTOBUF, "PROTOBUF", in_header=True),
    "json-framed": _framed({"title": "Event", "type": "object"}, "JSON", in_header=False),
    "json-header": _framed({"title": "Event", "type": "object"}, "JSON", in_header=True),
    "float32": _packed("float32", "<f4"),
    "float64": _packed("float64", "<f8"),
    "float32be": _packed("float32be", ">f4"),
    "float64be": _packed("float64be", ">f8"),
}
