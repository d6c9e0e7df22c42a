"""What the live page costs a worker with many keys, how soon it is usable, and a report's size."""

import math
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, best_times
from streampca import Monitor
from streampca.monitor import Scores
from streampca.views.history import History
from streampca.views.report import MAX_MEGABYTES, score_report
from streampca.worker.http.server import serve
from tests.views.browser import chromium
from tests.views.scenes import START, documents, incident, snapshot_of

FEATURES = [f"x{number}" for number in range(32)]
INCIDENTS = 1000
WATCHED_SECONDS = 20


def run() -> Iterator[Row]:
    rng, monitor = np.random.default_rng(0), Monitor(features=FEATURES)
    times = START + np.arange(-12_000.0, 0)
    monitor.process(rng.normal(size=(2000, len(FEATURES))), t=times[:2000])
    scores = monitor.process(rng.normal(size=(10_000, len(FEATURES))), t=times[2000:])
    yield from live(monitor, scores)
    yield report(monitor, scores)


def hosts(count: int) -> list[str]:
    return [f"host-{number:05}" for number in range(count)]


def with_incidents(history: History, keys: list[str]) -> History:
    for n in range(INCIDENTS):
        features = tuple(FEATURES[: 1 + n % 3])
        history.add([incident(keys[n], START - 601 * n, 300, features=features, severity=n % 9)])
    return history


def live(monitor: Monitor, scores: Scores) -> Iterator[Row]:
    keys, now = hosts(len(scores)), np.full(len(scores), START)
    history, status = with_incidents(History(), keys), monitor.status
    work = f"{len(keys):,} keys and {INCIDENTS:,} incidents"

    def remember() -> None:
        for _ in range(30):
            history.record(scores, keys, now)
        history.counts()

    (seconds,) = best_times(remember)
    cost = 1e6 * seconds / (30 * len(keys))
    yield Row(f"history of {len(keys):,} keys, a row each", "a microsecond", cost, 1, "µs/event", 1)

    snapshots = [snapshot_of(dict.fromkeys(keys, status)) for _ in range(2 * WATCHED_SECONDS)]

    def snapshot():  # a new one each second, as from a worker, so that nothing of it is cached
        return snapshots[int(time.monotonic()) % len(snapshots)]

    with serve("127.0.0.1:0", snapshot, history) as url, chromium() as browser:
        page, began = browser.new_page(), time.perf_counter()
        page.goto(url)
        page.locator("#incidents .entry").first.wait_for()
        yield Row(f"page usable, with {work}", "2 s", time.perf_counter() - began, 2, "s", 1)
        page.locator("#incidents .entry a").first.click()
        page.locator("#chart-0 .main-svg").first.wait_for()
        began = time.process_time()
        time.sleep(WATCHED_SECONDS)
        share = 100 * (time.process_time() - began) / WATCHED_SECONDS
    yield Row(f"processor time of an open page, with {work}", "5%", share, 5, "%", 1)


def report(monitor: Monitor, scores: Scores) -> Row:
    keys = hosts(1000)
    history, rng = with_incidents(History(math.inf), keys), np.random.default_rng(0)
    for step in range(100):
        times = START - 600 * (100 - step) + rng.integers(600, size=len(scores))
        history.record(scores, rng.choice(keys, len(scores)).tolist(), times)
    html = score_report(history, dict.fromkeys(keys, monitor), title="fleet.csv")
    work = f"report of 1,000 keys and {INCIDENTS:,} incidents, {len(documents(html)) - 1:,} drawn"
    return Row(work, f"{MAX_MEGABYTES} MB", len(html.encode()) / 1e6, MAX_MEGABYTES, "MB", 1)
