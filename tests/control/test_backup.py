"""`export` and `restore`: backup, rollback, and moving."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca import Monitor
from streampca.worker.control import payload
from streampca.worker.seed import load_seed, save_seed
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.hosts import FEATURES, Hosts
from tests.support.rig import correlated, wait_for

BAD = {"web-1": [40, 0, 0, 0]}


@pytest.fixture
def backup(console, hosts):
    path = console.folder / "backup"
    assert "that is the last checkpoint" in console.ok("export", hosts.path, path, "--wait", "0")
    return path


def test_an_export_holds_what_no_periodic_checkpoint_has_stored(console, hosts):
    with hosts.running(state={"interval": "1h"}, output={"models_interval": "1h"}):
        hosts.send(50)
        said = console.ok("export", hosts.path, console.folder / "all")
        console.ok("export", hosts.path, console.folder / "one", "--key", "db-1")
    assert said == f"Exported 3 keys to {console.folder / 'all'}.\n"
    saved = load_seed(console.folder / "all")
    assert {key: Monitor.from_bytes(saved[key]).status.events for key in saved} == dict.fromkeys(
        hosts.keys, 2050
    )
    assert load_seed(console.folder / "one").keys() == {"db-1"}


def test_a_restore_undoes_one_keys_bad_week_once(console, hosts, backup, monkeypatch):
    monkeypatch.setattr(payload, "PIECE_BYTES", 1000)
    with hosts.running():
        hosts.send(1000, BAD)
        assert console.ok("restore", hosts.path, backup, "--key", "web-1") == "Restored 1 key.\n"
        hosts.send(100)
    hosts.run()
    hosts.send(100)
    hosts.run()
    assert_allclose(hosts.latest("web-1"), hosts.expected("web-1", without=1))
    assert_allclose(hosts.latest("db-1"), hosts.expected("db-1"))


@pytest.mark.parametrize("way", ["in place", "gathered", "gathered in the process"])
def test_a_restore_takes_its_place_among_events_that_no_worker_has_read(console, hosts, way):
    backup = console.folder / "backup"
    if way != "in place":
        state = {"file": str(console.folder / "state.db")} if "process" in way else {}
        hosts = Hosts(hosts.cluster, console.folder, 2, events={"gather": True}, state=state)
        hosts.send(2000)
        hosts.run()
    console.ok("export", hosts.path, backup, "--wait", "0")
    hosts.send(1000, BAD)
    said = console.ok("restore", hosts.path, backup, "--wait", "0")
    assert said.startswith("No worker has answered yet")
    hosts.send(100)
    hosts.run()
    for key in hosts.keys:
        assert_allclose(hosts.latest(key), hosts.expected(key, without=1))


def test_a_worker_that_gathers_answers_for_a_quiet_topic(console, hosts):
    gathered = Hosts(hosts.cluster, console.folder, 2, events={"gather": True})
    with gathered.running():
        gathered.send(50)
        console.ok("export", gathered.path, console.folder / "backup")
    assert [key["events"] for key in console.inspect(console.folder / "backup")["keys"]] == [50] * 3


def test_a_restore_closes_the_incident_of_the_monitor_that_it_replaces(console, hosts, backup):
    hosts.send(30, BAD)
    with hosts.running():
        console.ok("restore", hosts.path, backup)
    (opened,), (closed,) = hosts.incidents("opened"), hosts.incidents("closed")
    assert opened["id"] == closed["id"]


@pytest.mark.parametrize("state", ["topic", "file"])
@pytest.mark.parametrize("before_the_first_run", [True, False])
def test_moving_to_another_name_and_more_partitions_needs_no_warm_up(
    console, hosts, backup, state, before_the_first_run
):
    tables = {"state": {"file": str(console.folder / "moved.db")}} if state == "file" else {}
    moved = Hosts(hosts.cluster, console.folder, partitions=12, **tables)
    moved.clock, moved.history = hosts.clock, hosts.history
    if before_the_first_run:
        console.ok("restore", moved.path, backup)
    moved.keys = ["web-1"]
    with moved.running() as worker:
        if not before_the_first_run:
            assert "Restored 3 keys" in console.ok("restore", moved.path, backup)
        moved.send(10)
        wait_for(lambda: worker.snapshot.totals.events == 10)
    # The others have sent nothing yet, and are not lost for that.
    found = console.inspect(moved.path)["keys"]
    assert {key["key"]: key["partition"] for key in found} == {
        "web-1": 0,
        "web-2": None,
        "db-1": None,
    }
    console.ok("export", moved.path, console.folder / "again", "--wait", "0")
    assert load_seed(console.folder / "again").keys() == set(hosts.keys)
    moved.keys = hosts.keys
    moved.send(50)
    moved.run()
    for key in moved.keys:
        assert_allclose(moved.latest(key), moved.expected(key))


def test_each_partition_of_a_stream_without_a_key_gets_its_own_monitor_back(console, hosts):
    stream = Hosts(hosts.cluster, console.folder, partitions=2)
    del stream.tables["events"]["key"]
    stream.save(stream.path)
    stream.send(700)
    with stream.running():
        console.ok("export", stream.path, console.folder / "backup")
        before = console.inspect(stream.path)["keys"]
        stream.send(100)
        assert console.ok("restore", stream.path, console.folder / "backup") == "Restored 1 key.\n"
    after = console.inspect(stream.path)["keys"]
    assert [key["events"] for key in after] == [1400, 700]
    assert [key["usual"] for key in after] == [key["usual"] for key in before]


def test_a_state_file_is_exported_without_its_cluster(console, hosts):
    local = Hosts(hosts.cluster, console.folder, 1, state={"file": str(console.folder / "db")})
    local.send(20)
    local.run()
    console.attach(MemoryCluster())
    assert "No worker could be asked" in console.ok("export", local.path, console.folder / "out")
    assert load_seed(console.folder / "out").keys() == set(local.keys)


def trained(features):
    monitor = Monitor(features=features)
    monitor.process(correlated(600, len(features)))
    return monitor


def test_a_file_that_does_not_fit_is_refused_and_nothing_is_sent(console, hosts, backup):
    sent, path = hosts.read("control"), console.folder / "unfit"
    path.write_bytes(backup.read_bytes()[:-100])
    assert "truncated or damaged" in console.refused("restore", hosts.path, path)
    assert "No such file" in console.refused("restore", hosts.path, console.folder / "absent")
    assert "mean 'web-1'" in console.refused("restore", hosts.path, backup, "--key", "web1")
    for monitors, cause in [
        ({}, "holds no key"),
        ({"": trained(FEATURES)}, "without keys"),
        ({"a": trained(FEATURES), "b": trained(["cpu", "mem"])}, "cpu"),
        ({"a": trained(["x0", "x1", "x2", "disk"])}, "differ in disk, x3. --adapt"),
    ]:
        save_seed(path, monitors)
        assert cause in console.refused("restore", hosts.path, path)
    assert hosts.read("control") == sent


def test_a_file_with_some_other_features_is_taken_on_request(console, hosts):
    save_seed(console.folder / "old", {"db-1": trained(FEATURES[:3])})
    with hosts.running():
        console.ok("restore", hosts.path, console.folder / "old", "--adapt")
    (key,) = console.inspect(hosts.path, "--key", "db-1")["keys"]
    assert (key["events"], list(key["usual"])) == (600, FEATURES)


def test_a_monitor_that_found_its_own_features_fits(console, hosts):
    monitor = Monitor()
    monitor.process(correlated(600))
    save_seed(console.folder / "found", {"db-1": monitor})
    console.ok("restore", hosts.path, console.folder / "found", "--wait", "0")
    hosts.run()
    assert console.inspect(hosts.path, "--key", "db-1")["keys"][0]["events"] == 600


def test_a_worker_that_cannot_use_the_file_says_so_and_goes_on(console, hosts):
    save_seed(console.folder / "other", dict.fromkeys(["db-1", "new"], trained(["cpu", "mem"])))
    with hosts.running():
        wrong = hosts.save(console.folder / "wrong.toml", events={"features": ["cpu", "mem"]})
        assert "'db-1' was left as it was" in console.refused(
            "restore", wrong, console.folder / "other"
        )
    hosts.keys.append("new")
    hosts.send(10)
    hosts.run(events={"features": FEATURES})
    assert_allclose(hosts.latest("db-1"), hosts.expected("db-1"))
    assert np.isnan(hosts.latest("new")).all()


def test_an_export_that_cannot_be_made_leaves_the_last_one(console, hosts, backup):
    kept = backup.read_bytes()
    assert "mean 'db-1'" in console.refused(
        "export", hosts.path, backup, "--key", "DB1", "--wait", "0"
    )
    assert "name another file" in console.refused("export", hosts.path, hosts.path)
    unused = Hosts(hosts.cluster, console.folder, partitions=1)
    assert "no worker has run" in console.refused("export", unused.path, backup)
    assert backup.read_bytes() == kept
