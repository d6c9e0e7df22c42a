"""A rollback survives the death of a worker at any step."""

from contextlib import ExitStack, closing

import pytest
from numpy.testing import assert_allclose

from streampca.worker.control import client as sender
from streampca.worker.control.effects import Effects
from streampca.worker.control.obey import Commands
from streampca.worker.control.payload import send_payload
from streampca.worker.outputs.records import Outputs
from tests.support.chaos import HURRIED
from tests.support.hosts import Hosts
from tests.support.processes import Forked
from tests.support.rig import wait_for

BAD = {"web-1": [40, 0, 0, 0]}


class Killed(BaseException):
    pass


def dying_after(function):
    def call(*arguments):
        function(*arguments)
        raise Killed

    return call


@pytest.mark.parametrize(
    "step",
    [
        (Commands, "catch_up"),
        (Outputs, "scored"),
        (Outputs, "put"),
        (Effects, "apply"),
        (Commands, "answer"),
    ],
    ids=lambda step: step[1],
)
def test_a_worker_that_dies_after_any_step_leaves_the_rest_to_the_next(console, hosts, step):
    console.ok("export", hosts.path, console.folder / "backup", "--wait", "0")
    hosts.run()
    hosts.send(500, BAD)
    console.ok("restore", hosts.path, console.folder / "backup", "--key", "web-1", "--wait", "0")
    hosts.send(50)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*step, dying_after(getattr(*step)))
        with pytest.raises(Killed):
            hosts.run()
    hosts.send(50)
    hosts.run()
    assert_allclose(hosts.latest("web-1"), hosts.expected("web-1", without=1))
    assert_allclose(hosts.latest("db-1"), hosts.expected("db-1"))


def test_a_restore_that_dies_before_its_command_changes_nothing(console, hosts, monkeypatch):
    console.ok("export", hosts.path, console.folder / "backup", "--wait", "0")
    hosts.send(50)
    monkeypatch.setattr(sender, "send_payload", dying_after(send_payload))
    with pytest.raises(Killed):
        console.run("restore", hosts.path, console.folder / "backup")
    hosts.send(50)
    hosts.run()
    assert_allclose(hosts.latest("web-1"), hosts.expected("web-1"))


@pytest.mark.parametrize("client", ["kafka-python"])
def test_two_workers_on_real_kafka_roll_a_key_back_through_a_kill(cluster, broker, client, console):
    backup = console.folder / "backup"
    with ExitStack() as running:
        hosts = Hosts(cluster, console.folder, 4, broker.address, client, **HURRIED)
        running.enter_context(closing(hosts))
        workers = []

        def start():
            workers.append(worker := hosts.spawn(console.folder, launch=Forked))
            running.callback(worker.wait)
            running.callback(worker.kill)

        start()
        start()
        hosts.send(1000)
        wait_for(lambda: all("took partitions" in each.log.read_text() for each in workers))
        assert console.ok("export", hosts.path, backup, "--wait", "60s").count("\n") == 1
        hosts.send(1000, BAD)
        console.ok("restore", hosts.path, backup, "--key", "web-1", "--wait", "0")
        # The one that has the key, whose state may be from before, in or after the bad week.
        next(w for w in workers if "partitions [0" in w.log.read_text().rsplit("took")[-1]).kill()
        hosts.send(50)
        console.ok("export", hosts.path, console.folder / "later", "--wait", "60s")
        assert_allclose(hosts.latest("web-2"), hosts.expected("web-2"))
        hosts.send(50)
        console.ok("export", hosts.path, console.folder / "later", "--wait", "60s")
        assert_allclose(hosts.latest("db-1"), hosts.expected("db-1"))
        assert_allclose(hosts.latest("web-1"), hosts.expected("web-1", without=1))
