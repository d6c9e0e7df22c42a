"""Records that a test chooses, and a worker's state with real monitors around them."""

import base64
import gzip
import json
import re

import numpy as np

from streampca import Monitor
from streampca.monitor import Drift, DriftChange, process_by_key
from streampca.monitor.results import Blame, DriftDetail, Incident, Series, Sketch
from streampca.records import Origin, drift_record, incident_record
from streampca.views.history import History
from streampca.worker.status.snapshot import CellView, PartitionView, Snapshot, Totals

START = 1_709_294_400.0  # 2024-03-01 12:00 UTC


def incident(key, start, length=None, *, until=600, features=("latency",), severity=4.0, **fields):
    """The first feature jumps from 85 to 480. An open one is known for `until` seconds."""
    end = None if length is None else start + length
    times = np.linspace(start - 1200, start + until if end is None else end + 600, 128)
    during = (times >= start) & (times < (end or np.inf))
    noise = np.random.default_rng(int(start)).normal(0, 5, (3, len(features), 128))
    series = tuple(
        Series(
            name, *map(tuple, np.array([85 + a + 395 * during, 85 + b / 9, 5 + c / 99]).tolist())
        )
        for name, a, b, c in zip(features, *noise, strict=True)
    )
    blame = tuple(Blame(name, 1 / len(features), 480.0, 90.0, 85.0) for name in features)
    found = {"kind": "unusual", "blame": blame, "sketch": Sketch(tuple(times.tolist()), series)}
    found |= {"end": end, "outcome": end and "recovered", "positions": (41,)} | fields
    whole = Incident(
        1, start=start, opened=start + min(length or 60, 60), severity=severity, **found
    )
    return incident_record(whole, "closed" if end else "opened", key)


def silence(key, start):
    return incident_record(Incident(0, "silent", start, start + 300), "opened", key)


def drift(key, time, event="began", since=None):
    details = (DriftDetail("memory", "mean", 61.0, 64.5),)
    found = Drift(True, 2.0, features=("memory",), kinds=("mean",), since=since, details=details)
    return drift_record(DriftChange(0, event, found, time), key, Origin(), 7)


def snapshot_of(statuses, **fields):
    cells = {key: CellView(status, 0, 0, 0) for key, status in statuses.items()}
    partitions = {0: PartitionView(0, 42, cells)}
    return Snapshot("shop", keyed=True, phase="running", partitions=partitions, **fields)


def documents(html):
    """A report's documents by name."""
    packed = json.loads(re.search(r'<script id="documents"[^>]*>(.*?)</script>', html)[1])
    return {
        name: json.loads(gzip.decompress(base64.b64decode(data)))
        for name, data in packed
        if name != "plotly/"
    }


class Scene:
    """Three keys with awkward names: one calm, one in an incident and one still warming up."""

    TROUBLED = "<script>alert(1)</script>"
    CALM = 'say "hi"\n&amp; =1+1'
    YOUNG = "__proto__"
    FEATURES = ("<b>cpu</b>", '<a href="//localhost/">mem</a>', "</script><!--", "%{x} &lt;")

    def __init__(self):
        self.monitors, self.history, self.events = {}, History(), 0
        self._random = np.random.default_rng(0)
        self.feed(self.CALM, 3000)
        self.feed(self.YOUNG, 5, until=START + 600)
        self.feed(self.TROUBLED, 3000)
        self.open = incident(self.TROUBLED, START, features=self.FEATURES[:2])
        self.history.add([self.open])

    def feed(self, key, count, until=START + 600):
        """An event every two seconds."""
        self.monitors.setdefault(key, Monitor(2, features=self.FEATURES))
        X = self._random.normal(size=(count, 4)) + self._random.normal(size=(count, 1))
        times, keys = until - 2.0 * np.arange(count)[::-1], [key] * count
        self.history.record(process_by_key(self.monitors, keys, X, times), keys, times)
        self.events += count
        self.snapshot = snapshot_of(
            {key: monitor.status for key, monitor in self.monitors.items()},
            totals=Totals(self.events, rejects={"malformed": 7}),
        )
