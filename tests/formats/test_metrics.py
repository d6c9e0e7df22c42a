"""The metric formats: the samples, series, keys and features that each kind of record gives."""

import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import (
    MAX_RECORD_BYTES,
    EventSettings,
    JoinSettings,
    SampleDecoder,
    Series,
    decoder_for,
    selectors,
    split_records,
)
from streampca_connectors.formats.sniff import sniff
from tests.support.metrics import (
    FEATURES,
    METRICS,
    START,
    fleet,
    otlp_json,
    otlp_message,
    table,
)

NAN = math.nan
STALE = struct.unpack(">d", bytes.fromhex("7ff0000000000002"))[0]


def decode(format, *records, features=(), keys=None, **others):
    records = [json.dumps(r).encode() if isinstance(r, dict | list) else r for r in records]
    decoder = SampleDecoder(EventSettings(features=features, format=format, **others))
    return decoder.decode(records, keys=keys)


def found(samples):
    series = samples.catalogue.series
    return {str(series[c]): x for c, x in zip(samples.codes, samples.values.tolist(), strict=True)}


def reasons(samples):
    return [(reject.position, reject.reason) for reject in samples.rejects]


@pytest.mark.parametrize("name", METRICS)
def test_every_format_gives_the_same_table(name):
    (config, write), (X, readings) = METRICS[name], fleet(5)
    decoder = decoder_for(config)
    for _ in range(2):  # the second time, every series is known
        samples = decoder.decode(write(readings))
        assert (len(samples), samples.rejects, samples.skipped) == (X.size, [], 0)
        assert_array_equal(table(samples, X.shape), X)
    assert len(samples.catalogue) == X[0].size


@pytest.mark.parametrize("name", [name for name in METRICS if not name.startswith("json")])
def test_sniff_finds_the_format_and_a_feature_for_each_series(name):
    config, write = METRICS[name]
    records = write(fleet(3)[1]) * 3
    sniffed = sniff([None, b"\xff\x00 junk", *records])
    assert sniffed.format == config.format
    assert set(selectors(sniffed.samples.catalogue.series, ["host"])) == set(FEATURES)


def test_wide_events_with_the_words_of_a_metric_format_are_still_events():
    event = {"timestamp": 1, "value": 2, "labels": ["a"], "fields": 3, "tags": "x"}
    assert sniff([json.dumps(event).encode()] * 3).format == "json"


@pytest.mark.parametrize(
    "name", ["influx", "telegraf", "adapter", "query-range", "otlp", "otlp-json"]
)
def test_a_file_splits_into_records(name):
    (config, write), (X, readings) = METRICS[name], fleet(3)
    records = write(readings)
    if name == "otlp":
        files = [b"".join(len(r).to_bytes(4) + r for r in records), b"".join(records)]
    else:
        files = [b"\r\n".join(records)]
    if name in ("telegraf", "adapter", "query-range"):
        parsed = list(map(json.loads, records))
        files.append(json.dumps(parsed if parsed[1:] else parsed[0], indent=2).encode())
    for data in files:
        samples = decoder_for(config).decode(split_records(data, config.format))
        assert_array_equal(table(samples, X.shape), X)


def test_line_protocol():
    record = (
        b"# a comment\n"
        rb'my\ disk,a\,b=c\=d,path=C:\x i=-3i,u=4u,f=1e3,t=T,no=false,s="a, b=\"1\"'
        b'\nc",last=5 1700000000\r\n\nm x=1'
    )
    samples = decode("influx", record)
    labels = r'{"a,b"="c=d",path="C:\\x"}'
    fields = {"i": -3, "u": 4, "f": 1000, "t": 1, "no": 0, "last": 5}
    assert found(samples) == {f"my disk.{f}{labels}": x for f, x in fields.items()} | {"m.x": 1}
    assert samples.values.tolist() == [*fields.values(), 1]
    assert_array_equal(samples.times, [START] * 6 + [NAN])
    assert samples.rejects == []


def test_text_that_is_not_utf8_costs_nothing():
    assert found(decode("influx", b'm,t=\xe9 s="\xff",x=1')) == {r'm.x{t="\\xe9"}': 1}


def test_a_bad_line_or_value_costs_only_itself():
    records = b"m a=1 1\nm a= 1\nm a=2 2", b'm a="x",b=3 3', b"m a=4 -5", b"n a=1", None, b"m a=5"
    samples = decode("influx", *records, b" " * (MAX_RECORD_BYTES + 1), features=("m.a", "m.b"))
    assert (samples.values.tolist(), samples.positions.tolist()) == ([1, 2, 3, 5], [0, 0, 1, 5])
    assert reasons(samples) == [
        (0, "malformed"),
        (1, "not_a_number"),
        (2, "bad_time"),
        (6, "too_large"),
    ]
    assert "m a= 1" in samples.rejects[0].detail
    assert samples.skipped == 2


