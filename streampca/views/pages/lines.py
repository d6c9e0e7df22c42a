"""Incidents and periods of drift as the lists and the timeline show them."""

from collections.abc import Iterable

from streampca.records import IncidentRecord
from streampca.views import wording
from streampca.views.axis import Axis
from streampca.views.content import Fact, IncidentLine, Level, Line
from streampca.views.history.journal import DriftPeriod

# The severities at which these colours begin: a few minutes of a clear fault, and a few hours.
MAJOR, CRITICAL = 4.0, 8.0

_OUTCOMES = {
    "recovered": Fact("recovered", tone="good"),
    "absorbed": Fact("absorbed", tone="warn"),
    "accepted": Fact("accepted"),
}
_DRIFT_ENDS = {"ended": Fact("reverted", tone="good"), "rebaselined": Fact("accepted")}


class Lines:
    """Words each incident once, and again only when its record changes."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._known: dict[str, tuple[IncidentRecord, IncidentLine]] = {}

    def ranked(self, records: Iterable[IncidentRecord]) -> list[IncidentLine]:
        """Open incidents first, and then by severity."""
        old, self._known = self._known, {}
        for record in records:
            known = old.get(record.id)
            if known is None or known[0] is not record:
                known = record, incident_line(record, self._axis)
            self._known[record.id] = known
        lines = (line for _, line in self._known.values())
        return sorted(lines, key=lambda line: (line.end is not None, -line.severity, -line.start))


def incident_line(record: IncidentRecord, axis: Axis) -> IncidentLine:
    still_open = Fact("open", tone="warn" if record.kind == "silent" else "bad")
    return IncidentLine(
        id=record.id,
        key=record.key or "",
        start=axis.place(record.start),
        end=None if record.end is None else axis.place(record.end),
        features=[blamed.feature for blamed in record.blame],
        what=wording.what(record),
        when=axis.period(record.start, record.end),
        state=still_open if record.end is None else _OUTCOMES[record.outcome or "recovered"],
        kind=record.kind,
        severity=record.severity,
        level=_level(record),
        began=axis.moment(record.start),
    )


def drift_lines(drifts: Iterable[DriftPeriod], axis: Axis) -> list[Line]:
    """Lasting ones first, and then the latest."""
    lines = [_drift_line(drift, axis) for drift in drifts]
    return sorted(lines, key=lambda line: (line.end is not None, -line.start))


def _drift_line(drift: DriftPeriod, axis: Axis) -> Line:
    began, ended = drift
    start, end = drift.span
    return Line(
        id=f"{began.key} {began.partition} {start}",
        key=began.key or "",
        start=axis.place(start),
        end=None if end is None else axis.place(end),
        features=began.features,
        what=wording.changes(began.details, began.features),
        when=axis.period(start, end),
        state=_DRIFT_ENDS[ended.event] if ended else Fact("lasting", tone="warn"),
    )


def _level(record: IncidentRecord) -> Level:
    if record.kind == "silent":
        return "silent"
    severity = record.severity
    return "critical" if severity >= CRITICAL else "major" if severity >= MAJOR else "minor"
