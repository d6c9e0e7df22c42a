"""Alarms come at the rate asked for, and on the events that deserve them."""

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import together
from tests.support.streams import KINDS, stream


def trained(rows, **settings):
    monitor = Monitor(**settings)
    monitor.process(rows)
    return monitor


def test_warm_up_is_visible_and_silent():
    monitor, rows = Monitor(), stream(300)
    assert monitor.score_one({"x0": 1.0}) == 0.0
    first = monitor.process(rows[:1])
    assert np.isnan([first.score, first.limit, first.t2, first.spe]).all()
    assert not (first.anomaly.any())
    assert not (first.incident.any())
    assert not (monitor.is_warm)
    assert 0 < monitor.status.warm_up < 0.01
    rest = monitor.process(rows[1:])
    assert np.flatnonzero(~np.isnan(rest.score)).tolist() == list(range(199, 299))
    assert (monitor.status.warm_up, monitor.is_warm) == (1, True)


@pytest.mark.parametrize(
    ("rate", "per_second"), [(0.01, 1 / 60), (0.01, 1e4), (0.001, 1), (0.001, 1e4)]
)
def test_false_alarms_come_at_the_rate_asked_for(rate, per_second):
    count = 10_000 + max(int(30 / rate), 5000)
    streams = {kind: stream(count, kind) for kind in KINDS}
    for kind, run in together(streams, np.arange(count) / per_second, alarm_rate=rate).items():
        assert rate / 2 < run.anomaly[10_000:].mean() < rate * 2, kind


@pytest.mark.parametrize("solver", ["covariance", "svd"])
def test_an_absent_field_leaves_the_rate_as_it_was(solver):
    streams = {kind: stream(16_000, kind) for kind in ("gaussian", "autocorrelated")}
    for rows in streams.values():
        rows[10_000:, 3] = np.nan
    for kind, run in together(streams, solver=solver).items():
        assert 0.005 < run.anomaly[10_000:].mean() < 0.02, kind


def test_values_missing_at_random_leave_the_rate_and_the_power():
    rows = stream(20_000)
    rows[np.random.default_rng(1).random(rows.shape) < 0.2] = np.nan
    rows[-1, 0] = 9.0
    scores = Monitor().process(rows)
    assert 0.005 < scores.anomaly[10_000:].mean() < 0.02
    assert scores.blame()[19_999][0].feature == "x0"


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("event", [(1, -1), (1e4, 1e4)])
def test_one_odd_event_is_flagged_at_once(smooth, event):
    rng = np.random.default_rng(0)
    level = np.sin(np.arange(5000) / 50) if smooth else rng.normal(size=5000)
    monitor = trained(level[:, None] + rng.normal(0, 0.05, size=(5000, 2)))
    assert monitor.process([event]).anomaly[0]


@pytest.mark.parametrize("solver", ["covariance", "svd"])
def test_a_feature_that_breaks_from_its_correlates_is_blamed_first(solver):
    rng = np.random.default_rng(0)
    monitor = trained(rng.normal(size=(5000, 1)) + rng.normal(0, 0.1, (5000, 10)), solver=solver)
    event = np.full(10, 1.5)
    event[4] = -0.5  # nearer its own mean than any of the others
    scores = monitor.process([event])
    culprit = scores.blame()[0][0]
    assert (culprit.feature, culprit.value) == ("x4", -0.5)
    assert culprit.expected == pytest.approx(1.5, abs=0.05)
    assert culprit.share > 0.9
    assert scores.contributions[0].argmax() == 4


def test_features_out_of_range_are_blamed_together():
    event = np.zeros(10)
    event[[2, 7]] = 12, -9
    blamed = trained(stream(5000)).process([event]).blame(top=2)[0]
    assert {entry.feature for entry in blamed} == {"x2", "x7"}


def test_a_smooth_feature_that_jumps_within_its_range_is_flagged():
    rng = np.random.default_rng(0)
    rows = np.sin(np.arange(6000)[:, None] / [40, 57, 83]) + rng.normal(0, 0.01, (6000, 3))
    monitor, event = trained(rows), rows[-1].copy()
    event[1] -= np.sign(event[1])
    culprit = monitor.process([event]).blame()[0][0]
    assert (culprit.feature, culprit.value) == ("x1", event[1])


@pytest.mark.parametrize("wild", [1e9, -1e100])
@pytest.mark.parametrize("at", [0, 50, 150, 250, 3000])
def test_one_wild_value_blinds_nothing(at, wild):
    rows = stream(at + 2001, "equal eigenvalues")
    rows[at, 0], rows[-1, 0] = wild, 8.0
    monitor = Monitor()
    scores = monitor.process(rows)
    assert scores.anomaly[-1]
    assert scores.anomaly[at + 300 :].mean() < 0.03
    assert monitor.model.scale[0] == pytest.approx(1, abs=0.1)


