"""Which keys get series of their own, and what a key on several partitions shows."""

from collections.abc import Collection, Mapping
from itertools import chain, zip_longest
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from streampca.monitor import Status
from streampca.worker.status.snapshot import UNKEYED, CellView, Snapshot

# Seconds that a key's events must all go to other partitions; the alert rules use the same.
SUPERSEDED_AFTER = 900.0
# Events. If each event had a new key, Prometheus would get a fresh set of series at every scrape.
FLEETING_BELOW = 10


class Key(NamedTuple):
    """One key on this worker, over all of its partitions."""

    name: str
    status: Status
    last_seen: float


def keys_of(snapshot: Snapshot) -> list[Key]:
    return [_merged(name, snapshot.by_key[name].values()) for name in sorted(snapshot.by_key)]


def _merged(name: str, cells: Collection[CellView]) -> Key:
    """Each figure is that of the partition where the key is doing worst."""
    if len(cells) == 1:  # as nearly all are, and a scrape comes here for every key
        (cell,) = cells
        return Key(name, cell.status, cell.last_seen)
    last_seen = max(cell.last_seen for cell in cells)
    # A cell whose events now go to another partition would keep its last verdict for ever.
    live = [cell.status for cell in cells if cell.last_seen >= last_seen - SUPERSEDED_AFTER]
    status = replace(
        max(live, key=attrgetter("n_samples")),  # for its model: merging them would be too costly
        events=sum(status.events for status in live),
        quarantined=sum(status.quarantined for status in live),
        warm_up=min(status.warm_up for status in live),
        alarm_rate=max(status.alarm_rate for status in live),
        recent_max=max(status.recent_max for status in live),
        drift=max((status.drift for status in live), key=attrgetter("detected", "mean_shift")),
    )
    return Key(name, status, last_seen)


def in_each_state(snapshot: Snapshot, keys: list[Key]) -> dict[str, list[Key]]:
    """The keys that an alert may be about, in an order that holds from one scrape to the next.

    An alert needs its series for minutes on end, so keys must not trade places over noise.
    """
    troubled = {each.key or UNKEYED for each in snapshot.incidents if each.kind != "silent"}
    silent = [key for key in keys if key.name in snapshot.silent]
    return {
        "anomalous": [key for key in keys if key.name in troubled],
        "drifting": [key for key in keys if key.status.drift.detected],
        "silent": sorted(silent, key=lambda key: (key.status.warm_up < 1, -key.last_seen)),
        "warming_up": [key for key in keys if key.status.warm_up < 1],
    }


def most_wanted(keys: list[Key], states: Mapping[str, list[Key]], limit: int) -> list[Key]:
    """Up to `limit` keys: from each state in turn, so that none crowds out another, then others."""
    if len(keys) <= limit:
        return keys
    in_turn = filter(None, chain.from_iterable(zip_longest(*states.values())))
    ranked = {key.name: key for key in chain(in_turn, keys)}  # each stays in its first place
    return [key for key in ranked.values() if key.status.events >= FLEETING_BELOW][:limit]
