"""A `StreamingPCA` as it is stored."""

import numpy as np
from numpy.typing import NDArray

from streampca.state import format1
from streampca.state.envelope import State
from streampca.state.summaries import MemoryState, SpanState, upgrade_memory, upgrade_span

KIND = "StreamingPCA"


class LearnerState(State, frozen=True):
    """A memory, and the rows that wait for enough others to make a block."""

    memory: MemoryState
    learned: int  # rows, without those that wait
    rows: NDArray[np.float64]
    times: NDArray[np.float64] | None
    ragged: bool  # whether some features have been seen less than others


class EstimatorState(State, frozen=True):
    n_components: int | float | None
    standardize: bool
    half_life: SpanState | None
    window: SpanState | None
    solver: str
    features: tuple[str, ...]
    fixed: bool  # whether the features were given, and not discovered
    learner: LearnerState | None  # None until there are features
    previous: NDArray[np.float64] | None  # the components last shown, whose signs are kept


def upgrade_estimator(old: format1.Estimator) -> EstimatorState:
    settings, learner = old.settings, None
    if backlog := old.backlog:
        memory = upgrade_memory(backlog.memory)
        learner = LearnerState(memory, backlog.learned, backlog.rows, backlog.times, backlog.ragged)
    return EstimatorState(
        n_components=settings.n_components,
        standardize=settings.standardize,
        half_life=upgrade_span(settings.half_life),
        window=upgrade_span(settings.window),
        solver=settings.solver,
        features=old.features,
        fixed=old.fixed,
        learner=learner,
        previous=old.previous,
    )
