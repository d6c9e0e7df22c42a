"""What an incident says, when it opens, and what a person can do about it."""

import copy

import numpy as np
import pytest

from streampca import Monitor
from tests.monitor.fleet import MINUTE, at, during, host, raised, story, together, watch
from tests.support.streams import shifted, stream

HOST = host(12, cycle=False)
START = at(3, 9)


def days(frame, first, last):
    return frame[during(frame, at(first), 24 * (last - first))]


@pytest.fixture(scope="module")
def three_days():
    return watch(days(HOST, 0, 3))


@pytest.fixture
def monitor(three_days):
    return copy.deepcopy(three_days)


def test_an_incident_says_when_what_and_how_much(monitor):
    frame = days(raised(HOST, START, 2, latency=80), 3, 4)
    frame.loc[at(3, 10), "latency"] = 400
    monitor.process(frame, t=frame.index.to_numpy(), positions=2**62 + np.arange(len(frame)))
    (incident,) = monitor.incidents
    assert (incident.id, incident.kind, incident.outcome) == (1, "unusual", "recovered")
    assert (incident.start, incident.end) == pytest.approx((START, at(3, 11)), abs=5 * MINUTE)
    assert START <= incident.opened <= START + 10 * MINUTE
    assert incident.positions[0] == 2**62 + frame.index.get_loc(at(3, 10))
    assert not incident.frozen
    culprit = incident.blame[0]
    assert (culprit.feature, culprit.value, culprit.share > 0.9) == ("latency", 400, True)
    assert (culprit.expected, culprit.usual) == pytest.approx((130, 130), abs=4)


def test_a_sketch_shows_the_blamed_feature_and_its_partner_before_and_during(monitor):
    frame = raised(HOST, START, 5, cpu=20)
    sketch = watch(days(frame, 3, 4), monitor).incidents[0].sketch
    assert sketch.times[0] < START < at(3, 13) < sketch.times[-1]
    assert len(sketch.times) <= 128
    assert (sketch.series[0].feature, sketch.related) == ("cpu", "requests")
    assert sketch.series[0].values == tuple(frame.loc[list(sketch.times), "cpu"])
    np.testing.assert_allclose(sketch.series[0].usual, 38, atol=1)
    np.testing.assert_allclose(sketch.series[0].spread, 1.8, rtol=0.2)


def test_rows_changes_and_status_tell_the_same_story(monitor):
    frame = days(raised(HOST, START, 4, latency=80), 3, 4)
    scores = copy.deepcopy(monitor).process(frame, t=frame.index.to_numpy())
    opened, *updates, closed = scores.incident_changes
    assert (opened.event, opened.incident.end, opened.incident.outcome) == ("opened", None, None)
    assert frame.index[opened.row] == opened.incident.opened
    assert {update.event for update in updates} == {"updated"}
    assert len(updates) < 8
    assert (closed.event, closed.incident.outcome) == ("closed", "recovered")
    assert scores.incident.nonzero()[0].tolist() == list(range(opened.row, closed.row))
    assert watch(frame[: closed.row], monitor).status.incident.id == 1
    assert watch(frame[closed.row :], monitor).status.incident is None


def test_without_times_row_numbers_stand_in():
    rows, monitor = stream(4000), Monitor()
    rows[3000:3200] = shifted(rows[3000:3200], 10, [4])
    monitor.process(rows)
    (incident,) = monitor.incidents
    assert (incident.start, incident.end) == pytest.approx((3000, 3200), abs=3)
    assert all(3000 <= position < 3200 for position in incident.positions)


def test_severity_grows_with_size_and_length_whatever_the_units():
    def fault(size, hours):
        return raised(days(HOST, 0, 4), START, hours, latency=size)

    frames = {"small": fault(40, 1), "large": fault(100, 1), "long": fault(40, 4)}
    runs = together(frames | {"rescaled": frames["small"] * 1000})
    small, large, long, rescaled = (run.incidents[0].severity for run in runs.values())
    assert 0 < small < min(large, long)
    assert rescaled == pytest.approx(small)


def test_a_fault_that_flaps_is_one_incident(monitor):
    frame = HOST
    for turn in range(8):
        frame = raised(frame, START + turn * 30 * MINUTE, 0.25, latency=80)
    assert len(watch(days(frame, 3, 4), monitor).incidents) == 1


def test_a_lone_reading_of_any_size_is_flagged_and_no_incident():
    frame, monitor = host(1, MINUTE, cycle=False), Monitor()
    frame.loc[at(0, 20), "latency"] = 1e9
    assert monitor.process(frame, t=frame.index.to_numpy()).anomaly[20 * 60]
    assert not monitor.incidents


