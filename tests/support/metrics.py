"""The same readings in every metric format, as each format's producer lays them out."""

import json
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from streampca_connectors.formats import EventSettings, JoinSettings

START, STEP = 1_700_000_000, 10
# A host's measurements: the name, the tags and the fields of each.
MEASUREMENTS = (
    ("cpu", {"cpu": "cpu-total"}, ("usage_user", "usage_system", "usage_iowait", "usage_idle")),
    ("mem", {}, ("used_percent", "cached", "free")),
    ("disk", {"path": "/"}, ("used_percent", "inodes_free")),
    ("disk", {"path": "/var log"}, ("used_percent", "inodes_free")),
)
FEATURES = tuple(
    f"{name}.{field}" + (f'{{path="{tags["path"]}"}}' if "path" in tags else "")
    for name, tags, fields in MEASUREMENTS
    for field in fields
)


class Reading(NamedTuple):
    time: int
    host: str
    name: str
    tags: dict
    fields: dict


def fleet(steps, hosts=2):
    """Values by step, host and feature, and the same as readings."""
    X = np.random.default_rng(0).normal(50, 10, (steps, hosts, len(FEATURES))).round(6)
    readings = []
    for step, host in np.ndindex(steps, hosts):
        row = iter(X[step, host].tolist())
        for name, tags, fields in MEASUREMENTS:
            values = {field: next(row) for field in fields}
            readings.append(Reading(START + STEP * step, f"web-{host}", name, tags, values))
    return X, readings


def table(samples, shape):
    """Decoded samples, in the layout of `fleet`."""
    X = np.full(shape, np.nan)
    hosts = [int(key.removeprefix("web-")) for key in samples.catalogue.keys]
    steps = ((samples.times - START) / STEP).astype(int)
    columns = np.take(samples.catalogue.columns, samples.codes)
    X[steps, np.take(hosts, samples.codes), columns] = samples.values
    return X


def _json(value):
    return json.dumps(value, separators=(",", ":")).encode()


def _by_host(readings):
    return [list(group) for _, group in groupby(readings, lambda r: (r.time, r.host))]


def _singly(readings):
    return [(r, f"{r.name}.{field}", value) for r in readings for field, value in r.fields.items()]


def influx(readings):
    def pairs(given):
        return ",".join(f"{name}={value}".replace(" ", "\\ ") for name, value in given.items())

    return [
        f"{r.name},{pairs(r.tags | {'host': r.host})} {pairs(r.fields)} {r.time * 10**9}\n".encode()
        for r in readings
    ]


def _telegraf(r):
    tags = r.tags | {"host": r.host}
    return {"fields": r.fields, "name": r.name, "tags": tags, "timestamp": r.time}


def telegraf(readings):
    return [_json(_telegraf(r)) + b"\n" for r in readings]


def _labels(r, name):
    return {"__name__": name, **r.tags, "host": r.host, "job": "node"}


def _stamp(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def adapter(readings):
    return [
        _json(
            {"labels": _labels(r, name), "name": name, "timestamp": _stamp(r.time), "value": f"{x}"}
        )
        for r, name, x in _singly(readings)
    ]


def query_range(readings):
    series = {}
    for r, name, x in _singly(readings):
        series.setdefault(_json(_labels(r, name)), []).append([r.time, f"{x}"])
    result = [{"metric": json.loads(labels), "values": pairs} for labels, pairs in series.items()]
    return [_json({"status": "success", "data": {"resultType": "matrix", "result": result}})]


def attributes(given):
    return [{"key": key, "value": {"string_value": value}} for key, value in given.items()]


def otlp_message(metrics, host="a"):
    resource = {"attributes": attributes({"host": host})}
    scopes = [{"scope": {"name": "hostmetrics"}, "metrics": metrics}]
    return MetricsData(resource_metrics=[{"resource": resource, "scope_metrics": scopes}])


def otlp_json(message):
    return MessageToJson(message, indent=None, use_integers_for_enums=True).encode()


def _otlp(readings):
    for group in _by_host(readings):
        points = {}
        for r, name, x in _singly(group):
            point = {"attributes": attributes(r.tags), "time_unix_nano": r.time * 10**9}
            points.setdefault(name, []).append(point | {"as_double": x})
        metrics = [{"name": name, "gauge": {"data_points": its}} for name, its in points.items()]
        yield otlp_message(metrics, group[0].host)


def _long(readings):
    return [
        _json({"ts": r.time * 1000, "host": r.host, "metric": name, "value": x, **r.tags})
        for r, name, x in _singly(readings)
    ]


def _settings(format, **others):
    return EventSettings(**{"features": FEATURES, "key": "host", "format": format} | others)


# name -> the settings, and a function from readings to records
METRICS = {
    "influx": (_settings("influx"), influx),
    "influx-batched": (_settings("influx"), lambda rs: [b"".join(influx(g)) for g in _by_host(rs)]),
    "telegraf": (_settings("telegraf"), telegraf),
    "telegraf-batched": (
        _settings("telegraf"),
        lambda rs: [_json({"metrics": list(map(_telegraf, g))}) for g in _by_host(rs)],
    ),
    "adapter": (_settings("prometheus"), adapter),
    "query-range": (_settings("prometheus"), query_range),
    "otlp": (_settings("otlp"), lambda rs: [each.SerializeToString() for each in _otlp(rs)]),
    "otlp-json": (_settings("otlp"), lambda rs: list(map(otlp_json, _otlp(rs)))),
    "json-metric": (
        _settings("json", time="ts", join=JoinSettings(name="metric", value="value")),
        _long,
    ),
    "json-measurement": (
        _settings(
            "json",
            key="tags.host",
            time="timestamp",
            join=JoinSettings(name="name", value="fields"),
        ),
        telegraf,
    ),
}
