"""The documents that the page's scripts draw, for the live page and the reports alike.

Every string here is plain text. The scripts put it into the page as text and never as markup.
Times are places on the view's `Axis`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

type Tone = Literal["plain", "good", "warn", "bad"]
type Level = Literal["silent", "minor", "major", "critical"]
type State = Literal["incident", "silent", "drifting", "pending", "warming", "normal", "elsewhere"]
type Figure = dict[str, Any]  # in plotly's schema


class Fact(Struct, frozen=True):
    """A labelled value. `fill`, from 0 to 1, draws a bar for it."""

    label: str
    value: str = ""
    note: str = ""
    tone: Tone = "plain"
    fill: float | None = None


class Line(Struct, kw_only=True):
    """An incident or a period of drift, as a sentence and as a mark on the timeline."""

    id: str
    key: str
    start: float
    end: float | None
    features: Sequence[str]
    what: str
    when: str
    state: Fact


class IncidentLine(Line, kw_only=True):
    kind: str
    severity: float
    level: Level
    began: str


class Label(Struct):
    """A fault that the file's own labels mark."""

    key: str
    start: float
    end: float


class KeyRow(NamedTuple):
    key: str
    state: State
    silent_since: float | None = None  # where no incident tells of it


class Chart(Struct):
    title: str
    hint: str
    figure: Figure


class Loadings(Struct):
    hint: str
    components: list[str]
    shares: list[str]
    features: list[str]
    weights: list[list[float]]  # features x components


class ModelPanel(Struct):
    summary: str
    scree: Chart
    scatter: Chart
    loadings: Loadings


class DriftPanel(Struct):
    verdict: Fact
    changes: list[str]
    sizes: list[Fact]


class Frame(Struct, kw_only=True):
    """What every view has around it."""

    title: str
    state: Fact
    tiles: Sequence[Fact]
    warnings: Sequence[str] = ()  # above the view
    notes: Sequence[str] = ()  # below it


class Fit(Frame, kw_only=True):
    model: ModelPanel | None


class Overview(Frame, kw_only=True):
    verdict: Fact
    judged: bool  # whether any key is past its warm-up
    keyed: bool
    timed: bool
    axis: str  # what the times mean
    span: tuple[float, float] | None
    states: Mapping[State, Fact]
    keys: list[KeyRow]
    incidents: list[IncidentLine]
    drifts: list[Line]
    labels: Sequence[Label]
    unknown: str  # why an address may name nothing
    omitted: str  # why a key or an incident may have no figures


class IncidentPage(Struct):
    line: IncidentLine
    explanation: str
    facts: list[Fact]
    charts: list[Chart]
    positions: list[str]
    command: str | None


class KeyPage(Struct, kw_only=True):
    key: str
    facts: list[Fact]
    notes: Sequence[str] = ()
    progress: Fact | None = None
    score: Chart | None = None
    drift: DriftPanel | None = None
    model: ModelPanel | None = None
