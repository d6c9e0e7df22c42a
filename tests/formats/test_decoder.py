"""Values, times, keys, paths and limits, on JSON."""

import json
import math
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import MAX_RECORD_BYTES, Decoder, EventSettings

NAN = math.nan


def decode(*records, features=("a", "b"), **settings):
    values = [json.dumps(r).encode() if isinstance(r, dict | list) else r for r in records]
    return Decoder(EventSettings(features=features, **settings)).decode(values)


def reasons(batch):
    return [(reject.position, reject.reason) for reject in batch.rejects]


def test_each_bad_record_costs_only_itself():
    good = {"a": 1, "b": 2, "ts": 5}
    batch = decode(good, {"a": "x", "ts": 5}, b"{", b'{"a":"\xff"}', {"a": 1}, good, time="ts")
    assert reasons(batch) == [
        (1, "not_a_number"),
        (2, "malformed"),
        (3, "malformed"),
        (4, "bad_time"),
    ]
    assert batch.rejects[0].detail == "a is 'x', not a number"
    assert batch.positions.tolist() == [0, 5]
    assert batch.values.tolist() == [[1, 2], [1, 2]]
    assert batch.times.tolist() == [5, 5]


def test_positions_keys_and_faults_stay_in_step_through_a_long_poll():
    kinds = [None, b"{", {"a": "x"}, {"a": 1e200}, {}, {}, {}]
    records = [kinds[i % 7] for i in range(10_000)]
    records = [{"a": i, "k": i} | r if isinstance(r, dict) else r for i, r in enumerate(records)]
    batch = decode(*records, key="k")
    good = [i for i in range(10_000) if i % 7 > 3]
    assert batch.positions.tolist() == batch.values[:, 0].tolist() == good
    assert batch.keys == list(map(str, good))
    why = {1: "malformed", 2: "not_a_number", 3: "out_of_range"}
    assert reasons(batch) == [(i, why[i % 7]) for i in range(10_000) if i % 7 in why]


def test_tombstones_are_skipped_and_counted():
    batch = decode(None, {"a": 1}, b"null")
    assert (batch.skipped, batch.rejects, batch.positions.tolist()) == (2, [], [1])


@pytest.mark.parametrize("records", [(), (None,), (b"{",)])
def test_a_batch_without_events_keeps_its_shape(records):
    batch = decode(*records, key="k", time="t")
    assert (batch.values.shape, batch.times.shape, batch.keys) == ((0, 2), (0,), [])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("12.5", 12.5), ('"12.5"', 12.5), ('" +1.25e1 "', 12.5), ("-0", 0), ("1e100", 1e100)],
        *[("true", 1), ("false", 0), ('"True"', 1), ("18446744073709551616", 2.0**64)],
        *[(none, NAN) for none in ("null", "NaN", '"NaN"', '""', '"n/a"', '"NULL"')],
    ],
)
def test_spellings_of_a_number(text, number):
    assert_array_equal(decode(f'{{"a": {text}, "b": 1}}'.encode()).values, [[number, 1]])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *[(x, "out_of_range") for x in ("Infinity", '"-inf"', "1e101", "1e999", "9" * 400)],
        *[(x, "not_a_number") for x in ('"1,5"', '"12 Main St"', "[1]", '{"c": 1}')],
    ],
)
def test_unusable_values_are_refused_by_name(text, reason):
    (reject,) = decode(f'{{"a": 1, "b": {text}}}'.encode()).rejects
    assert reject.reason == reason
    assert reject.detail.startswith("b is ")


@pytest.mark.parametrize("record", [b"", b"[1, 2]", b"7", b'{"a": 1} x', b"\x00\x00", b"\xff\xfe"])
def test_what_is_not_one_object_is_malformed(record):
    assert reasons(decode(record)) == [(0, "malformed")]


def test_an_event_with_no_feature_is_a_reject_not_a_row_of_gaps():
    assert reasons(decode({"c": 1}, {"a": None})) == [(0, "no_features"), (1, "no_features")]


def test_a_bare_nan_changes_no_text():
    batch = decode({"a": NAN, "b": 1, "k": "NaNjing"}, {"a": NAN, "b": 1, "k": "x"}, key="k")
    assert batch.keys == ["NaNjing", "x"]


