"""A failure at each step of a checkpoint, numbered as in docs/guarantees.md."""

import math
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from streampca.worker import scoring
from streampca.worker.checkpoints.checkpointer import Checkpointer
from streampca.worker.checkpoints.reading import read_state
from streampca.worker.checkpoints.stores import TopicStore, entries
from streampca.worker.checkpoints.writer import PartitionWriter
from streampca.worker.loop import Worker
from streampca.worker.outputs.models import Publisher
from streampca.worker.partition import Partition
from streampca.worker.status import snapshot
from streampca_connectors.kafka import CommitFailed, DeliveryFailed, Producer
from tests.support.rig import correlated, fail_once, model_error, wait_for

ROWS = correlated(600)


@pytest.fixture
def halfway(rig):
    """Half of the rows are checkpointed, and the other half wait in the topic."""
    rig.create(state={"interval": "1h"}, output={"models_interval": "1h"}).send(ROWS[:300])
    rig.run()
    rig.send(ROWS[300:])
    return rig


def assert_recovers(rig, repeats):
    totals = rig.run().snapshot.totals
    assert (totals.recoveries, totals.events) == (1, 300 + repeats)
    assert {score["offset"] for score in rig.read("scores")} == set(range(600))
    assert rig.model()["n_samples"] == 600
    assert model_error(rig.model(), ROWS) < 1e-9


def test_step_1_a_failed_delivery_is_never_followed_by_a_checkpoint(halfway, monkeypatch):
    def lose_the_scores(_, producer, *__):
        producer._failure = DeliveryFailed("lost on the way")

    fail_once(monkeypatch, Producer, "send", lose_the_scores)
    assert_recovers(halfway, repeats=300)


def test_step_2_cells_written_before_a_failure_are_never_read(halfway, monkeypatch):
    def stop_before_the_head(*_):
        time.sleep(0.2)  # so that the cell reaches the log
        raise DeliveryFailed("lost on the way")

    fail_once(monkeypatch, PartitionWriter, "finish", stop_before_the_head)
    assert_recovers(halfway, repeats=300)


def test_step_3_the_brokers_refuse_a_worker_whose_partitions_have_moved_on(halfway, monkeypatch):
    """It sleeps through a whole takeover, and then tries to commit its older state."""
    halfway.tables["kafka"]["session_timeout"] = 2

    def sleep_through_a_takeover(begin, checkpointer):
        consumer = checkpointer._consumer
        membership = consumer.membership
        consumer.close()  # as the end of its session would
        consumer.membership = membership
        halfway.send(ROWS)
        halfway.run()
        checkpointer._partitions[0].mark_changed("")
        begin(checkpointer)
        with pytest.raises(CommitFailed):
            checkpointer.advance(math.inf)
        raise KeyboardInterrupt

    fail_once(monkeypatch, Checkpointer, "begin", sleep_through_a_takeover)
    with pytest.raises(KeyboardInterrupt):
        halfway.run()
    assert halfway.run().snapshot.totals.events == 0
    assert halfway.model()["n_samples"] == 1200


def test_step_4_a_commit_that_went_through_unconfirmed_is_not_applied_twice(halfway, monkeypatch):
    def lose_the_answer(commit, *arguments):
        commit(*arguments)
        raise CommitFailed("no answer in time")

    fail_once(monkeypatch, TopicStore, "commit", lose_the_answer)
    assert_recovers(halfway, repeats=0)


