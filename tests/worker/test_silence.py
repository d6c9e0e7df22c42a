"""A key that stops sending is a "silent" incident, whether it is seen live or in a backlog."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from streampca.worker import silence
from streampca.worker.silence import Silence, SilenceDetector
from tests.support.rig import EPOCH, correlated, wait_for

MINUTE, HOUR, DAY = 60, 3600, 86_400


def stream(minutes, absent=lambda key, minute: False, keys="abc"):
    """Each key's event of each minute, as columns of keys and times."""
    events = [(k, m) for m in range(minutes) for k in keys if not absent(k, m)]
    return [key for key, _ in events], EPOCH + MINUTE * np.array([m for _, m in events], float)


def silences(keys, times, batch):
    """The last word on each silence."""
    detector, found = SilenceDetector(15 * MINUTE), {}
    for start in range(0, len(keys), batch):
        ended = detector.observe(keys[start : start + batch], times[start : start + batch])
        found |= {each[:2]: each for each in [*ended.values(), *detector.sweep(False)]}
    return sorted(found.values())


@pytest.mark.parametrize("batch", [1, 7, 10_000])
def test_batch_sizes_change_no_silence(batch):
    keys, times = stream(300, lambda k, m: (k == "a" and 100 < m < 160) or (k == "b" and m > 200))
    assert silences(keys, times, batch) == [
        Silence("a", EPOCH + 100 * MINUTE, EPOCH + 115 * MINUTE, EPOCH + 160 * MINUTE),
        Silence("b", EPOCH + 200 * MINUTE, EPOCH + 215 * MINUTE),
    ]


@pytest.mark.parametrize("batch", [1, 10_000])
@pytest.mark.parametrize("wrong", [-3 * HOUR, 3 * HOUR])
def test_a_key_whose_clock_is_wrong_silences_nobody(batch, wrong):
    keys, times = stream(300)
    times[::3] += wrong
    assert [each for each in silences(keys, times, batch) if each.start > EPOCH] == []


@pytest.mark.parametrize("wild", [0, EPOCH + 365 * DAY, 3e10])
def test_a_wild_time_neither_silences_a_key_nor_hides_a_silence(wild):
    keys, times = stream(300, lambda k, m: k == "b" and m > 200)
    times[150] = wild
    assert [each.key for each in silences(keys, times, batch=40)] == ["b"]


def test_a_pause_that_recurs_is_usual_and_a_longer_one_is_not():
    keys, times = stream(24 * 60, lambda k, m: k == "a" and (m % 60 or m > 12 * 60))
    starts = [(each.start - EPOCH) / HOUR for each in silences(keys, times, batch=50)]
    assert starts == [0, 1, 12]


def test_a_key_is_missed_once_across_restarts_and_its_return_closes_the_incident(memory):
    memory.create(events={"key": "host"})
    memory.send(correlated(2000), ["a", "b"] * 1000)
    memory.send(correlated(3), "untrained")
    for _ in range(2):
        memory.send(correlated(1000), "a")
        memory.run()
    with memory.running() as worker:
        assert worker.snapshot.silent == {"b"}
        [shown] = worker.snapshot.incidents
        memory.send(correlated(1), "b")
        wait_for(lambda: not worker.snapshot.incidents)
    records = [record for record in memory.read("incidents") if record["event"] != "updated"]
    assert [(r["key"], r["kind"], r["id"], r["event"], r["outcome"]) for r in records] == [
        ("b", "silent", shown.id, "opened", None),
        ("b", "silent", shown.id, "closed", "recovered"),
    ]
    assert (records[1]["start"], records[1]["end"]) == (EPOCH + 1999, EPOCH + 4003)


def test_when_the_whole_topic_stops_the_wall_clock_tells(memory, monkeypatch):
    memory.create().send(correlated(1000))
    with memory.running() as worker:
        wait_for(lambda: worker.snapshot.totals.events == 1000)
        monkeypatch.setattr(silence, "time", SimpleNamespace(time=lambda: time.time() + HOUR))
        wait_for(lambda: worker.snapshot.silent == {""})
        assert worker.snapshot.totals.incidents["silent"] == 1


def test_a_key_that_is_gone_for_good_is_given_up(memory):
    memory.create(events={"key": "host"}, keys={"idle": "30m"})
    memory.send(correlated(2000), ["a", "b"] * 1000)
    memory.send(correlated(2000), "a")
    memory.run()
    assert memory.read("incidents")[-1]["outcome"] == "absorbed"
    memory.send(correlated(1), "b")
    memory.run()
    assert [record["event"] for record in memory.read("incidents")] == ["opened", "closed"]


def test_a_slow_key_in_a_backlog_has_taught_its_pace_by_the_time_it_is_trained(memory):
    event = b'{"x0": %f, "x1": %f, "ts": %d}'
    rows = correlated(1000, width=2).tolist()
    memory.create().write([event % (*row, EPOCH + HOUR * i) for i, row in enumerate(rows)])
    memory.run()
    assert [each for each in memory.read("incidents") if each["kind"] == "silent"] == []
