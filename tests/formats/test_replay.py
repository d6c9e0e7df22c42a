"""What `replay` sends must decode, under the same config, to what the file holds."""

import json
from contextlib import ExitStack
from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca.cli.replay.records import records_of
from streampca.errors import ConfigError
from streampca_connectors.files import open_table
from streampca_connectors.formats import METRIC_FORMATS, EventSettings, JoinSettings, decoder_for
from tests.support.metrics import METRICS, fleet, table


def replayed(tmp_path, data, events):
    (path := tmp_path / "export").write_bytes(data)
    format = None if events.format in METRIC_FORMATS else "json"
    with open_table(path, format=format) as file, ExitStack() as stack:
        batches = list(records_of(file, events, None, stack))
    records = [record for values, _ in batches for record in values]
    return decoder_for(events).decode(records), [key for _, keys in batches for key in keys]


@pytest.mark.parametrize(
    ("name", "format"),
    [(name, None) for name in METRICS]
    + [("influx", "telegraf"), ("telegraf", "influx"), ("otlp", "prometheus")],
)
def test_metrics_go_in_time_order_with_their_keys(tmp_path, name, format):
    (events, write), (X, readings) = METRICS[name], fleet(4)
    records = write(sorted(readings, key=lambda r: (r.host, -r.time)))
    data = (
        b"".join(len(r).to_bytes(4) + r for r in records) if name == "otlp" else b"\n".join(records)
    )
    samples, keys = replayed(tmp_path, data, replace(events, format=format or events.format))
    assert_array_equal(table(samples, X.shape), X)
    assert (np.diff(samples.times) >= 0).all()
    hosts = [samples.catalogue.keys[code].encode() for code in samples.codes]
    assert [keys[at] for at in samples.positions] == hosts


def test_a_long_table_becomes_one_metric_in_each_record(tmp_path):
    data = (
        b"ts,host,metric,value\n1700000010,a,cpu,2\n1700000000,a,cpu,1\n1700000005,a,mem.used,3\n"
    )
    join = JoinSettings(name="metric", value="value")
    events = EventSettings(features=("cpu", "mem.used"), key="host", time="ts", join=join)
    samples, keys = replayed(tmp_path, data, events)
    assert (samples.values.tolist(), keys) == ([1, 3, 2], [b"a"] * 3)
    assert np.take(samples.catalogue.columns, samples.codes).tolist() == [0, 1, 0]


def test_rows_keep_their_key_fields_and_text(tmp_path):
    how = {"key": ("dc", "host"), "categories": ("status",), "keep": ("id",)}
    events = EventSettings(features=("ms", "status"), **how)
    batch, keys = replayed(
        tmp_path, b"dc,host,ms,status,id\neu,a,1.5,ok,r1\nus,a,2,bad,r2\n", events
    )
    assert (batch.keys, keys) == (["eu/a", "us/a"], [b"eu/a", b"us/a"])
    assert batch.texts == {"status": ["ok", "bad"], "id": ["r1", "r2"]}


def test_otlp_is_not_made_from_another_format(tmp_path):
    record = json.dumps({"name": "a", "value": "1", "timestamp": 1, "labels": {}}).encode()
    with pytest.raises(ConfigError, match="does not write OTLP"):
        replayed(tmp_path, record, EventSettings(features=("a",), format="otlp"))
