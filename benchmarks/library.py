"""The estimator and the stand-in, against scikit-learn, river and bare BLAS."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from river.covariance import EmpiricalCovariance
from river.preprocessing import SVD
from scipy.linalg.blas import dsyrk
from sklearn.decomposition import IncrementalPCA

from benchmarks.harness import Row, best_times, race
from streampca import StreamingPCA
from streampca.sklearn import IncrementalPCA as StandIn

PEER = "`IncrementalPCA.partial_fit`"
COMPONENTS = 4


def events(count: int, width: int, factors: int = 10) -> np.ndarray:
    """Rows with a few hidden factors, noise, and means far from zero."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((count, factors)) @ rng.standard_normal((factors, width))
    rows += rng.standard_normal((count, width))
    rows += rng.uniform(0, 1000, width)
    return rows


def learn(batches, times=None, components=COMPONENTS, **settings) -> np.ndarray:
    pca = StreamingPCA(components, **settings)
    for index, batch in enumerate(batches):
        pca.learn_many(batch, t=times and times[index])
    return pca.model.components


def fit(kind, batches, components=COMPONENTS) -> np.ndarray:
    pca = kind(components)
    for batch in batches:
        pca.partial_fit(batch)
    return pca.components_


def stream(width: int, size: int, count: int) -> list[np.ndarray]:
    """`count` batches, drawn in turn from a few, as a reader's buffers are."""
    few = np.split(events(4 * size, width), 4)
    return [few[index % 4] for index in range(count)]


def costs(*jobs: tuple[Callable, list]) -> list[float]:
    """Microseconds a row. A slow job is given fewer batches, as its rate does not depend on it."""
    seconds = best_times(*(partial(job, batches) for job, batches in jobs), rounds=7)
    return [1e6 * s / sum(map(len, b)) for s, (_, b) in zip(seconds, jobs, strict=True)]


def arrays(width: int, size: int) -> Iterator[Row]:
    batches = stream(width, size, min(200, 13_000_000 // (width * size)) if width < 512 else 100)
    ours, stand_in, theirs, bare = costs(
        (learn, batches),
        (partial(fit, StandIn), batches),
        (partial(fit, IncrementalPCA), batches[: max(3, len(batches) // 16)]),
        (lambda batches: [dsyrk(1.0, batch.T)[0, 0] for batch in batches], batches),
    )
    shape = f"{width} features, batches of {size:,}"
    target = 8 if width > 128 else 10 if size > 1000 else 15
    yield Row(f"`learn_many`, {shape}", PEER, 1e3 * ours, 1e3 * theirs, "ns/row", target)
    if width <= 128:
        yield Row(f"stand-in, {shape}", PEER, 1e3 * stand_in, 1e3 * theirs, "ns/row", 5)
    if width >= 128 and size == 1000:
        yield Row(f"`learn_many`, {shape}", "bare `dsyrk`", 1e3 * ours, 1e3 * bare, "ns/row", 0.7)


def variations() -> Iterator[Row]:
    """Everything else that `learn_many` does, at 32 features and in batches of 1,000."""
    plain = stream(32, 1000, 50)
    names = [f"f{column}" for column in range(32)]
    pandas = [pd.DataFrame(batch, columns=names) for batch in plain]
    polars = [pl.DataFrame(batch, schema=names) for batch in plain]
    times = list(np.arange(50_000.0).reshape(50, 1000))
    rng = np.random.default_rng(1)
    gappy = [np.where(rng.random(batch.shape) < 0.05, np.nan, batch) for batch in plain]
    for name, job, batches, peers in [
        ("pandas frames", learn, pandas, pandas),
        ("polars frames", learn, polars, polars),
        ("a half-life in events", partial(learn, half_life=20_000), plain, plain),
        ("a half-life in time", partial(learn, times=times, half_life="6h"), plain, plain),
        ("a window in events", partial(learn, window=20_000), plain, plain),
        ("a window in time", partial(learn, times=times, window="6h"), plain, plain),
        ("5% of values missing", learn, gappy, plain),
    ]:
        ours, theirs = costs((job, batches), (partial(fit, IncrementalPCA), peers[:10]))
        work, target = f"`learn_many`, 32 features, {name}", 2 if batches is gappy else None
        yield Row(work, PEER, 1e3 * ours, 1e3 * theirs, "ns/row", target)


def dicts() -> Iterator[Row]:
    names = [f"f{column}" for column in range(32)]
    rows = [dict(zip(names, row, strict=True)) for row in events(5000, 32).tolist()]

    def ours() -> object:
        pca = StreamingPCA(COMPONENTS)
        for x in rows:
            pca.learn_one(x)
        return pca.model

    def theirs() -> None:
        covariance = EmpiricalCovariance()
        for x in rows:
            covariance.update(x)

    peer = "river `EmpiricalCovariance.update`"
    yield race("`learn_one`, 32 features", peer, ours, theirs, events=len(rows), target=25)

    def alternate(kind: type) -> None:
        transformer = kind(COMPONENTS)
        for x in rows[:1000]:
            transformer.learn_one(x)
            transformer.transform_one(x)

    work = "`learn_one` and `transform_one` in turn, 32 features"
    jobs = (partial(alternate, kind) for kind in (StreamingPCA, SVD))
    yield race(work, "river `SVD`", *jobs, events=1000, target=2)


def run() -> Iterator[Row]:
    for width in (8, 32, 128):
        for size in (100, 1000, 10_000):
            yield from arrays(width, size)
    yield from arrays(100, 800)
    yield from arrays(512, 1000)
    yield from dicts()
    yield from variations()
