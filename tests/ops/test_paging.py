"""From a fault in a real Kafka topic to a page in a real Prometheus, and to its end."""

import time
from contextlib import ExitStack, closing

import pytest

from tests.support.broker import HOST, free_port
from tests.support.chaos import HURRIED
from tests.support.hosts import Hosts
from tests.support.processes import Forked
from tests.support.prometheus import RULES, prometheus
from tests.support.rig import wait_for

FAULT = {"web-2": [0, 0, 40, 0]}
MINUTE = "2s"  # in the rules, so that the test takes seconds


@pytest.mark.parametrize("client", ["confluent"])
def test_a_fault_pages_once_through_a_kill_and_resolves(cluster, broker, client, tmp_path):
    address, rules = f"{HOST}:{free_port()}", tmp_path / "rules.yml"
    text = RULES.read_text().replace("for: 1m\n", f"for: {MINUTE}\n")
    rules.write_text(text.replace("[1m]", f"[{MINUTE}]"))
    with ExitStack() as running:
        hosts = Hosts(
            cluster, tmp_path, 2, broker.address, client, http={"listen": address}, **HURRIED
        )
        running.enter_context(closing(hosts))
        server = running.enter_context(prometheus(tmp_path, {"streampca": address}, rules))

        def start():
            worker = hosts.spawn(tmp_path, launch=Forked)
            running.callback(worker.wait)
            running.callback(worker.kill)
            return worker

        def pages():
            return server.alerts(alertname="StreampcaSustainedAnomalies")

        def is_up(value):
            return server.query(f"up == {value}") and server.query(
                f"job:streampca_partitions_watched:ratio == {value}"
            )

        worker = start()
        hosts.clock = time.time() - 2030 * 60
        hosts.send(2000)
        hosts.send(30, FAULT)
        (page,) = wait_for(lambda: [each for each in pages() if each["state"] == "firing"])
        assert page["annotations"]["summary"] == "web-2 has an incident: x2 is unusual."
        assert page["annotations"]["link"] == f"http://{address}/#incident=latest&key=web-2"

        worker.kill()
        wait_for(lambda: is_up(0))
        hosts.send(10, FAULT)
        start()
        wait_for(lambda: is_up(1))
        assert [each["activeAt"] for each in pages()] == [page["activeAt"]]

        hosts.send(120)
        wait_for(lambda: not pages())
        (opened,) = {each["id"] for each in hosts.incidents("opened")}
        assert {(r["id"], r["outcome"]) for r in hosts.incidents("closed")} == {
            (opened, "recovered")
        }
        assert (
            len(
                server.query(
                    'count_over_time(ALERTS{severity="critical", alertstate="firing"}[1h])'
                )
            )
            == 1
        )
