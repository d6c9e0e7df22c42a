"""`streampca backtest` beside `streampca score`, as whole commands on one labelled file."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import Row, best_times

HOSTS, MINUTES, FEATURES = 10, 20_000, 10


def run() -> Iterator[Row]:
    rows, rng = HOSTS * MINUTES, np.random.default_rng(0)
    minute = np.arange(rows) // HOSTS
    fault = minute % 3000 >= 2970
    X = rng.normal(size=(rows, 1)) + 0.3 * rng.normal(size=(rows, FEATURES))
    X[fault, 0] += 10
    hosts = [f"web-{host}" for host in range(HOSTS)] * MINUTES
    columns = {"ts": 1_700_000_000 + 60 * minute, "host": hosts, "fault": fault.astype(int)}
    frame = pl.DataFrame(X, [f"x{i}" for i in range(FEATURES)]).hstack(pl.DataFrame(columns))
    with TemporaryDirectory() as folder:
        frame.write_csv(file := Path(folder, "fleet.csv"), float_precision=4)
        backtest = partial(_command, "backtest", file, "--label", "fault")
        score = partial(_command, "score", file, "--keep", "fault")
        seconds = best_times(backtest, score, rounds=2, clock=_childrens_time)
    ours, theirs = (1e6 * each / rows for each in seconds)
    yield Row("backtest, with labels", "score", ours, theirs, "µs/row", target=1 / 1.5)


def _command(*arguments: str | Path) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "streampca", *arguments], check=True, **quiet)


def _childrens_time() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
