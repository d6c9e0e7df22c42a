"""The time from writing an event to reading its score, at a steady thousand events a second."""

import time
from contextlib import closing
from itertools import chain

import numpy as np
import orjson

from benchmarks import worker_events as events
from benchmarks.worker_jobs import Job
from streampca_connectors.kafka import Cluster

RATE = 1000
WARM_UP = 2000  # events, which are sent at once and not timed
TIMED = 11_000  # events: long enough to include a checkpoint
PATIENCE = 180  # seconds


def p99(cluster: Cluster, job: Job) -> float:
    """In milliseconds. An event counts from when it was due, so that no stall can hide."""
    due, arrived = deliveries(cluster, job, WARM_UP, TIMED)
    return 1000 * float(np.percentile(arrived - due, 99))


def deliveries(cluster: Cluster, job: Job, untimed: int, timed: int) -> tuple[np.ndarray, ...]:
    """When each timed event was due, and when its score arrived."""
    values = list(chain.from_iterable(events.as_json(untimed + timed)))
    arrived = np.full(len(values), np.nan)
    with (
        job.start() as process,
        closing(cluster.producer()) as producer,
        closing(cluster.consumer(job.scores)) as reader,
    ):
        deadline = time.monotonic() + PATIENCE

        def collect(until: float) -> None:
            if time.monotonic() > deadline:
                raise RuntimeError("the scores did not all arrive")
            for records in reader.poll(max(until - time.monotonic(), 0)):
                arrived[[orjson.loads(value)["offset"] for value in records.values]] = (
                    time.monotonic()
                )

        try:
            reader.seek({0: 0})
            producer.send(job.topic, values[:untimed])
            while np.isnan(arrived[untimed - 1]):
                collect(time.monotonic() + 0.1)
            due = time.monotonic() + np.arange(timed) / RATE
            for value, when in zip(values[untimed:], due.tolist(), strict=True):
                collect(when)
                while time.monotonic() < when:
                    collect(when)
                producer.send(job.topic, [value])
            while np.isnan(arrived[-1]):
                collect(time.monotonic() + 0.1)
        finally:
            process.kill()
    return due, arrived[untimed:]
