"""JSON documents as flat events: arrays, and the series that monitoring APIs answer with."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.records import Block
from streampca_connectors.files.source import Source
from streampca_connectors.formats import split_records

type Event = dict[str, Any]

_MAX_DEPTH = 8  # of the envelopes around a series
_FEWEST_ROWS = 30  # below which numbered fields may be the cores or disks of one event
_TIME = re.compile(r"[@_]?(t|ts|clock|epoch|(date|time|timestamp|datetime)s?)", re.IGNORECASE)
_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r'\s*(\[\s*)*(\{\s*"|\[\s*-?\d)')
# What the decoders of metrics read as it is.
_METRICS = re.compile(rb'"(resultType|resourceMetrics)"\s*:|"metrics"\s*:\s*\[\s*\{\s*"fields"')
_TOP = 1 << 12  # bytes


def spans_lines(source: Source, encoding: str) -> bool:
    """Whether the file is JSON that cannot be read line by line: indented, or one huge line."""
    if not _OPENING.match(source.head[:_TOP].decode(encoding, "replace")):
        return False
    *lines, _ = source.head.decode(encoding, "replace").lstrip().split("\n", 3)
    if not lines:
        return source.progress is not None or len(source.head) > _TOP
    # One broken line at the top of a log is not the start of a document.
    return _parsed(lines[0]) is None and not all(map(_parsed, lines[1:] if lines[2:] else [""]))


def records_of(source: Source, encoding: str) -> list[bytes]:
    text = source.whole().decode(encoding, "replace")
    if b'"resultType"' in source.head[:_TOP]:
        return split_records(text.strip().encode(), "prometheus")
    try:
        values = list(_values(text))
    except (ValueError, RecursionError) as error:
        raise ConnectorError(f"{source.name} is not valid JSON: {error}") from None
    if _METRICS.search(source.head, 0, _TOP):
        events = [item for value in values for item in (value if type(value) is list else [value])]
    else:
        events = [event for value in values for event in events_in(value)]
    return [json.dumps(event).encode() for event in events]


def unwrapped(blocks: Iterator[Block]) -> Iterator[Block]:
    """Lines as they are or, if the first wraps several events, with a record for each event."""
    first = next(blocks)
    line = first.records[0]
    if _METRICS.search(line, 0, _TOP) or events_in(value := _parsed(line)) == [value]:
        yield from chain([first], blocks)
        return
    for records, lines in chain([first], blocks):
        block = Block([], numbers := list[int]())
        for record, number in zip(records, lines, strict=True):
            value = _parsed(record)
            events = [json.dumps(e).encode() for e in events_in(value)] if value else [record]
            block.records.extend(events)
            numbers += [number] * len(events)
        yield block


def _parsed(line: str | bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def _values(text: str) -> Iterator[Any]:
    """The values in a text, however they are laid out. Raises ValueError where it is no JSON."""
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, start)
        yield value


def events_in(value: Any, depth: int = 0) -> list[Any]:
    """The events that a value wraps, or else the value itself. Each gets its envelopes' text.

    >>> events_in([{"target": "load", "datapoints": [[0.5, 60], [0.7, 120]]}])
    [{'target': 'load', 'value': 0.5, 'time': 60}, {'target': 'load', 'value': 0.7, 'time': 120}]
    """
    if depth > _MAX_DEPTH:
        return [value]
    if _list_of(value, dict) or (depth == 0 and _list_of(value, list)):
        return [event for item in value for event in events_in(item, depth + 1)]
    if not isinstance(value, dict) or not (inner := _points(value) or _wrapped(value, depth)):
        return [value]
    labels = {name: cell for name, cell in value.items() if _is_text(cell)}
    return [labels | event for event in inner]


def _points(series: Event) -> list[Event]:
    """The points of a series that holds them as pairs, as a matrix or as parallel arrays."""
    lists = {name: cell for name, cell in series.items() if isinstance(cell, list) and cell}
    names = next((lists[n] for n in ("columns", "labels") if _list_of(lists.get(n), str)), None)
    for name, rows in lists.items():
        if _list_of(rows, list) and names:
            return [dict(zip(names, row, strict=False)) for row in rows]
        if name.lower() in ("datapoints", "pointlist", "points") and _list_of(rows, list):
            order = ("value", "time") if name == "datapoints" else ("time", "value")  # Graphite's
            return [dict(zip(order, row, strict=False)) for row in rows]
        if _TIME.fullmatch(name) and not _list_of(rows, dict | list):
            columns = {n: cells for n, cells in lists.items() if len(cells) == len(rows)}
            moments = zip(*columns.values(), strict=True) if len(columns) > 1 else ()
            return [dict(zip(columns, row, strict=True)) for row in moments]
    if isinstance(points := series.get("dps"), dict):  # OpenTSDB's
        return [{"time": t, "value": x} for t, x in points.items()]
    return _indexed(series) if _list_of([*series.values()], dict) else []


def _indexed(columns: Event) -> list[Event]:
    """The rows of columns that each map an index to a cell, as pandas writes by default."""
    index = next(iter(columns.values())).keys()
    if len(index) < _FEWEST_ROWS or not all(place[:1].isdigit() for place in index):
        return []
    return [
        {"index": at} | {name: cells.get(at) for name, cells in columns.items()} for at in index
    ]


def _wrapped(envelope: Event, depth: int) -> list[Event]:
    """The longest run of timed events inside an object that has no time of its own."""
    if _has_time(envelope):
        return []
    inside = [cell for cell in envelope.values() if isinstance(cell, dict) or _list_of(cell, dict)]
    runs = [(cell, events_in(cell, depth + 1)) for cell in inside]
    timed = [events for cell, events in runs if events != [cell] and any(map(_has_time, events))]
    return max(timed, key=len, default=[])


def _has_time(event: Event) -> bool:
    return any(_TIME.fullmatch(name) for name in event)


def _list_of(cell: object, kind: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(item, kind) for item in cell)


def _is_text(cell: object) -> bool:
    return isinstance(cell, str) or (isinstance(cell, dict) and _list_of([*cell.values()], str))
