"""Incidents and drift in words."""

import math
from collections.abc import Sequence

from streampca.monitor.results import DriftDetail
from streampca.records import Blamed, IncidentRecord
from streampca.views import text
from streampca.views.axis import Axis

MINOR_SHARE = 0.15  # of the blame: below this, a feature only distracts from the sentence


def sentence(record: IncidentRecord, axis: Axis | None = None) -> str:
    """Which key, which feature, what it was, what is usual, and when. Safe for a terminal."""
    when = (axis or Axis()).period(record.start, record.end)
    return text.printable(f"{record.key}: " * bool(record.key) + f"{what(record)}, {when}.")


def what(record: IncidentRecord) -> str:
    if record.kind == "silent":
        return "stopped sending events"
    if not record.blame:
        return "events were unusual"
    first, *rest = record.blame
    value, usual = text.contrast(first.value, first.usual)
    against = f", where {usual} is usual" if math.isfinite(first.usual) else ""
    if record.kind == "missing":
        phrase = f"went missing{against}"
    elif record.kind == "stuck":
        phrase = f"stuck at {value}{against}"
    elif breaks_relation(first):
        value, expected = text.contrast(first.value, first.expected)
        phrase = f"was {value}, where the other features imply {expected} ({usual} is usual)"
    else:
        phrase = f"{_moved(first.usual, first.value)} to {value}{against}"
    others = [blamed.feature for blamed in rest if blamed.share >= MINOR_SHARE]
    return f"{first.feature} {phrase}" + (f" (also {listed(others)})" if others else "")


def breaks_relation(blamed: Blamed) -> bool:
    """Whether a value is wrong for the other features more than it is for the hour."""
    return abs(blamed.value - blamed.expected) > 1.5 * abs(blamed.value - blamed.usual)


def change(detail: DriftDetail) -> str:
    """
    >>> change(DriftDetail("memory", "mean", 61.2, 64.9))
    'memory rose from 61.2 to 64.9'
    """
    before, after = text.contrast(detail.before, detail.after)
    moved = _moved(detail.before, detail.after)
    match detail.kind:
        case "mean":
            subject = detail.feature
        case "variance":
            subject = f"the standard deviation of {detail.feature}"
        case "subspace":
            subject = f"the correlation of {detail.feature} with {detail.other}"
        case "missing":
            subject = f"the share of events without {detail.feature}"
            before, after = f"{detail.before:.0%}", f"{detail.after:.0%}"
        case "cluster":
            return f"{detail.feature} is {after} in a new cluster of events, against {before}"
    return f"{subject} {moved} from {before} to {after}"


def changes(details: Sequence[DriftDetail], features: Sequence[str]) -> str:
    """The worst change, and the names of the other features that have drifted."""
    if not details:
        return f"{listed(features[:3]) or 'the events'} changed"
    named = details[0].feature, details[0].other
    others = [feature for feature in features if feature not in named][:2]
    return change(details[0]) + (f" (also {listed(others)})" if others else "")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _moved(before: float, after: float) -> str:
    return "rose" if after > before else "fell" if after < before else "went"
