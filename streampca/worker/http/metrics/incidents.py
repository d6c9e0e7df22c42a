"""Which open incidents get a series, and which of them page."""

from typing import NamedTuple

from streampca.records import IncidentRecord
from streampca.worker.status.snapshot import UNKEYED, Snapshot

SHOWN_INCIDENTS = 5000


class OpenIncident(NamedTuple):
    key: str
    feature: str  # the most blamed one; a silent key has none
    kind: str
    id: str
    start: float
    pages: bool


def open_incidents(snapshot: Snapshot) -> list[OpenIncident]:
    """One for each key and kind, however many partitions have it, the most urgent first.

    Among equals the oldest comes first, so that none loses its series to a newer one.
    """
    muted = frozenset[str | None]().union(*(view.muted for view in snapshot.partitions.values()))
    ranked = sorted(
        (_shown(record, muted) for record in snapshot.incidents),
        key=lambda each: (not each.pages, each.kind == "silent", each.start, each.id),
    )
    first: dict[tuple[str, str], OpenIncident] = {}
    for each in ranked:
        first.setdefault((each.key, each.kind), each)
    return list(first.values())


def _shown(record: IncidentRecord, muted: frozenset[str | None]) -> OpenIncident:
    key = record.key or UNKEYED
    in_freeze = record.frozen and not muted.isdisjoint((key, None))
    feature = record.blame[0].feature if record.blame else ""
    pages = not (in_freeze or record.backlog)
    return OpenIncident(key, feature, record.kind, record.id, record.start, pages)
