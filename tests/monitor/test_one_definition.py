"""The same events give the same scores, incidents and model, however they arrive."""

import pickle
from itertools import cycle, pairwise
from math import isclose

import numpy as np
import pandas as pd
import pytest
from msgspec import Struct
from msgspec.structs import astuple

from streampca import Monitor
from streampca.monitor import pooled_model, process_by_key
from tests.support.streams import stream

COUNT = 2400
TIMES = 1.7e9 + np.arange(COUNT) * 120.0
NAMES = [f"x{i}" for i in range(5)]
COLUMNS = "score", "limit", "anomaly", "incident", "t2", "spe", "contributions", "usual", "spread"
SETTINGS = [
    {},
    {"solver": "svd"},
    {"half_life": "1d", "quarantine": "1h", "timezone": "Asia/Kolkata"},
    {"half_life": 700, "standardize": False, "directions": {"x2": "up"}},
    {"window": 1000, "sensitivity": "high"},
    {"window": "2d", "quarantine": 0},
]


@pytest.fixture(scope="module")
def rows():
    """An eventful stream: a daily cycle, gaps, wild values, three faults and a lasting change."""
    rows = stream(COUNT, "autocorrelated", width=5)
    rows[400:900][np.random.default_rng(0).random((500, 5)) < 0.1] = np.nan
    rows[30, 0] = rows[700, 1] = 1e9
    rows[:, 4] += 6 * np.sin(TIMES * 2 * np.pi / 86_400)
    rows[1000:1100, 2] += 12
    rows[1250:1300, 0] = rows[1250, 0]
    rows[1400:1440, 1] = np.nan
    rows[1700:, 3] += 12
    return rows


def assert_same(found, expected):
    """Equal to the last few digits, through any nesting of results."""
    if isinstance(expected, Struct):
        assert_same(astuple(found), astuple(expected))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert (
            isclose(found, expected, rel_tol=1e-6, abs_tol=1e-9)
            or np.isnan([found, expected]).all()
        )
    else:
        assert found == expected


RESTARTS = [
    lambda monitor: Monitor.from_bytes(monitor.to_bytes()),
    lambda monitor: Monitor.from_parts(monitor.slow_bytes(), monitor.fast_bytes()),
    lambda monitor: pickle.loads(pickle.dumps(monitor)),
]


@pytest.mark.parametrize(("seed", "arguments"), list(enumerate(SETTINGS)))
def test_batches_reading_and_restarts_change_nothing(rows, seed, arguments):
    cuts = np.random.default_rng(seed).integers(COUNT, size=8).tolist()
    cuts += [1, 1001, 1002, 1050, 1265, 1403, 1750]  # in warm-up and in each fault
    whole, monitor = Monitor(**arguments), Monitor(**arguments)
    expected, parts = whole.process(rows, t=TIMES), {}
    for (start, stop), restart in zip(pairwise(sorted({0, *cuts, COUNT})), cycle(RESTARTS)):
        parts[start] = monitor.process(rows[start:stop], t=TIMES[start:stop])
        assert stop < 2 or monitor.model.n_samples == monitor.status.n_samples == stop
        assert monitor.knowledge.levels
        monitor = restart(monitor)
    for name in COLUMNS:
        found = np.concatenate([getattr(part, name) for part in parts.values()])
        np.testing.assert_allclose(found, getattr(expected, name), 1e-7, 1e-9, err_msg=name)
    for name in ("incident_changes", "changes"):
        found = [c._replace(row=at + c.row) for at in parts for c in getattr(parts[at], name)]
        assert_same(found, getattr(expected, name))
    assert len(whole.incidents) >= 3
    assert_same([monitor.incidents, monitor.drift], [whole.incidents, whole.drift])
    np.testing.assert_allclose(monitor.model.components, whole.model.components, atol=1e-9)


def test_dicts_score_as_arrays_do(rows):
    monitor, whole, found = Monitor(), Monitor(), []
    for row, time in zip(rows[:1150].tolist(), TIMES, strict=False):
        event = {name: value for name, value in zip(NAMES, row, strict=True) if value == value}
        found.append(monitor.score_one(event, time))
        monitor.learn_one(event, t=time)
    expected = whole.process(rows[:1150], t=TIMES[:1150]).score
    np.testing.assert_allclose(found, np.nan_to_num(expected), rtol=1e-7)
    assert whole.incidents
    assert_same(monitor.incidents, whole.incidents)


