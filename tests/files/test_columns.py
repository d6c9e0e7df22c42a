"""What inference makes of a table with one event in a row."""

import numpy as np
import pytest

from streampca_connectors.errors import SettingsError
from streampca_connectors.files import CellSample
from streampca_connectors.files.sample import columns_of
from streampca_connectors.inference import Overrides, infer
from tests.support.tables import read_all

ROWS = range(40)
NOISE = np.random.default_rng(0).random(len(ROWS)).tolist()
CLOCK = [1.7e9 + 60 * i for i in ROWS]


def inferred(columns, **asked):
    sample = CellSample(columns, ["a row"] * max(map(len, columns.values())))
    return infer("json", sample, pytest.fail, Overrides(**asked))


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("when", [f"2024-03-01T08:{i:02}" for i in ROWS], "a time"),
        ("ts", [1.7e12 + 1e9 * x for x in NOISE], "a time"),
        ("created_at", [1.7e9 + 60 * i for i in ROWS], "a time"),
        ("when", [1.7e9 + 60 * i for i in ROWS], "a time"),
        ("when", [1.7e9 - 60 * i for i in ROWS], "a time"),
        ("Time", [i / 2 for i in ROWS], "a time"),
        ("n", list(ROWS), "a row number"),
        ("index", [3 * i for i in ROWS], "a row number"),
        ("Unnamed: 0", [i * 7 % 40 for i in ROWS], "a row number"),
        ("__index_level_0__", [i * 7 % 40 for i in ROWS], "a row number"),
        ("user_id", [i * 7 % 11 for i in ROWS], "an identifier"),
        ("label", [i % 2 for i in ROWS], "a label"),
        ("os", ["linux"] * 39 + [7], "text"),
        ("notes", [None, "n/a"] * 20, "empty in the sample"),
        ("tags", [["a"]] * 40, "a list of no numbers"),
        ("response_time", NOISE, None),
        ("time", NOISE, None),
        ("bytes", [1.7e9 + x for x in NOISE], None),
        ("load", ["error", "n/a", None, *map(str, NOISE[3:])], None),
        ("up", [x > 0.5 for x in NOISE], None),
    ],
)
def test_what_is_left_out(name, cells, why):
    found = inferred({name: cells, "cpu": NOISE}, key=(), time="")
    assert found.left_out.get(name) == why
    assert found.events.features == (("cpu",) if why else (name, "cpu"))


def test_a_few_rows_prove_no_pattern():
    assert inferred({"a": [1, 2, 3, 4], "b": ["n/a"] * 4}).events.features == ("a", "b")


def test_finds_key_time_constants_and_counters_within_keys():
    events = (
        {
            "ts": 1.7e9 + i,
            "status": f"s{i % 5}",
            "tags": {"host": f"web-{i % 2}"},
            "fields": {"sent": 1000 * (i % 2) + 3 * i, "cores": 8, "load": [NOISE[i], 1]},
        }
        for i in ROWS
    )
    found = inferred(columns_of(events))
    assert found.events.features == ("fields.sent", "fields.cores", "fields.load[0:2]")
    assert (found.events.key, found.events.time) == ("tags.host", "ts")
    assert (found.constant, found.events.rates) == (["fields.cores"], ("fields.sent",))


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"device_id": [i % 3 for i in ROWS]}, "device_id"),
        ({"status": [f"s{i % 3}" for i in ROWS]}, None),
        ({"user_id": [i * 7 % 11 for i in ROWS]}, None),
        ({"ts": sorted(CLOCK[:20] * 2), "IFACE": ["lo", "eth0"] * 20}, "IFACE"),
        ({"ts": sorted(CLOCK[:10] * 4), "CPU": ["all", "0", "1", "2"] * 10}, "CPU"),
        ({"ts": sorted(CLOCK[:20] * 2), "request": [f"r{i}" for i in ROWS]}, None),
        (
            {"ts": sorted(CLOCK[:10] * 4), "host": ["a", "b"] * 20, "gpu": [0, 0, 1, 1] * 10},
            ("host", "gpu"),
        ),
    ],
)
def test_the_key_is_a_source_and_never_an_outcome(columns, key):
    assert inferred({**columns, "a": NOISE, "b": NOISE}).events.key == key


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("date", ["01/02/2024"] * 40, "pass --dates dmy"),
        ("time", [250 * i for i in ROWS], "--time time takes it for seconds"),
        ("born", [f"19{70 + int(30 * x)}-01-01" for x in NOISE], "in no order"),
    ],
)
def test_a_doubtful_time_is_not_used_and_the_cause_is_named(name, cells, note):
    found = inferred({name: cells, "a": NOISE})
    assert found.events.time is None
    assert note in found.notes[0]


def test_counters_and_skewed_features_are_found_and_can_be_declined():
    rng = np.random.default_rng(1)
    incident = rng.normal(50, 2, 600) + 400 * (np.arange(600) > 500)
    columns = {
        "sent": rng.poisson(90, 600).cumsum() % 40_000,
        "disk_percent": np.linspace(10, 20, 600),
        "latency": rng.lognormal(3, 1, 600),
        "mostly_zero": rng.lognormal(3, 1, 600) * (rng.random(600) < 0.8),
        "incident": incident,
        "day_and_night": rng.normal(1, 0.05, 600) * np.where(np.arange(600) % 100 < 60, 20, 80),
        "walk": 100 + rng.normal(size=600).cumsum(),
    }
    columns = {name: cells.tolist() for name, cells in columns.items()}
    found = inferred(columns)
    assert (found.events.rates, found.events.logs) == (("sent",), ("latency",))
    assert "latency (--logs none declines)" in "\n".join(found.describe())
    declined = inferred(columns, rates=(), logs=()).events
    assert (declined.rates, declined.logs) == ((), ())


def test_hosts_of_different_sizes_are_not_skew():
    sizes = np.repeat(2.0 ** np.arange(10), 60)
    noise = np.random.default_rng(2).normal(1, 0.05, 600)
    columns = {"host": [f"h{size}" for size in sizes], "used": (sizes * noise).tolist()}
    assert inferred(columns).events.logs == ()


def test_named_columns_are_taken_as_named():
    sample = {"n": list(ROWS), "Rack": [i % 3 for i in ROWS], "cpu": NOISE}
    assert inferred(sample, features=("N",)).events.features == ("n",)
    assert inferred(sample, key=("rack",)).events.features == ("cpu",)
    with pytest.raises(SettingsError, match="did you mean cpu"):
        inferred(sample, features=("cpuu",))


def test_no_feature_is_an_error_that_says_why():
    with pytest.raises(SettingsError, match=r"os \(text\)"):
        inferred({"os": ["linux"]})


def test_a_column_that_starts_late_is_kept(saved):
    rows = "".join(f"{i},0.5,{'' if i < 3000 else 0.25}\n" for i in range(4000))
    assert read_all(saved(",a,late\n" + rows)).names == ["a", "late"]
