"""StreamingPCA: principal components of everything seen so far, or of the recent past."""

import os
from collections.abc import Sequence
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict
from river.base import Transformer

from streampca.dicts import Event, RowReader
from streampca.errors import ConfigError, NotReady
from streampca.frames import shaped_like
from streampca.inputs import Floats, as_time, as_times, is_complete
from streampca.model import Model, coordinate_names
from streampca.projector import Projector
from streampca.state import pack, reading, unpack, write_atomically
from streampca.state.arrays import check_shapes
from streampca.state.estimator import KIND, EstimatorState, upgrade_estimator
from streampca.summaries.learner import BlockLearner
from streampca.summaries.memory import check_solver, empty_summary, forgetting, new_memory
from streampca.summaries.scatter import take_columns
from streampca.summaries.span import Span, SpanLike
from streampca.summaries.stored import restore_span, span_state
from streampca.threads import single_threaded


class _Settings(Struct, frozen=True):
    n_components: int | float | None
    standardize: bool
    half_life: Span | None
    window: Span | None
    solver: str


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
        self._seconds = sum(span.size for span in spans if span and span.timed)  # 0 if untimed
        self._reader = RowReader(())
        self._learner: BlockLearner | None = None
        self._model: Model | None = None  # until something more is learned
        self._now: float | None = None  # the stream's clock at the last model
        self._projector: Projector | None = None  # until too much more is learned
        self._previous: Floats | None = None  # the components last shown, whose signs are kept
        self._adopt(RowReader.given(features))

    def learn_one(self, x: Event, *, t: float | datetime | None = None) -> None:
        """Learn one event. `t` is its time, which a duration needs."""
        time = as_time(_required(t)) if self._seconds else None
        row = exact = self._reader.exact(x)
        if row is None:
            reader, row = self._reader.read_new(x)
            self._adopt(reader)
        if self._learner:  # which is None until some event has had a field
            self._learner.add_one(row, time, exact is not None)
            self._model = None
            if self._projector and not self._projector.survives(np.frombuffer(row), time):
                self._projector = None

    def learn_many(self, X: Any, *, t: Any = None) -> None:
        """Learn the rows of an array or dataframe. `t` is one time for them all, or one each."""
        reader, rows = self._reader.read_many(X)
        complete = is_complete(rows, reader.features)
        times = as_times(_required(t), len(rows)) if self._seconds else None
        self._adopt(reader)
        if self._learner:
            self._learner.add(rows, times, complete)
            self._model = self._projector = None

    def transform_one(self, x: Event) -> dict[str, float]:
        """An event's coordinates on the components, by the names `pc0`, `pc1` and so on.

        Between calls of `learn_one`, the last model stays in use until the covariance could have
        moved by 1 / sqrt(weight) of the total variance, or by a tenth if that is less.
        """
        row = np.frombuffer(self._reader.read(x))
        if self._projector is None:
            try:
                model = self.model
            except NotReady:
                return dict.fromkeys(coordinate_names(self._coordinates(0)), 0.0)
            size = self._coordinates(len(model.components))
            self._projector = Projector(model, size, self._now, self._seconds)
        return self._projector.project(row)

    def transform_many(self, X: Any) -> Any:
        """Each row's coordinates, as an array or as the same kind of dataframe."""
        try:
            values = self.model.transform(X)
        except NotReady:
            values = np.zeros((len(X), 0))
        if lacking := self._coordinates(values.shape[1]) - values.shape[1]:
            values = np.pad(values, ((0, 0), (0, lacking)))
        return shaped_like(X, values, coordinate_names(values.shape[1]))

    @property
    def model(self) -> Model:
        """The Model of everything learned so far. Before two rows, it raises `NotReady`."""
        if self._model is None:
            self._model, self._projector = self._decompose(), None
            self._previous = self._model.components
        return self._model

    @single_threaded
    def merge(self, other: StreamingPCA) -> None:
        """Also know what `other` has learned, which is left unchanged. Features match by name."""
        for name, value in asdict(self._settings).items():
            if value != getattr(other._settings, name):
                ours, theirs = getattr(self, name), getattr(other, name)
                raise ConfigError(f"cannot merge {name}={ours!r} with {name}={theirs!r}")
        if other._learner is None:
            return
        if self._learner and self._learner.solver != other._learner.solver:
            raise ConfigError("cannot merge: solver='auto' chose differently for each, so set it")
        reader = self._reader.including(other._reader.features)
        if strangers := set(other._reader.features) - set(reader.features):
            raise ConfigError(f"cannot merge: {min(strangers)!r} is not among the features given")
        memory, count = other._learner.settled(), other._learner.count
        memory.select(other._reader.columns(reader.features))
        if self._learner:
            self._adopt(reader)
            merged = self._learner.settled()
            merged.merge(memory)  # type: ignore[arg-type]  # like settings make like memories
            memory, count = merged, self._learner.count + count
        self._reader, self._learner = reader, BlockLearner(memory, count)
        self._model = self._projector = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything learned, atomically, in a format that every later release reads."""
        settings = self._settings
        state = EstimatorState(
            n_components=settings.n_components,
            standardize=settings.standardize,
            half_life=span_state(settings.half_life),
            window=span_state(settings.window),
            solver=settings.solver,
            features=self._reader.features,
            fixed=self._reader.fixed,
            learner=self._learner.state() if self._learner else None,
            previous=self._previous,
        )
        write_atomically(path, pack(KIND, state))
        self._projector = None  # so that this estimator and a loaded one go on alike

    @classmethod
    @reading(KIND)
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, or raise a `StateError`. No code is run from the file."""
        state = unpack(KIND, Path(path).read_bytes(), EstimatorState, upgrade_estimator)
        half_life, window = restore_span(state.half_life), restore_span(state.window)
        pca = cls(
            state.n_components,
            standardize=state.standardize,
            half_life=half_life.setting if half_life else None,
            window=window.setting if window else None,
            solver=state.solver,
            features=state.features if state.fixed else None,
        )
        width = len(state.features)
        if state.previous is not None:
            check_shapes((len(state.previous), width), state.previous)
        pca._reader, pca._previous = RowReader(state.features, state.fixed), state.previous
        pca._learner = BlockLearner.restore(state.learner, width) if state.learner else None
        return pca

    def _unit_test_skips(self) -> set[str]:
        # When all are kept, some early components have no variance, and so no set direction.
        return {"check_shuffle_features_no_impact"} if self.n_components is None else set()

    @single_threaded
    def _decompose(self) -> Model:
        if self._learner is None:
            raise NotReady("a model needs at least two rows, and none have been learned")
        memory, features = self._learner.settled(), self._reader.features
        summary, self._now = memory.summary, memory.clock.now if memory.clock else None
        count, wanted = self._learner.count, self.n_components
        return Model.of(summary, features, count, wanted, self.standardize, self._previous)

    def _adopt(self, reader: RowReader) -> None:
        """Take on the features that this reader adds."""
        if reader is self._reader or not reader.features:
            return
        columns = self._reader.columns(reader.features)
        if self._learner:
            self._learner.select(columns)
        else:
            empty = empty_summary(len(columns), self.solver, self.n_components, self.standardize)
            self._learner = BlockLearner(new_memory(empty, self.half_life, self.window))
        if self._previous is not None:
            self._previous = take_columns(self._previous, columns)
        self._reader, self._model, self._projector = reader, None, None

    def _coordinates(self, components: int) -> int:
        """How many to give. A river pipeline expects zeros for the components yet to come."""
        if not isinstance(self.n_components, Integral):
            return components
        return min(int(self.n_components), len(self._reader.features) or int(self.n_components))


def _required(t: Any) -> Any:
    if t is None:
        raise ValueError("this estimator forgets by time, so pass t, in seconds since the epoch")
    return t
