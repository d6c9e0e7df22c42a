"""Tables with one metric in a row become one row for each key and step."""

import json
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca.cli.reading import open_input
from streampca.errors import ConfigError
from streampca.pipeline import joined
from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files import Conventions, source, spool
from streampca_connectors.formats import EventSettings, JoinSettings, Series
from streampca_connectors.inference import Overrides
from streampca_connectors.inference.features import choose_features
from tests.files import exports
from tests.support.tables import read_all

START = 1_700_000_040
X = np.random.default_rng(0).normal(50, 10, (30, 2, 2)).round(3)  # steps, hosts, metrics


def long_table(header, row):
    """Series after series. `row` is a format of t, host, metric and x."""
    rows = [
        row.format(t=START + 60 * step, host=host, metric="ab"[metric], x=X[step, host, metric])
        for metric, host, step in np.ndindex(X.shape[::-1])
    ]
    return exports.text(header, *rows)


def found_in(path, **asked):
    return read_all(path, asked=Overrides(**asked))


@pytest.mark.parametrize(
    ("header", "row", "key"),
    [
        ("time,host,metric,value", "{t},h{host},{metric},{x}", "host"),
        ("ts,rack,what,val", "{t},h{host},{metric},{x}", "rack"),
        ("ts,device_id,sensor,reading,unit", "{t},{host},{metric},{x},V", "device_id"),
    ],
)
def test_series_longer_than_a_block_are_sorted_on_disk(saved, header, row, key):
    sizes = patch.multiple(spool, SLICE=16, _STRIDE=4)
    with sizes, patch.object(source, "BLOCK", 100 if "metric," in header else 1 << 16):
        found = found_in(
            saved(long_table(header, row)), **({"metric": ("what",)} if key == "rack" else {})
        )
    assert (found.names, found.events.key, found.events.join.every) == (["a", "b"], key, "1m")
    order = np.lexsort((found.keys, found.times))
    assert_array_equal(np.array(found.values)[order], X.reshape(-1, 2))


def test_rows_of_units_and_totals_do_not_hide_the_shape(saved):
    header, rows = long_table("time,host,metric,value", "{t},h{host},{metric},{x}").split("\n", 1)
    found = found_in(saved(f"{header}\ns,,,V\n{rows}Total,,,6000\n"))
    assert (found.names, found.events.key) == (["a", "b"], "host")


def test_a_named_key_does_not_hide_the_shape(saved):
    path = saved(long_table("time,rack,what,value", "{t},h{host},{metric},{x}"))
    assert found_in(path, key=("rack",)).names == ["a", "b"]


def test_a_title_with_as_many_parts_as_the_header_is_no_header(saved):
    lines = [
        "Linux 6.8 (a) \t2024-03-13 \t_x86_64_",
        "",
        "20:00:00   CPU   %user",
        "20:01:00   all   1.50",
    ]
    found = found_in(saved(exports.text(*lines)))
    assert (found.names, found.times) == (["%user"], [exports.START + 60])


def test_a_label_keeps_series_apart_and_a_bare_name_is_a_stated_sum(saved):
    path = saved(long_table("time,host,name,path,value", "{t},h{host},used,/{metric},{x}"))
    assert found_in(path).names == ['used{path="/a"}', 'used{path="/b"}']
    summed = found_in(path, features=("used",), where={"host": "h0"})
    assert_array_equal(summed.values, X[:, 0].sum(axis=1, keepdims=True))
    assert "Sums of several series: used" in summed.said


def test_measurements_with_several_fields(saved):
    path = saved(long_table("time,host,measurement,min,max", "{t},h{host},{metric},{x},1{x}"))
    assert found_in(path).names == ["a.min", "a.max", "b.min", "b.max"]


def test_one_metric_of_several_hosts_is_keyed_and_for_fit_is_a_feature_each(saved):
    path = saved(long_table("time,instance,metric,value", "{t},h{host}{metric},load,{x}"))
    assert (found_in(path).names, found_in(path).events.key) == (["load"], "instance")
    assert len(found_in(path, pooled=True).names) == 4


