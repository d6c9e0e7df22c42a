import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from tests.support.console import Console

MINUTES, START = 3000, 1_767_571_200
FAULTS = {"a": [(1000, 1030), (2000, 2040)], "b": [(1500, 1530)]}  # the rows of each host


@pytest.fixture
def console(tmp_path, monkeypatch, capsys):
    return Console(tmp_path, monkeypatch, capsys)


@pytest.fixture
def lines(console):
    """The JSON Lines that a command prints."""

    def run(*arguments):
        status, out, err = console.run(*arguments)
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return run


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Two hosts with three labelled faults, a label with no fault, and faults with no label."""
    rng, frames = np.random.default_rng(0), []
    for host, faults in FAULTS.items():
        X = 50 + 5 * rng.normal(size=(MINUTES, 1)) + rng.normal(size=(MINUTES, 3))
        label = np.zeros(MINUTES, int)
        for start, stop in faults:
            X[start:stop, 1] += 25
            label[start:stop] = 1
        if host == "a":
            label[2500:2510] = 1
        else:
            X[2700:2730, 2] -= 25
            for turn, start in enumerate(range(500, 1400, 100)):  # from a blip to a fault
                X[start : start + 1 + turn, 0] += 30
        frame = pl.DataFrame(X.round(3), ["x0", "x1", "x2"])
        frames.append(
            frame.with_columns(
                ts=START + 60 * pl.int_range(MINUTES), host=pl.lit(host), fault=label
            )
        )
    frame, folder = pl.concat(frames).sort("ts", "host"), tmp_path_factory.mktemp("fleet")
    frame.write_csv(labelled := folder / "labelled.csv")
    frame.drop("fault").write_csv(plain := folder / "plain.csv")
    return SimpleNamespace(frame=frame, labelled=labelled, plain=plain, start=START)
