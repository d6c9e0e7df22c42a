"""What a Monitor tells people: blame, incidents and drift, as values that never change."""

from typing import Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

type Sensitivity = Literal["low", "normal", "high"]
type IncidentKind = Literal["unusual", "stuck", "missing", "silent"]
type Outcome = Literal["recovered", "absorbed", "accepted"]
type IncidentEvent = Literal["opened", "updated", "closed"]
type DriftKind = Literal["mean", "variance", "subspace", "missing", "cluster"]
type DriftEvent = Literal["began", "ended", "rebaselined"]


class Blame(NamedTuple):
    """One feature's part in an anomaly or an incident, in the feature's own units."""

    feature: str
    share: float  # of the blame, from 0 to 1
    value: float
    expected: float  # what the other features imply
    usual: float  # what this feature is at that time of the week


class Series(Struct, frozen=True):
    """One feature at the times of a sketch. NaN stands for a value that is not known."""

    feature: str
    values: tuple[float, ...]
    usual: tuple[float, ...]
    spread: tuple[float, ...]  # one standard deviation around `usual`


class Sketch(Struct, frozen=True):
    """Enough of an incident to draw it: at most 128 points from before, during and after it."""

    times: tuple[float, ...] = ()
    series: tuple[Series, ...] = ()  # the blamed features, and the related one
    related: str | None = None  # the feature that the most blamed one usually moves with


class Incident(Struct, frozen=True):
    """Something that a person should look at. Without times, row numbers stand in for them."""

    id: int  # positive, and rising within its monitor
    kind: IncidentKind
    start: float  # when it began
    opened: float  # when that became clear
    end: float | None = None  # None while it is open
    outcome: Outcome | None = None
    severity: float = 0.0  # grows with size and length, and is comparable between keys
    blame: tuple[Blame, ...] = ()  # up to three features, the largest share first
    positions: tuple[int, ...] = ()  # of its worst events, the worst first
    sketch: Sketch = Sketch()
    frozen: bool = False  # whether it opened while the monitor was frozen
    openings: dict[Sensitivity, float] = {}  # when it would have opened at each sensitivity

    def at(self, sensitivity: Sensitivity) -> Self | None:
        """This incident as a monitor of another sensitivity would report it, if it would."""
        opened = self.openings.get(sensitivity)
        return None if opened is None else replace(self, opened=opened)


class IncidentChange(NamedTuple):
    """An incident opened, grew or closed at this row of a batch."""

    row: int
    event: IncidentEvent
    incident: Incident


class DriftDetail(Struct, frozen=True):
    """How one feature has drifted.

    `before` and `after` are its mean, its standard deviation, its correlation with `other`, its
    share of missing values, or its mean in the usual events and in the new part of the stream.
    """

    feature: str
    kind: DriftKind
    before: float
    after: float
    other: str | None = None


class Drift(Struct, frozen=True):
    """How the present differs from the reference, each figure for the feature worst affected."""

    detected: bool = False
    mean_shift: float = 0.0  # in the reference's sigmas
    variance_ratio: float = 1.0  # the present variance over the reference's
    subspace_change: float = 0.0  # the share of a pair's variance that has moved to its other axis
    features: tuple[str, ...] = ()  # those that have drifted, the worst first
    kinds: tuple[str, ...] = ()
    since: float | None = None  # the estimated onset
    details: tuple[DriftDetail, ...] = ()  # the worst first
    share: float | None = None  # of the events, if a new cluster of them has appeared
    examples: tuple[int, ...] = ()  # the positions of some events in that cluster


class DriftChange(NamedTuple):
    """Drift began, ended or was accepted as normal, at this row of a batch."""

    row: int
    event: DriftEvent
    drift: Drift
    time: float | None


class Level(Struct, frozen=True):
    """One of a stream's normal states."""

    offsets: dict[str, float]  # of the features that differ from the present level
    current: bool
    permanent: bool  # whether someone accepted it, so that it never expires


class Knowledge(Struct, frozen=True):
    """What a monitor takes for normal now."""

    usual: dict[str, float] = {}
    spread: dict[str, float] = {}  # one standard deviation around that
    levels: list[Level] = []
    calendar: float = 0.0  # the share of the week that it has seen
