"""Simulated hosts, and a way to run many streams for about the cost of one."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pandas as pd

from streampca import Monitor
from streampca.monitor import process_by_key

MINUTE, HOUR, DAY = 60, 3600, 86_400
MONDAY = datetime(2026, 3, 9, tzinfo=UTC).timestamp()  # Europe's clocks go forward on day 20


def at(day, hour=0.0):
    return MONDAY + day * DAY + hour * HOUR


def host(days, step=5 * MINUTE, seed=0, *, cycle=True, zone="UTC", holidays=()):
    """A web server's metrics, indexed by time. It is idle at night, and quieter on days off."""
    rng, times = np.random.default_rng(seed), np.arange(at(0), at(days), step)
    local = pd.to_datetime(times, unit="s", utc=True).tz_convert(zone)
    daylight = np.sin(np.pi * (local.hour + local.minute / 60).to_numpy() / 24) ** 4
    off = (local.day_of_week >= 5) | np.isin((times - MONDAY) // DAY, holidays)
    demand = 0.02 + daylight * np.where(off, 0.4, 1.0) if cycle else 0.5
    load = demand * rng.lognormal(0, 0.05, len(times))
    noise = rng.normal(size=(6, len(times)))
    metrics = {
        "requests": 900 * load + 4 * noise[0],
        "cpu": 8 + 60 * load + noise[1],
        "latency": 120 + 20 * load + 4 * noise[2],
        "memory": 4000 + 25 * noise[3],
        "disk": 30 + 2 * noise[4],
        "temperature": 45 + 0.5 * noise[5],
    }
    return pd.DataFrame(metrics, index=times)


def during(frame, start, hours=np.inf):
    return (frame.index >= start) & (frame.index < start + hours * HOUR)


def raised(frame, start, hours=np.inf, **amounts):
    """A copy in which these features are higher by these amounts, for a while or for good."""
    frame = frame.copy()
    for feature, amount in amounts.items():
        frame.loc[during(frame, start, hours), feature] += amount
    return frame


def watch(frame, monitor=None, **settings):
    """The monitor, which is a new one by default, after it has seen this frame."""
    monitor = monitor or Monitor(**settings)
    monitor.process(frame, t=frame.index.to_numpy())
    return monitor


def story(incidents, since=MONDAY):
    """The kind, the most blamed feature and the outcome of those that opened since then."""
    return [(i.kind, i.blame[0].feature, i.outcome) for i in incidents if i.opened >= since]


@dataclass
class Run:
    """One stream's part of a batch."""

    monitor: Monitor
    times: np.ndarray | None
    score: np.ndarray
    limit: np.ndarray
    anomaly: np.ndarray
    incident: np.ndarray
    changes: list
    incident_changes: list

    @property
    def incidents(self):
        return self.monitor.incidents


def together(streams, t=None, **settings):
    """Run named streams as the keys of one batch. A frame's times are its index."""
    parts = list(streams.values())
    lengths = [len(part) for part in parts]
    if isinstance(parts[0], pd.DataFrame):
        rows = pd.concat(parts)
        times = rows.index.to_numpy()
    else:
        rows, times = np.concatenate(parts), None if t is None else np.tile(t, len(parts))
    monitors = {name: Monitor(**settings) for name in streams}
    keys = [name for name, part in streams.items() for _ in range(len(part))]
    scores, runs = process_by_key(monitors, keys, rows, times), {}
    for name, stop, length in zip(streams, np.cumsum(lengths).tolist(), lengths, strict=True):
        own = range(stop - length, stop)
        columns = times, scores.score, scores.limit, scores.anomaly, scores.incident
        changes = (
            [each._replace(row=each.row - own.start) for each in found if each.row in own]
            for found in (scores.changes, scores.incident_changes)
        )
        arrays = (None if column is None else column[own.start : stop] for column in columns)
        runs[name] = Run(monitors[name], *arrays, *changes)
    return runs


class Fleet:
    """A module's streams, which run together when the first of them is asked for.

    A function that makes a stream is registered with `@fleet.key`, and `fleet[function]` is its
    `Run`. With `@fleet.keys(cases)` it takes a case, and `fleet[function, case]` is the `Run`.
    """

    def __init__(self, **settings):
        self._settings, self._makers = settings, {}

    def key(self, make):
        self._makers[make] = make
        return make

    def keys(self, cases):
        def register(make):
            self._makers |= {(make, case): lambda case=case: make(case) for case in cases}
            return make

        return register

    def __getitem__(self, key):
        return self._runs[key]

    @cached_property
    def _runs(self):
        streams = {str(number): make() for number, make in enumerate(self._makers.values())}
        runs = together(streams, **self._settings).values()
        return dict(zip(self._makers, runs, strict=True))