def test_the_join_can_be_declined(saved):
    path = saved(long_table("time,host,metric,value", "{t},h{host},{metric},{x}"))
    for asked in ({"metric": ()}, {"every": ""}, {"features": ("value",)}):
        found = found_in(path, **asked)
        assert (found.names, len(found.values)) == (["value"], X.size)
    assert len(found_in(path, every="5m").values) < X.size / 5


def test_events_with_a_value_and_an_outcome_are_not_joined_but_the_doubt_is_named(saved):
    rows = (f"{START + i},{('ok', 'slow')[i % 3 == 0]},{x}" for i, x in enumerate(X.flat))
    found = found_in(saved(exports.text("time,status,value", *rows)))
    assert found.events.join is None
    assert "pass --metric status" in found.said


def test_what_cannot_be_joined_says_why(saved):
    with pytest.raises(ConfigError, match="no time to join them by"):
        found_in(saved(long_table("metric,value", "{metric},{x}")))
    with pytest.raises(ConnectorError, match="no timestamp"):
        found_in(saved("cpu,host=a used=1\ncpu,host=a used=2\n"))
    with pytest.raises(SettingsError, match=r"did you mean app\.cpu"):
        found_in(saved(exports.line_protocol()), features=("app.cpus",))


def test_a_bad_sample_costs_that_sample(saved):
    table = long_table("time,host,metric,value", "{t},h{host},{metric},{x}")
    with open_input(
        saved(f"{table}soon,h0,a,1\n{START},h0,a,oops\n"), Conventions(), Overrides()
    ) as file:
        assert sum(map(len, file.read())) == X.size
        assert file.notes() == ["Rejected 2 rows."]


def test_a_config_reads_a_long_file_as_it_would_its_topic(saved):
    path = saved(long_table("time,host,metric,value", "{t},h{host},{metric},{x}"))
    join = JoinSettings(name="metric", value="value", every="1m")
    events = EventSettings(
        features=("b",), key="host", time="time", where={"host": "h1"}, join=join
    )
    with open_input(path, Conventions(), events) as file:
        batches = list(joined(file.read(), events, file.features))
    assert_array_equal(np.concatenate([batch.values for batch in batches]), X[:, 1, 1:])


def test_another_table_in_the_same_file_stops_the_command(saved):
    other = "03:30:00 AM     DEV       tps     rkB/s     wkB/s\n03:31:00 AM sda 1.0 2.0 3.0\n"
    with pytest.raises(ConnectorError, match="header with other columns"):
        found_in(saved(exports.sar() + other))


def test_a_live_pipe_is_scored_as_it_comes_and_an_export_when_it_ends():
    command = [sys.executable, "-m", "streampca", "score", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(exports.telegraf_json()[:9000].encode())
        child.stdin.flush()
        assert json.loads(child.stdout.readline())["time"] == exports.START
        child.kill()
    script = "from streampca_connectors.files import source; source.BLOCK = 25_000\n"
    script += "from streampca.cli import main; main()"
    command = [sys.executable, "-c", script, "fit", "-", "--json"]
    done = subprocess.run(
        command, input=exports.line_protocol().encode(), capture_output=True, check=True
    )
    np.testing.assert_allclose(json.loads(done.stdout)["mean"], exports.TABLE.mean(axis=0))


def test_a_wide_fleet_keeps_totals_and_adds_up_cores():
    cores = [str(core) for core in range(40)]
    series = [
        *(Series.of("usage", {"host": "a", "cpu": core}) for core in (*cores, "cpu-total")),
        *(Series.of("seconds", {"host": "a", "cpu": c, "mode": m}) for c in cores for m in "us"),
        *(Series.of("latency_bucket", {"host": "a", "le": le}) for le in "123"),
    ]
    features, left_out = choose_features(series, ["host"])
    assert features == ['usage{cpu="cpu-total"}', 'seconds{mode="u"}', 'seconds{mode="s"}']
    assert left_out['usage{cpu="0"}'] == "part of a total"
    assert left_out["latency_bucket"] == "no measurement"
    many = [Series.of("requests", {"path": str(path)}) for path in range(300)]
    features, left_out = choose_features([*many, Series.of("load", {})], [])
    assert (len(features), len(left_out), "load" in features) == (256, 45, True)
