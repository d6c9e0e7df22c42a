"""From Kafka records to events that each have an offset, a time and, if keyed, a key."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import Reject
from streampca_connectors.formats import Decoder, EventSettings
from streampca_connectors.kafka import Records
from streampca_connectors.values import MAX_KEY, MAX_TIME


class Events(NamedTuple):
    """Columns with one entry for each event, in the partition's order."""

    values: NDArray[np.float64]
    positions: NDArray[np.int64]  # in the poll
    offsets: NDArray[np.int64]
    times: NDArray[np.float64]
    keys: list[str] | None

    def take(self, rows: slice | list[int]) -> Self:
        keys = self.keys
        if keys is not None:
            keys = keys[rows] if isinstance(rows, slice) else [keys[row] for row in rows]
        columns = self.values, self.positions, self.offsets, self.times
        values, positions, offsets, times = (column[rows] for column in columns)
        return type(self)(values, positions, offsets, times, keys)  # type: ignore[arg-type]


class Decoded(NamedTuple):
    events: Events
    rejects: list[Reject]
    skipped: int


def decode(records: Records, decoder: Decoder, settings: EventSettings) -> Decoded:
    """Raises `Unavailable` while a schema registry is down, and may then be called again."""
    batch = decoder.decode(records.values, records.headers() if decoder.needs_headers else None)
    times, keys = batch.times, batch.keys
    faults: dict[int, tuple[str, str]] = {}
    if times is None:
        times = records.times()[batch.positions]
        for row in np.flatnonzero((times < 0) | (times >= MAX_TIME)).tolist():
            faults[row] = "bad_time", "the record has no usable timestamp: set events.time"
    if settings.uses_record_key:
        keys = _record_keys(records, batch.positions)
        if not all(keys) or max(map(len, keys), default=0) > MAX_KEY:
            for row in (row for row, key in enumerate(keys) if not 0 < len(key) <= MAX_KEY):
                faults[row] = "bad_key", f"the record's key must have 1 to {MAX_KEY} characters"

    events = Events(batch.values, batch.positions, records.offsets[batch.positions], times, keys)
    if faults:
        events = events.take([row for row in range(len(batch)) if row not in faults])
    rejects = [Reject(int(batch.positions[row]), *fault) for row, fault in faults.items()]
    return Decoded(events, batch.rejects + rejects, batch.skipped)


def _record_keys(records: Records, positions: NDArray[np.int64]) -> list[str]:
    """Binary keys stay distinct, with escapes for the bytes that are not text."""
    raw = records.keys()
    return [(raw[i] or b"").decode(errors="backslashreplace") for i in positions.tolist()]