def test_a_sentinel_value_that_recurs_is_never_learned():
    rows = stream(20_000)
    rows[500::400, 0] = 99_999
    monitor = trained(rows)
    assert monitor.model.scale[0] == pytest.approx(1, abs=0.1)


def test_gross_spikes_that_outnumber_the_alarms_do_not_blind_it_to_other_features():
    rows = stream(12_000, "equal eigenvalues")
    rows[::60, 0] = 1e6
    rows[-1, 1] = 15
    assert Monitor().process(rows).anomaly[-1]


def test_a_wild_value_in_a_new_feature_blinds_nothing():
    rows = stream(6000, "equal eigenvalues")
    rows[:3000, 0], rows[3005, 0], rows[-1, 0] = np.nan, 1e9, 8.0
    scores = Monitor().process(rows)
    assert scores.anomaly[-1]
    assert scores.anomaly[3000:].mean() < 0.03


def test_a_constant_may_move_a_little_but_not_a_lot():
    rows = stream(10_002)
    rows[:, 5] = 7
    rows[-2:] = 0
    rows[-2:, 5] = 7.000001, 1e6
    scores = Monitor().process(rows)
    assert scores.anomaly[-2:].tolist() == [False, True]
    assert scores.blame()[10_001][0][:3:2] == ("x5", 1e6)


def test_a_stream_of_constants_raises_no_alarm():
    monitor = Monitor()
    scores = monitor.process(np.tile([5.0, 0.0], (5000, 1)))
    assert not scores.anomaly.any()
    assert np.isfinite([scores.score[200:], scores.t2[200:], scores.spe[200:]]).all()
    assert not (monitor.drift.detected)
    assert not (monitor.incidents)


def test_t2_and_spe_are_the_textbook_ones_with_limits_that_hold():
    rows, monitor = stream(40_000, "skewed"), Monitor()
    monitor.process(rows[:20_000])
    scoring, published = monitor.status.model, monitor.model
    scores = monitor.process(rows[20_000:20_100])
    np.testing.assert_allclose(scores.t2, scoring.t2(rows[20_000:20_100]))
    np.testing.assert_allclose(scores.spe, scoring.spe(rows[20_000:20_100]))
    assert 0.005 < (published.t2(rows[20_000:]) > published.t2_limit).mean() < 0.02
    assert 0.005 < (published.spe(rows[20_000:]) > published.spe_limit).mean() < 0.02


def test_wide_data_is_scored_by_the_svd_solver():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 5)) @ rng.normal(size=(5, 1100)) + rng.normal(size=(4000, 1100))
    rows[-1, 700] += 60
    monitor = Monitor(5)
    scores = monitor.process(rows)
    assert monitor.model.solver == "svd"
    assert scores.anomaly[1000:].mean() < 0.02
    assert scores.blame()[3999][0].feature == "x700"


@pytest.mark.parametrize(("scale", "offset"), [(1, 3000), (1, 1.7e9), (1e-6, 0), (1e12, -1e15)])
def test_neither_units_nor_origins_change_the_alarms(scale, offset):
    rows, times = stream(3000, width=3), np.arange(3000) / 100
    plain, moved = (Monitor().process(X, t=times) for X in (rows, rows * scale + offset))
    np.testing.assert_allclose(moved.score, plain.score, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("per_second", [None, 1])
def test_the_limit_recovers_when_an_idle_stream_comes_to_life(per_second):
    settled = 10_000 + 6 * 3600 * (per_second or 0)
    rows = stream(settled + 15_000, width=3)
    rows[:5000] = 0
    times = per_second and np.arange(len(rows)) / per_second
    for idle, run in together({"at zero": rows, "far off": rows + 1e6}, times).items():
        assert 0.003 < run.anomaly[settled:].mean() < 0.025, idle


@pytest.mark.parametrize(("rate", "width"), [(0.02, 10), (0.003, 20)])
def test_counts_that_are_mostly_zero_get_about_the_rate_asked_for(rate, width):
    """Their scores come in a few steps, so the limit cannot be as exact."""
    rows = np.random.default_rng(0).poisson(rate, (30_000, width))
    assert 0.003 < Monitor().process(rows).anomaly[10_000:].mean() < 0.02


def test_a_metric_that_is_mostly_zero_and_otherwise_huge_is_learned():
    rng, rows, monitor = np.random.default_rng(0), stream(40_000, width=3), Monitor()
    rows[:, 2] = (rng.random(len(rows)) < 0.03) * rng.lognormal(10, 1, len(rows))
    assert 0.005 < monitor.process(rows).anomaly[20_000:].mean() < 0.02
    assert monitor.model.scale[2] == pytest.approx(rows[:, 2].std(), rel=0.3)


def test_a_long_run_of_empty_rows_leaves_the_limit_alone():
    rows = stream(18_000)
    rows[5000:15_000] = np.nan
    assert Monitor().process(rows).anomaly[15_000:].mean() < 0.02
