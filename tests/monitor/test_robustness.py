"""No valid event can stop a Monitor, make it warn, or leave it unable to save and load."""

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import together
from tests.support.streams import stream

ODD = [0.0, np.nan, 1e100, -1e100, 1e-300, 5e-324, 1e30, 7.0]
SETTINGS = [
    {},
    {"quarantine": 0, "standardize": False},
    {"solver": "svd", "n_components": 2},
    {"solver": "svd", "quarantine": 0},
    {"window": 50},
    {"window": "10m", "quarantine": "1m"},
    {"half_life": "1s"},
    {"half_life": 3, "quarantine": 1},
]


def unruly(rng):
    """Stretches of odd values and odd scales, in one feature or in all, and a wayward clock."""
    rows = stream(1500, rng.choice(["gaussian", "autocorrelated"]), rng.choice([1, 2, 5, 70]))
    times = 1.7e9 + np.arange(len(rows)) * rng.choice([0, 0.001, 1, 60, 3600])
    for _ in range(rng.integers(1, 8)):
        start = rng.choice([0, rng.integers(len(rows))])
        span = slice(start, start + rng.choice([1, 5, 150, 700]), rng.choice([1, 1, 2, 30]))
        part = rows[span] if rng.random() < 0.4 else rows[span, rng.integers(rows.shape[1])]
        match rng.integers(4):
            case 0:
                part[:] = rng.choice(ODD, size=part.shape)
            case 1:
                part[:] = np.clip(part * rng.choice([1e-200, 1e-30, 1e30, 1e99]), -1e100, 1e100)
            case 2:
                times[span] = rng.choice([0, 1e9, 9e10])
            case _:
                part[:] = rng.choice(ODD)
    return rows, times


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(32))
def test_an_unruly_stream_is_scored_to_its_end(seed):
    rng = np.random.default_rng(seed)
    (rows, times), monitor = unruly(rng), Monitor(**SETTINGS[seed % len(SETTINGS)])
    for part in np.array_split(np.arange(len(rows)), 3):
        scores = monitor.process(rows[part], t=times[part])
        assert np.isfinite([scores.score[200:], scores.limit[200:]]).all()
        assert not np.isnan([scores.t2[200:], scores.spe[200:]]).any()
        assert scores.blame().keys() == set(np.flatnonzero(scores.anomaly))
        assert all(each.blame and np.isfinite(each.severity) for each in monitor.incidents)
        assert np.isfinite(monitor.model.components).all()
        assert np.isfinite([monitor.drift.mean_shift, monitor.drift.variance_ratio]).all()
        if rng.random() < 0.3:
            monitor.rebaseline()
        if monitor.incidents and rng.random() < 0.3:
            assert monitor.accept(monitor.incidents[-1].id).outcome == "accepted"
        monitor = Monitor.from_bytes(monitor.to_bytes())


@pytest.mark.parametrize(("count", "value"), [(6, 1e9), (20, 3e4)])
def test_a_run_of_wild_values_in_warm_up_is_not_learned(count, value):
    rows, monitor = stream(3000), Monitor()
    rows[50 : 50 + count, 1] = value
    monitor.process(rows)
    assert monitor.model.scale[1] == pytest.approx(1, abs=0.1)


def test_a_stuck_sensor_may_recover_at_any_point_of_a_block():
    streams = {}
    for length in range(1300, 2100, 53):
        rows = streams[f"{length} events"] = stream(9000, width=3)
        rows[3000 : 3000 + length, 1] = 1e6
        rows[-1, 1] = 8
    for length, run in together(streams).items():
        assert run.anomaly[-1], length
        assert run.monitor.knowledge.spread["x1"] < 2, length
