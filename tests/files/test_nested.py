"""JSON Lines and Parquet: nested paths, arrays and types."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import nan

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from streampca_connectors.errors import ConnectorError, SettingsError
from tests.support.tables import read_all

EVENTS = [
    {"ts": 1.7e12, "host": "a", "mem": {"used": 1.5}, "load": [1, 2], "up": True},
    {"ts": 1.8e12, "host": "b", "mem": None, "load": [3], "up": False},
]
LINES = [json.dumps(event) + "\n" for event in EVENTS]


@pytest.fixture
def parquet(tmp_path):
    def save(table, **options):
        path = tmp_path / "[1] *.parquet"  # a name, not a pattern
        pq.write_table(table, path, **options)
        return path

    return save


def test_both_formats_give_the_same_rows(saved, parquet):
    for path in (saved("".join(LINES)), parquet(pa.Table.from_pylist(EVENTS))):
        found = read_all(path, key="HOST", time="ts")
        assert found.names == ["mem.used", "load[0]", "load[1]", "up"]
        assert_array_equal(found.values, [[1.5, 1, 2, 1], [nan, 3, nan, 0]])
        assert (found.keys, found.times) == (["a", "b"], [1.7e9, 1.8e9])


def test_a_bad_line_costs_that_line(saved):
    garbled = b'{"host": "\xfc", "up": 1}\n'
    content = f'sed": 1}}\n{LINES[0]}\n{"[" * 5000}\n'.encode() + garbled + LINES[1].encode()
    found = read_all(saved(content), key="host")
    assert found.positions == [1, 4]
    assert [reject.detail[:6] for reject in found.rejects] == ["line 1", "line 4", "line 5"]


def test_a_name_that_is_no_text_is_not_a_feature(saved):
    assert read_all(saved('{"a": 1}\n{"a": 2, "\\ud800": 3}\n')).names == ["a"]


def test_lines_may_be_bare_vectors(saved):
    assert read_all(saved("[1.5, 2]\n[3, 4]\n")).values == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2),
        "\n".join(json.dumps(event, indent=2) for event in EVENTS),
        json.dumps({"count": 2, "rows": EVENTS}),
        f"{json.dumps(EVENTS[:1])}\n{json.dumps(EVENTS[1:])}\n",
        f"[\n{LINES[0].strip()},\n{LINES[1]}]",
    ],
)
def test_json_documents_give_the_rows_of_json_lines(saved, content):
    found = read_all(saved(content), ["mem.used", "load", "up"], key="host")
    assert_array_equal(found.values, [[1.5, 1, 2, 1], [nan, 3, nan, 0]])
    assert (found.keys, found.positions) == (["a", "b"], [0, 1])


def test_a_cut_document_is_an_error_that_names_the_place(saved):
    with pytest.raises(ConnectorError, match=r"not valid JSON.*line \d+"):
        read_all(saved(json.dumps(EVENTS, indent=2)[:-9]))


def test_a_list_of_objects_inside_an_event_stays_inside(saved):
    lines = [json.dumps({"ts": 1.7e9 + i, "a": i / 3, "disks": [{"time": 1}] * 2}) for i in (1, 2)]
    assert read_all(saved("\n".join(lines))).values == [[1 / 3], [2 / 3]]


@pytest.mark.parametrize(
    "stamp", ["13/03/2024 12:00", "Mar 13, 2024 12:00 PM", "20240313120000", " 1710331200000 "]
)
def test_csv_and_json_read_keys_and_times_by_one_rule(saved, stamp):
    hosts = ["Zürich", " Zu\u0308rich\t", "Zürich\u00a0"]
    csv = "host;t;a\n" + "".join(f"{host};{stamp};1\n" for host in hosts)
    lines = "".join(json.dumps({"host": host, "t": stamp, "a": 1}) + "\n" for host in hosts)
    for content in (csv, lines):
        found = read_all(saved(content), key="host", time="t")
        assert (found.keys, found.times) == (["Zürich"] * 3, [1710331200] * 3)


def test_parquet_types(parquet):
    table = pa.table(
        {
            "at": pa.array([datetime(2024, 3, 13, 12, tzinfo=UTC)], pa.timestamp("ns", "CET")),
            "kind": pa.array(["x"]).dictionary_encode(),
            "^price$": [Decimal("1.25")],
            "text": ["2.5"],
            "vector": pa.array([[3, 4]], pa.list_(pa.float32(), 2)),
            "took": [timedelta(milliseconds=500)],
            "blob": [b"12"],
        }
    )
    found = read_all(parquet(table), key="kind", time="at")
    assert (found.values, found.keys, found.times) == (
        [[1.25, 2.5, 3, 4, 0.5]],
        ["x"],
        [1710331200],
    )
    with pytest.raises(SettingsError, match="its type is Binary"):
        read_all(parquet(table), ["blob"])


def test_parquet_rows_keep_their_order_and_place(parquet):
    values = [i / 2 for i in range(600_000)]
    values[550_000] = float("inf")
    found = read_all(parquet(pa.table({"a": values}), row_group_size=50_000))
    assert found.values == [[i / 2] for i in found.positions]
    assert [(r.position, r.detail[:10]) for r in found.rejects] == [(550_000, "row 550001")]


def test_damaged_parquet_is_an_error(parquet, saved):
    whole = parquet(pa.Table.from_pylist(EVENTS)).read_bytes()
    with pytest.raises(ConnectorError, match="cannot be read as Parquet"):
        read_all(saved(whole[:-20]))
