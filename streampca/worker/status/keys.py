"""What a snapshot shows of each key, kept up to date at a cost that does not grow with the keys."""

from collections.abc import Iterable, Mapping
from itertools import islice

from streampca.monitor import Monitor
from streampca.pipeline import Units
from streampca.worker.silence import SilenceDetector
from streampca.worker.status.snapshot import CellView


class KeyViews:
    """A key that is new or has news is renewed at once. The other busy keys take turns."""

    def __init__(self, monitors: Mapping[str, Monitor], silence: SilenceDetector) -> None:
        self._monitors = monitors
        self._silence = silence
        self._views: dict[str, CellView] = {}
        self._shown: dict[str, CellView] | None = None  # a copy of them, unless they have changed
        self._bases: dict[str, tuple[int, int]] = {}  # events and anomalies when it was loaded
        self._urgent: set[str] = set()
        self._stale: dict[str, None] = {}  # the longest waiting first

    def changed(self, keys: Iterable[str]) -> None:
        self._stale.update(dict.fromkeys(keys))

    def renew(self, key: str) -> None:
        self._urgent.add(key)

    def rebase(self, key: str) -> None:
        """Count a key's events from here, so that a loaded monitor does not look like a burst."""
        self._view(key, rebase=True)

    def remove(self, key: str) -> None:
        for mapping in (self._views, self._bases, self._stale):
            mapping.pop(key, None)
        self._urgent.discard(key)
        self._shown = None

    def latest(self, turns: int, watched: Iterable[str]) -> Mapping[str, CellView]:
        """A mapping that never changes again."""
        due, self._urgent = self._urgent, set()
        due.update(islice(self._stale, turns), self._stale.keys() & watched)
        if len(self._views) < len(self._monitors):
            due.update(self._monitors.keys() - self._views.keys())
        for key in due:
            self._view(key)
        if self._shown is None:
            self._shown = self._views.copy()
        return self._shown

    def _view(self, key: str, rebase: bool = False) -> None:
        monitor = self._monitors[key]
        status = Units.of(monitor.features).status(monitor.status)
        if rebase:
            self._bases[key] = status.events, status.anomalies
        events, anomalies = self._bases.get(key, (0, 0))
        last_seen = self._silence.presence(key).last_seen
        self._views[key] = CellView(
            status, last_seen, status.events - events, status.anomalies - anomalies
        )
        self._stale.pop(key, None)
        self._shown = None
