"""A lasting change is told once and becomes normal, unless it is still moving."""

import numpy as np
import pytest

from tests.monitor.fleet import DAY, HOUR, Fleet, at, during, host, raised, story

fleet = Fleet()


@fleet.key
def deploy():
    return raised(host(20), at(9, 10), memory=800, latency=30)


def test_a_deploy_is_one_incident_and_then_normal():
    run = fleet[deploy]
    (incident,) = run.incidents
    assert (incident.blame[0].feature, incident.outcome) == ("memory", "absorbed")
    assert 6 * HOUR <= incident.end - incident.start < 13 * HOUR
    assert run.anomaly[run.times > at(11)].mean() < 0.02
    assert run.monitor.knowledge.usual["memory"] == pytest.approx(4800, abs=20)


@fleet.key
def rollback():
    return raised(host(13), at(9, 10), 30, memory=800, latency=30)


def test_its_rollback_is_no_incident_and_both_levels_are_known():
    run = fleet[rollback]
    assert story(run.incidents) == [("unusual", "memory", "absorbed")]
    assert run.monitor.knowledge.usual["memory"] == pytest.approx(4000, abs=20)


def test_the_level_that_was_left_is_still_known():
    present, old = fleet[deploy].monitor.knowledge.levels
    assert (present.current, old.current, old.permanent) == (True, False, False)
    assert old.offsets["memory"] == pytest.approx(-800, abs=30)


@fleet.key
def fault_after_a_deploy():
    return raised(deploy(), at(11, 15), 1, memory=300)


def test_a_new_level_leaves_a_smaller_fault_in_plain_sight():
    assert story(fleet[fault_after_a_deploy].incidents, at(11)) == [
        ("unusual", "memory", "recovered")
    ]


@fleet.key
def idle_and_running():
    """A machine that runs for one or two days at any hour, and then rests about as long."""
    frame, rng = host(24, cycle=False), np.random.default_rng(0)
    switches = at(2) + rng.uniform(20 * HOUR, 2 * DAY, 24).cumsum()
    running = switches.searchsorted(frame.index) % 2 == 1
    frame.loc[running] += [2000, 50, 0, 1500, 0, 20]
    return raised(frame, at(22, 3), 1, temperature=8)


def test_idle_and_running_are_both_normal_and_a_fault_between_them_is_not():
    incidents = fleet[idle_and_running].incidents
    assert [each.outcome for each in incidents] == ["absorbed", "recovered"]
    assert story(incidents, at(22)) == [("unusual", "temperature", "recovered")]


@fleet.key
def leak():
    frame = host(14)
    frame["memory"] += np.maximum(frame.index - at(10), 0) / HOUR * 40
    return frame


def test_a_leak_stays_open():
    (incident,) = fleet[leak].incidents
    assert (incident.blame[0].feature, incident.end) == ("memory", None)
    assert incident.opened < at(10, 6)


@fleet.key
def leak_that_stops():
    return leak().assign(
        memory=lambda f: host(14)["memory"] + (f.index - at(10)).to_numpy().clip(0, DAY) / 90
    )


def test_a_leak_is_absorbed_only_once_it_has_stopped():
    (incident,) = fleet[leak_that_stops].incidents
    assert incident.outcome == "absorbed"
    assert at(11) < incident.end < at(12)


@fleet.key
def climb_with_a_dip():
    frame = host(17)
    frame["disk"] += (frame.index - at(0)) / DAY * 20
    return raised(frame, at(15, 9), 2, disk=-60)


def test_a_climb_that_was_always_there_is_normal_and_a_dip_in_it_is_not():
    (incident,) = fleet[climb_with_a_dip].incidents
    assert story([incident], at(15, 9)) == [("unusual", "disk", "recovered")]
    assert incident.blame[0].usual - incident.blame[0].value == pytest.approx(60, rel=0.25)


@fleet.key
def long_outages():
    frame = host(24)
    for day in (14, 21):
        frame.loc[during(frame, at(day, 9), 36), "requests"] = 0
    return frame


def test_a_36_hour_outage_is_absorbed_and_its_repeat_next_week_pages_again():
    first, second = fleet[long_outages].incidents
    assert story([first, second]) == 2 * [("unusual", "requests", "absorbed")]
    assert first.opened < at(14, 9.5)
    assert at(21, 9) <= second.opened < at(21, 9.5)
