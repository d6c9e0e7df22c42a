"""`accept`, `freeze` and `rebaseline`, and the answers that they get."""

import json
from importlib.resources import files

import pytest
from jsonschema import validate

from streampca.worker.http.metrics.incidents import open_incidents
from tests.support.hosts import Hosts
from tests.support.rig import wait_for

DEPLOY, OTHER_FAULT = {"web-1": [40, 0, 0, 0]}, {"web-1": [0, 0, -40, 0]}


def learned(hosts):
    return {key: model["n_samples"] for key, model in hosts.models().items()}


def paging(worker):
    return {each.key: each.pages for each in open_incidents(worker.snapshot)}


@pytest.mark.parametrize("closed", [False, True])
def test_an_accepted_incident_does_not_page_again_and_another_fault_does(console, hosts, closed):
    hosts.send(60, DEPLOY)
    hosts.send(200 if closed else 1, None if closed else DEPLOY)
    with hosts.running() as worker:
        (first,) = wait_for(lambda: hosts.incidents("opened"))
        wait_for(lambda: not worker.snapshot.lag)
        said = console.ok("accept", hosts.path, "--key", "web-1", "--incident", first["id"])
        assert said == f"Accepted incident {first['id']}: reached 1 key.\n"
        wait_for(lambda: not paging(worker))
    last = hosts.incidents("closed")[-1]
    assert (last["id"], last["outcome"]) == (first["id"], "accepted")
    for faults in (None, DEPLOY, None, OTHER_FAULT):
        hosts.send(200, faults)
    hosts.run()
    assert [each["blame"][0]["feature"] for each in hosts.incidents("opened")] == ["x0", "x2"]


def test_one_accept_closes_the_incident_in_every_partition_of_a_stream(console, hosts):
    stream = Hosts(hosts.cluster, console.folder, partitions=2)
    del stream.tables["events"]["key"]
    stream.save(stream.path)
    stream.keys = ["web-1", "web-2"]
    stream.send(2000)
    stream.send(5, DEPLOY)
    stream.send(60, dict.fromkeys(stream.keys, DEPLOY["web-1"]))
    stream.run()
    ids = {each["id"] for each in stream.incidents("opened")}
    with stream.running():
        console.ok("accept", stream.path, "--incident", min(ids))
    assert len(ids) == 2
    assert {each["id"] for each in stream.incidents("closed")} == ids


def test_a_mistyped_incident_is_an_error_that_lists_the_keys_own(console, hosts):
    hosts.send(60, DEPLOY)
    with hosts.running():
        said = console.refused("accept", hosts.path, "--key", "web-1", "--incident", "nope")
        assert "--key" in console.refused("accept", hosts.path, "--incident", "nope")
    assert f"no incident 'nope'. Its latest: {hosts.incidents('opened')[0]['id']}" in said
    assert not hosts.incidents("closed")


def test_a_rebaseline_closes_the_open_incident(console, hosts):
    hosts.send(60, DEPLOY)
    with hosts.running() as worker:
        console.ok("rebaseline", hosts.path, "--key", "web-1")
        wait_for(lambda: not paging(worker))
    (opened,), (closed,) = hosts.incidents("opened"), hosts.incidents("closed")
    assert (closed["id"], closed["outcome"]) == (opened["id"], "accepted")


def test_commands_say_how_many_keys_they_reached(console, hosts):
    with hosts.running():
        assert console.ok("rebaseline", hosts.path) == "Rebaselined 3 keys.\n"
        said = console.ok("freeze", hosts.path, "--for", "2h", "--key", "db-1")
        assert said.startswith("Froze 1 key until 20")
        assert console.ok("freeze", hosts.path, "--for", "0") == "Ended the freeze of 3 keys.\n"
    for role in ("control", "answers"):
        schema = json.loads((files("streampca") / f"schemas/{role}.json").read_text())
        for record in hosts.read(role):
            validate(record, schema)
            assert record.keys() == schema["properties"].keys()


@pytest.mark.parametrize(
    "command", [["freeze", "--for", "1h"], ["rebaseline"], ["accept", "--incident", "x"]]
)
def test_a_mistyped_key_suggests_the_nearest_and_changes_nothing(console, hosts, command):
    verb, *options = command
    arguments, before = [verb, hosts.path, *options, "--key", "Db1"], console.inspect(hosts.path)
    assert "did you mean 'db-1'" in console.refused(*arguments, "--wait", "0")
    with hosts.running():
        assert "did you mean 'db-1'" in console.refused(*arguments)
    after = console.inspect(hosts.path)
    assert (after["keys"], after["freezes"]) == (before["keys"], [])


def test_a_freeze_before_the_first_run_is_obeyed(console, hosts):
    new = Hosts(hosts.cluster, console.folder, partitions=1)
    assert "no worker has run" in console.refused("rebaseline", new.path)
    said = console.ok("freeze", new.path, "--for", "1h", "--key", "web-2")
    assert said.startswith("No worker has answered yet")
    new.send(100)
    new.run()
    assert learned(new) == {"web-1": 100, "db-1": 100}


def test_an_incident_in_a_freeze_is_recorded_as_such_and_pages_nobody(console, hosts):
    with hosts.running() as worker:
        console.ok("freeze", hosts.path, "--for", "1h", "--key", "web-1")
        hosts.send(60, dict.fromkeys(["web-1", "web-2"], DEPLOY["web-1"]))
        wait_for(lambda: paging(worker) == {"web-1": False, "web-2": True})
        console.ok("freeze", hosts.path, "--for", "0")
        wait_for(lambda: not worker.snapshot.is_frozen("web-1"))
        assert not paging(worker)["web-1"]
    frozen = {each["key"]: each["frozen"] for each in hosts.incidents("opened")}
    assert frozen == {"web-1": True, "web-2": False}


def test_wild_commands_of_other_programs_hold_up_no_other(console, hosts):
    wild = [
        {"command": "rebaseline", "after": {hosts.topic: {"0": 10**30}}},
        {"command": "rebaseline", "key": "none", "after": {hosts.topic: {"0": 10**15, "9": 1}}},
        {"command": "restore", "id": "a", "payload": 10**9},
        {"command": "restore", "id": "b", "payload": -1},
        {"command": "accept", "key": "web-1", "during": [5, 1]},
        {"command": "freeze", "key": "db-1", "until": 1e300},
    ]
    hosts.write([json.dumps(each | {"time": 0}).encode() for each in wild], role="control")
    with hosts.running():
        assert console.ok("rebaseline", hosts.path) == "Rebaselined 3 keys.\n"
    assert len(hosts.read("drift")) == 3
    assert "db-1 is frozen" in console.ok("inspect", hosts.path)


def test_what_no_worker_could_obey_is_refused(console, hosts):
    assert "--for must be a duration" in console.refused("freeze", hosts.path, "--for", "soon")
    assert "at most 365d" in console.refused("freeze", hosts.path, "--for", "400d")
    assert "--wait must be" in console.refused("rebaseline", hosts.path, "--wait", "long")
    assert "longer than any key" in console.refused("rebaseline", hosts.path, "--key", "k" * 2000)
    del hosts.tables["events"]["key"]
    assert "events.key" in console.refused("rebaseline", hosts.save(hosts.path), "--key", "a")
    assert not hosts.read("control")
