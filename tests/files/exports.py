"""One table of three metrics, laid out as monitoring tools export it."""

import io
import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

ROWS, ODD, STEP = 450, 400, 60
NAMES = ("cpu", "memory", "latency")
START = 1_710_360_000  # 2024-03-13 20:00 UTC, so that the rows pass midnight
TIMES = START + STEP * np.arange(ROWS)

_rng = np.random.default_rng(7)
_load = _rng.uniform(0, 1, (ROWS, 1))
_load[ODD] = 0.15
TABLE = ([10, 500, 40] + _load * [70, 900, 1400] * _rng.normal(1, 0.02, (ROWS, 3))).round()
TABLE[ODD, 1] += 600  # within its range, and out of line with the others

WIDE = list(zip(TIMES.tolist(), *TABLE.astype(int).T.tolist(), strict=True))
BY_TIME = [(t, name, x) for t, *row in WIDE for name, x in zip(NAMES, row, strict=True)]
BY_SERIES = sorted(BY_TIME, key=lambda sample: NAMES.index(sample[1]))
SERIES = {name: [(t, x) for t, n, x in BY_TIME if n == name] for name in NAMES}


def at(time, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


def text(*lines):
    return "".join(f"{line}\n" for line in lines)


def json_lines(events):
    return text(*map(json.dumps, events))


def _scaled(number, size, small, large):
    return f"{number}{small}" if number < size else f"{number / size:.4f}{large}"


def dstat():
    return text(
        '"Dstat 0.8.0 CSV output"',
        f'"Cmdline:","dstat -tl 60",,,,"Date:","{at(START, "%d %b %Y %H:%M:%S CET")}"',
        '"system","load avg",,',
        '"time","1m","5m","15m"',
        *(f"{at(t, '%d-%m %H:%M:%S')},{a},{b},{c}" for t, a, b, c in WIDE),
    )


def nvidia_smi():
    return text(
        "timestamp, name, index, utilization.gpu [%], memory.used [MiB], power.draw [W], fan [%]",
        *(
            f"{at(t, '%Y/%m/%d %H:%M:%S.000')}, Tesla T4, {gpu}, {a} %, {b} MiB, {c} W, [N/A]"
            for t, a, b, c in WIDE
            for gpu in (0, 1)
        ),
    )


def grafana():
    return text(
        "sep=,",
        '"Time","Requests","Memory","Latency"',
        *(
            f"{at(t, '%Y-%m-%d %H:%M:%S')},{_scaled(20 * a, 1000, ' req/s', 'K req/s')},"
            f"{_scaled(b, 1024, ' MiB', ' GiB')},{_scaled(c, 1000, ' ms', ' s')}"
            for t, a, b, c in WIDE
        ),
    )


def sadf():
    return text(
        "# hostname;interval;timestamp;%user;kbmemused;await",
        *(f"web-1;60;{at(t, '%Y-%m-%d %H:%M:%S UTC')};{a},00;{b};{c},00" for t, a, b, c in WIDE),
    )


def sar():
    lines = ["Linux 6.8.0 (web-1) \t03/13/2024 \t_x86_64_\t(4 CPU)"]
    for row, (t, a, b, c) in enumerate(WIDE):
        if row % 100 == 0:
            lines += ["", f"{at(t - 60, '%I:%M:%S %p')}     CPU     %user kbmemused     await"]
        lines.append(f"{at(t, '%I:%M:%S %p')}     all{a:>10.2f}{b:>10}{c:>10.2f}")
    return text(*lines, "Average:        all     45.00       950    700.00")


def vmstat():
    lines = []
    for row, (t, a, b, c) in enumerate(WIDE):
        if row % 40 == 0:
            lines += [
                "procs --memory- -io- -----timestamp-----",
                " r    free   bi" + " " * 17 + "UTC",
            ]
        lines.append(f"{a:>2} {b:>7} {c:>4} {at(t, '%Y-%m-%d %H:%M:%S')}")
    return text(*lines)


def perfmon():
    counters = "".join(rf',"\\WEB-1\Process(_Total)\% {name}"' for name in NAMES)
    return text(
        f'"(PDH-CSV 4.0) (Pacific Daylight Time)(420)"{counters}',
        *(
            f'"{at(t - 420 * 60, "%m/%d/%Y %H:%M:%S.000")}","{a}","{b}","{c}"'
            for t, a, b, c in WIDE
        ),
    )


def logger():
    return text(
        "Date\tTime\tcpu\tmemory\tlatency",
        *(f"{at(t, '%d.%m.%Y')}\t{at(t, '%H:%M:%S')}\t{a}\t{b}\t{c}" for t, a, b, c in WIDE),
    )


def docker_stats():
    return json_lines(
        {
            "time": at(t, "%a %b %d %H:%M:%S UTC %Y"),
            "Name": "api",
            "CPUPerc": f"{a}.00%",
            "NetIO": f"{_scaled(b, 1000, 'kB', 'MB')} / {_scaled(c, 1000, 'B', 'kB')}",
        }
        for t, a, b, c in WIDE
    )


def long_csv():
    rows = (f"{at(t)},web-1,{name},{x},{('good', 'fair')[t % 7 == 0]}" for t, name, x in BY_SERIES)
    return text("time,host,metric,value,quality", *rows)


def historian():
    return text("Stamp;Tag;Value", *(f"{at(t)};{name};{x}" for t, name, x in BY_SERIES))


def datadog_csv():
    rows = (f"avg:{name}{{*}} by {{host}},host:web-1,{at(t)},{x}" for t, name, x in BY_SERIES)
    return text("query,group,time,value", *rows)


def graphite_plaintext():
    return text(*(f"servers.web-1.{name} {x} {t}" for t, name, x in BY_TIME))


def influx_annotated():
    lines = []
    for name, kind, tag in (
        ("cpu", "long", ""),
        ("memory", "long", ""),
        ("latency", "double", ",a"),
    ):
        lines += [
            f"#datatype,string,long,dateTime:RFC3339,{kind},string,string,string"
            + (tag and ",string"),
            "#default,_result,,,,,," + tag[:1],
            f",result,table,_time,_value,_field,_measurement,host{tag}",
            *(f",,0,{at(t)},{x},{name},app,web-1{tag}" for t, x in SERIES[name]),
            "",
        ]
    return text(*lines).replace("\n", "\r\n")


def influx_pivoted():
    return text(
        ",result,table,_start,_time,_measurement,host,cpu,memory,latency",
        *(f",_result,0,{at(START)},{at(t)},app,web-1,{a},{b},{c}" for t, a, b, c in WIDE),
    )


def line_protocol():
    return text("# DML", *(f"app,host=web-1 {name}={x}i {t}000000000" for t, name, x in BY_SERIES))


def telegraf_json():
    return json_lines(
        {"fields": {"used": x}, "name": name, "tags": {"host": "web-1"}, "timestamp": t}
        for t, name, x in BY_TIME
    )


def prometheus_adapter():
    return json_lines(
        {"timestamp": at(t), "value": str(x), "name": n, "labels": {"__name__": n, "job": "app"}}
        for t, n, x in BY_TIME
    )


def _matrix(label):
    result = [
        {"metric": {label: name}, "values": [[t, str(x)] for t, x in points]}
        for name, points in SERIES.items()
    ]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


def query_range():
    return json.dumps(_matrix("__name__"))


def query_range_indented():
    return json.dumps(_matrix("mode"), indent=2)


def openmetrics():
    lines = [
        line
        for name, points in SERIES.items()
        for line in (
            f"# TYPE {name} gauge",
            *(f'{name}{{instance="a"}} {x} {t}' for t, x in points),
        )
    ]
    return text(*lines, "# EOF")


def _otlp():
    resource = {"attributes": [{"key": "host.name", "value": {"stringValue": "web-1"}}]}
    for t, *row in WIDE:
        metrics = [
            {"name": name, "gauge": {"dataPoints": [{"timeUnixNano": f"{t}000000000", "asInt": x}]}}
            for name, x in zip(NAMES, map(str, row), strict=True)
        ]
        yield {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]}


