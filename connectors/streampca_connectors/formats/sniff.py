"""Work out from a sample of records how they are written, for `streampca init`."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.formats import cells, paths
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics.decoder import SampleDecoder
from streampca_connectors.formats.metrics.samples import Samples
from streampca_connectors.formats.settings import (
    FRAMED_FORMATS,
    METRIC_FORMATS,
    VECTORS,
    EventSettings,
    FormatName,
    RegistrySettings,
)
from streampca_connectors.formats.wires import connect, wire
from streampca_connectors.formats.wires.base import parse
from streampca_connectors.formats.wires.framing import FRAME_BYTES, Headers, framed

_TRIED = 50  # records from which to tell a metric format
# What a record of each metric format has. Readers ask for less, as a config has named the format.
_MARKS = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "influx": rb"\s*[^\s{\[\x00-\x1f]",
        "telegraf": rb'(?=.*"fields")(?=.*"tags")',
        "prometheus": rb'(?=.*"result"\s*:\s*\[)|(?=.*"labels")(?=.*"timestamp")(?=.*"value")',
        "otlp": rb'\{\s*"resourceMetrics"|\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]',
    }.items()
}
_ORDINARY = (1e-15, 1e15)  # sizes of real measurements; misread floats spread far beyond them


@dataclass(frozen=True)
class Sniffed:
    format: FormatName
    events: dict[int, dict[str, Any]]  # by position in the sample; an array is the field ""
    samples: Samples | None = None  # of every series, in place of events, for a metric format
    later: Sequence[dict[str, Any]] = ()  # the events after the first, in arrays of objects


def sniff(
    values: Sequence[bytes | None],
    headers: Sequence[Headers] | None = None,
    registry: RegistrySettings | None = None,
    format: FormatName | None = None,
) -> Sniffed:
    """Parse the records as `format`, or as the format that reads the most of them.

    >>> sniff([b'{"schema": null, "payload": {"cpu": 1}}', None, b"{"]).events
    {0: {'cpu': 1}}
    """
    records = {at: value for at, value in enumerate(values) if value}
    with_ids = {at: value for at, value in enumerate(framed(values, headers)) if at in records}

    def read(name: FormatName) -> Sniffed:
        if name in METRIC_FORMATS:
            return Sniffed(name, {}, _samples(name, values))
        return _events(name, with_ids if name in FRAMED_FORMATS else records, registry)

    if name := format or _metric_format(list(records.values())):
        found = read(name)
    else:
        found = max(read("json"), read("msgpack"), key=lambda each: len(each.events))
        if any(map(connect.is_wrapped, found.events.values())) and found.format == "json":
            found = read("connect")
        elif 2 * len(found.events) < len(records):
            for name in _binary(records, with_ids):
                if 2 * len(found.events) < len(records):
                    found = max(found, read(name), key=lambda each: len(each.events))
    if not (found.events or found.samples):
        known = "JSON, line protocol, OTLP, MessagePack, Avro, Protobuf or packed floats"
        raise ConnectorError(
            f"none of the {len(records):,} records in the sample can be read as {format or known}"
        )
    return found


def _samples(name: FormatName, records: Sequence[bytes | None]) -> Samples:
    return SampleDecoder(EventSettings(features=(), format=name)).decode(records)


def _metric_format(records: list[bytes]) -> FormatName | None:
    """The format that finds samples in most of some records from all over the sample."""
    tried = records[:: 1 + len(records) // _TRIED]
    for name in METRIC_FORMATS:
        marked = [record for record in tried if _MARKS[name].match(record)]
        if 2 * len(marked) > len(tried):
            samples = _samples(name, marked)
            if samples and 2 * (len(marked) - len(samples.rejects)) > len(tried):
                return name
    return None


def _binary(records: dict[int, bytes], with_ids: dict[int, Any]) -> Sequence[FormatName]:
    """Packed floats, if some layout makes ordinary numbers of the records, or else schemas."""
    if with_ids == records:
        for name in VECTORS:  # float32 first: a pair of those also passes for one float64
            vectors = np.array(list(_vectors(name, records).values()))
            sizes = np.abs(vectors[(vectors != 0) & ~np.isnan(vectors)])
            ordinary = np.sum((sizes > _ORDINARY[0]) & (sizes < _ORDINARY[1]))
            if 2 * len(vectors) <= len(records) or ordinary <= 0.99 * sizes.size:
                continue
            # Round float64 numbers read as float32 leave every other column empty.
            halves = vectors[:, 0::2], vectors[:, 1::2]
            if "64" in name or vectors.shape[1] % 2 or all(map(np.any, halves)):
                return [name]
    is_framed = 2 * sum(record[0] in FRAME_BYTES for record in with_ids.values()) > len(with_ids)
    return ["avro", "protobuf"] if is_framed else ["json"]


def _vectors(name: FormatName, records: dict[int, bytes]) -> dict[int, list[float]]:
    dtype = np.dtype(VECTORS[name])
    ((size, _),) = Counter(map(len, records.values())).most_common(1) or [(0, 0)]
    whole = {at: record for at, record in records.items() if len(record) == size}
    if size % dtype.itemsize:
        return {}
    return {at: np.frombuffer(record, dtype).tolist() for at, record in whole.items()}


def _events(
    name: FormatName, records: dict[int, Any], registry: RegistrySettings | None
) -> Sniffed:
    if name in VECTORS:
        return Sniffed(name, {at: {"v": vector} for at, vector in _vectors(name, records).items()})
    if name in FRAMED_FORMATS and registry is None:
        raise SettingsError("the records are Avro or Protobuf, or look it: pass --registry URL")
    reading, events, later = wire(name, registry), {}, []
    for at, record in records.items():
        with suppress(BadRecord):
            event = parse(reading, record)
            if isinstance(event, list) and event and all(isinstance(e, dict) for e in event):
                events[at], *rest = map(_addressable, event)
                later += rest
            elif isinstance(event, dict | list):
                events[at] = _addressable(event if isinstance(event, dict) else {"": event})
    return Sniffed(name, events, later=later)


def _addressable(event: dict[Any, Any], depth: int = 1) -> dict[str, Any]:
    """The fields that a path can reach, with keys spelled so that joining them gives that path."""
    fields: dict[str, Any] = {}
    for key, value in event.items():
        if not isinstance(key, str) or cells.text(key) != key:
            continue
        if not isinstance(value, dict):
            fields[key] = value
        elif depth < paths.MAX_STEPS - 1:
            fields[key.replace(".", "\\.")] = _addressable(value, depth + 1)
    return fields
