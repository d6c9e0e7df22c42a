"""Each key has one clock, which wayward times do not upset, and durations mean what they say."""

import numpy as np
import pytest

from streampca import Monitor
from streampca.monitor import pooled_model
from tests.monitor.fleet import DAY, HOUR, MINUTE, at, host, raised, story, together, watch
from tests.support.streams import shifted, stream


def test_one_event_dated_a_year_ahead_changes_nothing_wherever_it_falls():
    frame = raised(host(1, MINUTE, cycle=False), at(0, 20), 2, latency=60)
    frames = {"none": frame}
    for row in [*range(1100, 1200), 1230]:  # each place in a block, and one within the incident
        frames[str(row)] = frame.rename({frame.index[row]: at(365)})
    runs = together(frames)
    mean = runs["none"].monitor.model.mean
    for run in runs.values():
        (incident,) = run.incidents
        assert (incident.start, incident.end) == pytest.approx((at(0, 20), at(0, 22)), abs=300)
        assert run.monitor.time == frame.index[-1]
    other = watch(frame + 100)
    for run in runs.values():
        assert pooled_model([run.monitor, other]).mean == pytest.approx(mean + 50, abs=1)


def test_the_clock_ignores_a_wild_time_and_follows_a_real_jump():
    rows, monitor = stream(1010), Monitor()
    assert monitor.time is None
    monitor.process(rows[:1000], t=at(0) + np.arange(1000))
    monitor.process(rows[1000:1001], t=at(365))
    assert monitor.time == pytest.approx(at(0) + 999, abs=2)
    monitor.process(rows[1001:], t=at(7) + np.arange(9))
    assert monitor.time == at(7) + 8


@pytest.mark.parametrize("turn", [1, 7, 50])
def test_two_producers_three_hours_apart_do_not_cut_an_incident_short(turn):
    rows, seconds = stream(12_000, width=4), np.arange(12_000)
    rows[6000:7500] = shifted(rows[6000:7500], 8)
    monitor = Monitor(quarantine="1h")
    scores = monitor.process(rows, t=at(0) + seconds + 3 * HOUR * (seconds // turn % 2))
    assert [incident.outcome for incident in monitor.incidents] == ["recovered"]
    assert scores.anomaly[6000:7500].mean() > 0.99
    assert scores.incident[6300:7500].all()


def test_a_newest_first_export_has_incidents_that_end():
    frame = raised(host(6, cycle=False), at(3, 12), 2, latency=60)
    frame = raised(frame, at(0), 36, memory=800)
    assert story(watch(frame[::-1]).incidents) == [
        ("unusual", "latency", "recovered"),
        ("unusual", "memory", "absorbed"),
    ]


@pytest.mark.parametrize("step", [-60, 0])
def test_a_lasting_shift_is_adopted_when_time_runs_backwards_or_stands_still(step):
    rows = stream(7000)
    rows[3000:] = shifted(rows[3000:], 8)
    scores = Monitor().process(rows, t=at(0) + step * np.arange(len(rows)))
    assert scores.anomaly[3000:3300].mean() > 0.95
    assert scores.anomaly[5000:].mean() < 0.02


def test_a_week_without_events_is_no_incident_and_loses_nothing():
    frame = raised(host(18), at(17, 9), 1, latency=60)
    monitor = watch(frame[(frame.index < at(9, 12)) | (frame.index > at(16, 3))])
    assert story(monitor.incidents) == [("unusual", "latency", "recovered")]


def test_a_gap_neither_ends_an_incident_nor_shows_that_it_held_steady():
    frame = raised(host(4, cycle=False), at(2), 26, latency=60)
    monitor = watch(frame[(frame.index < at(2, 1)) | (frame.index > at(3, 1))])
    (incident,) = monitor.incidents
    assert (incident.outcome, incident.end) == ("recovered", pytest.approx(at(3, 2), abs=600))


@pytest.mark.parametrize(
    ("quarantine", "minutes"), [("1m", 1), ("20m", 20), ("1h", 60), ("auto", 360), (150, 150)]
)
def test_quarantine_is_how_long_a_change_must_hold(quarantine, minutes):
    frame = raised(host(2.5, MINUTE, cycle=False), at(2), memory=800)
    flags = Monitor(quarantine=quarantine).process(frame, t=frame.index.to_numpy()).anomaly[2880:]
    assert minutes <= flags.argmin() <= 1.1 * minutes + 3
    assert flags[minutes + 60 :].mean() < 0.04


def test_few_of_the_first_week_s_rows_are_flagged_at_one_event_a_minute():
    frame = host(7, MINUTE)
    assert Monitor().process(frame, t=frame.index.to_numpy()).anomaly.mean() < 0.05


@pytest.mark.parametrize(
    ("per_second", "seconds"), [(1, range(600)), (10_000, [*range(60), *range(60, 600, 30), 599])]
)
def test_a_ten_minute_incident_is_still_flagged_at_its_end(per_second, seconds):
    """After its first minute the fast stream comes in bursts, which keeps the test short."""
    times = at(0) + np.add.outer(seconds, np.arange(per_second) / per_second).ravel()
    rows, monitor = stream(50_000 + len(times), width=4), Monitor()
    monitor.process(rows[:50_000], t=at(0) + np.arange(-50_000, 0) / per_second)
    size = len(monitor.slow_bytes())
    scores = monitor.process(shifted(rows[50_000:], 4), t=times)
    assert scores.anomaly[-100:].mean() > 0.95
    assert [(each.id, each.end) for each in monitor.incidents] == [(1, None)]
    assert monitor.status.quarantined > 0.7 * len(times)
    assert len(monitor.slow_bytes()) < size + 20_000


def test_an_idle_part_fades_from_the_pooled_model():
    idle, busy = Monitor(), Monitor()
    idle.process(stream(3000) + 100, t=at(0))
    busy.process(stream(3000), t=at(0) + 30 * DAY)
    np.testing.assert_allclose(pooled_model([idle, busy]).mean, 0, atol=0.1)
    assert pooled_model([Monitor()]) is None
