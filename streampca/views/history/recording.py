"""One key's scores as they are drawn."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats
from streampca.views.history.track import Cells


class Counts(NamedTuple):
    rows: int
    scored: int  # the rest came during warm-up
    anomalies: int


class Recording(NamedTuple):
    """Each point stands for a run of events: `rank` is their top score / limit, at its `time`."""

    points: Cells  # time, rank, log_ratios, events
    sample: Cells  # values, anomaly
    first: float  # the earliest time of an event, scored or not
    last: float
    counts: Counts

    def line(self, most: int) -> tuple[Floats, Floats, Floats]:
        """At most this many times in order, each with its peak and typical score / limit."""
        points = self.points[np.argsort(self.points["time"], kind="stable")]
        starts = np.arange(0, len(points), -(-len(points) // most))
        runs = starts.searchsorted(np.arange(len(points)), "right")
        peaks = points[np.lexsort((-points["rank"], runs))[starts]]
        logs, events = (np.add.reduceat(points[name], starts) for name in ("log_ratios", "events"))
        return peaks["time"], peaks["rank"].astype(np.float64), np.exp(logs / events)
