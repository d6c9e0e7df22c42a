"""Each format, as its own library writes it."""

import base64
import json
from datetime import UTC, datetime

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca_connectors.formats import Decoder, EventSettings
from streampca_connectors.formats.sniff import sniff
from tests.support.events import FORMATS, HOSTS, START, matrix


def decode(events, **settings):
    values = [event and json.dumps(event).encode() for event in events]
    return Decoder(EventSettings(**settings)).decode(values)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_events(name, registry):
    X = matrix(6)
    settings, values, headers = FORMATS[name](X, registry)
    values[2], values[4] = values[2][:-3], None
    batch = Decoder(settings).decode(values, headers)
    assert_array_equal(batch.values, X[[0, 1, 3, 5]])
    assert [reject[:2] for reject in batch.rejects] == [(2, "malformed")]
    assert batch.skipped == 1
    if settings.key:
        assert batch.keys == [HOSTS[0], HOSTS[1], HOSTS[1], HOSTS[1]]
        assert (batch.times - START).tolist() == [0, 1, 3, 5]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("digits", [0, 9])
def test_every_format_is_recognised(name, digits, registry):
    settings, values, headers = FORMATS[name](matrix(50).round(digits), registry)
    values[0] = b"junk"
    found = sniff(values, headers, settings.registry)
    read = found.events or set(found.samples.positions)
    assert (found.format, len(read)) == (name if name == "telegraf" else settings.format, 49)


@pytest.mark.parametrize("prefix", ["", "payload."])
def test_debezium_deletes_are_skipped_and_other_empty_events_are_not(prefix):
    changes = [
        {"op": "u", "before": {"v": 1}, "after": {"v": 2}},
        {"op": "d", "before": {"v": 2}, "after": None},
        None,
        {"op": "t"},
        {"op": "c", "after": {"w": 1}},
    ]
    if prefix:
        changes = [change and {"schema": {}, "payload": change} for change in changes]
    batch = decode(changes, features=(f"{prefix}after.v",))
    assert (batch.values.tolist(), batch.skipped) == ([[2]], 3)
    assert [reject[:2] for reject in batch.rejects] == [(4, "no_features")]


def test_connect_decimals_are_read_by_their_schema():
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    row = [
        {"field": "price", "type": "bytes", **decimal},
        {"field": "rate", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        {"field": "past", "type": "array", "items": {"type": "bytes", **decimal}},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": row}]}
    digits = base64.b64encode((-1250).to_bytes(2, signed=True)).decode()
    rows = [
        {"price": digits, "rate": {"scale": 3, "value": digits}, "past": [digits]},
        {"price": "1234", "rate": None, "past": [2.5]},  # base64 for 0xD76DF8
    ]
    batch = decode(
        [{"schema": schema, "payload": {"after": row}} for row in rows],
        features=("after.price", "after.rate", "after.past[0]"),
        format="connect",
    )
    assert_array_equal(batch.values, [[-12.5, -1.25, -12.5], [-26588.24, np.nan, 2.5]])


def test_connect_takes_bare_events_and_wrapped_tombstones():
    events = [{"a": 1}, {"schema": None, "payload": None}, {"a": 2, "payload": {"a": 9}}]
    batch = decode(events, features=("a",), format="connect")
    assert (batch.values.tolist(), batch.skipped) == ([[1], [2]], 1)


def test_messagepack_timestamps_floats_and_odd_keys():
    when = datetime.fromtimestamp(START + 0.5, UTC)
    events = [{"a": 0.5, "t": when}, {"a": "1.5", "t": when.isoformat(), 7: b"\xff"}]
    values = [msgpack.packb(event, datetime=True, use_single_float=True) for event in events]
    batch = Decoder(EventSettings(features=("a",), time="t", format="msgpack")).decode(values)
    assert batch.values.tolist() == [[0.5], [1.5]]
    assert batch.times.tolist() == [START + 0.5] * 2


def test_vectors_keep_the_rules_for_values():
    rows = np.array([[1, np.nan], [1, np.inf], [np.nan, np.nan]], "<f4")
    settings = EventSettings(features=("a", "b"), format="float32", key="@key")
    batch = Decoder(settings).decode([*map(bytes, rows), bytes(16)])
    assert_array_equal(batch.values, [[1, np.nan]])
    assert [r.reason for r in batch.rejects] == ["out_of_range", "no_features", "malformed"]
    assert batch.rejects[2].detail == "2 features take 8 bytes, and this is 16"


def _connect(fields, payload, **settings):
    schema = {"type": "struct", "fields": fields}
    return decode([{"schema": schema, "payload": payload}], format="connect", **settings)


@pytest.mark.parametrize("name", ["org.apache.kafka.connect.data.Date", "io.debezium.time.Date"])
def test_a_connect_date_is_days(name):
    fields = [{"field": "day", "type": "int32", "name": name}]
    batch = _connect(fields, {"a": 1, "day": 19_000}, features=("a",), time="day")
    assert batch.times.tolist() == [19_000 * 86_400]
    assert _connect(fields, {"day": 19_000}, features=("day",)).values.tolist() == [[19_000]]


@pytest.mark.parametrize(("prices", "path"), [({"eu": "1234"}, "m.eu"), ([[7, "1234"]], "m[0][1]")])
def test_connect_decimals_inside_maps(prices, path):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    fields = [{"field": "m", "type": "map", "keys": {}, "values": {"type": "bytes", **decimal}}]
    assert _connect(fields, {"m": prices}, features=(path,)).values.tolist() == [[-26588.24]]


def test_an_array_of_objects_is_several_events():
    events = [[{"a": 1}, {"a": "2"}], {"a": 3}, [{"a": "x"}, 7, {"a": 4}, {}], [{"a": 5}] * 9000]
    batch = decode(events, features=("a",))
    assert batch.values[:, 0].tolist() == [1, 2, 3, 4] + [5] * 9000
    assert batch.positions.tolist() == [0, 0, 1, 2] + [3] * 9000
    assert ([reject[:2] for reject in batch.rejects], batch.skipped) == ([(2, "not_a_number")], 0)
    found = sniff([json.dumps(events[0]).encode()])
    assert (found.events, found.later) == ({0: {"a": 1}}, [{"a": "2"}])
