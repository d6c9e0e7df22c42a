"""What a Monitor tells people: blame, incidents and drift. None of these values ever changes."""

from typing import Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

type Sensitivity = Literal["low", "normal", "high"]
type IncidentKind = Literal["unusual", "stuck", "missing", "silent"]
type Outcome = Literal["recovered", "absorbed", "accepted"]
type IncidentEvent = Literal["opened", "updated", "closed"]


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
    kind: Literal["mean", "variance", "subspace", "missing", "cluster"]
    before: float
    after: float
    other: str | None = None
