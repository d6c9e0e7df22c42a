"""Monitor: score each event against what is known, then learn from it."""

import math
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from river.base import AnomalyDetector

from streampca.dicts import Event, RowReader
from streampca.errors import ConfigError, NotReady
from streampca.inputs import as_time, as_times, copied, is_complete
from streampca.model import Model
from streampca.monitor import revisions
from streampca.monitor.baseline.calendar import local_times
from streampca.monitor.baseline.residuals import measure
from streampca.monitor.batch import Batch
from streampca.monitor.drift.verdict import verdict
from streampca.monitor.incidents import tracker
from streampca.monitor.incidents.history import KEPT
from streampca.monitor.pooling import pool
from streampca.monitor.results import Drift, DriftChange, Incident, Knowledge, Sensitivity
from streampca.monitor.scores import Scores
from streampca.monitor.settings import Settings
from streampca.monitor.stack import stored
from streampca.monitor.stack.stack import Slot, Stack, check_directions, shared_names
from streampca.monitor.status import Status, knowledge_of, status_of
from streampca.state import write_atomically
from streampca.summaries.span import SpanLike
from streampca.threads import single_threaded


class Monitor(AnomalyDetector):
    """Anomaly scores, incidents and drift for one stream of events.

    The same events and times give the same results, however they are batched, and whenever the
    monitor is read, saved or loaded.

    Args:
        n_components: How many components T², SPE and `model` use: a count, a share of the
            variance, or None for all. The score always uses the whole spectrum.
        standardize: Whether those components are of the features in their own sigmas.
        half_life: The events, or a duration such as "6h", in which an event's weight halves.
            None never forgets. "auto" is the longer of 20,000 events and a day.
        window: The events, or the duration, to remember, instead of a half-life.
        alarm_rate: The share of ordinary events to flag.
        quarantine: How long a change must hold steady before it is accepted. "auto" is six hours,
            or 1,000 events that have no times. 0 learns every event at once and as it is.
        solver: "covariance", "svd" or "auto", as for `StreamingPCA`.
        features: Names for an array's columns, and the only fields to read from dicts and frames.
        sensitivity: "low", "normal" or "high": how much evidence opens an incident.
        calendar: "auto" learns the time of day and weekends, where they matter. "off" does not.
        timezone: The calendar's, such as "Europe/Paris".
        directions: For a feature that matters only going "up", only going "down", or "none".

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> load = rng.normal(50, 10, size=2000)
    >>> X = np.column_stack([load, 2 * load, 100 - load]) + rng.normal(size=(2000, 3))
    >>> monitor = Monitor(features=["cpu", "requests", "idle"])
    >>> _ = monitor.process(X)
    >>> scores = monitor.process([[60, 120, 40], [60, 80, 40]])
    >>> scores.anomaly
    array([False,  True])
    >>> scores.blame(top=1)
    {1: [Blame(feature='requests', share=0.9..., value=80.0, expected=119..., usual=...)]}
    """

    features: Sequence[str] | None
    sensitivity: Sensitivity
    timezone: str

    def __init__(
        self,
        n_components: float | None = 0.9,
        *,
        standardize: bool = True,
        half_life: SpanLike | None = "auto",
        window: SpanLike | None = None,
        alarm_rate: float = 0.01,
        quarantine: SpanLike = "auto",
        solver: str = "auto",
        features: Sequence[str] | None = None,
        sensitivity: str = "normal",
        calendar: str = "auto",
        timezone: str = "UTC",
        directions: Mapping[str, str] | None = None,
    ) -> None:
        arguments: dict[str, Any] = {
            "n_components": n_components,
            "standardize": standardize,
            "half_life": half_life,
            "window": window,
            "alarm_rate": alarm_rate,
            "quarantine": quarantine,
            "solver": solver,
            "sensitivity": sensitivity,
            "calendar": calendar,
            "timezone": timezone,
            "directions": directions,
        }
        settings = Settings.parse(**arguments)
        # river clones and shows an estimator by the attributes that are named like its arguments.
        self.__dict__.update(arguments, features=features)
        self.frozen = False  # while True, events are scored and not learned
        self._settings, self._reader = settings, RowReader.given(features)
        self._slot: Slot | None = None  # until its first event
        if features is not None:
            check_directions(settings, self._reader.features)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting that is assigned takes effect, or raises a `ConfigError`."""
        if name == "features":
            raise ConfigError("features cannot be assigned: `adapted` gives a monitor with others")
        if name in _SETTINGS:
            settings = Settings.parse(**self._settings.arguments() | {name: value})
            self._revise(self._reader, settings)
        super().__setattr__(name, value)

    @single_threaded
    def process(self, X: Any, *, t: Any = None, positions: Any = None) -> Scores:
        """Score each row of an array or dataframe, and then learn it.

        `t` is the time in seconds since the epoch: one for all the rows, or one each. `positions`
        are integers by which incidents and drift point at rows, in place of the events' numbers.
        """
        reader, batch = self._check(X, t, positions)
        self._run(reader, batch)
        return Scores(reader.features, batch)

    def score_one(self, x: Event, t: float | datetime | None = None) -> float:
        """The score that this event would get, or 0.0 during warm-up. Nothing changes.

        Without a time, it is scored as of the stream's clock.
        """
        values = np.frombuffer(self._reader.read(x))[None, None]
        if not self._slot:
            return 0.0
        stack, slots = self._slot.stack, np.array([self._slot.index])
        time = stack.clock.time[slots] if t is None else np.array([as_time(t)])
        if not self.is_warm:
            return 0.0
        found = measure(stack, slots, values, local_times(time, self._settings.timezone)[None])
        before, limit = stack.block.last[slots, None], stack.limits.limit[slots]
        return stack.smoother.read(slots, found.scored, values, before, limit)[0].item()

    @single_threaded
    def learn_one(self, x: Event, *, t: float | datetime | None = None) -> None:
        """Learn one event, whose time is `t`."""
        self._check_timed(t is not None)
        times = None if t is None else np.array([as_time(t)])
        reader, row = self._reader.read_new(x)
        if reader.features:
            self._run(reader, Batch(np.frombuffer(row)[None], times, None))

    @property
    def model(self) -> Model:
        """The Model of everything learned so far. Before two rows, it raises `NotReady`."""
        model = pool([self._slot]) if self._slot else None
        if model is None:
            raise NotReady("a model needs at least two rows")
        return model

    @property
    def incidents(self) -> list[Incident]:
        """The latest 100, oldest first."""
        if not (slot := self._slot):
            return []
        closed = [each.incident for each in slot.stack.history.closed[slot.index] or ()]
        latest = tracker.open_incident(slot.stack, slot.index)
        return [*closed, latest][-KEPT:] if latest else closed

    @property
    def drift(self) -> Drift:
        """How the latest events differ from the reference."""
        return verdict(self._slot.stack, self._slot.index) if self._slot else Drift()

    @property
    def status(self) -> Status:
        """Counts, warm-up, the limit, drift and the open incident, as one immutable value."""
        return status_of(self._slot.stack, self._slot.index) if self._slot else Status()

    @property
    def knowledge(self) -> Knowledge:
        """The usual values, the levels and how much of the calendar it knows."""
        return knowledge_of(self._slot.stack, self._slot.index) if self._slot else Knowledge()

    @property
    def time(self) -> float | None:
        """The stream's clock, which no lone wild time can move."""
        return self._slot.stack.time(self._slot.index) if self._slot else None

    @property
    def is_warm(self) -> bool:
        return bool(self._slot and not math.isnan(self._slot.stack.limits.limit[self._slot.index]))

    @property
    def revision(self) -> int:
        """A number that changes whenever `slow_bytes` does."""
        return int(self._slot.stack.history.revision[self._slot.index]) if self._slot else 0

    @single_threaded
    def accept(self, id: int) -> Incident:
        """Say that an incident was normal: close it, learn it, and open none for the same again."""
        if not (self._slot and any(incident.id == id for incident in self.incidents)):
            raise ValueError(f"there is no incident {id!r} among this monitor's latest 100")
        return revisions.accept(self._slot.stack, self._slot.index, id)

    @single_threaded
    def rebaseline(self) -> DriftChange:
        """Accept the present as normal. The result holds the drift that was accepted."""
        drift = revisions.rebaseline(self._slot.stack, self._slot.index) if self._slot else Drift()
        return DriftChange(0, "rebaselined", drift, self.time)

    def adapted(self, features: Sequence[str], **settings: Any) -> Self:
        """A monitor with these features and settings, that knows what this one does about them.

        Raises a `ConfigError` that names any setting which cannot be changed.
        """
        arguments = self._settings.arguments()
        directions = {k: v for k, v in (arguments["directions"] or {}).items() if k in features}
        arguments |= {"directions": directions, **settings}
        monitor = type(self)(features=features, **arguments)
        if self._slot:
            known = self._reader.features
            if set(monitor._reader.features).isdisjoint(known):
                some = ", ".join(known[:3])
                raise ConfigError(f"features has none of those that were learned, such as {some}")
            twin = type(self).from_bytes(self.to_bytes())
            twin._revise(monitor._reader, monitor._settings)
            monitor._slot = twin._slot
        return monitor

    def to_bytes(self) -> bytes:
        """Everything known, in a format that every later release reads."""
        return stored.whole(self._stored())

    def slow_bytes(self) -> bytes:
        """The large part of what is known, which changes only with `revision`."""
        return stored.slow_part(self._stored())

    def fast_bytes(self) -> bytes:
        """The rest, which changes with each event."""
        return stored.fast_part(self._stored())

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        """Read what `to_bytes` gave, or raise a `StateError`. No code is run from it."""
        return cls._restored(stored.read_whole(data))

    @classmethod
    def from_parts(cls, slow: bytes | memoryview, fast: bytes | memoryview) -> Self:
        """Read what `slow_bytes` and `fast_bytes` gave at one revision."""
        return cls._restored(stored.read_parts(slow, fast))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_bytes` to a file, atomically."""
        write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),), {"frozen": self.frozen}

    def _stored(self) -> stored.Stored:
        return stored.Stored(self._settings, self._reader, self._slot)

    @classmethod
    def _restored(cls, found: stored.Stored) -> Self:
        settings, reader, slot = found
        monitor = cls.__new__(cls)
        monitor.__dict__.update(
            settings.arguments(), features=reader.features if reader.fixed else None
        )
        monitor.__dict__.update(frozen=False, _settings=settings, _reader=reader, _slot=slot)
        return monitor

    def _check(self, X: Any, t: Any, positions: Any) -> tuple[RowReader, Batch]:
        """Read a batch into arrays of its own, changing nothing if it is refused."""
        reader, rows = self._reader.read_many(X)
        self._check_timed(t is not None)
        times = None if t is None else as_times(t, len(rows))
        is_complete(rows, reader.features)
        if positions is not None:
            positions = np.asarray(positions, np.int64)
            if positions.shape != (len(rows),):
                raise ValueError(f"positions has shape {positions.shape}, for {len(rows)} rows")
        return reader, Batch(copied(rows), times, positions)  # blame is worked out later

    def _check_timed(self, timed: bool) -> None:
        if not timed and (name := self._settings.duration):
            raise ValueError(f"{name} is a duration, so each event needs its time, t")

    def _run(self, reader: RowReader, batch: Batch) -> None:
        if reader is not self._reader:
            self._revise(reader, self._settings)
        if not self._slot:
            stack = Stack(self._settings, shared_names(reader.features))
            self._slot = Slot(stack, int(stack.add(1)[0]))
        count, slots = len(batch.values), np.array([self._slot.index])
        batch.run(
            self._slot.stack,
            slots,
            np.arange(count),
            np.array([count]),
            np.array([not self.frozen]),
        )

    def _revise(self, reader: RowReader, settings: Settings) -> None:
        """Change to these features and settings, keeping what still applies."""
        if reader.fixed:
            check_directions(settings, reader.features)
        if self._slot and (reader.features, settings) != (self._reader.features, self._settings):
            columns = self._reader.columns(reader.features)
            self._slot = revisions.revised(self._slot, reader.features, columns, settings)
        self._reader, self._settings = reader, settings


_SETTINGS = frozenset(Settings.parse.__annotations__) - {"return"}
