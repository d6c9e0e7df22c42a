"""A `Monitor` as it is stored: a large part that changes slowly, and a small one that does not."""

from typing import Literal

from streampca.state.envelope import State
from streampca.state.monitor_stages import F4, F8, I8, B
from streampca.state.summaries import MemoryState, SpanState

KIND, SLOW_KIND, FAST_KIND = "Monitor", "Monitor's slow part", "Monitor's fast part"

type Sensitivity = Literal["low", "normal", "high"]
type Kind = Literal["unusual", "stuck", "missing"]


class SettingsState(State, frozen=True):
    n_components: int | float | None
    standardize: bool
    solver: str
    alarm_rate: float
    automatic: bool  # half_life is "auto"
    half_life: SpanState | None
    window: SpanState | None
    quarantine: SpanState | Literal["auto"] | None
    sensitivity: Sensitivity
    calendar: bool
    timezone: str
    directions: tuple[tuple[str, Literal["up", "down", "none"]], ...]


class StageState(State, frozen=True):
    """The columns that `monitor_stages` lists for a stage, as one record."""

    columns: str  # each one's name, type and shape, as in "events:i8 sums:f4:2:32"
    record: memoryview  # their elements in that order: little-endian, C order, no padding


class ModelState(State, frozen=True):
    """The decomposition behind T² and SPE."""

    n_samples: int
    weight: float
    mean: F8
    scale: F8
    components: F8
    explained_variance: F8
    total_variance: float


class SampleState(State, frozen=True):
    times: F8
    local: F8
    held: B
    rows: F8  # rows x 3 x features: the values, what was usual, and the spread
    stride: int
    seen: int


class EpisodeState(State, frozen=True):
    start: float
    before: SampleState
    during: SampleState
    steady: SampleState | None  # None while it is `during`
    evidence: F8
    worst_row: F8
    began: float
    waiting_since: float
    waiting_from: int
    taken: int
    worst: list[tuple[float, int]]
    openings: dict[Sensitivity, float]
    kind: Kind
    id: int
    frozen: bool
    adopted: bool
    recurs: bool
    related: int | None
    end: float | None
    peak: float
    area: float
    stale: int
    told: float


class ClosedState(State, frozen=True):
    """An incident that has ended, and the level or the runs that would make it normal."""

    id: int
    kind: Kind
    start: float
    opened: float
    end: float | None
    outcome: Literal["recovered", "absorbed", "accepted"] | None
    severity: float
    blame: list[tuple[str, float, float, float, float]]  # feature, share, value, expected, usual
    positions: tuple[int, ...]
    frozen: bool
    openings: dict[Sensitivity, float]
    times: tuple[float, ...]  # of its sketch, as are the next two
    series: dict[str, F8]  # 3 x times: the values, what was usual, and the spread
    related: str | None
    level: tuple[I8, F8, F8, B] | None  # its columns, shifts and scales, and which are flat
    runs: F4 | None


class Learned(State, frozen=True):
    """What changes only between blocks, and when an incident opens or closes."""

    earlier: StageState
    features: StageState
    calendar: StageState | None  # None until it has learned anything
    levels: StageState
    correlation: StageState
    plain: StageState
    limits: StageState
    tolerance: StageState
    history: StageState
    pca: StageState
    drift: StageState
    cluster: StageState
    scatter: list[F8]  # of the residuals: the exact solver's triangle, or the rows and diagonal
    plain_scatter: list[F8] | None  # None while it is the same
    memory: MemoryState
    model: ModelState | None
    closed: list[ClosedState]


class Slow(State, frozen=True):
    settings: SettingsState
    features: tuple[str, ...]
    fixed: bool  # whether the features were given, and not discovered
    learned: Learned | None  # None before the first event


class Fast(State, frozen=True):
    """What changes with each event."""

    revision: int  # of the slow part that it belongs with
    clock: StageState
    block: StageState
    smoother: StageState
    runs: StageState
    evidence: StageState
    values: memoryview  # the block's rows, as float64
    notes: memoryview  # and twelve float64 for each of them
    episode: EpisodeState | None


class MonitorState(State, frozen=True):
    slow: Slow
    fast: Fast | None