def test_scoring_twice_changes_nothing(rows):
    monitor = Monitor()
    monitor.process(rows)
    state, event = monitor.to_bytes(), dict.fromkeys([*NAMES, "new"], 2.0)
    assert monitor.score_one(event) == monitor.score_one(event) > 0
    assert monitor.to_bytes() == state


def test_dataframe_columns_match_by_name_and_inputs_are_not_kept(rows):
    monitor, frame = Monitor(), pd.DataFrame(rows, columns=NAMES)
    monitor.process(frame[:1000])
    expected, later = Monitor().process(rows), rows[1000:].copy()
    scores = monitor.process(pd.DataFrame(later[:, ::-1], columns=NAMES[::-1], copy=False))
    later[:] = 0
    np.testing.assert_allclose(scores.contributions, expected.contributions[1000:], rtol=1e-9)


def test_units_do_not_matter():
    rows = stream(3000) + 50
    kilograms, grams = Monitor().process(rows), Monitor().process(rows * [1000, *[1] * 9])
    np.testing.assert_allclose(grams.score, kilograms.score, rtol=1e-7)
    np.testing.assert_allclose(grams.t2, kilograms.t2, rtol=1e-7)


@pytest.mark.parametrize("timed", [False, True])
def test_each_key_scores_as_its_own_monitor_would(rows, timed):
    """The keys differ in their data, their pace and their settings, and one restarts often."""
    rng = np.random.default_rng(0)
    streams = {"a": rows, "b": rows[:, ::-1] * 3, "c": stream(COUNT // 3, width=5), "d": rows[500:]}
    settings = {key: {"alarm_rate": 0.05 if key == "d" else 0.01} for key in streams}
    keys = rng.permutation([key for key in streams for _ in streams[key]])
    mixed, times = np.empty((len(keys), 5)), np.empty(len(keys))
    for key, part in streams.items():
        mixed[keys == key], times[keys == key] = part, TIMES[: len(part)]

    monitors, batches = {key: Monitor(**settings[key]) for key in streams}, []
    cuts = sorted({*rng.integers(1, len(keys), 12).tolist(), *range(3400, 3500, 3)})
    for at in np.split(np.arange(len(keys)), cuts):
        t = times[at] if timed else None
        batches.append((at, process_by_key(monitors, keys[at].tolist(), mixed[at], t)))
        if len(at) > 3:
            monitors["b"] = Monitor.from_bytes(monitors["b"].to_bytes())

    for key, part in streams.items():
        alone, own = Monitor(**settings[key]), np.flatnonzero(keys == key)
        expected = alone.process(part, t=times[own] if timed else None)
        for name in COLUMNS:
            found = np.concatenate([getattr(scores, name) for _, scores in batches])[own]
            np.testing.assert_allclose(found, getattr(expected, name), 1e-7, 1e-9, err_msg=name)
        for name in ("incident_changes", "changes"):
            found = [
                change._replace(row=own.searchsorted(at[change.row]))
                for at, scores in batches
                for change in getattr(scores, name)
                if keys[at[change.row]] == key
            ]
            assert_same(found, getattr(expected, name))
        assert_same(monitors[key].incidents, alone.incidents)


@pytest.mark.parametrize(("half_life", "parts"), [(None, 3), ("3h", 3), (900, 1)])
def test_without_quarantine_the_pooled_model_is_batch_pca(half_life, parts):
    rows = stream(COUNT, "heavy-tailed") + 1e6
    monitors = [
        Monitor(None, standardize=False, half_life=half_life, quarantine=0) for _ in range(parts)
    ]
    for part, monitor in enumerate(monitors):
        monitor.process(rows[part::parts], t=TIMES[part::parts])
    events = {None: np.inf, "3h": 90, 900: 900}[half_life]
    covariance = np.cov(rows.T, aweights=2 ** (np.arange(COUNT) / events))
    model = pooled_model(monitors)
    rebuilt = model.components.T * model.explained_variance @ model.components
    np.testing.assert_allclose(rebuilt, covariance, atol=1e-9 * model.explained_variance[0])
    assert model.n_samples == COUNT


def test_times_do_not_matter_when_every_setting_is_a_count(rows):
    timed, untimed = (Monitor(half_life=5000, quarantine=0).process(rows, t=t) for t in (5.0, None))
    np.testing.assert_array_equal(timed.score, untimed.score)
