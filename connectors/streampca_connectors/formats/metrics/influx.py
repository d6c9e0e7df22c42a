"""Telegraf's two outputs: Influx line protocol, which is its default, and JSON."""

import re
from typing import Any

import msgspec
from line_protocol_parser import LineFormatError, parse_line

from streampca_connectors.formats.metrics.collector import Collector
from streampca_connectors.formats.wires.base import Json

# A line ends at a line break, unless that is inside the quotes of a field's value.
_LINE = re.compile(rb'(?:[^\n=]++|="(?:[^"\\]|\\.)*+"(?=[, \r\n]|\Z)|=)++', re.DOTALL)
# The protocol has no place for these, but programs that format their own lines write them.
_NOT_FINITE = re.compile(r"=[+-]?(?:nan|inf|infinity)(?=[, ]|\Z)", re.IGNORECASE)
_HEAD = re.compile(r"(?:[^ \\]|\\.)*+", re.DOTALL)  # the measurement and its tags


def lines(text: bytes) -> list[bytes]:
    return _LINE.findall(text) if b'="' in text else text.split(b"\n")


def read_lines(record: bytes, out: Collector) -> None:
    """A bad line is reported once the others have been read."""
    problem = None
    record = record.strip()
    for line in lines(record) if b"\n" in record else (record,):
        try:
            if (line := line.strip()) and (point := _point(line)):
                fields = point["fields"]
                if not out.catalogue.features:  # the parser reverses them, and here order shows
                    fields = dict(reversed(fields.items()))
                out.add_fields(point["measurement"], point["tags"], fields, point["time"])
        except (LineFormatError, ValueError) as error:
            problem = problem or f"{error} The line starts {line[:60].decode(errors='replace')!r}"
    if problem:
        raise ValueError(problem)


def _point(line: bytes) -> Any:
    """The parts of a line, or None for a comment."""
    text = line.decode(errors="backslashreplace")  # the parser crashes on a string of bad UTF-8
    try:
        return parse_line(text)
    except LineFormatError:
        head = _HEAD.findall(text)[0]
        return parse_line(head + _NOT_FINITE.sub('=""', text[len(head) :]))


class _Metric(msgspec.Struct, gc=False):
    name: str | None = None
    tags: dict[str, Any] = {}
    fields: dict[str, Any] | None = None
    timestamp: float | str | None = None
    metrics: list[_Metric] | None = None  # in place of the others, with `use_batch_format`


_decode = Json().reader(_Metric | list[_Metric])


def read_json(record: bytes, out: Collector) -> None:
    found = _decode(record)
    for metric in found if type(found) is list else found.metrics or (found,):
        if metric.name is not None and metric.fields is not None:
            out.add_fields(metric.name, metric.tags, metric.fields, metric.timestamp)
        elif metric.metrics is None:
            raise ValueError("it has no name or no fields")
