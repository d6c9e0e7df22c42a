"""One key's history as it is drawn: the score line and the incidents in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streampca.views.track import Cells

if TYPE_CHECKING:
    from streampca.monitor import DriftChange

# Ordinary traffic has the odd anomaly by design, so an incident must be more than that:
INCIDENT_SHARE = 0.3  # a stretch in which over this share of the events is flagged,
INCIDENT_ANOMALIES = 10  # and at least this many,
INCIDENT_PEAK = 3.0  # or a score of this many times the limit.
INCIDENT_GAP = 3  # Stretches at most this many points apart are one incident.


class Incident(NamedTuple):
    start: float
    end: float
    anomalies: int
    peak: float  # score / limit


@dataclass(frozen=True)
class Recording:
    """Each point stands for a run of events, and its `rank` is their top score / limit."""

    points: Cells  # time, rank, limit, log_ratios, events, anomalies
    sample: Cells  # values, anomaly
    anomalies: Cells  # time, rank, values, blame
    changes: tuple[tuple[float, DriftChange], ...]
    timed: bool  # whether times are seconds since the epoch, or event numbers

    @property
    def events(self) -> int:
        return int(self.points["events"].sum())

    @property
    def peak(self) -> float:
        return float(self.points["rank"].max())

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """Each point's time, with wild ones drawn in so that they do not squash the rest."""
        times = self.points["time"]
        early = np.quantile(times, 0.05, method="higher")
        late = np.quantile(times, 0.95, method="lower")
        if late <= early:
            return times
        reach = 10 * (late - early)  # generous: a slow start or a pause is not wild
        sound = np.flatnonzero((times >= early - reach) & (times <= late + reach))
        return np.asarray(np.interp(np.arange(len(times)), sound, times[sound]))

    @cached_property
    def typical(self) -> NDArray[np.float64]:
        """The geometric mean of score / limit at each point."""
        return np.asarray(np.exp(self.points["log_ratios"] / self.points["events"]))

    @cached_property
    def incidents(self) -> list[Incident]:
        points = self.points
        marked = np.flatnonzero(_dense(points) | (points["rank"] >= INCIDENT_PEAK))
        found = []
        for run in np.split(marked, np.flatnonzero(np.diff(marked) > INCIDENT_GAP) + 1):
            anomalies = int(points["anomalies"][run].sum())
            peak = float(points["rank"][run].max(initial=0))
            if anomalies >= INCIDENT_ANOMALIES or peak >= INCIDENT_PEAK:
                times = self.times[run]
                found.append(Incident(times.min(), times.max(), anomalies, peak))
        return found

    def in_incident(self, anomaly: np.void) -> bool:
        time, rank = anomaly["time"], anomaly["rank"]
        return bool(rank >= INCIDENT_PEAK) or any(i.start <= time <= i.end for i in self.incidents)


def severity(points: Cells) -> NDArray[np.float64]:
    """For each row of points, its peak plus its anomalies that came in runs.

    So long incidents and tall ones both rank: 100 times the limit is as bad as 100 in a row.
    """
    dense = _dense(points)
    in_runs = (points["anomalies"][:, 1:] * (dense[:, 1:] & dense[:, :-1])).sum(axis=1)
    return np.asarray(points["rank"].max(axis=1) + in_runs, np.float64)


def _dense(points: Cells) -> NDArray[np.bool_]:
    return np.asarray(points["anomalies"] > INCIDENT_SHARE * points["events"])
