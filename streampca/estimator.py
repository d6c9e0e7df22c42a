"""StreamingPCA: principal components of everything seen so far, or of the recent past."""

import os
from collections.abc import Sequence
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple
from river.base import Transformer

from streampca import storage
from streampca.dicts import Event, RowReader
from streampca.errors import ConfigError, NotReady
from streampca.frames import shaped_like
from streampca.inputs import Floats, as_time, as_times, is_complete
from streampca.model import Model, coordinate_names
from streampca.summaries.intake import Backlog, Intake
from streampca.summaries.memory import blank, check_solver, forgetting, new_memory
from streampca.summaries.scatter import pick
from streampca.summaries.span import Span, SpanLike
from streampca.threads import single_threaded

_KIND = "StreamingPCA"


class _Settings(Struct, frozen=True):
    n_components: int | float | None
    standardize: bool
    half_life: Span | None
    window: Span | None
    solver: str


class _Saved(Struct, frozen=True):
    settings: _Settings
    fixed: bool  # whether the features were given, and not discovered
    features: tuple[str, ...]
    backlog: Backlog | None
    previous: Floats | None


class StreamingPCA(Transformer):
    """Principal component analysis that learns from rows as they come, in bounded memory.

    Args:
        n_components: A count, a share of the variance, or None for all.
        standardize: Whether to divide each feature by its standard deviation.
        half_life: The number of events, or a duration such as "6h", in which a row's weight halves.
        window: The number of events, or the duration, to remember. Give this or `half_life`.
        solver: "covariance" is exact, for features² memory. "svd" needs only features x
            components. "auto" is exact for up to 1,024 features.
        features: Names for an array's columns, and the only fields to read from dicts and frames.

    >>> pca = StreamingPCA(n_components=1)
    >>> for a, b in [(0, 0), (3, 3), (6, 3), (7, 2)]:
    ...     pca.learn_one({"a": a, "b": b})
    >>> pca.model
    <Model of 4 events: 1 components explain 91.7% of 2 features>
    >>> pca.transform_one({"a": 7, "b": 3})
    {'pc0': 3.16227766...}
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        standardize: bool = False,
        half_life: SpanLike | None = None,
        window: SpanLike | None = None,
        solver: str = "auto",
        features: Sequence[str] | None = None,
    ) -> None:
        check_solver(solver, n_components)
        self.n_components = n_components
        self.standardize = standardize
        self.half_life = half_life
        self.window = window
        self.solver = solver
        self.features = features
        spans = forgetting(half_life, window)
        self._settings = _Settings(n_components, bool(standardize), *spans, solver)
        self._timed = any(span and span.timed for span in spans)
        self._reader = RowReader(())
        self._intake: Intake | None = None
        self._model: Model | None = None  # until something more is learned
        self._previous: Floats | None = None  # the components last shown, whose signs are kept
        self._adopt(RowReader.given(features))

    def learn_one(self, x: Event, *, t: float | datetime | None = None) -> None:
        """Learn one event. `t` is its time, which a duration needs."""
        time = as_time(_required(t)) if self._timed else None
        row = exact = self._reader.exact(x)
        if row is None:
            reader, row = self._reader.read_new(x)
            self._adopt(reader)
        if self._intake:  # which is None until some event has had a field
            self._intake.add_one(row, time, exact is not None)
            self._model = None

    def learn_many(self, X: Any, *, t: Any = None) -> None:
        """Learn the rows of an array or dataframe. `t` is one time for them all, or one each."""
        reader, rows = self._reader.read_many(X)
        complete = is_complete(rows, reader.features)
        times = as_times(_required(t), len(rows)) if self._timed else None
        self._adopt(reader)
        if self._intake:
            self._intake.add(rows, times, complete)
            self._model = None

    def transform_one(self, x: Event) -> dict[str, float]:
        """An event's coordinates on the components, by the names `pc0`, `pc1` and so on."""
        row = np.frombuffer(self._reader.read(x))[None]
        values = self._project(row)[0].tolist()
        return dict(zip(coordinate_names(len(values)), values, strict=True))

    def transform_many(self, X: Any) -> Any:
        """Each row's coordinates, as an array or as the same kind of dataframe."""
        values = self._project(X)
        return shaped_like(X, values, coordinate_names(values.shape[1]))

    @property
    def model(self) -> Model:
        """The Model of everything learned so far. Before two rows, it raises `NotReady`."""
        if self._model is None:
            self._model = self._decompose()
            self._previous = self._model.components
        return self._model

    @single_threaded
    def merge(self, other: StreamingPCA) -> None:
        """Also know what `other` has learned, which is left unchanged. Features match by name."""
        for name, value in asdict(self._settings).items():
            if value != getattr(other._settings, name):
                ours, theirs = getattr(self, name), getattr(other, name)
                raise ConfigError(f"cannot merge {name}={ours!r} with {name}={theirs!r}")
        if other._intake is None:
            return
        if self._intake and self._intake.solver != other._intake.solver:
            raise ConfigError("cannot merge: solver='auto' chose differently for each, so set it")
        reader = self._reader.including(other._reader.features)
        if strangers := set(other._reader.features) - set(reader.features):
            raise ConfigError(f"cannot merge: {min(strangers)!r} is not among the features given")
        memory, count = other._intake.settled(), other._intake.count
        memory.select(other._reader.columns(reader.features))
        if self._intake:
            self._adopt(reader)
            merged = self._intake.settled()
            merged.merge(memory)  # type: ignore[arg-type]  # like settings make like memories
            memory, count = merged, self._intake.count + count
        self._reader, self._intake, self._model = reader, Intake(memory, count), None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything learned, atomically, in a format that every later release reads."""
        reader, backlog = self._reader, self._intake.stored() if self._intake else None
        saved = _Saved(self._settings, reader.fixed, reader.features, backlog, self._previous)
        storage.write_atomically(path, storage.pack(_KIND, saved))

    @classmethod
    @storage.reading(_KIND)
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, or raise a `StateError`. No code is run from the file."""
        saved = storage.unpack(_KIND, Path(path).read_bytes(), _Saved)
        n_components, standardize, half_life, window, solver = astuple(saved.settings)
        pca = cls(
            n_components,
            standardize=standardize,
            half_life=half_life and half_life.setting,
            window=window and window.setting,
            solver=solver,
            features=saved.features if saved.fixed else None,
        )
        pca._reader, pca._previous = RowReader(saved.features, saved.fixed), saved.previous
        if saved.backlog:
            saved.backlog.memory.apply(lambda summary: summary.checked(len(saved.features)))
            is_complete(saved.backlog.rows, saved.features)
            pca._intake = Intake.restore(saved.backlog)
        return pca

    def _unit_test_skips(self) -> set[str]:
        # When all are kept, some early components have no variance, and so no set direction.
        return {"check_shuffle_features_no_impact"} if self.n_components is None else set()

    @single_threaded
    def _decompose(self) -> Model:
        if self._intake is None:
            raise NotReady("a model needs at least two rows, and none have been learned")
        summary, features = self._intake.settled().summary, self._reader.features
        count, wanted = self._intake.count, self.n_components
        return Model.of(summary, features, count, wanted, self.standardize, self._previous)

    def _adopt(self, reader: RowReader) -> None:
        """Take on the features that this reader adds."""
        if reader is self._reader or not reader.features:
            return
        columns = self._reader.columns(reader.features)
        if self._intake:
            self._intake.select(columns)
        else:
            empty = blank(len(columns), self.solver, self.n_components, self.standardize)
            self._intake = Intake(new_memory(empty, self.half_life, self.window))
        if self._previous is not None:
            self._previous = pick(self._previous, columns)
        self._reader, self._model = reader, None

    def _project(self, X: Any) -> Floats:
        """Coordinates, with zeros for components yet to come, as a river pipeline expects."""
        try:
            values = self.model.transform(X)
        except NotReady:
            values = np.zeros((len(X), 0))
        if isinstance(self.n_components, Integral):
            wanted = min(int(self.n_components), len(self._reader.features) or self.n_components)
            if values.shape[1] < wanted:
                return np.pad(values, ((0, 0), (0, int(wanted) - values.shape[1])))
        return values


def _required(t: Any) -> Any:
    if t is None:
        raise ValueError("this estimator forgets by time, so pass t, in seconds since the epoch")
    return t
