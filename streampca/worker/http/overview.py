"""A snapshot as people read it, on the live page and in the demo's terminal."""

import heapq
from collections import deque
from typing import NamedTuple

from streampca.monitor import Status
from streampca.views import panels, text
from streampca.views.history import History
from streampca.views.panels import Entry, Fact, Tone, View
from streampca.views.recording import INCIDENT_PEAK, INCIDENT_SHARE
from streampca.worker.status.snapshot import Snapshot

# From least to most in need of a look.
STATES: dict[str, Tone] = {
    "warming up": "plain",
    "normal": "good",
    "drifting": "warn",
    "incident": "bad",
}
_URGENCY = {state: rank for rank, state in enumerate(STATES)}
RATE_READINGS = 5  # a rate over this many readings is steady, yet follows a change in seconds
# Tiles turn amber past these: seconds of work at the present rate, and a share of the events.
LONG_LAG, MANY_REJECTS = 60.0, 0.01


class Standing(NamedTuple):
    """How a key is doing. Of a key on several partitions, it shows the one that is doing worst."""

    key: str
    state: str
    status: Status


class Overview:
    """Reads one worker's snapshots, and remembers just enough to tell its rate."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._readings: deque[tuple[float, int]] = deque(maxlen=RATE_READINGS)

    def tiles(self, snapshot: Snapshot, keys: list[Standing]) -> list[Fact]:
        def among(label: str, found: int, tone: Tone) -> Fact:
            tone = tone if found else "plain"
            if not snapshot.keyed:
                return Fact(label, "yes" if found else "no", tone=tone)
            return Fact(label, f"{found:,}", f"of {text.counted(len(keys), 'key')}", tone)

        totals, rate = snapshot.totals, self._rate(snapshot)
        share = totals.anomalies / max(totals.events, 1)
        partitions = f"on {text.counted(len(snapshot.partitions), 'partition')}"
        behind = rate is not None and snapshot.lag > LONG_LAG * rate
        rejects = sum(totals.rejects.values())
        many = rejects > MANY_REJECTS * totals.events
        reason = max(totals.rejects, key=totals.rejects.__getitem__) if rejects else ""
        reason = reason and f"mostly {reason.replace('_', ' ')}"
        return [
            Fact("Events a second", text.number(rate), f"{totals.events:,} in all"),
            Fact("Anomalies", f"{totals.anomalies:,}", f"{share:.1%} of events"),
            among("In incident", sum(key.state == "incident" for key in keys), "bad"),
            among("Drifting", sum(key.status.drift.detected for key in keys), "warn"),
            among("Warming up", sum(key.status.warm_up < 1 for key in keys), "plain"),
            Fact("Lag", f"{snapshot.lag:,}", partitions, "warn" if behind else "plain"),
            Fact("Rejects", f"{rejects:,}", reason, "warn" if many else "plain"),
        ]

    def view(self, snapshot: Snapshot, chosen: str | None = None, search: str = "") -> View:
        """The page, with the details of the chosen key or else of the one that is doing worst."""
        keys = standings(snapshot)
        wanted = search.casefold()
        matches = [key for key in keys if wanted in key.key.casefold()]
        severities = self.history.severities()
        listed = heapq.nlargest(
            panels.LISTED_KEYS, matches, lambda key: (_urgency(key), severities.get(key.key, 0))
        )
        shown = next((key for key in keys if key.key == chosen), listed[0] if listed else None)
        entries = [self._entry(key) for key in listed]
        caption = f"{len(listed)} of {len(keys):,} shown" if len(listed) < len(keys) else ""
        return View(
            title=text.name(snapshot.name),
            state=Fact("Not ready", tone="warn")
            if snapshot.unready()
            else Fact("Live", tone="good"),
            tiles=self.tiles(snapshot, keys),
            notes=_notes(snapshot, shown),
            entries=entries if snapshot.keyed else None,
            caption=caption,
            details=[self._detail(shown)] if shown else [],
        )

    def _entry(self, listed: Standing) -> Entry:
        key, state, status = listed
        recording, note = self.history.read(key), state
        if state == "warming up":
            note += f", {status.warm_up:.0%}"
        elif state == "normal" and recording and recording.incidents:
            note = "recovered"
        return panels.entry(key, note, STATES[state], recording)

    def _detail(self, shown: Standing) -> panels.Detail:
        key, _, status = shown
        return panels.detail(key, status, self.history.read(key), order="time")

    def _rate(self, snapshot: Snapshot) -> float | None:
        now, events = snapshot.taken, snapshot.totals.events
        if not self._readings or now - self._readings[-1][0] >= 0.5:
            self._readings.append((now, events))
        recent = [reading for reading in tuple(self._readings) if 0 < now - reading[0] < 60]
        return (events - recent[0][1]) / (now - recent[0][0]) if recent else None


def standings(snapshot: Snapshot) -> list[Standing]:
    return [
        max((Standing(key, _state(c.status), c.status) for c in cells.values()), key=_urgency)
        for key, cells in snapshot.by_key.items()
    ]


def _urgency(key: Standing) -> int:
    return _URGENCY[key.state]


def _state(status: Status) -> str:
    if status.warm_up < 1:
        return "warming up"
    if status.alarm_rate >= INCIDENT_SHARE or status.recent_max >= INCIDENT_PEAK:
        return "incident"
    return "drifting" if status.drift.detected else "normal"


def _notes(snapshot: Snapshot, shown: Standing | None) -> list[str]:
    notes = []
    if reason := snapshot.unready():
        notes.append(text.name(f"Not scoring: {reason}", 500))
    if absent := snapshot.absent_features:
        more = f" and {len(absent) - 10:,} more" if len(absent) > 10 else ""
        notes.append(f"No recent event has {text.names(absent, 10)}{more}. Check events.features.")
    if shown and snapshot.is_frozen(shown.key):
        notes.append("Frozen: the events shown are scored, but nothing is learned from them.")
    return notes
