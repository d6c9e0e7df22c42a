"""Avro for a whole poll at once, several times faster than fastavro reads it record by record.

Records of one schema have their fields in the same order. So there is a cursor for each record, and
numpy moves them all over one field at a time. Any record with something unusual in a selected
field, or that does not end where it should, is left for fastavro.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.formats.cells import NUMBER, TEXT, TIME, BadRecord
from streampca_connectors.formats.events.selection import Columns, Leaf, Selection
from streampca_connectors.formats.wires.avro import TEXT_ERRORS, Avro, logical_type
from streampca_connectors.formats.wires.base import MAX_RECORD_BYTES
from streampca_connectors.formats.wires.framing import frame_of
from streampca_connectors.values import MAX_TIME

MIN_RECORDS = 50  # for fewer, numpy's cost for each call outweighs its speed
_MIN_WALKED = 8  # the same for the last few records that are still inside a long array
_MAX_SCHEMAS = 8  # in one poll
_FLOATS: dict[str, np.dtype[Any]] = {"float": np.dtype("<f4"), "double": np.dtype("<f8")}
_TIMESTAMPS = {"timestamp-millis": 1000, "timestamp-micros": 1_000_000}

type Places = NDArray[np.int64]
type Slot = Selection | Leaf | None


def read_columns(
    avro: Avro, records: Sequence[bytes | None], selection: Selection, columns: Columns
) -> NDArray[np.bool_]:
    """Write to `columns`, which has a blank row for each record, and mark the records read."""
    bodies = [r if r is not None and len(r) <= MAX_RECORD_BYTES else b"" for r in records]
    scan = _Scan(bodies, columns)
    waiting = scan.ends > scan.starts
    for _ in range(_MAX_SCHEMAS):
        if np.count_nonzero(waiting) < MIN_RECORDS:
            break
        first = int(waiting.argmax())
        waiting[first] = False
        try:
            frame = frame_of(bodies[first])
            schema, named = avro.schemas[frame]
        except ValueError, BadRecord:
            continue
        waiting[first] = True
        heads = scan.bytes.take(scan.starts[:, None] + np.arange(len(frame)), mode="clip")
        rows = np.flatnonzero(waiting & (heads == np.frombuffer(frame, np.uint8)).all(axis=1))
        waiting[rows] = False
        if isinstance(schema, dict) and schema["type"] == "record" and not selection.is_array:
            scan.records(schema, named, rows, len(frame), selection)
    return scan.done


class _Scan:
    """Each method takes the `rows` that are at some field and where they are `at`, and returns
    where they are after it. A cursor only moves on, so one that overruns its record stays past it.
    """

    def __init__(self, records: list[bytes], columns: Columns) -> None:
        self._data, self._columns = b"".join([*records, bytes(8)]), columns
        self.bytes = np.frombuffer(self._data, np.uint8)
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        self.ends = np.cumsum(sizes)
        self.starts = self.ends - sizes
        self.done = np.zeros(len(records), bool)
        self._named: dict[str, Any] = {}

    def records(self, schema: Any, named: Any, rows: Places, skip: int, slot: Selection) -> None:
        self._named, self.done[rows] = named, True
        with np.errstate(invalid="ignore"):  # a signalling NaN
            at = self._value(schema, rows, self.starts[rows] + skip, slot)
        self._give_up(rows[at != self.ends[rows]])

    def _give_up(self, rows: Places) -> None:
        self.done[rows] = False

    def _value(self, schema: Any, rows: Places, at: Places, slot: Slot) -> Places:
        if isinstance(schema, list):
            return self._union(schema, rows, at, slot)
        if isinstance(schema, str):
            schema = self._named.get(schema) or {"type": schema}
        kind = schema["type"]
        if kind == "null":
            return at
        if kind not in ("record", "error", "array", "map"):
            return self._scalar(schema, rows, at, slot if isinstance(slot, Leaf) else None)
        if isinstance(slot, Leaf) or (slot and (kind == "map" or logical_type(schema))):
            self._give_up(rows)
        inner = slot.slots if isinstance(slot, Selection) else {}
        if kind in ("array", "map"):
            return self._items(schema, rows, at, inner)
        for field in schema["fields"]:
            at = self._value(field["type"], rows, at, inner.get(field["name"]))
        return at

    def _union(self, branches: list[Any], rows: Places, at: Places, slot: Slot) -> Places:
        chosen, at = self._long(rows, at)
        self._give_up(rows[(chosen < 0) | (chosen >= len(branches))])
        for index, branch in enumerate(branches):
            if branch != "null" and (mine := chosen == index).any():
                if mine.all():
                    return self._value(branch, rows, at, slot)
                at[mine] = self._value(branch, rows[mine], at[mine], slot)
        return at

    def _items(self, schema: Any, rows: Places, at: Places, slots: dict[Any, Any]) -> Places:
        """Items come in blocks, each after its count. A negative count is followed by a size."""
        after, inside, left = at.copy(), np.arange(len(rows)), np.zeros(len(rows), np.int64)
        index = 0
        while len(inside) >= _MIN_WALKED:
            if (fresh := left == 0).any():
                left[fresh], at[fresh] = self._long(rows[fresh], at[fresh])
                sized = left < 0
                at[sized], left[sized] = self._long(rows[sized], at[sized])[1], -left[sized]
            if not (going := (left > 0) & (at < self.ends[rows])).all():
                after[inside] = at
                self._give_up(rows[~going & (left != 0)])
                inside, rows, at, left = inside[going], rows[going], at[going], left[going]
            if schema["type"] == "map":
                at = self._value("string", rows, at, None)
            item = schema["values" if schema["type"] == "map" else "items"]
            at = self._value(item, rows, at, slots.get(index))
            index, left = index + 1, left - 1
        self._give_up(rows)
        return after

    def _scalar(self, schema: Any, rows: Places, at: Places, leaf: Leaf | None) -> Places:
        kind = schema["type"]
        found: Any = None
        after: Places
        if kind in _FLOATS:
            after = at + _FLOATS[kind].itemsize
            if leaf:
                everywhere: Any = np.ndarray(len(self._data) - 7, _FLOATS[kind], self._data, 0, 1)
                found = everywhere[np.minimum(at, len(everywhere) - 1)]
        elif kind == "boolean":
            found, after = self.bytes.take(at, mode="clip") != 0, at + 1
        elif kind == "fixed":
            after = at + min(schema["size"], len(self._data))
        else:
            found, after = self._long(rows, at)
        if kind == "enum":
            self._give_up(rows[(found < 0) | (found >= len(schema["symbols"]))])
        elif kind in ("string", "bytes"):
            self._give_up(rows[found < 0])
            at, after = after, after + found.clip(0, len(self._data))
        if leaf:
            if kind == "string" and leaf.kind is TEXT:
                spans = zip(at.tolist(), after.tolist(), strict=True)
                found = [self._data[a:b].decode("utf-8", TEXT_ERRORS) for a, b in spans]
            self._store(schema, rows, found, leaf)
        return after

    def _store(self, schema: Any, rows: Places, found: Any, leaf: Leaf) -> None:
        kind, logical = schema["type"], logical_type(schema)
        is_integer = kind in ("int", "long")
        if leaf.kind is NUMBER and not logical and (is_integer or kind in (*_FLOATS, "boolean")):
            self._columns.values[rows, leaf.column] = found
            return
        if leaf.kind is TIME and kind == "long" and logical in _TIMESTAMPS:
            self._give_up(rows[(found < 0) | (found >= MAX_TIME * _TIMESTAMPS[logical])])
            found = (found * (1_000_000 // _TIMESTAMPS[logical])).astype("M8[us]").tolist()
        elif leaf.kind is TIME and not logical and (is_integer or kind in _FLOATS):
            found = found.astype(np.float64).tolist()
        elif leaf.kind is TEXT and kind == "enum" and schema["symbols"]:
            found = np.array(schema["symbols"], object).take(found, mode="clip").tolist()
        elif leaf.kind is TEXT and not logical and is_integer:
            found = found.tolist()
        elif not (leaf.kind is TEXT and not logical and kind == "string"):
            self._give_up(rows)
            return
        cells = self._columns.cells[leaf.name]
        if len(rows) == len(cells):
            cells[:] = found
        else:
            for row, cell in zip(rows.tolist(), found, strict=True):
                cells[row] = cell

    def _long(self, rows: Places, at: Places) -> tuple[NDArray[np.int64], Places]:
        """A zigzag integer, of seven bits a byte."""
        byte = self.bytes.take(at, mode="clip")
        bits, at, shift = (byte & 0x7F).astype(np.uint64), at + 1, 7
        while (more := byte > 0x7F).any():
            if shift > 63:
                self._give_up(rows[more])
                break
            byte = self.bytes.take(at, mode="clip") * more
            bits |= (byte & 0x7F).astype(np.uint64) << shift
            at, shift = at + more, shift + 7
        return (bits >> 1).astype(np.int64) ^ -(bits & 1).astype(np.int64), at
