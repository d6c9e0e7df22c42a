"""Everything that the workers of one name have stored, read without disturbing them."""

from collections import defaultdict
from collections.abc import Mapping

from streampca.errors import StateError
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.config import Config
from streampca.worker.control.payload import Payloads
from streampca.worker.http.metrics.keys import SUPERSEDED_AFTER
from streampca.worker.seed import StateFile
from streampca_connectors.kafka import Cluster


def waiting_keys(config: Config, cluster: Cluster, state: Mapping[int, Stored]) -> dict[str, bytes]:
    """The restored monitors of keys that have sent no event since, and so are in no partition."""
    heads = [stored.head for stored in state.values() if stored.head]
    restores = {payload for head in heads for payload in head.control.restores}
    payloads = Payloads(cluster, config.topic("control"), pulse=lambda: None)
    held = {key for stored in state.values() for key in stored.keys}
    return {
        key: saved
        for payload in sorted(restores, key=lambda payload: payload.end)
        if payload.key not in held
        for key, saved in payloads.get(payload).monitors.items()
        if key not in held
    }


def as_state_file(state: Mapping[int, Stored], waiting: Mapping[str, bytes]) -> StateFile:
    places: dict[str, dict[int, Stored]] = defaultdict(dict)
    for number, stored in state.items():
        if stored.head and stored.head.cells != len(stored.keys):
            raise StateError(
                f"partition {number} holds {len(stored.keys)} of the {stored.head.cells} keys "
                "that were saved, so the export would not be whole"
            )
        for key in stored.keys:
            places[key][number] = stored
    file = StateFile(dict(waiting), {}, len(state))
    for key, held in places.items():
        saved = {number: stored.saved(key) for number, stored in held.items()}
        file.monitors[key] = saved.pop(_best_partition(key, held))
        if saved:
            file.copies[key] = saved
    return file


def _best_partition(key: str, held: Mapping[int, Stored]) -> int:
    """Of the partitions that still get the key's events, the one that has learned most."""
    if len(held) == 1:
        return next(iter(held))
    seen = {number: stored.cell(key).last_seen for number, stored in held.items()}
    live = [number for number in held if seen[number] >= max(seen.values()) - SUPERSEDED_AFTER]
    return max(live, key=lambda number: held[number].monitor(key).status.n_samples)
