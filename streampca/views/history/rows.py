"""The file's own row numbers, for events without times.

A monitor then dates an incident by how many events of its key came before. That is not the row in
the file once other keys or rejected rows lie between.
"""

import math
import pickle
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from streampca.inputs import Floats
from streampca.monitor import Status
from streampca.records import IncidentRecord
from streampca.views.history.journal import Journal
from streampca.views.history.recording import Recording

type Convert = Callable[[str, float], float]  # from a key and one of its monitor's times


class RowNumbers:
    """Each batch's keys and row numbers wait in a temporary file, so that memory stays flat."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._batches = 0

    def add(self, keys: Sequence[str], numbers: Floats) -> None:
        """`keys` is empty for a stream without keys."""
        pickle.dump((keys, numbers), self._file)
        self._batches += 1

    def find(self, wanted: Iterable[tuple[str, int]]) -> dict[tuple[str, int], float]:
        """The row number of each (key, count of its earlier events) that the file has."""
        counts: dict[str, list[int]] = {}
        for key, count in sorted(set(wanted), reverse=True):
            if count >= 0:
                counts.setdefault(key, []).append(count)
        found, seen = {}, Counter[str]()
        self._file.seek(0)
        for _ in range(self._batches):
            keys, numbers = pickle.load(self._file)
            seen.update(present := Counter(keys) or {"": len(numbers)})
            for key in counts.keys() & present.keys():
                waiting = counts[key]
                if waiting and waiting[-1] < seen[key]:
                    own = numbers[np.array(keys, object) == key] if keys else numbers
                    while waiting and waiting[-1] < seen[key]:
                        count = waiting.pop()
                        found[key, count] = float(own[count - seen[key]])
        return found


def renumber(
    numbers: RowNumbers,
    journal: Journal,
    statuses: Mapping[str, Status],
    recordings: Mapping[str, Recording],
) -> tuple[Journal, dict[str, Status]]:
    """The records and statuses, with the file's row numbers in place of the monitors' counts."""

    def count(key: str, time: float) -> tuple[str, int]:
        rows = recordings[key].counts.rows if key in recordings else 0
        before = statuses[key].events - rows if key in statuses else 0  # those of a saved state
        return key, min(max(round(time) - before, 0), rows - 1)

    wanted: list[tuple[str, int]] = []

    def note(key: str, time: float) -> float:
        wanted.append(count(key, time))
        return time

    _converted(journal, statuses, note)  # so that the file is read once, for them all
    found = numbers.find(wanted)
    return _converted(journal, statuses, lambda key, time: found.get(count(key, time), 0))


def _converted(
    journal: Journal, statuses: Mapping[str, Status], convert: Convert
) -> tuple[Journal, dict[str, Status]]:
    def maybe(key: str, time: float | None) -> float | None:
        return None if time is None else convert(key, time)

    def incident(record: IncidentRecord, key: str) -> IncidentRecord:
        sketch = replace(record.sketch, times=tuple(convert(key, t) for t in record.sketch.times))
        start, opened = convert(key, record.start), convert(key, record.opened)
        return replace(
            record, start=start, opened=opened, end=maybe(key, record.end), sketch=sketch
        )

    result = Journal(math.inf)
    for listed in journal.incidents():
        result.add(incident(journal.incident(listed.id) or listed, listed.key or ""))
    for change in (record for drift in journal.drift_periods() for record in drift if record):
        result.add(replace(change, time=None, since=maybe(change.key or "", change.since)))
    return result, {
        key: replace(status, drift=replace(status.drift, since=maybe(key, status.drift.since)))
        for key, status in statuses.items()
    }