def test_values_that_are_not_finite_are_missing_and_their_samples_kept():
    def gauge(**point):
        return {"name": "m.a", "gauge": {"data_points": [{"time_unix_nano": 10**9, **point}]}}

    points = [gauge(as_double=x) for x in (NAN, STALE, math.inf, -1e200)]
    message = otlp_message([*points, gauge(as_double=1, flags=1), gauge()])
    for format, records in [
        ("influx", [b"m,t=nan a=%b 1" % x for x in (b"NaN", b"+Inf", b"-inf", b"1e200")]),
        ("telegraf", [b'{"name": "m", "fields": {"a": %b}}' % x for x in (b"NaN", b"null")]),
        ("prometheus", [{"name": "m.a", "value": x} for x in ("NaN", "+Inf", "-Inf", None)]),
        ("otlp", [message.SerializeToString(), otlp_json(message)]),
    ]:
        samples = decode(format, *records, features=("m.a",))
        assert (set(samples.positions), samples.rejects) == (set(range(len(records))), [])
        assert np.isnan(samples.values + 1).all()


def test_series_become_features_by_their_most_specific_selector():
    lines = [b"disk,host=a,path=%b free=1" % path for path in (b"/", b"/var", b"/tmp")]
    features = ("disk.free", 'disk.free{path="/"}', "mem.free")
    catalogue = decode("influx", *lines, b"mem,host=a free=1", features=features).catalogue
    assert catalogue.columns == [1, 0, 0, 2]
    assert len({series.id for series in catalogue.series}) == 4


def test_selectors_prefer_labels_that_the_keys_share():
    disks = [
        Series.of("free", {"host": host, "device": f"{host}{n}", "path": path, "mode": "rw"})
        for host in "ab"
        for n, path in enumerate(("/", "/var"))
    ]
    cores = [Series.of("cpu", {"host": "a"}), Series.of("cpu", {"host": "a", "core": "0"})]
    chosen = selectors(disks + cores, ["host"])
    assert list(chosen) == ['free{path="/"}', 'free{path="/var"}', 'cpu{core=""}', 'cpu{core="0"}']


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(min_size=1), st.dictionaries(st.text(), st.text(min_size=1), max_size=3))
def test_any_series_can_be_written_as_a_selector(name, labels):
    series = Series.of(name, labels)
    assert Series.parse(str(series)) == series


def test_keys_and_where_name_labels():
    lines = rb"m,dc=eu,host=\ a\ ,env=prod x=1", b"m,dc=eu,env=prod x=2", b"m,env=test x=3"
    how = {"features": ("m.x",), "where": {"tags.env": "prod"}}
    samples = decode("influx", *lines, key=("dc", "host"), **how)
    assert (samples.catalogue.keys, reasons(samples)) == (["eu/a"], [(1, "bad_key")])
    assert samples.skipped == 1

    samples = decode("influx", *[lines[0]] * 3, keys=[b"p", None, b"q "], key=("dc", "@key"), **how)
    assert [samples.catalogue.keys[code] for code in samples.codes] == ["eu/p", "eu/q"]
    assert reasons(samples) == [(1, "bad_key")]


def test_text_comes_from_fields_and_labels():
    lines = b'http,status=200 ms=1,request="r1"', b"http ms=2"
    how = {"categories": ("status",), "keep": ("http.request",)}
    samples = decode("influx", *lines, features=("http.ms", "status"), **how)
    assert samples.texts == {"status": ["200", None], "http.request": ["r1", None]}


@pytest.mark.parametrize(("rates", "expected"), [(None, [1, 0]), ((), [0, 0]), (("b",), [0, 1])])
def test_counters_are_rates_unless_the_config_lists_its_own(rates, expected):
    records = [{"name": name, "value": "1"} for name in ("a_total", "b")]
    samples = decode("prometheus", *records, features=("a_total", "b"), rates=rates)
    assert samples.catalogue.rates == expected


def test_prometheus_responses():
    result = [{"metric": {"job": "x"}, "value": [START + 0.5, "2"]}]
    instant = {"status": "success", "data": {"resultType": "vector", "result": result}}
    samples = decode("prometheus", instant, {"status": "error", "error": "query timed out"})
    assert (found(samples), samples.times.tolist()) == ({'value{job="x"}': 2}, [START + 0.5])
    assert "query timed out" in samples.rejects[0].detail


