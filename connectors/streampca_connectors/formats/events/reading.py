"""The loop over a poll's records, which the readers of all formats share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import Reject
from streampca_connectors.errors import ConnectorError
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.events.selection import Columns
from streampca_connectors.formats.wires.base import MAX_RECORD_BYTES

_VALUES_AT_ONCE = 8192  # as Python objects; many more would leave the cache, and double the cost

type Quick = Callable[[Any], Any]
type Faults = dict[int, tuple[str, str]]  # an event's first fault, as its reason and detail


class RawEvents(NamedTuple):
    """The events in some records, before their values are checked."""

    columns: Columns
    positions: NDArray[np.int64]
    faults: Faults  # not yet rejects, since `where` may want none of these events
    rejects: list[Reject]


class Reader(ABC):
    """Reads each record by a shortcut, and the few for which that fails with care."""

    width: int

    @abstractmethod
    def shortcut(self, records: Sequence[bytes | None], /) -> Quick:
        """A function from a usual record to its event. If that raises, `careful` decides."""

    @abstractmethod
    def careful(self, record: bytes, /) -> tuple[list[Any], Faults]:
        """The record's events, and their unreadable fields. Raises BadRecord if it has none."""

    @abstractmethod
    def fill(self, events: Sequence[Any], values: NDArray[np.float64], /) -> dict[str, list[Any]]:
        """Write the events' features to `values`, and return their other fields by path."""

    def read(self, records: Sequence[bytes | None]) -> RawEvents:
        counts = np.ones(len(records), np.int64)  # of events in each record
        faults: Faults = {}
        rejects: list[Reject] = []
        values, rows = np.empty((len(records), self.width)), 0
        cells: dict[str, list[Any]] = defaultdict(list)
        for events in self._events(records, counts, faults, rejects):
            if rows + len(events) > len(values):
                values = np.resize(values, (2 * rows + len(events), self.width))
            for name, part in self.fill(events, values[rows : rows + len(events)]).items():
                cells[name] += part
            rows += len(events)
        positions = np.repeat(np.arange(len(records), dtype=np.int64), counts)
        return RawEvents(Columns(values[:rows], cells), positions, faults, rejects)

    def _events(
        self,
        records: Sequence[bytes | None],
        counts: NDArray[np.int64],
        faults: Faults,
        rejects: list[Reject],
    ) -> Iterator[list[Any]]:
        """The events, a cacheful at a time."""
        quick, stride = self.shortcut(records), 1 + _VALUES_AT_ONCE // max(self.width, 1)
        usual = records
        if max(map(len, filter(None, records)), default=0) > MAX_RECORD_BYTES:
            usual = [None if len(r or b"") > MAX_RECORD_BYTES else r for r in records]
        unread, at, rows = iter(usual), 0, 0
        events: list[Any] = []
        while at < len(records):
            held, failed = len(events), False
            try:  # `extend` keeps what came before a failure, and runs no Python for each record
                events.extend(map(quick, islice(unread, stride - held)))
            except ConnectorError:
                raise
            except Exception:
                failed = True
            at += len(events) - held
            if failed:
                try:
                    record = records[at]
                    found, wrong = ([], {}) if record is None else self.careful(record)
                except BadRecord as fault:
                    rejects.append(Reject.of(at, fault.reason, fault.detail))
                    found, wrong = [], {}
                for place, its in wrong.items():
                    faults[rows + len(events) + place] = its
                events += found
                counts[at], at = len(found), at + 1
            if len(events) >= stride or at == len(records):
                yield events
                rows, events = rows + len(events), []