def test_a_byte_order_mark_is_ignored():
    assert decode(b'\xef\xbb\xbf{"a": 1, "b": 2}').values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "when",
    [
        *[1700000000.25, 1700000000250, 1700000000250000, 1700000000250000000, "1700000000250"],
        *["2023-11-14T22:13:20.25Z", "2023-11-14 22:13:20.250000000", "2023-11-14t22:13:20.25z"],
        *["2023-11-14T23:43:20.25+01:30", "2023-11-14T17:13:20,25-0500", "20231114T221320.25Z"],
    ],
)
def test_spellings_of_a_time(when, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        batch = decode({"a": 1, "t": when}, {"a": 1, "t": 7}, {"a": 1, "t": "1970-01-02"}, time="t")
    time.tzset()
    assert batch.times.tolist() == pytest.approx([1700000000.25, 7, 86400], abs=1e-6, rel=0)


def test_a_stated_unit_settles_small_numbers_and_leaves_iso_alone():
    events = {"a": 1, "t": 1500}, {"a": 1, "t": "1970-01-01T00:00:02Z"}
    assert decode(*events, time="t", time_unit="ms").times.tolist() == [1.5, 2]


@pytest.mark.parametrize(
    "when", [-1, 1e20, NAN, True, "soon", "14/11/2023", "9999-01-01", [], None]
)
def test_unusable_times(when):
    assert reasons(decode({"a": 1, "t": when}, time="t")) == [(0, "bad_time")]


def test_keys_are_text():
    keys = ["web", 7, "007", 7.0, 1.5, True, '<script>"\nx', "\ud800"]
    batch = decode(*({"a": 1, "k": key} for key in keys), key="k")
    assert batch.keys == ["web", "7", "007", "7", "1.5", "true", '<script>"\nx', "\\ud800"]


@pytest.mark.parametrize("key", [None, "", "k" * 257, [1], {"id": 1}, NAN])
def test_unusable_keys(key):
    batch = decode({"a": 1, "k": key}, {"a": 2, "k": "k" * 256}, key="k")
    assert (reasons(batch), batch.keys) == ([(0, "bad_key")], ["k" * 256])


def test_the_record_key_is_left_to_the_caller():
    assert decode({"a": 1}, key="@key").keys is None


def test_a_path_matches_nested_and_dotted_keys_alike():
    events = [{"x": {"y": {"z": 1}}}, {"x": {"y.z": 2}}, {"x.y.z": 3}, {"x": "text", "x.y.z": 4}]
    assert decode(*events, features=("x.y.z",)).values.ravel().tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("features", "event", "row"),
    [
        (("e[1:3]", "e[0]"), {"e": [1, "2", None, 4]}, [2, NAN, 1]),
        (("e[0:3]",), {"e": [1]}, [1, NAN, NAN]),
        (("d[1].free", "m[1][0]"), {"d": [7, {"free": 2}], "m": [[0], [3]]}, [2, 3]),
        (("[0:2]",), [1, 2], [1, 2]),
        (("load[0]", "temp [C]"), {"load[0]": 1, "temp [C]": 2}, [1, 2]),
        (("cpu", "cpu.max"), {"cpu": 1, "cpu.max": 2}, [1, 2]),
        ((r"system\.cpu.user",), {"system.cpu": {"user": 1}}, [1]),
        (("a", "mem.used"), {"a": 1, "mem": None}, [1, NAN]),
        (('a "b"\n', "é\\", "class"), {'a "b"\n': 1, "é\\": 2, "class": 3}, [1, 2, 3]),
    ],
)
def test_paths(features, event, row):
    assert_array_equal(decode(event, features=features).values, [row])


def test_an_array_named_as_one_feature_says_how_to_name_it():
    assert "a[0:384]" in decode({"a": [0.5] * 384}).rejects[0].detail


def test_wide_events():
    row = np.arange(3000.0)
    flat = {f"x{i}": value for i, value in enumerate(row)}
    assert_array_equal(decode(flat, features=tuple(flat)[::-1]).values, [row[::-1]])
    assert_array_equal(decode({"e": row.tolist()}, features=("e[0:3000]",)).values, [row])


def test_where_skips_other_events_whatever_is_wrong_with_them():
    batch = decode(
        {"name": "cpu", "tags": {"core": 0}, "a": 1},
        {"name": "cpu", "tags": {"core": "1"}, "a": 2},
        {"name": "system", "a": "3 days"},
        {"name": "cpu", "tags": {"core": "0"}, "a": "x"},
        where={"name": "cpu", "tags.core": 0},
    )
    assert (batch.positions.tolist(), batch.skipped) == ([0], 2)
    assert reasons(batch) == [(3, "not_a_number")]


def test_limits_on_size_and_nesting():
    def padded(size):
        return b'{"a": 1}'.ljust(size)

    def nested(depth):
        return b'{"a": 1, "c": ' + b"[" * depth + b"]" * depth + b"}"

    batch = decode(
        padded(MAX_RECORD_BYTES), padded(MAX_RECORD_BYTES + 1), nested(100), nested(1_000_000)
    )
    assert reasons(batch) == [(1, "too_large"), (3, "too_large")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ()}, "is empty"),
        ({"features": ("e[0:2]", "e[1]")}, r"'e\[1\]' more than once"),
        ({"features": ("e[3:3]",)}, "start < stop"),
        ({"features": ("e[0:999999999]",)}, "100,000"),
        ({"features": ("e[0:100000]", "a")}, "limit is 100,000 features"),
        ({"features": ("a." * 40,)}, "over 32 steps"),
        ({"key": "a"}, "two uses"),
        ({"format": "avro"}, r"\[events.registry\]"),
        ({"format": "float32", "time": "t"}, "no fields"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(SettingsError, match=message):
        decode(**settings)


def test_cells_are_spelled_as_in_files():
    cells = {"35 ms": 0.035, "1.5GiB": 1.5 * 2**30, "45%": 0.45}
    events = [{"a": cell, "b": "[N/A]", "t": "14 Nov 2023 23:13:20 +0100"} for cell in cells]
    others = {"a": "12 Main St", "t": 1}, {"a": "1,5", "t": 1}, {"a": 1, "t": "01/02/2024"}
    batch = decode(*events, *others, features=("a", "b"), time="t")
    assert_array_equal(batch.values, [[value, np.nan] for value in cells.values()])
    assert set(batch.times) == {1.7e9}
    assert [r.reason for r in batch.rejects] == ["not_a_number", "not_a_number", "bad_time"]
