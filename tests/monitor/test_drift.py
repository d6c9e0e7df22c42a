"""Drift is raised for changes that matter, named, and cleared; and never by chance."""

from itertools import product

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import HOUR, MINUTE, at, host, raised, together
from tests.support.streams import KINDS, shifted, stream


def doubled(rows):
    return rows * np.where(np.arange(rows.shape[1]) == 2, np.sqrt(2), 1)


def mirrored(rows):
    """Every mean and variance is kept, and one feature's correlations change sign."""
    return rows * np.where(np.arange(rows.shape[1]) == 2, -1, 1)


@pytest.mark.parametrize(("kinds", "count"), [(KINDS[:-1], 150_000), (KINDS[-1:], 1_000_000)])
def test_stationary_events_raise_no_drift(kinds, count):
    streams = {kind: stream(count, kind, width=4) for kind in kinds}
    for rows in streams.values():
        rows[:, 0] += np.linspace(0, 0.01, count)
    for kind, run in together(streams, np.arange(count) / 10).items():
        assert run.changes == [], kind


@pytest.mark.parametrize("solver", ["covariance", "svd"])
@pytest.mark.parametrize("start", [6000, 10_399])
@pytest.mark.parametrize(
    ("change", "kind", "figure", "size"),
    [
        (lambda rows: shifted(rows, 1, [2]), "mean", "mean_shift", 1),
        (doubled, "variance", "variance_ratio", 2),
        (mirrored, "subspace", "subspace_change", None),
    ],
)
def test_a_change_is_found_sized_and_named(solver, start, change, kind, figure, size):
    rows, monitor = stream(start + 3000), Monitor(solver=solver)
    assert not monitor.process(rows[:start]).changes
    (began,) = monitor.process(change(rows[start:])).changes
    assert began.event == "began"
    assert began.drift.since == pytest.approx(start, abs=30 if kind == "mean" else 600)
    drift = monitor.drift
    assert (drift.detected, drift.kinds, drift.features[0]) == (True, (kind,), "x2")
    size = size or np.sort(np.abs(np.corrcoef(rows.T)[2]))[-2]
    assert getattr(drift, figure) == pytest.approx(size, rel=0.2)


def test_a_rotation_of_wide_data_is_found():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8000, 3)) @ rng.normal(size=(3, 100)) + rng.normal(0, 0.5, (8000, 100))
    monitor = Monitor()
    assert not monitor.process(rows[:5000]).changes
    monitor.process(mirrored(rows[5000:]))
    assert (monitor.drift.kinds, monitor.drift.features[0]) == (("subspace",), "x2")


def test_drift_clears_when_the_change_reverts_and_is_raised_again():
    rows = stream(28_000)
    rows[7000:14_000, 0] += 1
    rows[21_000:, 0] += 1
    changes = Monitor().process(rows).changes
    assert [change.event for change in changes] == ["began", "ended", "began"]
    assert 14_000 < changes[1].row < 17_000


@pytest.mark.parametrize(("half_life", "count"), [("auto", 100_000), (500, 15_000)])
def test_a_slow_creep_is_drift_for_as_long_as_it_goes_on(half_life, count):
    rows, monitor = stream(count), Monitor(half_life=half_life)
    rows[:, 4] += np.linspace(0, 4, count)
    assert [change.event for change in monitor.process(rows).changes] == ["began"]
    assert monitor.drift.features == ("x4",)
    assert monitor.drift.mean_shift > 3


def test_a_step_of_two_spreads_under_a_daily_cycle_is_found_in_hours_with_its_onset():
    onsets = {str(hour): at(8, hour) for hour in (1, 7.3, 12, 18.6)}
    frames = {
        name: raised(host(9.2, MINUTE, seed), onset, latency=8)
        for seed, (name, onset) in enumerate(onsets.items())
    }
    for name, run in together(frames).items():
        began = next(change for change in run.changes if change.time > at(7))
        assert began.event == "began"
        assert onsets[name] < began.time < onsets[name] + 8 * HOUR
        assert began.drift.since == pytest.approx(onsets[name], abs=30 * MINUTE)
        (detail,) = began.drift.details
        assert (detail.feature, detail.kind) == ("latency", "mean")
        assert detail.after - detail.before == pytest.approx(8, rel=0.25)


