"""Format 1 of `Monitor`, which learned in blocks of about 320 events and judged drift by them.

A block's "figures" are one vector: each feature's mean, then each one's log variance, then the
correlations. Those are the lower triangle row by row, or past 64 features, each feature's with 16
leading components. Means and variances are in units of `Traits`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca.state.arrays import check_shapes
from streampca.state.format1.estimator import Decay, Floats, Frozen, Span, Summary, Window

Figures = NDArray[np.float32]

WARM_UP = 200  # events, before which nothing was scored


class Moment(NamedTuple):
    events: int
    seconds: float | None  # since the stream began, and not since the epoch


class Stretch(NamedTuple):
    """A length of stream that ends when both have passed. If neither is zero, it was "auto"."""

    events: float
    seconds: float


class Settings(Frozen, frozen=True):
    n_components: int | float | None
    standardize: bool
    solver: str
    alarm_rate: float
    automatic: bool  # half_life was "auto": the engine itself aged a memory that never forgets
    half_life: Span | None
    window: Span | None
    quarantine: Stretch | None  # None for 0


class Habits(Frozen, frozen=True):
    """Fading sums, for each feature, over pairs of neighbouring events."""

    pairs: Floats  # their weight
    changes: Floats  # the weight of those that differ
    jumps: Floats  # their squared differences


class Traits(Frozen, frozen=True):
    origin: Floats  # each feature's first mean
    unit: Floats  # its first sigma, or NaN if it has not been seen
    probes: Floats | None  # features x components, past 64 features


class Reference(Frozen, frozen=True):
    """The count, mean and squared deviations of each figure, over the blocks that had it."""

    count: Figures
    mean: Figures
    squares: Figures


class Episode(Frozen, frozen=True):
    """A drift in progress."""

    began: Moment
    grew: Moment
    peak: float
    blocks: Reference


class Watch(Frozen, frozen=True):
    reference: Reference
    latest: Figures  # up to 8 blocks x figures, oldest first
    drifted: NDArray[np.bool_]  # for each figure; drift is detected if any is set
    incidents: list[bool]  # for each of the latest blocks
    age: float  # of the reference, in half-lives; at 1 it stops learning
    episode: Episode | None


class Block(Frozen, frozen=True):
    """Events that were scored and not yet learned, as packed float64s."""

    start: int  # events before it
    room: int  # events that it still needed
    packed_rows: list[bytes]
    packed_times: bytes  # NaN for an event without one
    packed_distances: bytes
    packed_scores: bytes


class Grid(Frozen, frozen=True):
    now: Moment  # the end of the last whole block
    before: Moment
    time: float | None  # that block's median time, since the epoch
    seconds: float


class Smoother(Frozen, frozen=True):
    level: float
    carry: float  # the share of the level that each event keeps
    lagged: float  # the sums behind the autocorrelation of log distances
    squared: float


class Limit(Frozen, frozen=True):
    value: float
    ration: float
    count: int
    weights: Floats  # a histogram of scores, in which bin i begins at exp(i / 50)


class Alarm(Frozen, frozen=True):
    smoother: Smoother
    limit: Limit  # of the smoothed, squared Mahalanobis distance
    t2: Limit  # in multiples of the number of components
    spe: Limit  # in multiples of the variance that the components leave
    burst: Floats | None
    outliers: float
    raised: int  # events flagged
    packed_recent: bytes  # the last 320 scores
    packed_flagged: bytes  # the rows of up to 16 of the latest alarms


class Slot(NamedTuple):
    first: Moment
    last: Moment
    summary: Summary


class Quarantine(Frozen, frozen=True):
    slots: list[Slot]  # blocks that were held back from the memory, oldest first


class Basis(Frozen, frozen=True):
    """What events were being scored against."""

    summary: Summary
    habits: Habits
    previous: Floats | None  # its components, whose number and signs carry over


class Engine(Frozen, frozen=True):
    settings: Settings
    features: tuple[str, ...]
    memory: Decay | Window
    habits: Habits
    traits: Traits
    watch: Watch
    last: Floats  # the latest row
    block: Block
    grid: Grid
    alarm: Alarm
    quarantine: Quarantine
    basis: Basis | None  # None before the first 100 events
    unused: int  # events learned since the basis was taken
    unlearned: int  # events scored while frozen
    onset: Moment | None  # the end of the first block of an incident that is going on
    trouble: float

    def __post_init__(self) -> None:
        width, habits, watch = len(self.features), self.habits, self.watch
        check_shapes((width,), self.last, self.traits.origin, self.traits.unit)
        check_shapes((width,), habits.pairs, habits.changes, habits.jumps)
        figures = width * (2 + 16) if width > 64 else width * (width + 3) // 2
        reference = watch.reference
        check_shapes((figures,), watch.drifted, reference.count, reference.mean, reference.squares)
        check_shapes((len(watch.latest), figures), watch.latest)
        check_shapes(self.times.shape, self.scores, np.frombuffer(self.block.packed_distances))
        check_shapes((len(self.times), width), self.rows)

    @property
    def rows(self) -> Floats:
        """The unfinished block's events. The next two are their times and scores."""
        return np.frombuffer(b"".join(self.block.packed_rows)).reshape(-1, len(self.features))

    @property
    def times(self) -> Floats:
        return np.frombuffer(self.block.packed_times)

    @property
    def scores(self) -> Floats:
        return np.frombuffer(self.block.packed_scores)

    @property
    def n_samples(self) -> int:
        """The events accepted for learning, with those of the unfinished block."""
        return self.block.start + len(self.times)

    @property
    def is_warm(self) -> bool:
        return self.block.start >= WARM_UP


class Monitor(Frozen, frozen=True):
    settings: Settings
    fixed: bool  # whether the features were given, and not discovered
    engine: Engine | None  # None until there are features
