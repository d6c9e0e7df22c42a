"""Reading a poll of Avro at once must give what fastavro gives, record by record."""

import io
import json
import random

import fastavro
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca_connectors.formats import Decoder, EventSettings, RegistrySettings
from streampca_connectors.formats.events.avro_columns import MIN_RECORDS
from streampca_connectors.formats.wires.avro import Avro
from tests.fuzz.mutations import damage
from tests.support.events import record

SCHEMA = record(
    "Event",
    note=["null", "string"],
    host="string",
    zone={"type": "enum", "name": "Zone", "symbols": ["eu", "us"]},
    ts={"type": "long", "logicalType": "timestamp-micros"},
    tags={"type": "map", "values": {"type": "array", "items": "long"}},
    id={"type": "fixed", "name": "Id", "size": 3},
    big="long",
    up="boolean",
    mixed=["double", "null", "int", "string"],
    mem=record("Memory", used="float", free=["null", "double"]),
    disks={"type": "array", "items": "Memory"},
)
FEATURES = ("big", "up", "mixed", "mem.used", "mem.free", "disks[1].free", "absent")


def event(rng, plain):
    def memory():
        return {"used": rng.random(), "free": rng.choice([None, rng.gauss()])}

    return {
        "note": rng.choice([None, "é" * rng.randrange(200)]),
        "host": f"web-{rng.randrange(3)}",
        "zone": rng.choice(["eu", "us"]),
        "ts": rng.randrange(2**52) if plain else rng.choice([-1, 2**62, 10**15, 10**15]),
        "tags": {"a": [1, -(2**40)], "b": []} if plain or rng.random() < 0.5 else {},
        "id": b"abc",
        "big": rng.choice([0, -1, 2**63 - 1, -(2**63), rng.randrange(10**9)]),
        "up": rng.random() < 0.5,
        "mixed": rng.choice([1.5, None, 7] + ([] if plain else ["2.5", "x"])),
        "mem": memory(),
        "disks": [memory() for _ in range(2 if plain else rng.randrange(6))],
    }


def writer(registry, schema):
    frame = b"\0" + registry.register("s", {"schema": json.dumps(schema)})["id"].to_bytes(4)
    parsed = fastavro.parse_schema(schema)

    def write(event):
        fastavro.schemaless_writer(out := io.BytesIO(), parsed, event)
        return frame + out.getvalue()

    return write


def assert_same_as_one_by_one(registry, records, **settings):
    how = {"format": "avro", "registry": RegistrySettings(url=registry.url)}
    decoder = Decoder(EventSettings(**how | settings))
    step = MIN_RECORDS - 1
    parts = {at: decoder.decode(records[at : at + step]) for at in range(0, len(records), step)}
    whole = decoder.decode(records)
    for column in ("values", "times"):
        if (ours := getattr(whole, column)) is not None:
            assert_array_equal(ours, np.concatenate([getattr(p, column) for p in parts.values()]))
    assert whole.positions.tolist() == [at + n for at, p in parts.items() for n in p.positions]
    assert (whole.keys or []) == [key for part in parts.values() for key in part.keys or ()]
    rejects = [(at + n, *why) for at, part in parts.items() for n, *why in part.rejects]
    assert whole.rejects == rejects
    return decoder, whole


def test_usual_records_never_reach_fastavro(registry, monkeypatch):
    rng, write = random.Random(0), writer(registry, SCHEMA)
    records = [write(event(rng, plain=True)) for _ in range(200)]
    how = {"features": FEATURES, "key": ("zone", "host"), "time": "ts"}
    decoder, batch = assert_same_as_one_by_one(registry, records, **how)
    monkeypatch.delattr(Avro, "parse")
    assert len(decoder.decode(records)) == len(batch) == 200


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("features", [FEATURES, ("up", "tags.a[1]"), ("up", "disks"), ("id",)])
def test_unusual_damaged_and_mixed_records(registry, seed, features):
    rng = random.Random(seed)
    reordered = SCHEMA | {"fields": SCHEMA["fields"][::-1]}
    reordered["fields"][:2] = reordered["fields"][1::-1]  # Memory is defined before it is used
    writers = [writer(registry, schema) for schema in (SCHEMA, reordered)]
    records = [rng.choice(writers)(event(rng, plain=rng.random() < 0.7)) for _ in range(400)]
    for at in rng.sample(range(400), 120):
        records[at] = records[at][:5] + damage(rng, records[at][5:])
    records[:3] = None, b"", b"junk"
    assert_same_as_one_by_one(registry, records, features=features, key="host", time="ts")


def test_blocks_that_state_their_size(registry):
    write = writer(registry, record("Event", a={"type": "array", "items": "int"}, b="int"))
    blocks = bytes([3, 4, 2, 4, 2, 6, 0])  # -2 items in 2 bytes: 1 and 2; 1 item: 3; the end
    records = [write({"a": [], "b": 0})[:5] + blocks + b"\x08"] * 100
    _, batch = assert_same_as_one_by_one(registry, records, features=("a[0:3]", "b"))
    assert batch.values.tolist() == [[1, 2, 3, 4]] * 100
