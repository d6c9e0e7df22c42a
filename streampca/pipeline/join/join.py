"""The join itself: it holds the samples of open rows, and hands over the rows that close."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
import numpy as np

from streampca.errors import ConfigError
from streampca.inputs import Floats, Indices
from streampca.pipeline.join.assembly import Limits, assemble
from streampca.pipeline.join.steps import LATE, Steps, Timeline
from streampca.pipeline.join.table import SampleStore, SeriesTable, Table, latest, packed, unpacked
from streampca.state import pack, reading, unpack
from streampca.state.pipeline import SavedJoin, SavedTimeline
from streampca.summaries.span import Span
from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings, JoinSettings, Samples

MAX_SAMPLES = 2_000_000  # in open rows, and again carried: past it, rows close early
_FIRST_COMPACTION = 1 << 16  # samples
_NUDGE = 1e-6  # seconds: a time on the edge of a step stays there, whatever the rounding


class Join:
    """The rows depend on the order of the samples alone, and never on how they are batched.

    Of a series' samples in one step, the latest counts. Its value holds until it is stale. A
    feature that selects several series is their sum, and a counter adds its rate to that sum.
    """

    def __init__(self, events: EventSettings, features: Sequence[str]) -> None:
        settings = events.joining or JoinSettings()
        every, lateness, stale = (_seconds(settings, n) for n in ("every", "lateness", "stale"))
        if every < 0.001:
            raise ConfigError("events.join.every must be at least 1ms")
        self.late = self.repeated = 0  # samples, which had no effect
        self._events, self._features = events, tuple(features)
        self._limits = Limits(every, stale, horizon=max(stale, 3 * every))
        self._steps = Steps(every, lateness, self._limits.horizon)
        self._series = SeriesTable()
        self._pending = SampleStore()  # of the open rows
        self._carried = SampleStore()  # each series' last sample in a closed row
        self._texts: dict[int, dict[str, str]] = defaultdict(dict)  # by open row
        self._compact_at = _FIRST_COMPACTION
        self._loaded = b""  # stands for the state while rows that closed on loading are not taken

    @property
    def waiting(self) -> int:
        """The samples in open rows."""
        return len(self._pending)

    def add(self, samples: Samples) -> Batch:
        """Take in samples that all have a time, and return the rows that they closed."""
        if len(samples):
            table, keys = self._series.describe(samples)
            order, rows = _by_record_and_time(samples), np.empty(len(samples), np.intp)
            rows[order] = self._rows_for(keys[order], samples.times[order])
            table["owner"] = rows
            self._keep_texts(samples, rows)
            self._pending.add(table.compress(rows != LATE))
            self.late += int(np.count_nonzero(rows == LATE))
        return self._closed_rows()

    def flush(self) -> Batch:
        """Close every open row."""
        self._steps.close_all()
        return self._closed_rows()

    def flush_overdue(self) -> Batch:
        """Close the rows that have waited long enough. Call it only while caught up."""
        self._steps.close_overdue()
        return self._closed_rows()

    def to_bytes(self) -> bytes:
        steps = self._steps
        if steps.closed:
            return self._loaded
        saved = SavedJoin(
            self._features,
            steps.every,
            {k: SavedTimeline(*msgspec.structs.astuple(t)) for k, t in steps.timelines.items()},
            steps.numbers,
            steps.round,
            steps.round_length,
            self._texts,
            packed(self._pending.all()),
            packed(self._carried.all()),
        )
        return pack("join", saved)

    def load(self, data: bytes) -> None:
        """Go on from `to_bytes`, matching features by name. A new step closes the open rows."""
        saved, steps = unpack("join", data, SavedJoin), self._steps
        places = {name: column for column, name in enumerate(self._features)}
        columns = np.array([places.get(name, -1) for name in saved.features])
        with reading("join"):
            self._pending.replace(unpacked(saved.pending, columns))
            self._carried.replace(unpacked(saved.carried, columns))
        self._texts.update(saved.texts)
        steps.numbers, steps.round = saved.rows, saved.round
        steps.round_length = saved.round_length
        lines = {k: Timeline(*msgspec.structs.astuple(t)) for k, t in saved.timelines.items()}
        steps.resume(lines, saved.every)
        self._loaded = data if steps.closed else b""

    def _rows_for(self, keys: Indices, times: Floats) -> Indices:
        """Each sample's row, or LATE. Only the first sample of a key and step costs Python code."""
        steps = ((times + _NUDGE) // self._limits.every).astype(np.int64)
        distinct, ranks = np.unique(steps, return_inverse=True)
        _, firsts, pairs = np.unique(
            keys * len(distinct) + ranks, return_index=True, return_inverse=True
        )
        order = firsts.argsort()
        moments = firsts[order]
        names = map(self._series.keys.__getitem__, keys[moments].tolist())
        rows = np.empty(len(firsts), np.intp)
        columns = names, steps[moments].tolist(), moments.tolist()
        rows[order] = list(map(self._steps.row, *columns, strict=True))

        closings = {closed.number: closed.moment for closed in self._steps.closed}
        last_chance = np.array([closings.get(row, len(keys)) for row in rows.tolist()])
        return np.where(np.arange(len(keys)) <= last_chance[pairs], rows[pairs], LATE)

    def _keep_texts(self, samples: Samples, rows: Indices) -> None:
        for field, texts in samples.texts.items():
            for row, text in zip(rows.tolist(), texts, strict=True):
                if text is not None and row != LATE:
                    self._texts[row][field] = text

    def _closed_rows(self) -> Batch:
        steps = self._steps
        if len(self._pending) > self._compact_at:
            self._pending.replace(self._latest(self._pending.all()))
            self._compact_at = max(2 * len(self._pending), _FIRST_COMPACTION)
            if len(self._pending) > MAX_SAMPLES:
                steps.close_all()
        closed, steps.closed = steps.closed, []
        numbers, keys, starts, runs, _ = zip(*closed, strict=True) if closed else [()] * 5
        values, positions = np.empty((len(closed), len(self._features))), np.empty(len(closed), int)
        times = np.array(starts, np.float64)
        if closed:
            by_run = np.argsort(runs, kind="stable")
            fresh = self._take_pending(np.array(numbers)[by_run])
            carried = self._carried.take(np.array(runs))
            ordered = np.array(runs)[by_run], times[by_run]
            rows = assemble(fresh, carried, *ordered, len(self._features), self._limits)
            values[by_run], times[by_run], positions[by_run] = rows[:3]
            self._carried.add(rows.carried)
            if len(self._carried) > MAX_SAMPLES:
                self._carried.replace(self._carried.all()[-MAX_SAMPLES * 3 // 4 :])
        if steps.ended:
            self._carried.take(np.array(steps.ended))
            steps.ended = []
        texts = [self._texts.pop(number, {}) for number in numbers] if self._texts else None
        batch = Batch(
            values,
            positions,
            times,
            list(keys) if self._events.key_parts else None,
            texts={
                field: [row.get(field) for row in texts] if texts else [None] * len(closed)
                for field in self._events.text_fields
            },
        )
        # A row is left with no sample if its features were dropped from the config meanwhile.
        return batch if np.isfinite(times).all() else batch.take(np.isfinite(times))

    def _take_pending(self, numbers: Indices) -> Table:
        """Take out the samples of these rows, with their rows' places in `numbers` as owners."""
        samples, order = self._pending.take(numbers), numbers.argsort()
        samples["owner"] = order[numbers[order].searchsorted(samples["owner"])]
        return self._latest(samples)

    def _latest(self, samples: Table) -> Table:
        samples, repeats = latest(samples)
        self.repeated += repeats
        return samples


def joined(
    pieces: Iterable[Batch | Samples],
    events: EventSettings,
    features: Sequence[str],
    on_late: Callable[[int], object] = lambda count: None,
) -> Iterator[Batch]:
    """The rows of an input that has an end, whether it gives rows or samples.

    At that end, `on_late` is told how many samples came too late, if any did.
    """
    join = Join(events, features)
    for piece in pieces:
        if len(rows := piece if isinstance(piece, Batch) else join.add(piece)):
            yield rows
    if len(rows := join.flush()):
        yield rows
    if join.late:
        on_late(join.late)


def _by_record_and_time(samples: Samples) -> Indices | slice:
    """An order for the samples. One record may hold many steps, series by series."""
    same_record = np.diff(samples.positions) == 0
    if not (same_record & (np.diff(samples.times) < 0)).any():
        return slice(None)
    return np.lexsort((samples.times, np.append(0, np.cumsum(~same_record))))


def _seconds(settings: JoinSettings, name: str) -> float:
    text = getattr(settings, name)
    return 0.0 if text == "0s" else Span.parse(f"events.join.{name}", text).size