@pytest.mark.parametrize("encode", [lambda message: message.SerializeToString(), otlp_json])
def test_otlp_kinds(encode):
    def metric(name, shape, point, **data):
        clock = {"start_time_unix_nano": (START - 20) * 10**9, "time_unix_nano": START * 10**9}
        return {"name": name, shape: {"data_points": [clock | point], **data}}

    delta, cumulative = {"aggregation_temporality": 1}, {"aggregation_temporality": 2}
    core = {"attributes": [{"key": "core", "value": {"int_value": 0}}]}
    message = otlp_message(
        [
            metric("zero", "gauge", {"as_int": 0, **core}),
            metric("sent", "sum", {"as_int": 2**53}, is_monotonic=True, **cumulative),
            metric("open", "sum", {"as_int": -4}, **cumulative),
            metric("hits", "sum", {"as_int": 100}, is_monotonic=True, **delta),
            metric("h", "histogram", {"count": 4, "sum": 10}, **cumulative),
            metric("d", "exponential_histogram", {"count": 4, "sum": 10}, **delta),
            metric("idle", "histogram", {"count": 0, "sum": 0}, **delta),
            metric("s", "summary", {"count": 2, "sum": 0}),
        ]
    )
    samples = decode("otlp", encode(message))
    expected = [
        ("zero", "gauge", 0, NAN),
        ("sent", "counter", 2**53, NAN),
        ("open", "gauge", -4, NAN),
        ("hits", "delta", 5, NAN),
        ("h.count", "counter", 4, NAN),
        ("h.mean", "mean", 10, 4),
        ("d.count", "delta", 0.2, NAN),
        ("d.mean", "gauge", 2.5, NAN),
        ("idle.count", "delta", 0, NAN),
        ("idle.mean", "gauge", NAN, NAN),
        ("s.count", "counter", 2, NAN),
        ("s.mean", "mean", 0, 2),
    ]
    series = samples.catalogue.series
    assert [(each.name, each.kind) for each in series] == [row[:2] for row in expected]
    assert_array_equal(np.c_[samples.values, samples.counts], [row[2:] for row in expected])
    assert dict(series[0].labels) == {"core": "0", "host": "a", "otel.scope.name": "hostmetrics"}
    assert set(samples.times) == {START}

    both = ("sent", "hits")
    assert decode("otlp", encode(message), features=both, rates=both).catalogue.rates == [1, 0]


def test_other_records_by_their_own_fields():
    def generic(*records, features=(), **join):
        return decode("json", *records, features=features, time="t", join=JoinSettings(**join))

    event = {"t": 1, "group": "db", "id": 7, "v": 2, "io": {"read": 3}, "note": "x"}
    assert found(generic(event, name=("group", "id"), value="v")) == {"db.7": 2}
    assert found(generic(event, name="group", labels=("id",))) == {
        'db.v{id="7"}': 2,
        'db.io.read{id="7"}': 3,
    }
    spelled = [{"t": "1", "id": "a", "v": v} for v in ("off", "53")]
    assert found(generic(*spelled, name="id", value="v")) == {"a": 53}
    parts = [{"t": 1, "cpu": 1}, {"t": 2, "load": [4, 5], "other": 0}]
    assert found(generic(parts, features=("cpu", "load[1]"))) == {"cpu": 1, "load[1]": 5}

    bad = {"t": 1, "v": 1}, {"t": 1, "group": "db"}, {"group": "db", "v": 1}, b"7"
    samples = generic(*bad, name="group", value="v")
    assert [r.reason for r in samples.rejects] == [
        "malformed",
        "no_features",
        "bad_time",
        "malformed",
    ]


def test_where_skips_records_of_another_kind():
    records = {"kind": "log", "text": "x"}, {"kind": "metric", "name": "a", "value": 1}
    how = {"where": {"kind": "metric"}, "join": JoinSettings(name="name", value="value")}
    samples = decode("json", *records, features=("a",), **how)
    assert (samples.values.tolist(), samples.rejects, samples.skipped) == ([1], [], 1)


def test_the_catalogue_starts_again_when_it_is_full(monkeypatch):
    monkeypatch.setattr("streampca_connectors.formats.metrics.decoder.MAX_CATALOGUE_BYTES", 20_000)
    decoder = decoder_for(EventSettings(features=("m.x",), format="influx", key="host"))
    seen = []
    for n in range(300):
        samples = decoder.decode([b"m,host=a x=1", b"m,host=b,pod=%d x=1" % n])
        assert [samples.catalogue.keys[code] for code in samples.codes] == ["a", "b"]
        seen.append((len(samples.catalogue), samples.catalogue.series[samples.codes[0]].id))
    assert max(size for size, _ in seen) < 100
    assert len({series_id for _, series_id in seen}) == 1


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"features": ()}, "is empty"),
        ({"features": ('a{b=~"c"}',)}, "must look like"),
        ({"features": ("a{b=c}", 'a{b="c"}')}, "twice"),
        ({"rates": ("cpu.idle",)}, "events.rates names 'cpu.idle', which is not in features"),
        ({"format": "json", "join": JoinSettings(value="v")}, "needs events.join.name"),
        ({"format": "float32", "join": JoinSettings()}, "already a whole row"),
    ],
)
def test_bad_settings(how, message):
    with pytest.raises(SettingsError, match=message):
        decoder_for(EventSettings(**{"features": FEATURES, "format": "influx"} | how))


def test_take_selects_from_every_column():
    samples = decode("influx", b"m,t=a x=1 1", b"m,t=b x=2 2", b"m x=3 3", keep=("t",))
    some = samples.take(samples.values != 2)
    columns = np.array([some.values, some.times, some.positions + 1, some.codes + 1])
    assert (columns.tolist(), some.texts) == ([[1, 3]] * 4, {"t": ["a", None]})