def otlp_json():
    return json_lines(_otlp())


def otlp_protobuf():
    requests = [ParseDict(request, MetricsData()).SerializeToString() for request in _otlp()]
    return b"".join(len(request).to_bytes(4) + request for request in requests)


def victoria_metrics():
    return json_lines(
        {
            "metric": {"__name__": name, "instance": "web-1"},
            "values": [x for _, x in points],
            "timestamps": [1000 * t for t, _ in points],
        }
        for name, points in SERIES.items()
    )


def cloudwatch():
    results = [
        {
            "Id": f"m{place}",
            "Label": name,
            "Timestamps": [at(t, "%Y-%m-%dT%H:%M:%S+00:00") for t, _ in points[::-1]],
            "Values": [x for _, x in points[::-1]],
            "StatusCode": "Complete",
        }
        for place, (name, points) in enumerate(SERIES.items())
    ]
    return json.dumps({"MetricDataResults": results, "Messages": []}, indent=4)


def datadog():
    series = [
        {"metric": name, "scope": "host:web-1", "interval": 60, "unit": [{"name": "x"}, None]}
        | {"pointlist": [[1000.0 * t, x] for t, x in points]}
        for name, points in SERIES.items()
    ]
    return json.dumps({"status": "ok", "from_date": 1000 * START, "series": series})


