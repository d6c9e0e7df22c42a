"""`freeze` and `rebaseline`, by way of the control topic."""

import time

import numpy as np
import pytest

from streampca.state.control import Freezes
from tests.support.rig import correlated, wait_for


def samples(rig):
    return {key: model["n_samples"] for key, model in rig.models().items()}


def start(rig):
    rig.create(events={"key": "host"}).send(correlated(2000), keys=["a", "b"] * 1000)
    rig.run()


def test_a_freeze_scores_without_learning_and_outlasts_a_restart(rig):
    start(rig)
    rig.command("freeze", key="a", until=time.time() + 3600)
    rig.run()
    rig.send(correlated(200), keys=["a", "b"] * 100)
    with rig.running() as worker:
        wait_for(lambda: worker.snapshot.totals.events == 200)
        assert [worker.snapshot.is_frozen(key) for key in "ab"] == [True, False]
        rig.command("freeze", key="a", until=time.time())
        wait_for(lambda: not worker.snapshot.is_frozen("a"))
        rig.send(correlated(10), keys="a")
        wait_for(lambda: worker.snapshot.totals.events == 210)
    assert samples(rig) == {"a": 1010, "b": 1100}
    assert {score["status"] for score in rig.read("scores")[2000:]} == {"ok"}


def test_what_was_written_during_a_freeze_is_not_learned_after_it(memory):
    start(memory)
    began = time.time() - 0.002
    memory.send(correlated(100), keys="a")
    time.sleep(0.01)
    memory.command("freeze", time=began, until=time.time())
    time.sleep(0.01)
    memory.send(correlated(7), keys="a")
    memory.run()
    assert samples(memory) == {"a": 1007, "b": 1000}


def test_a_rebaseline_is_obeyed_once_whenever_it_arrives(rig):
    start(rig)
    rig.write([b"not a command", b'{"command": "freeze", "time": 0}'], role="control")
    rig.command("rebaseline", key="b")
    with rig.running():
        rig.command("rebaseline")
        wait_for(lambda: len(rig.read("drift")) == 3)
    rig.run()
    changes = [(change["event"], change["key"]) for change in rig.read("drift")]
    assert sorted(changes) == [("rebaselined", key) for key in "abb"]


@pytest.mark.parametrize(
    ("commands", "frozen"),
    [
        ([(0, 10), (5, 20)], range(20)),
        ([(0, 10), (5, 5)], range(5)),
        ([(0, 10), (15, 20)], [*range(10), *range(15, 20)]),
    ],
    ids=["extended", "thawed", "another"],
)
def test_a_later_freeze_sets_the_end(commands, frozen):
    freezes, written = Freezes(), np.arange(30.0)
    for began, until in commands:
        freezes = freezes.added("a", began, until)
    runs = freezes.runs(written, now=30)
    assert [t for rows, keys in runs if keys == {"a"} for t in written[rows]] == list(frozen)
    assert not freezes.covers(written[20:], now=30)


def test_ending_the_freeze_of_all_ends_that_of_each():
    freezes = Freezes().added("a", 0, 10).added(None, 2, 4)
    assert freezes.at(5) == {"a"}
    assert not freezes.added(None, 5, 5).at(5)


def test_what_opened_in_a_freeze_stays_muted_for_an_hour_after_it():
    freezes = Freezes().added("a", 0, 10)
    assert [freezes.muted(now) for now in (5, 3609, 3611)] == [{"a"}, {"a"}, set()]
