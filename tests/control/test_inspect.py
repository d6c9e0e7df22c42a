"""`inspect`, of a worker's state and of a state file."""

import time

import numpy as np
import pytest

from streampca import Monitor
from streampca.cli.control import parallel
from streampca.worker.seed import save_seed
from tests.state.streams import GOLDEN
from tests.support.hosts import FEATURES, Hosts
from tests.support.rig import wait_for


def test_it_shows_what_a_running_worker_knows_and_writes_nothing(console, hosts):
    hosts.send(60, {"web-1": [40, 0, 0, 0]})
    with hosts.running() as worker:
        console.ok("freeze", hosts.path, "--for", "1h", "--key", "db-1")
        console.ok("export", hosts.path, console.folder / "backup")
        sent, found, text = (
            hosts.read("control"),
            console.inspect(hosts.path),
            console.ok("inspect", hosts.path),
        )
        assert (hosts.read("control"), worker.snapshot.totals.recoveries) == (sent, 0)
    assert found["format"] == 2
    assert [(p["position"], p["keys"]) for p in found["partitions"]] == [(4120, 2), (2060, 1)]
    db, web, _ = found["keys"]
    assert (db["events"], db["warm_up"], db["time"]) == (2060, 1, hosts.clock - 60)
    assert db["usual"] == pytest.approx(dict.fromkeys(FEATURES, 10), abs=1)
    assert db["frozen_until"] == pytest.approx(time.time() + 3600, abs=300)
    assert (db["incident"], web["frozen_until"]) == (None, None)
    assert web["incident"]["id"] == hosts.incidents("opened")[0]["id"]
    assert f"incident {web['incident']['id']}: x0 " in text
    in_file = console.inspect(console.folder / "backup")["keys"]
    of_worker = dict.fromkeys(["partition", "last_seen", "frozen_until"])
    assert in_file == [key | of_worker for key in found["keys"]]


def test_a_key_that_has_stopped_is_not_shown_as_normal(console, hosts):
    hosts.keys.remove("db-1")
    hosts.send(200)
    with hosts.running() as worker:
        wait_for(lambda: worker.snapshot.silent)
    assert "stopped sending events" in console.ok("inspect", hosts.path, "--key", "db-1")


def test_a_state_file_is_read_while_its_worker_holds_it(console, hosts):
    file = console.folder / "state.db"
    local = Hosts(hosts.cluster, console.folder, 1, state={"file": str(file), "interval": "0.1s"})
    assert "no stored state" in console.refused("inspect", local.path)
    assert not file.exists()
    local.send(20)
    with local.running() as worker:
        wait_for(lambda: worker.snapshot.totals.checkpoints)
        wait_for(lambda: [key["events"] for key in console.inspect(file)["keys"]] == [20] * 3)
        assert console.ok("inspect", local.path).count("warming up") == 3


def test_names_stay_text_and_values_are_in_their_own_units(console):
    monitor = Monitor(features=["latency | log", "\x1b[2J"])
    monitor.process(np.random.default_rng(0).normal([np.log(200), 0], 0.1, (2000, 2)))
    save_seed(console.folder / "seed", {"a\nb": monitor, "c": Monitor()})
    key, untrained = console.inspect(console.folder / "seed")["keys"]
    assert key["usual"]["latency"] == pytest.approx(200, rel=0.05)
    assert key["spread"]["latency"] == pytest.approx(20, rel=0.2)
    assert (untrained["events"], untrained["usual"]) == (0, {})
    for options in ([], ["--key", "a\nb"]):
        text = console.ok("inspect", console.folder / "seed", *options)
        assert r"a\nb" in text
        assert "\x1b" not in text


def test_several_processes_find_what_one_does(console, hosts, monkeypatch):
    alone = console.inspect(hosts.path)
    monkeypatch.setattr(parallel, "JOBS_IN_A_TURN", 1)
    assert console.inspect(hosts.path) == alone


@pytest.mark.parametrize(("name", "keys"), [("1-seed.state", 2), ("1-calm.monitor", 1)])
def test_files_of_format_1_are_read(console, name, keys):
    found = console.inspect(GOLDEN / name)
    assert (found["format"], [key["warm_up"] for key in found["keys"]]) == (1, [1] * keys)


def test_bad_input_names_its_cause(console, hosts):
    path = console.folder / "backup"
    assert "No such file" in console.refused("inspect", path)
    console.ok("export", hosts.path, path, "--wait", "0")
    for source in (path, hosts.path):
        assert "did you mean 'web-2'" in console.refused("inspect", source, "--key", "web2")
    for length, cause in [(1000, "truncated"), (5, "header"), (0, "header")]:
        path.write_bytes(path.read_bytes()[:length])
        assert cause in console.refused("inspect", path)
