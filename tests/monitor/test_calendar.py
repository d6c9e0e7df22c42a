"""What is normal depends on the time of day and the day of the week."""

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import MINUTE, Fleet, at, during, host, raised, story, watch

fleet = Fleet()


@fleet.keys(range(5))
def healthy(seed):
    return host(24, seed=seed)


def test_healthy_hosts_open_under_one_incident_in_ten_weeks():
    assert sum(len(fleet[healthy, seed].incidents) for seed in range(5)) <= 1


def test_healthy_hosts_are_hardly_ever_in_drift():
    rows = 0
    for run in (fleet[healthy, seed] for seed in range(5)):
        edges = [change.row for change in run.changes] + [len(run.score)]
        rows += np.diff(edges)[::2].sum()
    assert rows < 0.02 * 5 * len(run.score)


def test_the_week_is_known_after_a_week():
    assert fleet[healthy, 0].monitor.knowledge.calendar == pytest.approx(1)
    assert 0.5 < watch(host(3)).knowledge.calendar < 0.75


def test_usual_and_spread_follow_the_clock():
    frame = host(16)
    monitor, later = watch(frame[frame.index < at(12)]), frame[frame.index >= at(12)]
    scores = monitor.process(later, t=later.index.to_numpy())
    saturday, night, noon = later.index.get_indexer([at(12, 12), at(15, 1), at(15, 12)])
    assert scores.usual[[saturday, night, noon], 0] == pytest.approx([378, 18, 918], abs=60)
    assert scores.spread[:, 0].max() < later["requests"].std() / 3
    assert (np.abs(scores.values - scores.usual) < 3 * scores.spread).mean() > 0.98


def test_one_event_is_scored_as_of_its_time():
    frame = host(10)
    monitor, midnight = watch(frame), frame.loc[at(9, 0)].to_dict()
    assert monitor.score_one(midnight) == monitor.score_one(midnight, monitor.time)
    assert monitor.score_one(midnight, at(10, 12)) > monitor.score_one(midnight)


@fleet.key
def nightly_job():
    frame = host(20)
    for night in range(20):
        frame = raised(frame, at(night, 2), 0.75, disk=200, cpu=25)
    return raised(frame, at(17, 14), 0.75, disk=200, cpu=25)


def test_a_nightly_job_is_normal_and_the_same_job_in_the_afternoon_is_not():
    (incident,) = (each for each in fleet[nightly_job].incidents if each.opened > at(3))
    assert (incident.start, incident.blame[0].feature) == (
        pytest.approx(at(17, 14), abs=600),
        "disk",
    )


@fleet.key
def job_added_later():
    frame = host(24)
    for night in range(9, 24):
        frame = raised(frame, at(night, 2), 0.75, disk=200)
    return frame


def test_a_new_nightly_job_pages_at_first_and_then_becomes_normal():
    incidents = fleet[job_added_later].incidents
    assert incidents[0].start == pytest.approx(at(9, 2), abs=600)
    assert len(incidents) <= 4
    assert not story(incidents, since=at(15))


@fleet.key
def outage_at_noon():
    frame = host(17)
    frame.loc[during(frame, at(15, 12), 1)] = frame[during(frame, at(15, 0), 1)].to_numpy()
    return frame


def test_the_values_of_midnight_are_an_outage_at_noon():
    (incident,) = fleet[outage_at_noon].incidents
    assert at(15, 12) <= incident.opened <= at(15, 12) + 15 * MINUTE
    assert incident.outcome == "recovered"
    requests = next(each for each in incident.blame if each.feature == "requests")
    assert (requests.value, requests.usual) == pytest.approx((18, 900), abs=70)


def test_without_the_calendar_they_are_not():
    monitor = watch(outage_at_noon(), calendar="off")
    assert (story(monitor.incidents, since=at(15)), monitor.knowledge.calendar) == ([], 0)


@fleet.key
def holiday():
    return host(19, holidays=[16])


def test_a_holiday_pages_nobody():
    assert not fleet[holiday].incidents


@fleet.key
def summer_time():
    return host(24, zone="Europe/Paris")


def test_summer_time_pages_nobody_even_in_the_wrong_time_zone():
    assert not fleet[summer_time].incidents


def test_in_its_own_time_zone_the_calendar_moves_with_the_clocks():
    frame = summer_time()
    monitor = watch(frame[frame.index < at(21)], Monitor(timezone="Europe/Paris"))
    monday = frame[during(frame, at(21), 24)]
    scores = monitor.process(monday, t=monday.index.to_numpy())
    assert not monitor.incidents
    assert monday.index[scores.usual[:, 0].argmax()] == pytest.approx(at(21, 10), abs=35 * MINUTE)
    assert np.abs(scores.usual[:, 0] - monday["requests"]).mean() < 25


@fleet.key
def no_cycle():
    return raised(host(17, cycle=False), at(15, 12), 1, latency=30)


def test_the_calendar_does_no_harm_where_there_is_no_cycle():
    run = fleet[no_cycle]
    assert story(run.incidents) == [("unusual", "latency", "recovered")]
    assert run.monitor.knowledge.spread["memory"] == pytest.approx(25, rel=0.1)