def graphite_json():
    return json.dumps(
        [{"target": n, "datapoints": [[x, t] for t, x in points]} for n, points in SERIES.items()]
    )


def zabbix():
    return json_lines(
        {"host": {"host": "web-1", "name": "Web 1"}, "groups": ["Linux"], "name": name}
        | {"itemid": 100 + NAMES.index(name), "clock": t, "ns": 7919 * x, "value": x, "type": 3}
        for t, name, x in BY_TIME
    )


def zabbix_api():
    history = [
        {
            "itemid": f"2300{NAMES.index(name)}",
            "clock": str(t),
            "value": str(x),
            "ns": str(7919 * x),
        }
        for t, name, x in BY_SERIES
    ]
    return json.dumps({"jsonrpc": "2.0", "result": history, "id": 1}) + "\n"


def collectd():
    return json_lines(
        [
            {"values": [x], "dsnames": ["value"], "time": t, "interval": 60.0, "host": "web-1"}
            | {"plugin": name, "plugin_instance": "", "type": "gauge", "type_instance": name[3:]}
        ]
        for t, name, x in BY_TIME
    )


def influx_query():
    series = {"name": "app", "columns": ["time", *NAMES], "values": [[at(t), *x] for t, *x in WIDE]}
    return json.dumps({"results": [{"statement_id": 0, "series": [series]}]})


def json_array():
    return json.dumps([dict(zip(("ts", *NAMES), row, strict=True)) for row in WIDE], indent=1)


def pandas_json():
    return json.dumps({name: {1000 * t: x for t, x in points} for name, points in SERIES.items()})


def unnamed_long():
    return text("when,kpi,amount", *(f"{t},{name},{x}" for t, name, x in BY_TIME))


def long_parquet():
    frame = pl.DataFrame(BY_SERIES, ["ts", "variable", "value"], orient="row")
    frame.with_columns(pl.from_epoch("ts")).write_parquet(data := io.BytesIO())
    return data.getvalue()


EXPORTS = (
    *(dstat, nvidia_smi, grafana, sadf, sar, vmstat, perfmon, logger, docker_stats, json_array),
    *(long_csv, long_parquet, historian, datadog_csv, graphite_plaintext, zabbix, zabbix_api),
    *(influx_annotated, influx_pivoted, influx_query, line_protocol, telegraf_json),
    *(prometheus_adapter, query_range, query_range_indented, openmetrics, victoria_metrics),
    *(otlp_json, otlp_protobuf, cloudwatch, datadog, graphite_json, collectd),
    *(pandas_json, unnamed_long),
)
