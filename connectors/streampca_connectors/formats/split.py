"""A file's content as the records that a topic would carry."""

from contextlib import suppress

import msgspec

from streampca_connectors.formats.metrics import influx, prometheus
from streampca_connectors.formats.settings import FormatName

_LENGTH_BYTES = 4


def split_records(data: bytes, format: FormatName = "json") -> list[bytes]:
    r"""Split lines, one JSON document however it is laid out, or length-prefixed OTLP.

    >>> split_records(b'{"a": 1}\n\n{"a": 2}\n'), split_records(b'[{"a": 1},\n {"a": 2}]')
    ([b'{"a": 1}', b'{"a": 2}'], [b'{"a": 1}', b'{"a": 2}'])
    """
    if format == "otlp" and data.startswith(b"\0"):
        return _length_prefixed(data)
    if format == "otlp" and not data.lstrip().startswith((b"{", b"[")):
        return [data]
    if format != "influx":
        with suppress(ValueError, RecursionError):
            return _document(bytes(msgspec.json.decode(data, type=msgspec.Raw)), format)
    lines = influx.lines(data) if format == "influx" else data.split(b"\n")
    return list(filter(None, map(bytes.strip, lines)))


def _document(document: bytes, format: FormatName) -> list[bytes]:
    with suppress(ValueError, KeyError):
        if format == "prometheus" and document.startswith(b"{"):
            return prometheus.split_response(document)
        items = list(map(bytes, msgspec.json.decode(document, type=list[msgspec.Raw])))
        if all(item.startswith((b"{", b"[")) for item in items):
            return items
    return [document]


def _length_prefixed(data: bytes) -> list[bytes]:
    """As the OpenTelemetry Collector's file exporter writes Protobuf."""
    records, start = [], 0
    while start < len(data):
        body = start + _LENGTH_BYTES
        start = body + int.from_bytes(data[start:body])
        records.append(data[body:start])
    return records
