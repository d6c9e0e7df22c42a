"""Where a new worker begins, and what it does with history that its seed already knows."""

import json
import time

import numpy as np
import pytest

from streampca import Monitor
from streampca.worker.seed import save_seed
from tests.support.rig import EPOCH, EXACT, correlated, model_error, wait_for

DAY = 86_400


def write_daily(rig, days_ago, partition=0):
    times = [time.time() - DAY * days for days in days_ago]
    values = [json.dumps({"x0": 1, "host": "a", "ts": each}).encode() for each in times]
    rig.cluster.write(rig.topic, values, partition, times)


@pytest.mark.parametrize("gather", [False, True])
@pytest.mark.parametrize(("start", "read"), [("earliest", 3), ("7d", 2), ("latest", 0)])
def test_only_a_new_worker_skips_what_lies_before_its_start(memory, start, read, gather):
    memory.create(kafka={"start": start}, events={"key": "host", "gather": gather})
    write_daily(memory, [30, 5, 1])
    assert memory.run().snapshot.totals.events == read
    memory.cluster.grow(memory.topic, 2)
    write_daily(memory, [20])
    write_daily(memory, [20], partition=1)
    assert memory.run().snapshot.totals.events == 2


def test_the_events_that_a_latest_worker_decides_from_are_scored(memory):
    memory.create(2, kafka={"start": "latest"}, events={"key": "host"})
    with memory.running() as worker:
        assert worker.snapshot.phase == "deciding"
        write_daily(memory, [0, 0])
        wait_for(lambda: worker.snapshot.totals.events == 2)


def test_history_that_the_seed_has_learned_is_scored_and_not_learned_again(memory, tmp_path):
    rows, times = correlated(3000), EPOCH + np.arange(3000)
    settings = {**EXACT, "n_components": None, "features": ["x0", "x1", "x2", "x3"]}
    monitors = {key: Monitor(**settings) for key in "ab"}
    monitors["a"].process(rows[:2000:2], t=times[:2000:2])
    monitors["b"].process(rows[1:1000:2], t=times[1:1000:2])
    save_seed(tmp_path / "seed", monitors)
    memory.create(events={"key": "host"}).send(rows[:600], ["a", "b"] * 300)
    memory.run(state={"seed": str(tmp_path / "seed")})
    memory.send(rows[600:], ["a", "b"] * 1200)
    memory.run()  # without the seed, which the stored state no longer needs

    scores = {score["offset"]: score["score"] for score in memory.read("scores")}
    assert sorted(scores) == list(range(3000))
    assert model_error(memory.models()["a"], rows[::2]) < 1e-9
    assert model_error(memory.models()["b"], rows[1::2]) < 1e-9
    unbroken = monitors["a"].process(rows[2000::2], t=times[2000::2]).score
    np.testing.assert_allclose([scores[offset] for offset in range(2000, 3000, 2)], unbroken, 1e-9)
