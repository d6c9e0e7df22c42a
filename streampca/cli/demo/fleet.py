"""The demo's servers: eight metrics that follow the time of day, and a script of disturbances."""

import calendar
import itertools
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from streampca.inputs import Floats

WEB, API = ("web-01", "web-02", "web-03"), ("api-01", "api-02")
HOSTS = (*WEB, *API, "db-01", "db-02", "cache-01", "queue-01", "web-04")

# name: (level at rest, response to traffic, to writes, to cache misses, noise of its own)
METRICS = {
    "requests": (300, 1500, 0, 0, 22),
    "cpu": (14, 46, 1, 1, 0.9),
    "memory": (58, 4, 0.6, 0, 0.6),
    "latency": (70, 25, 2, 5, 2.5),
    "errors": (1.6, 1.5, 0, 0.25, 0.2),
    "net_in": (12, 44, 2, 0, 0.9),
    "net_out": (30, 140, -2, 0, 2.5),
    "disk_io": (180, 90, 18, 10, 7),
}
PERSISTENCE = 0.8  # of each hidden cause, from one reading to the next

# The simulated clock counts minutes.
HOUR, DAY = 60, 24 * 60
STEP = 2  # between two readings of a host
PAST = 14 * DAY + 9 * HOUR  # sent at once, so that there is a calendar and a history to see


class Disturbance(NamedTuple):
    """`change` is added to the metrics that it names. "traffic" moves all that follow from it."""

    hosts: tuple[str, ...]
    start: int
    length: float
    change: dict[str, float]
    repeat: float = np.inf

    def is_on(self, minute: int) -> bool:
        return minute >= self.start and (minute - self.start) % self.repeat < self.length


AGAIN = 13 * HOUR  # no whole number of days, or the calendar would learn to expect them
INCIDENTS = (
    Disturbance(("cache-01",), 8 * DAY + 19 * HOUR, 3 * HOUR, {"net_out": 110, "disk_io": 260}),
    Disturbance(WEB, 10 * DAY + 13 * HOUR, 70, {"traffic": -0.85}),  # as quiet as night, at noon
    Disturbance(("db-01",), 12 * DAY + 10 * HOUR, 2 * HOUR, {"disk_io": 240}),
    Disturbance(("web-02",), PAST - 20, 3 * HOUR, {"errors": 5}, AGAIN),  # a failing dependency
    Disturbance(
        ("db-01",), PAST + 90, 2 * HOUR, {"traffic": -0.25, "cpu": 13}, AGAIN
    ),  # in its range
    Disturbance((*API, "web-01"), PAST + 4 * HOUR, 90, {"latency": 120}, AGAIN),
)
BACKUP = Disturbance(("db-02",), 2 * HOUR, 40, {"disk_io": 300}, DAY)  # nightly, and so normal
DRIFT = Disturbance(("api-02",), PAST - 11 * HOUR, np.inf, {"memory": 2.2})  # a hungrier release
ABSENT = (
    Disturbance(("queue-01",), PAST + 30, np.inf, {}),  # falls silent
    Disturbance(("web-04",), 0, PAST, {}),  # is new, and so warms up
)


def readings() -> Iterator[tuple[int, Floats]]:
    """Each reading's minute and its hosts x metrics, the same on every run."""
    random, causes = np.random.default_rng(7), np.zeros((len(HOSTS), 3))
    level, *response, noise = np.array(list(METRICS.values()), dtype=np.float64).T
    for minute in itertools.count(0, STEP):
        news = random.standard_normal(causes.shape)
        causes = PERSISTENCE * causes + (1 - PERSISTENCE**2) ** 0.5 * news
        daylight = (1 - np.cos(2 * np.pi * (minute - 2 * HOUR) / DAY)) / 2
        drive, extra = (
            causes * [0.07, 1, 1],
            noise * random.standard_normal((len(HOSTS), len(noise))),
        )
        drive[:, 0] += 0.1 + daylight
        for disturbance in (*INCIDENTS, BACKUP, DRIFT):
            if disturbance.is_on(minute):
                hosts = [HOSTS.index(host) for host in disturbance.hosts]
                drive[hosts, 0] += disturbance.change.get("traffic", 0)
                extra[hosts] += [disturbance.change.get(metric, 0) for metric in METRICS]
        yield minute, (level + drive @ response + extra).round(2)


def origin(now: float) -> int:
    """When the past begins. Always on a Tuesday, so that the calendar sees the same on any day."""
    midnight = datetime.fromtimestamp(now, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = PAST // DAY + (midnight.weekday() - calendar.TUESDAY) % 7
    return int((midnight - timedelta(days)).timestamp())


def bursts(speed: float, stop: threading.Event) -> Iterator[tuple[int, dict[str, bytes]]]:
    """Each reading as JSON events by host: the past at once, and then `speed` minutes a second."""
    start = origin(time.time())
    for minute, values in readings():
        if stop.wait(0 if minute < PAST else STEP / speed):
            return
        absent = [
            host
            for disturbance in ABSENT
            if disturbance.is_on(minute)
            for host in disturbance.hosts
        ]
        at = {"ts": start + 60 * minute}
        yield (
            minute,
            {
                host: msgspec.json.encode(
                    {"host": host} | at | dict(zip(METRICS, row, strict=True))
                )
                for host, row in zip(HOSTS, values.tolist(), strict=True)
                if host not in absent
            },
        )
