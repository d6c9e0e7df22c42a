"""An incident stays flagged and teaches nothing; a lasting change becomes the new normal."""

import copy

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import together
from tests.support.streams import shifted, stream


@pytest.mark.parametrize("start", [5000, 5100])  # within one block, and across two
@pytest.mark.parametrize("sigmas", [10, 50, 1e4])
def test_fifty_copies_of_an_outlier_are_all_flagged_and_hardly_move_the_model(start, sigmas):
    rows, monitor = stream(8000), Monitor(3)
    monitor.process(rows[:start])
    before = monitor.model.components
    assert monitor.process(shifted(np.zeros((50, 10)), sigmas, [0])).anomaly.all()
    monitor.process(rows[start:])
    assert np.linalg.svdvals(before @ monitor.model.components.T).min() > 0.99


@pytest.mark.parametrize("start", [5000, 10_170])
def test_a_lasting_shift_is_one_incident_then_drift_then_normal(start):
    streams = {}
    for kind in ("gaussian", "equal eigenvalues", "autocorrelated"):
        rows = streams[kind] = stream(start + 50_000, kind)
        rows[start:] = shifted(rows[start:], 4)
    for kind, run in together(streams).items():
        assert [incident.outcome for incident in run.incidents] == ["absorbed"], kind
        assert run.anomaly[start:][10:1000].mean() > 0.95, kind
        assert 0.003 < run.anomaly[start:][15_000:25_000].mean() < 0.02, kind
        began, accepted = run.changes
        assert (began.event, accepted.event) == ("began", "rebaselined")
        assert began.row - start < 3000 < 25_000 < accepted.row - start
        assert set(began.drift.features) == {"x0", "x1", "x2"}
        assert not run.monitor.drift.detected


def test_switching_often_between_two_far_levels_becomes_normal():
    rows = stream(30_000)
    rows[:, 0] += 500 * (np.arange(len(rows)) % 4000 < 2000)
    assert Monitor().process(rows).anomaly[20_000:].mean() < 0.02


def test_an_incident_that_ends_leaves_the_model_and_the_limit_as_they_were():
    rows, monitor = stream(20_000), Monitor()
    limit = monitor.process(rows[:10_000]).limit[-1]
    monitor.process(shifted(rows[:900], 1000))
    scores = monitor.process(rows[10_000:])
    assert scores.limit[-1] == pytest.approx(limit, rel=0.1)
    assert not scores.changes
    assert monitor.status.quarantined == 0
    np.testing.assert_allclose(monitor.model.scale, 1, atol=0.1)


def test_a_sensor_stuck_far_off_for_long_does_not_blind_it_afterwards():
    rows, monitor = stream(30_000, "equal eigenvalues"), Monitor()
    rows[10_000:15_000, 0] += 1e9
    rows[-1, 0] = 8
    scores = monitor.process(rows)
    assert scores.anomaly[10_000:11_000].all()
    assert scores.anomaly[12_000:15_000].mean() < 0.03
    assert scores.anomaly[17_000:].mean() < 0.02
    assert scores.anomaly[-1]


def test_a_lasting_burst_of_variance_is_adopted():
    rows = stream(30_000)
    rows[10_000:, :3] *= 1000
    scores = Monitor().process(rows)
    assert scores.anomaly[10_000:11_000].mean() > 0.99
    assert scores.anomaly[20_000:].mean() < 0.02


def test_one_wild_time_does_not_end_a_quarantine():
    rows, times, monitor = stream(20_000), np.arange(20_000) / 100, Monitor()
    rows[10_000:, :3] += 6
    times[12_000] = 32e9
    assert monitor.process(rows, t=times).anomaly[-100:].all()


@pytest.mark.parametrize("after", [50, 400, 5000])
def test_rebaseline_accepts_an_incident_at_once(after):
    rows, monitor = stream(30_000), Monitor()
    monitor.process(rows[:10_000], t=np.linspace(0, 1, 10_000))
    assert monitor.process(shifted(rows[:after], 6), t=1).anomaly[-20:].all()
    change = monitor.rebaseline()
    assert (change.event, change.drift.detected) == ("rebaselined", after == 5000)
    scores = monitor.process(shifted(rows[10_000:], 6), t=1)
    assert scores.anomaly[:1000].mean() < 0.05
    assert 0.005 < scores.anomaly[5000:].mean() < 0.02
    assert not scores.changes


def test_a_frozen_monitor_scores_and_learns_nothing():
    rows, monitor = stream(5000), Monitor()
    monitor.process(rows)
    before, monitor.frozen = monitor.model, True
    assert monitor.process(shifted(rows, 6)).anomaly[-1000:].all()
    monitor.learn_one(dict(zip(monitor.model.features, rows[0], strict=True)))
    assert monitor.model.weight <= before.weight
    np.testing.assert_allclose(monitor.model.mean, before.mean, atol=0.01)
    assert (monitor.status.n_samples, monitor.status.events) == (5000, 10_001)
    assert monitor.status.alarm_rate > 0.99


@pytest.mark.parametrize("start", [3000, 3150])
def test_no_incident_lifts_a_young_limit_far(start):
    streams = {}
    for length in (40, 70, 400, 900):
        rows = streams[f"{length} events"] = stream(7000)
        rows[start : start + length, 0] += 10
    for length, run in together(streams).items():
        assert run.limit[start:].max() < 1.3 * run.limit[start], length


@pytest.mark.parametrize("length", [12, 150, 400])
@pytest.mark.parametrize("frozen", [False, True])
def test_rebaseline_ends_an_incident_wherever_it_falls_in_a_block(length, frozen, request):
    if (length, frozen) == (400, False):
        request.applymarker(pytest.mark.xfail(strict=True, reason="up to 14% are then flagged"))
    rng = np.random.default_rng(0)
    rows = rng.normal(50, 10, (5000, 1)) * [1, 2, 3] + rng.normal(size=(5000, 3))
    moved = shifted(rows, 30, [2])
    trained = Monitor()
    trained.process(rows[:3000])
    for start in range(3000, 3400, 80):
        monitor = copy.deepcopy(trained)
        monitor.process(rows[3000:start])
        monitor.frozen = frozen
        assert monitor.process(moved[start : start + length]).anomaly.all()
        monitor.frozen = False
        monitor.rebaseline()
        assert monitor.process(moved[-1000:]).anomaly.mean() < 0.08
        assert monitor.process(shifted(rows[:1], -30, [2])).anomaly[0]  # in neither level


@pytest.mark.xfail(strict=True, reason="a young monitor can learn a shift that is near its fence")
def test_a_young_monitor_keeps_an_incident_flagged_wherever_it_starts():
    streams = {str(seed): stream(1950, "equal eigenvalues", 20, seed) for seed in range(16)}
    for rows in streams.values():
        rows[1000:, :3] += 4
    for seed, run in together(streams).items():
        assert run.anomaly[-300:].mean() > 0.8, seed
