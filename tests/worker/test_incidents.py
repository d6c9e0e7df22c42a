"""Incidents on their topic and in the snapshot: through restarts, crashes and backlogs."""

import time

import numpy as np
import pytest

from streampca import Monitor
from streampca.records import incident_id
from streampca.worker.checkpoints.checkpointer import Checkpointer
from tests.support.rig import EPOCH, correlated, wait_for

ROWS = correlated(12_000)
ROWS[4000:4400, 1] += 30  # over long before the end
ROWS[11_000:, 2] += 30


@pytest.fixture
def rig(memory):
    memory.create(events={"key": "host"}).tables["model"] = {}
    return memory


def told(rig, *events):
    return [record for record in rig.read("incidents") if record["event"] in events]


def test_they_are_the_librarys_and_keep_their_ids_across_restarts(rig):
    for part in np.split(ROWS, [4002, 4200, 11_500]):
        rig.send(part, "a")
        rig.run()
    monitor = Monitor(features=["x0", "x1", "x2", "x3"])
    scores = monitor.process(ROWS, t=EPOCH + np.arange(len(ROWS)))
    ids = {each.id: incident_id("a", each.kind, each.start) for each in monitor.incidents}
    assert len(ids) == 2
    assert [(r["id"], r["blame"][0]["feature"]) for r in told(rig, "opened")] == [
        (ids[1], "x1"),
        (ids[2], "x2"),
    ]
    [closed] = told(rig, "closed")
    assert (closed["id"], closed["end"]) == (ids[1], monitor.incidents[0].end)
    assert all(4000 <= position["offset"] < 4400 for position in closed["positions"])
    written = [score.get("incident") for score in rig.read("scores")]
    assert written == list(map(ids.get, scores.incident.tolist()))
    with rig.running() as worker:
        assert [(each.id, each.pages) for each in worker.snapshot.incidents] == [(ids[2], True)]
        assert worker.snapshot.totals.incidents["unusual"] == 0


def test_a_crash_before_the_checkpoint_opens_no_second_incident(rig, monkeypatch):
    def crash_once_it_has_opened(checkpointer, begin=Checkpointer.begin):
        if told(rig, "opened"):
            raise KeyboardInterrupt
        begin(checkpointer)

    rig.send(ROWS[:3900], "a")
    rig.run()
    rig.send(ROWS[3900:4200], "a")
    with monkeypatch.context() as patch:
        patch.setattr(Checkpointer, "begin", crash_once_it_has_opened)
        with pytest.raises(KeyboardInterrupt):
            rig.run()
    rig.run()
    first, again = told(rig, "opened")
    assert first["id"] == again["id"]


@pytest.mark.parametrize("gather", [False, True])
def test_a_backlog_pages_only_for_what_is_still_open_at_its_end(rig, gather):
    rig.send(ROWS, "a")
    with rig.running(events={"gather": gather}) as worker:
        [paging] = wait_for(lambda: [each for each in worker.snapshot.incidents if each.pages])
    records = rig.read("incidents")
    assert [record["backlog"] for record in told(rig, "opened", "closed")] == [True] * 3
    assert [(r["id"], r["event"]) for r in records if not r["backlog"]] == [(paging.id, "updated")]
    assert paging.blame[0].feature == "x2"


def test_a_fresh_incident_pages_even_while_the_worker_is_behind(rig):
    rig.send(ROWS[:4200], "a", start=time.time() - 4200)
    rig.run()
    assert [record["backlog"] for record in told(rig, "opened")] == [False]


def test_the_incident_of_a_key_that_falls_silent_stops_paging_until_it_is_back(rig):
    rig.send(ROWS[:4200], "a")
    rig.send(ROWS[:1000], "b")
    with rig.running() as worker:
        wait_for(lambda: [each.kind for each in worker.snapshot.incidents] == ["silent"])
        rig.send(ROWS[4200:4201], "a")
        wait_for(lambda: [each.kind for each in worker.snapshot.incidents] == ["unusual"])


def test_an_evicted_keys_incidents_are_closed(rig):
    rig.send(ROWS[:4200], "a")
    rig.send(ROWS[:200], "b", start=EPOCH + 30 * 86_400)
    assert rig.run(keys={"limit": 1}).snapshot.totals.evictions == 1
    assert [(r["key"], r["outcome"]) for r in told(rig, "closed")] == [("a", "absorbed")]