def test_ids_rise_across_restarts_and_an_open_incident_keeps_its_own(monitor):
    frame = raised(raised(HOST, START, 2, latency=80), at(4, 15), 2, memory=900)
    for first, last in [(3, 3.4), (3.4, 4), (4, 4.7), (4.7, 5)]:
        monitor = Monitor.from_bytes(watch(days(frame, first, last), monitor).to_bytes())
    assert [(i.id, i.blame[0].feature) for i in monitor.incidents] == [
        (1, "latency"),
        (2, "memory"),
    ]


def test_the_latest_hundred_are_kept():
    rng, monitor = np.random.default_rng(0), Monitor(calendar="off")
    rows = rng.normal(size=(3100, 55))
    for fault in range(110):
        rows[880 + 20 * fault :][:4, fault // 2] += 1000 * (-1) ** fault
    monitor.process(rows, t=at(0) + 5 * MINUTE * np.arange(len(rows)))
    assert [incident.id for incident in monitor.incidents] == list(range(11, 111))


def test_an_incident_says_that_the_monitor_was_frozen_and_is_then_never_absorbed(monitor):
    monitor.frozen = True
    (incident,) = watch(days(raised(HOST, START, latency=80), 3, 5), monitor).incidents
    assert (incident.frozen, incident.end) == (True, None)


@pytest.mark.parametrize("change", [{"memory": 800}, {"latency": np.nan}], ids=["level", "missing"])
@pytest.mark.parametrize("hour", [10.5, 20], ids=["open", "closed"])
def test_what_was_accepted_opens_no_incident_again_and_other_faults_still_do(monitor, hour, change):
    frame = raised(raised(HOST, START, 2, **change), at(8, 17), 2, **change)
    frame = raised(frame, at(9, 6), 1, temperature=10)
    (incident,) = watch(days(frame, 3, 3 + hour / 24), monitor).incidents
    assert (incident.end is None) == (hour < 11)
    accepted = monitor.accept(incident.id)
    assert (accepted.id, accepted.outcome, accepted.end is None) == (1, "accepted", False)
    assert monitor.incidents[0].outcome == monitor.accept(1).outcome == "accepted"
    assert monitor.status.incident is None
    monitor = watch(days(frame, 3 + hour / 24, 10), Monitor.from_bytes(monitor.to_bytes()))
    assert story(monitor.incidents[1:]) == [("unusual", "temperature", "recovered")]
    assert any(level.permanent for level in monitor.knowledge.levels) == ("memory" in change)


def test_what_was_not_accepted_does_page_again(monitor):
    frame = raised(raised(HOST, START, 2, memory=800), at(8, 17), 2, memory=800)
    assert len(watch(days(frame, 3, 10), monitor).incidents) == 2


def test_an_unknown_incident_cannot_be_accepted(monitor):
    for each in (Monitor(), monitor):
        with pytest.raises(ValueError, match="no incident 7"):
            each.accept(7)


@pytest.mark.parametrize(
    ("direction", "hours"), [("up", [9]), ("down", [18]), ("none", []), (None, [9, 18])]
)
def test_a_direction_says_which_way_a_feature_matters(direction, hours):
    frame = raised(raised(days(HOST, 0, 5), at(3, 9), 1, latency=80), at(3, 18), 1, latency=-80)
    frame = raised(frame, at(4, 9), 1, memory=-900)
    *found, other = watch(frame, directions=direction and {"latency": direction}).incidents
    assert [round((incident.start - at(3)) / 3600) for incident in found] == hours
    assert other.blame[0].feature == "memory"


def test_sensitivity_moves_incidents_only_and_one_pass_gives_all_three():
    frame = host(3, MINUTE, cycle=False)
    for fault, (feature, sigma) in enumerate(frame.std()[2:].items()):
        for way, minutes in [(1, 1 + fault), (-1, 5 * 2**fault)]:
            start = at(1, 10 * fault + 2.5 * way + 3)
            frame = raised(frame, start, minutes / 60, **{feature: 12 * way * sigma})
    runs = {each: together({"": frame}, sensitivity=each)[""] for each in ("low", "normal", "high")}
    low, normal, high = (len(run.incidents) for run in runs.values())
    assert 0 < low < normal < high
    for sensitivity, run in runs.items():
        np.testing.assert_array_equal(run.score, runs["high"].score)
        derived = filter(None, (incident.at(sensitivity) for incident in runs["high"].incidents))
        assert [(i.start, i.opened, i.end, i.positions) for i in derived] == [
            (i.start, i.opened, i.end, i.positions) for i in run.incidents
        ]


def test_the_alarm_rate_moves_flags_only():
    frame = raised(days(HOST, 0, 5), START, 1, latency=40)
    few, many = (together({"": frame}, alarm_rate=rate)[""] for rate in (0.001, 0.05))
    assert few.anomaly.sum() < many.anomaly.sum()
    assert few.incident.any()
    np.testing.assert_array_equal(few.incident, many.incident)