def test_a_crash_between_checkpoint_and_publishing_is_made_up_for(halfway, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    fail_once(monkeypatch, Publisher, "begin", crash)
    with pytest.raises(KeyboardInterrupt):
        halfway.run()
    assert halfway.model()["n_samples"] == 300
    assert halfway.run().snapshot.totals.events == 0
    assert halfway.model()["n_samples"] == 600


def test_only_changed_cells_are_written(memory):
    state = f"{memory.name}.state"
    memory.create(events={"key": "host"}).send(ROWS, keys=list("abcdef") * 100)
    memory.run()
    written = memory.cluster.watermarks(state)[0].high
    assert {key for key, _ in memory.records("state")} >= {b"cell/0/a", b"cell/0/f"}
    memory.run()
    memory.send(ROWS[:1], keys="c")  # too few to change the monitor's slow part
    memory.run()
    with closing(memory.cluster.consumer(state)) as reader:
        reader.seek({0: written})
        keys = {key for _, key, _ in entries(reader.drain())}
    assert keys == {b"shared/0/", b"cell/0/c", b"head"}


def test_input_stops_while_the_output_is_stalled(memory, monkeypatch):
    with memory.create().running() as worker:
        wait_for(lambda: worker.snapshot.totals.checkpoints)
        with monkeypatch.context() as stalled:
            stalled.setattr(Producer, "has_room", lambda self, *_: self is memory.producer)
            memory.send(correlated(20_000))
            wait_for(lambda: worker.snapshot.totals.recoveries and worker.snapshot.unready())
            assert worker.snapshot.totals.events == 0
            assert sum(memory.scored()) == 0
        wait_for(lambda: worker.snapshot.totals.events == 20_000)
    assert memory.model()["n_samples"] == 20_000


@pytest.mark.parametrize("store", ["topic", "file"])
def test_a_checkpoint_that_is_written_between_polls_is_of_one_position(
    memory, monkeypatch, store, tmp_path
):
    """Keys are scored, admitted and evicted while it is under way, and then the worker dies."""
    first = [f"k{i % 30}" for i in range(600)] + ["once"]
    later = [f"k{i % 31}" for i in range(930)]
    rows = correlated(len(first) + len(later))
    memory.create(events={"key": "host"}, keys={"limit": 31})
    memory.tables["state"] = {"file": str(tmp_path / "state")} if store == "file" else {}
    advance = Checkpointer.advance

    def only_once_all_is_scored(checkpointer, duration):
        if not checkpointer.keys:
            advance(checkpointer, duration)
        elif memory.sent == len(first):
            memory.send(rows[len(first) :], later)
        elif checkpointer._partitions[0].position == len(rows):
            advance(checkpointer, math.inf)
            raise KeyboardInterrupt

    memory.send(rows[: len(first)], first)
    with monkeypatch.context() as patch:
        patch.setattr(Checkpointer, "advance", only_once_all_is_scored)
        patch.setattr(scoring, "ROWS_WHILE_SAVING", 4)
        with pytest.raises(KeyboardInterrupt):
            Worker(memory.config(state={"interval": "1ms"}), memory.cluster).run()
    [stored] = read_state(memory.config(), memory.cluster).values()
    assert stored.head.position == len(first)
    assert {key: stored.monitor(key).status.events for key in stored.keys} == Counter(first)

    totals = memory.run().snapshot.totals
    assert (totals.evictions, totals.events + totals.rejects["key_limit"]) == (1, len(later))
    assert model_error(memory.models()["k7"], rows[np.array(first + later) == "k7"]) < 1e-9


def test_a_long_checkpoint_fails_no_probe(memory, monkeypatch):
    def slow(*arguments, cell=Partition.cell):
        time.sleep(0.1)
        probes.append(worker.snapshot.unready())
        return cell(*arguments)

    monkeypatch.setattr(snapshot, "STALLED_AFTER", 2.0)
    probes, keys = [], [f"k{i}" for i in range(25)]
    memory.create(
        events={"key": "host"}, state={"interval": "1h"}, output={"models_interval": "1h"}
    )
    with memory.running() as worker:
        wait_for(lambda: worker.snapshot.totals.checkpoints)
        memory.send(correlated(len(keys)), keys)
        wait_for(lambda: worker.snapshot.totals.events == len(keys))
        monkeypatch.setattr(Partition, "cell", slow)
    assert probes == [None] * len(keys)
