"""The Monitor against the usual ways to score and learn, in batches and one event at a time."""

from functools import partial

import numpy as np
from river.anomaly import HalfSpaceTrees
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import race
from streampca import Monitor
from streampca.monitor import process_by_key
from tests.support.streams import stream

WIDTH = 32


def scikit_learn_loop(batches):
    scaler = StandardScaler().fit(batches[0])
    pca = IncrementalPCA(8).partial_fit(scaler.transform(batches[0]))

    def loop():
        for batch in batches:
            z = scaler.transform(batch)
            residuals = z - pca.inverse_transform(pca.transform(z))
            np.einsum("ij,ij->i", residuals, residuals)
            scaler.partial_fit(batch)
            pca.partial_fit(z)

    return loop


def in_batches(label, rows, size=1000, per_second=None, target=None, **settings):
    batches, monitor = np.split(rows, len(rows) // size), Monitor(**settings)

    def loop():
        for batch in batches:
            t = per_second and (monitor.status.n_samples + np.arange(size)) / per_second
            monitor.process(batch, t=t)

    for _ in range(3 if per_second else 1):  # until the model is mature
        loop()
    work = f"`Monitor.process`, {rows.shape[1]} features, batches of {size:,}{label}"
    peer = "scikit-learn scaler, residual and `partial_fit`"
    return race(work, peer, loop, scikit_learn_loop(batches), events=len(rows), target=target)


def fleet(rows, count=10_000, trained=600, polls=96):
    """Trained keys with one row each in a batch, against the same events as one stream."""
    keys = [f"host-{i}" for i in range(count)]
    monitors, lone, rng = {key: Monitor() for key in keys}, Monitor(), np.random.default_rng(0)
    for start in range(0, trained, 50):
        times = 10.0 * np.arange(start, start + 50).repeat(count)
        process_by_key(monitors, keys * 50, rng.choice(rows, 50 * count), times)
    lone.process(rows)
    batches = [rng.choice(rows, count) for _ in range(polls)]

    def keyed():
        for batch in batches:
            process_by_key(monitors, keys, batch, monitors[keys[0]].time + 10)

    def unkeyed():
        for batch in batches:
            lone.process(batch)

    work = f"`process_by_key`, {count:,} keys of {WIDTH} features, one row each in a batch"
    return race(work, "the same events as one stream", keyed, unkeyed, events=count * polls)


def one_by_one(detector, events):
    for event in events:
        detector.score_one(event)
        detector.learn_one(event)


def run():
    rows = stream(100_000, width=WIDTH)
    yield in_batches("", rows, target=2)
    yield in_batches(", at 10,000 events a second", rows, per_second=10_000, target=2)
    yield in_batches(", one event a minute", rows[:20_000], per_second=1 / 60)
    yield in_batches(", autocorrelated", stream(100_000, "autocorrelated", WIDTH))
    yield in_batches(", a window", rows, window=20_000, target=2)
    yield in_batches("", rows[:20_000], size=50)
    yield in_batches("", stream(10_000, width=256))

    yield fleet(rows)

    names = [f"feature{i}" for i in range(WIDTH)]
    events = [dict(zip(names, row, strict=True)) for row in rows[:2000].tolist()]
    monitor = Monitor(features=names)
    monitor.process(rows)
    trees = HalfSpaceTrees(limits=dict.fromkeys(names, (-4, 4)), seed=0)
    yield race(
        f"`Monitor.score_one` and `learn_one`, {WIDTH} features",
        "river `HalfSpaceTrees`",
        partial(one_by_one, monitor, events),
        partial(one_by_one, trees, events),
        events=len(events),
        target=3,
    )