def test_a_daily_cycle_is_no_drift_after_the_first_day():
    times = np.arange(0, 5 * 86_400, 20.0)
    rows = stream(len(times), width=4)
    rows[:, 0] += 2 * np.sin(times * 2 * np.pi / 86_400)
    monitor = Monitor()
    changes = monitor.process(rows, t=times).changes
    assert all(change.time < 1.5 * 86_400 for change in changes)
    assert not monitor.drift.detected


def test_details_say_from_what_to_what_in_the_feature_s_own_units():
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=(2, 5000, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 1]]
    changes = {
        "mean": (shifted(after, -1, [2]), "x2", 100, 90),
        "variance": (after * [1, 1, 1.6], "x2", 10, 16),
        "missing": (np.where(rng.random((5000, 3)) < [0, 0, 0.3], np.nan, after), "x2", 0, 0.3),
        "subspace": (np.column_stack([after[:, 0], after[::-1, 1], after[:, 2]]), None, 0.8, 0),
    }
    streams = {kind: 100 + 10 * np.vstack([before, rows]) for kind, (rows, *_) in changes.items()}
    for kind, run in together(streams).items():
        detail, (_, feature, *figures) = run.monitor.drift.details[0], changes[kind]
        assert run.monitor.drift.kinds == (kind,)
        assert {detail.feature, detail.other} == ({feature, None} if feature else {"x0", "x1"})
        assert [detail.before, detail.after] == pytest.approx(
            figures, abs=0.08 if kind in ("missing", "subspace") else 1
        )


def embeddings(rng, count, topics):
    """Unit vectors, each near one of these topics."""
    rows = topics[rng.integers(len(topics), size=count)] + rng.normal(size=(count, 384))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_a_new_topic_in_a_twentieth_of_the_embeddings_is_found_with_examples():
    rng, monitor = np.random.default_rng(0), Monitor()
    topics = rng.normal(0, 0.7, (21, 384))
    assert not monitor.process(embeddings(rng, 10_000, topics[1:])).changes
    rows, new = embeddings(rng, 5000, topics[1:]), rng.random(5000) < 0.05
    rows[new] = embeddings(rng, new.sum(), topics[:1])
    (began,) = monitor.process(rows, positions=np.arange(5000)).changes
    assert (began.event, began.drift.kinds) == ("began", ("cluster",))
    assert began.drift.share == pytest.approx(0.05, abs=0.02)
    assert began.drift.examples
    assert new[list(began.drift.examples)].all()


def test_rebaseline_clears_drift_and_still_sees_the_next():
    rows, monitor = stream(20_000), Monitor()
    monitor.process(rows[:5000])
    monitor.process(shifted(rows[5000:9000], 1, [0]))
    assert monitor.rebaseline().drift.features == ("x0",)
    assert not monitor.drift.detected
    assert not monitor.process(shifted(rows[9000:15_000], 1, [0])).changes
    monitor.process(shifted(rows[15_000:], 1, [0, 5]))
    assert monitor.drift.features == ("x5",)


def test_a_constant_that_moves_a_little_is_no_drift_and_a_field_that_vanishes_is():
    rows = stream(12_000)
    rows[:, 0] = np.where(np.arange(12_000) < 8000, 7, 7.000001)
    rows[8000:, 1] = np.nan
    (began,) = Monitor().process(rows).changes
    assert (began.drift.features, began.drift.kinds) == (("x1",), ("missing",))


def test_one_spike_does_not_hide_a_later_change_of_variance():
    streams = {}
    for row, spike in product([50, 150, 400, 1000], [30, 100]):
        rows = streams[f"{spike} at {row}"] = stream(9000)
        rows[row, 2], rows[6000:] = spike, doubled(rows[6000:])
    for name, run in together(streams).items():
        assert [change.drift.kinds for change in run.changes] == [("variance",)], name
