"""OpenTelemetry's metrics: gauges, sums, and the count and mean of each kind of histogram."""

import math
from collections.abc import Hashable
from typing import Any

from streampca_connectors.formats.metrics.collector import Collector
from streampca_connectors.formats.metrics.otlp_messages import JSON, Encoding, protobuf
from streampca_connectors.formats.metrics.series import Labels, Series, SeriesKind

_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
_NO_RECORDED_VALUE = 1  # a flag on a point, which is how a Prometheus stale marker travels
_SCOPE_LABEL = "otel.scope.name"


def read(record: bytes, out: Collector) -> None:
    # In Protobuf "{" would open field 15, which the message does not have.
    encoding = JSON if record.startswith(b"{") else protobuf()
    resources = encoding.parse(record).resource_metrics
    if not resources and encoding is not JSON:  # much that is not Protobuf parses as unknown fields
        raise ValueError("it has no metrics")
    for resource in resources:
        attributes = encoding.spelling(resource.resource.attributes)
        for scope in resource.scope_metrics:
            if (source := out.known.get(spelling := (attributes, scope.scope.name))) is None:
                labels = {_SCOPE_LABEL: scope.scope.name, **encoding.attributes(attributes)}
                source = out.known[spelling] = _Source(out, encoding, out.labels(labels))
            source.read(scope.metrics[:])


class _Source(dict[tuple[str, SeriesKind, Hashable], int]):
    """One scope of one resource, with the code of each name, kind and spelling of attributes."""

    __slots__ = ("_encoding", "_labels", "_out")

    def __init__(self, out: Collector, encoding: Encoding, labels: Labels) -> None:
        self._out, self._encoding, self._labels = out, encoding, labels

    def __missing__(self, spelling: tuple[str, SeriesKind, Hashable]) -> int:
        name, kind, attributes = spelling
        labels = self._out.labels(dict(self._labels) | self._encoding.attributes(attributes))
        code = self[spelling] = self._out.code(Series(name, labels, kind))
        return code

    def read(self, metrics: Any) -> None:
        """Lists are sliced, since that is several times quicker than iterating over Protobuf's."""
        out, spelling = self._out, self._encoding.spelling
        wants, codes, values, times = out.catalogue.wants, out.codes, out.values, out.times
        for metric in metrics:
            name, shape = metric.name, metric.WhichOneof("data")
            if shape not in ("gauge", "sum"):
                if shape and (wants(f"{name}.count") or wants(f"{name}.mean")):
                    self._histograms(name, shape, getattr(metric, shape))
            elif wants(name):
                data = getattr(metric, shape)
                kind = "gauge" if shape == "gauge" else _kind_of_sum(data)
                for point in data.data_points[:]:
                    value = point.as_double or point.as_int or _zero(point)
                    if point.flags & _NO_RECORDED_VALUE:
                        value = math.nan
                    elif kind == "delta":
                        value /= _interval(point)
                    codes.append(self[name, kind, spelling(point.attributes)])
                    values.append(value)
                    times.append(point.time_unix_nano or None)

    def _histograms(self, name: str, shape: str, data: Any) -> None:
        out, is_summary = self._out, shape == "summary"
        is_delta = not is_summary and data.aggregation_temporality in _DELTA
        kinds: tuple[SeriesKind, SeriesKind] = (
            ("delta", "gauge") if is_delta else ("counter", "mean")
        )
        for point in data.data_points[:]:
            attributes = self._encoding.spelling(point.attributes)
            count = float(point.count)
            total = (point.sum or 0.0) if is_summary or point.HasField("sum") else math.nan
            if point.flags & _NO_RECORDED_VALUE:
                count = total = math.nan
            codes = (
                self[f"{name}.count", kinds[0], attributes],
                self[f"{name}.mean", kinds[1], attributes],
            )
            if is_delta:
                out.values += count / _interval(point), total / count if count else math.nan
            else:
                out.values += count, total
                out.counts[len(out.values) - 1] = count
            out.codes += codes
            out.times += [point.time_unix_nano or None] * 2


def _kind_of_sum(data: Any) -> SeriesKind:
    if data.aggregation_temporality in _DELTA:
        return "delta"
    return "counter" if data.is_monotonic else "gauge"


def _zero(point: Any) -> float:
    """The value of a point in which neither field is anything but 0 or absent."""
    return 0.0 if point.HasField("as_double") or point.HasField("as_int") else math.nan


def _interval(point: Any) -> float:
    """The seconds that a delta covers. One that does not say is taken as it is."""
    start, end = point.start_time_unix_nano, point.time_unix_nano
    return (end - start) / 1e9 if 0 < start < end else 1.0
