"""Snapshots of a worker whose keys are in chosen states, from real monitors."""

import time
from functools import cache

import numpy as np

from streampca import Monitor
from streampca.worker.status.histogram import Histogram
from streampca.worker.status.snapshot import CellView, PartitionView, Snapshot, Totals

ODD_NAMES = ["<script>", "=1+1", 'a"} 1\nstreampca_ready{b="', "back\\n\\", "é\r\u2028😀", "\x00\t"]


@cache
def status(state):
    rng = np.random.default_rng(0)
    monitor = Monitor(features=ODD_NAMES)
    events = {"new": 1, "warming_up": 20}.get(state, 6000)
    monitor.process(rng.normal(size=(events, len(ODD_NAMES))))
    if state == "anomalous":
        monitor.process(rng.normal(20, size=(300, len(ODD_NAMES))))
    if state == "spiked":
        monitor.process(rng.normal(1000, size=(1, len(ODD_NAMES))))
    if state == "drifting":
        monitor.process(rng.normal([0, 0, 1.5, 0, 0, 0], size=(4000, len(ODD_NAMES))))
    return monitor.status


def cell(state="normal", *, idle=0.0, events=100, anomalies=1):
    idle = 3600 if state == "silent" else idle
    return CellView(status(state), time.time() - idle, events, anomalies)


def snapshot(*partitions, **fields):
    """Each partition is a dict of cells by key, or None if another worker has it."""
    views = {n: PartitionView(0, 5, cells) for n, cells in enumerate(partitions) if cells}
    return Snapshot("servers", phase="running", partitions=views, **fields)


def troubled():
    """A worker that has a sample of every metric, and odd text in every label that users fill."""
    states = ["normal", "anomalous", "drifting", "silent", "warming_up", "normal"]
    now = time.time()
    return snapshot(
        {key: cell(state) for key, state in zip(ODD_NAMES, states, strict=True)},
        totals=Totals(
            events=int(now * 100),
            rejects={"malformed": 3},
            missing=dict.fromkeys(ODD_NAMES, 2),
            scores=Histogram().observed(np.array([0.1, 1.0, 1.1, np.nan, np.inf])),
        ),
        absent_features=tuple(ODD_NAMES),
        last_event_at=now,
        event_age=0.5,
        checkpointed_at=now,
        checkpoint_seconds=0.1,
        published_at=now,
    )
