"""OTLP's metric messages in both of its encodings, with the same names for their parts.

Attributes stay undecoded in both. They are most of a message and repeat in every one, so they are
decoded once for each series.
"""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple

import msgspec

from streampca_connectors.errors import SettingsError

_DATA = ("gauge", "sum", "histogram", "exponential_histogram", "summary")
_SCALARS = ("string_value", "int_value", "double_value", "bool_value")


class Encoding(NamedTuple):
    parse: Callable[[bytes], Any]
    spelling: Callable[[Any], Hashable]  # of undecoded attributes
    attributes: Callable[[Any], dict[str, object]]  # from their spelling


class _Json(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """A message in JSON, which answers for its absent fields as a Protobuf message does."""

    def HasField(self, name: str) -> bool:
        return getattr(self, name) is not None


class _Attributed(_Json, frozen=True):
    attributes: msgspec.Raw = msgspec.Raw(b"[]")


class _Point(_Attributed, frozen=True):
    start_time_unix_nano: int = 0
    time_unix_nano: int = 0
    as_double: float | None = None
    as_int: int | None = None
    count: int = 0
    sum: float | None = None
    flags: int = 0


class _Data(_Json, frozen=True):
    data_points: tuple[_Point, ...] = ()
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Json, frozen=True):
    name: str = ""
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None

    def WhichOneof(self, _: str) -> str | None:
        for name in _DATA:
            if getattr(self, name) is not None:
                return name
        return None


class _Scope(_Json, frozen=True):
    name: str = ""


class _ScopeMetrics(_Json, frozen=True):
    scope: _Scope = _Scope()
    metrics: tuple[_Metric, ...] = ()


class _ResourceMetrics(_Json, frozen=True):
    resource: _Attributed = msgspec.field(default_factory=_Attributed)
    scope_metrics: tuple[_ScopeMetrics, ...] = ()


class _MetricsData(_Json, frozen=True):
    resource_metrics: tuple[_ResourceMetrics, ...]


class _Value(_Json, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None


class _Attribute(_Json, frozen=True):
    key: str = ""
    value: _Value = _Value()


def _scalars(pairs: Any) -> dict[str, object]:
    return {
        pair.key: getattr(pair.value, kind)
        for pair in pairs
        for kind in _SCALARS
        if pair.value.HasField(kind)
    }


# Not strict, because 64-bit integers, NaN and the infinities are written as text.
_pairs = msgspec.json.Decoder(list[_Attribute] | None, strict=False).decode
JSON = Encoding(
    msgspec.json.Decoder(_MetricsData, strict=False).decode,
    bytes,
    lambda spelling: _scalars(_pairs(spelling) or ()),
)


@cache
def protobuf() -> Encoding:
    """OpenTelemetry's own definitions, with each list of attributes declared as bytes."""
    try:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
        from opentelemetry.proto.common.v1 import common_pb2
        from opentelemetry.proto.metrics.v1 import metrics_pb2
        from opentelemetry.proto.resource.v1 import resource_pb2
    except ImportError:
        raise SettingsError(
            "OTLP in Protobuf needs an extra: pip install 'streampca[protobuf]'"
        ) from None
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for field in (field for message in file.message_type for field in message.field):
            if field.name == "attributes":
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        pool.Add(file)
    message = pool.FindMessageTypeByName(metrics_pb2.MetricsData.DESCRIPTOR.full_name)
    return Encoding(
        message_factory.GetMessageClass(message).FromString,
        lambda attributes: tuple(attributes[:]),
        lambda spelling: _scalars(map(common_pb2.KeyValue.FromString, spelling)),
    )
