"""Prometheus samples in JSON: prometheus-kafka-adapter's records, and the query API's responses."""

from typing import Any

import msgspec

from streampca_connectors.formats.metrics.collector import Collector
from streampca_connectors.formats.metrics.series import Series, SeriesKind

# Neither shape states a metric's type, so its name must. Many gauges end in `_count`.
_COUNTERS = ("_total", "_sum", "_bucket")
_UNNAMED = "value"  # a query that computes something drops the name

_Cell = float | str | None


class _Result(msgspec.Struct):
    metric: msgspec.Raw
    values: list[tuple[float, _Cell]] = []  # from `query_range`
    value: tuple[float, _Cell] | None = None  # from `query`


class _Data(msgspec.Struct):
    result: list[_Result]


class _Message(msgspec.Struct, gc=False):
    labels: msgspec.Raw = msgspec.Raw(b"{}")
    name: str | None = None
    timestamp: _Cell = None
    value: _Cell = None
    data: _Data | None = None  # in place of the others, in a response
    error: str | None = None


_decode = msgspec.json.Decoder(_Message | list[_Message]).decode
_labels = msgspec.json.Decoder(dict[str, Any]).decode


def read(record: bytes, out: Collector) -> None:
    found: Any = _decode(record)
    for message in found if type(found) is list else (found,):
        if (name := message.name) is None:
            _read_response(message, out)
        elif out.catalogue.wants(name):
            if (code := out.known.get(spelling := (name, bytes(message.labels)))) is None:
                code = out.known[spelling] = _code(name, _labels(message.labels), out)
            out.codes.append(code)
            out.values.append(message.value)
            out.times.append(message.timestamp)


def _read_response(message: _Message, out: Collector) -> None:
    if message.data is None:
        raise ValueError(
            f"the query failed: {message.error}" if message.error else "it has no name"
        )
    for result in message.data.result:
        if (code := out.known.get(spelling := bytes(result.metric))) is None:
            labels = _labels(spelling)
            code = out.known[spelling] = _code(str(labels.get("__name__", _UNNAMED)), labels, out)
        if pairs := [result.value] if result.value else result.values:
            times, values = zip(*pairs, strict=True)
            out.codes += [code] * len(pairs)
            out.values += values
            out.times += times


def _code(name: str, labels: dict[str, Any], out: Collector) -> int:
    labels.pop("__name__", None)
    kind: SeriesKind = "counter" if name.endswith(_COUNTERS) else "untyped"
    return out.code(Series(name, out.labels(labels), kind))


def split_response(document: bytes) -> list[bytes]:
    """A response for each series of this one, since a whole one can be any size."""
    data = msgspec.json.decode(document, type=dict[str, msgspec.Raw])["data"]
    results = msgspec.json.decode(data, type=dict[str, msgspec.Raw])["result"]
    return [
        b'{"data":{"result":[%b]}}' % result
        for result in msgspec.json.decode(results, type=list[msgspec.Raw])
    ]
