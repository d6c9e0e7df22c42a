"""What a restart finds: whole state, changed settings, or damage."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from streampca import ConfigError, Monitor, StateError
from streampca.state.envelope import MAGIC
from streampca.worker.checkpoints.layout import HEAD
from streampca.worker.seed import save_seed
from tests.support.rig import EPOCH, correlated, model_error, wait_for

FEATURES = ["x0", "x1", "x2", "x3"]


@pytest.mark.parametrize("store", ["topic", "file"])
def test_five_events_and_two_restarts_are_five_samples(rig, store, tmp_path):
    rig.create(state={"file": str(tmp_path / "state")} if store == "file" else {})
    rig.send(correlated(5))
    assert [rig.run().snapshot.totals.events for _ in range(3)] == [5, 0, 0]
    assert rig.model()["n_samples"] == len(rig.read("scores")) == 5
    assert (rig.cluster.describe(f"{rig.name}.state") is None) == (store == "file")


def test_a_checkpoint_from_every_earlier_format_is_restored_whole(memory, tmp_path, caplog):
    """Never rewrite this file. It holds 500 events of two keys, and a freeze of the second."""
    stored = shutil.copy(Path(__file__).with_name("golden") / "1.db", tmp_path)
    memory.name, memory.topic = "golden", "golden.input"
    memory.tables["kafka"]["topic"] = memory.topic
    memory.create(events={"key": "host"}, state={"file": str(stored)})
    rows = np.vstack([correlated(500), correlated(10, seed=1)])
    memory.send(rows[500:], ["a", "b"] * 5, start=EPOCH + 500)
    memory.run()
    assert "at offset 0 instead of 500" in caplog.text  # to it, this topic is a recreated one
    assert model_error(memory.models()["a"], rows[::2]) < 1e-9
    assert model_error(memory.models()["b"], rows[1:500:2]) < 1e-9


def test_drift_is_back_after_a_restart_before_any_new_event(rig):
    rows = correlated(12_000)
    rows[8000:] += 6
    rig.create().tables["model"] = {"quarantine": 50_000}
    rig.send(rows)
    rig.run()
    assert [change["event"] for change in rig.read("drift")] == ["began"]
    with rig.running() as worker:
        cell = worker.snapshot.by_key[""][0]
    assert cell.status.drift.detected
    assert cell.events == worker.snapshot.totals.events == 0


def test_state_and_models_over_the_brokers_record_limit_arrive_whole(rig):
    rows = correlated(700, width=400)
    wide = {"features": [f"x{i}" for i in range(400)]}
    rig.create(events=wide, model={"solver": "covariance"}).send(rows[:600])
    rig.run()
    assert sum(len(value) for _, value in rig.records("state")) > 1 << 20
    rig.send(rows[600:])
    rig.run()
    assert len(json.dumps(rig.model())) > 1 << 20
    assert model_error(rig.model(), rows) < 1e-9

    rig.send(rows[:1])
    rig.run(events={"features": FEATURES})  # the cell shrinks, and must leave no chunk behind
    kept = [key for key, value in dict(rig.records("state")).items() if value]
    assert b"cell/0/" in kept
    assert not [key for key in kept if b"/1/" in key]


def test_a_changed_feature_list_keeps_what_is_known_of_the_others(rig):
    rows = correlated(1000, width=5)
    rig.create().send(rows)
    rig.run()
    rig.run(events={"features": ["x3", "x4", "x0"]})
    model = rig.model()
    assert model["n_samples"] == 1000
    means = dict(zip(model["features"], model["mean"], strict=True))
    np.testing.assert_allclose([means["x3"], means["x0"]], rows[:, [3, 0]].mean(axis=0))


def test_a_start_with_a_mistyped_feature_says_so_and_loses_nothing_by_itself(memory, caplog):
    rows = correlated(500)
    memory.create().send(rows)
    memory.run()
    memory.run(events={"features": ["x0", "x1", "x2", "X3"]})
    assert "events.features no longer has x3" in caplog.text
    memory.run()
    assert model_error(memory.model(), rows) < 1e-9


def test_the_key_may_change_while_nothing_has_been_learned(memory):
    memory.create().run()
    memory.send(correlated(10), keys="a")
    memory.run(events={"key": "host"})
    assert memory.models()["a"]["n_samples"] == 10


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"events": {"key": "host"}}, "events.key"),
        ({"kafka": {"topic": "other"}}, "kafka.topic"),
        ({"model": {"solver": "svd", "n_components": 2}}, "solver"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_refused_by_name(memory, change, named):
    memory.create().send(correlated(500))
    memory.cluster.create("other", 1)
    memory.run()
    with pytest.raises(ConfigError, match=f"{named}.*change `name`"):
        memory.run(**change)
    assert memory.run().snapshot.totals.events == 0


def test_damaged_or_newer_state_is_refused_and_left_alone(rig):
    rig.create().send(correlated(100))
    rig.run()
    saved = dict(rig.records("state"))
    cell, head = saved[b"cell/0/"], saved[HEAD]
    newer = MAGIC + b"\xff\x00" + head[len(MAGIC) + 2 :]
    for values, cause in (
        ([cell[:-10], head], "truncated"),
        ([None, head], "0 of the 1 cells"),
        ([cell, newer], "newer streampca"),
    ):
        rig.write(values, keys=[b"cell/0/", HEAD], role="state")
        before = rig.cluster.watermarks(f"{rig.name}.state")
        with pytest.raises(StateError, match=f"{rig.name}.state.*{cause}"):
            rig.run()
        assert rig.cluster.watermarks(f"{rig.name}.state") == before


def test_a_truncated_state_file_is_refused_and_left_alone(memory, tmp_path):
    path = tmp_path / "state"
    memory.create(state={"file": str(path)}).send(correlated(100))
    memory.run()
    half = path.read_bytes()[: path.stat().st_size // 2]
    path.write_bytes(half)
    with pytest.raises(StateError, match="damaged"):
        memory.run()
    assert path.read_bytes() == half


def test_a_state_file_serves_one_worker_at_a_time(memory, tmp_path):
    memory.create(state={"file": str(tmp_path / "state")})
    with memory.running(), pytest.raises(OSError, match="another worker"):
        memory.run()


def test_a_seeded_key_has_no_warm_up_and_stored_state_wins_over_the_seed(memory, tmp_path):
    trained = Monitor(features=FEATURES)
    trained.process(correlated(3000), t=EPOCH - 3000 + np.arange(3000))
    save_seed(tmp_path / "seed", {"old": trained})
    memory.create(events={"key": "host"}, state={"seed": str(tmp_path / "seed")})
    memory.tables["model"] = {}
    for seed in (1, 2):
        memory.send(correlated(2, seed=seed), keys=["old", "new"])
        memory.run()
    assert [score["status"] for score in memory.read("scores")] == ["ok", "warming_up"] * 2
    assert memory.models()["old"]["n_samples"] == trained.model.n_samples + 2


def test_a_seed_that_does_not_fit_is_refused_at_the_start(memory, tmp_path):
    save_seed(tmp_path / "seed", {"a": Monitor(features=FEATURES)})
    with pytest.raises(ConfigError, match=r"state\.seed.*trained with a key"):
        memory.run(state={"seed": str(tmp_path / "seed")})
    with pytest.raises(ConfigError, match=r"state\.seed.*cannot read"):
        memory.run(state={"seed": str(tmp_path / "absent")})


def test_an_outage_costs_nothing_that_was_learned_since_the_last_checkpoint(memory):
    memory.create(state={"interval": "1h"}, output={"models_interval": "1h"}).send(correlated(50))
    with memory.running() as worker:
        wait_for(lambda: worker.snapshot.totals.events == 50)
        memory.cluster.down = True
        assert "broker is down" in wait_for(lambda: worker.snapshot.unready())
        memory.cluster.down = False
    assert len(memory.read("scores")) == memory.model()["n_samples"] == 50
