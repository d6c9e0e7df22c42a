"""`streampca fit` and `score` on a large CSV, against pandas chunks with scikit-learn.

Each side is a whole process, start-up included. `python -m benchmarks.files 2000` takes 2 GB.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Row

FEATURES = 32
ROUNDS = 2

PEER_FIT = """
import sys
import pandas as pd
from sklearn.decomposition import IncrementalPCA

pca = IncrementalPCA(8)
for chunk in pd.read_csv(sys.argv[1], chunksize=20_000, dtype="float64"):
    pca.partial_fit(chunk.to_numpy())
"""

PEER_SCORE = """
import sys
import numpy as np
import pandas as pd
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler

scaler, pca, limit = StandardScaler(), IncrementalPCA(8), np.inf
for chunk in pd.read_csv(sys.argv[1], chunksize=20_000, dtype="float64"):
    X = chunk.to_numpy()
    Z = scaler.partial_fit(X).transform(X)
    if hasattr(pca, "components_"):
        T = pca.transform(Z)
        spe = ((Z - pca.inverse_transform(T)) ** 2).sum(axis=1)
        t2 = (T**2 / pca.explained_variance_).sum(axis=1)
        records = pd.DataFrame({
            "schema": 1, "partition": 0, "offset": chunk.index, "key": None, "time": None,
            "status": "ok", "score": spe, "limit": limit, "anomaly": spe > limit,
            "t2": t2, "spe": spe,
        })
        sys.stdout.write(records.to_json(orient="records", lines=True))
        limit = np.quantile(spe, 0.99)
    pca.partial_fit(Z)
"""


PEER_LONG = """
import sys
import pandas as pd
from sklearn.decomposition import PCA

samples = pd.read_csv(sys.argv[1], parse_dates=["time"])
PCA().fit(samples.pivot(index=["time", "host"], columns="metric", values="value"))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def run(megabytes: int = 500) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        write_csv(path, megabytes)
        for command, script, peer in (
            ("fit", PEER_FIT, "pandas chunks, IncrementalPCA"),
            ("score", PEER_SCORE, "pandas chunks, scikit-learn loop"),
        ):
            jobs = ("-m", "streampca", command, path), ("-c", script, path)
            rounds = [[cost(*job) for job in jobs] for _ in range(ROUNDS)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            work = f"streampca {command}, {megabytes:,} MB CSV"
            yield Row(work, peer, ours.wall, theirs.wall, "s", target=2)
            yield Row(f"{work}: CPU", peer, ours.cpu, theirs.cpu, "s")
            yield Row(f"{work}: memory", peer, ours.megabytes, theirs.megabytes, "MB")
            if command == "fit":
                yield Row(f"{work}: memory", "the budget", ours.megabytes, 500, "MB", target=1)

        write_long_csv(path, megabytes // 5)
        ours, theirs = cost("-m", "streampca", "fit", path), cost("-c", PEER_LONG, path)
        work, peer = f"streampca fit, {megabytes // 5:,} MB CSV by series", "pandas pivot, PCA"
        yield Row(work, peer, ours.wall, theirs.wall, "s")
        yield Row(f"{work}: memory", peer, ours.megabytes, theirs.megabytes, "MB")


def write_long_csv(path: Path, megabytes: int, hosts: int = 20) -> None:
    """One metric in a row, and one series after another."""
    rng, steps = np.random.default_rng(0), megabytes * 10**6 // (48 * hosts * FEATURES)
    times = pl.from_epoch(pl.Series(1_700_000_000 + 10 * np.arange(steps)))
    with path.open("wb") as file:
        for host, metric in np.ndindex(hosts, FEATURES):
            names = {"host": pl.lit(f"web-{host}"), "metric": pl.lit(f"m{metric}")}
            series = pl.select(time=times, **names, value=rng.normal(50, 1, steps).round(4))
            series.write_csv(file, include_header=not file.tell())


def write_csv(path: Path, megabytes: int) -> None:
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, FEATURES))
    with path.open("wb") as file:
        while (size := file.tell()) < megabytes * 1e6:
            rows = rng.normal(size=(20_000, 8)) @ mixing + rng.normal(50, 1, (20_000, FEATURES))
            pl.DataFrame(rows.round(4)).write_csv(file, include_header=not size)


def cost(*arguments: str | Path) -> Cost:
    before, start, peak = os.times(), time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    ) as child:
        while child.poll() is None:  # sampled, as `ru_maxrss` starts from this process's peak
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
        if child.returncode:
            raise RuntimeError(child.stderr.read().decode())
    wall, after = time.perf_counter() - start, os.times()
    return Cost(wall, sum(after[2:4]) - sum(before[2:4]), peak / 1e6)


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(
            f"{row.work}: {row.ours:.1f} {row.unit}; {row.peer}: {row.theirs:.1f}; {row.ratio:.2f}x"
        )
