"""The page shows the whole group's incidents and drift, from their topics."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from streampca.records import encode
from streampca.views.history import History
from streampca.worker.config import parse_config
from streampca.worker.http import archive as module
from streampca.worker.http.archive import Archive
from streampca_connectors.kafka import Refused
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.rig import Rig, correlated, wait_for
from tests.views.browser import figure
from tests.views.scenes import START, drift, incident


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(module, "PACE", 0.02)
    monkeypatch.setattr(module, "RETRY", 0.02)


def archive_of(cluster, name, history):
    config = parse_config({"name": name, "kafka": {"topic": "in"}, "events": {"features": ["a"]}})
    for role in ("incidents", "drift"):
        cluster.create(config.topic(role), 1)
    return closing(Archive(cluster, config, history))


def send(cluster, topic, *values):
    with closing(cluster.producer()) as producer:
        producer.send(topic, [v if isinstance(v, bytes) else encode(v) for v in values])
        producer.flush()


def test_a_new_worker_reads_what_the_group_wrote_before_and_since(cluster, topic):
    history = History()
    with archive_of(cluster, topic, history) as archive:
        stages = incident("a", START), incident("a", START, 900)
        send(cluster, f"{topic}.incidents", *stages, b"{", b'{"id": "x"}')
        send(cluster, f"{topic}.drift", b"\xff", drift("b", START))
        wait_for(lambda: archive.follow() is None)
        assert [history.journal.incident(r.id) for r in history.journal.incidents()] == [stages[1]]
        assert [drift.span for drift in history.journal.drift_periods()] == [(START, None)]
        send(cluster, f"{topic}.incidents", later := incident("c", START))
        assert wait_for(lambda: history.journal.incident(later.id)) == later


def test_a_restarted_worker_shows_an_incident_that_closed_before(page, serving):
    model = {"half_life": "auto", "quarantine": "auto"}
    rig = Rig(MemoryCluster()).create(events={"key": "host"}, model=model)
    rows = correlated(6000)
    rows[3000:3300, 2] += 100
    rig.send(rows, "db")
    rig.run()
    with (
        rig.running() as worker,
        closing(Archive(rig.cluster, rig.config(), worker.history)) as archive,
    ):
        url = serving(lambda: worker.snapshot, worker.history, archive)
        page.goto(f"{url}/#incident=latest&key=db")
        expect(page.locator("h2")).to_contain_text("db: x2 ")
        expect(page.locator(".verdict .pill")).to_have_text("recovered")
        expect(page.locator("#positions")).to_contain_text("partition 0, offset 3")


def test_an_outage_is_said_and_then_made_up_for():
    cluster, history = MemoryCluster(), History()
    with archive_of(cluster, "shop", history) as archive:
        send(cluster, "shop.incidents", incident("a", START))
        cluster.down = True
        wait_for(lambda: "out of reach" in archive.follow())
        cluster.down = False
        wait_for(lambda: archive.follow() is None)
    assert len(history.journal.incidents()) == 1


def test_another_workers_incident_opens_from_its_alert(page, serving, scene):
    cluster = MemoryCluster()
    with archive_of(cluster, "shop", scene.history) as archive:
        send(cluster, "shop.incidents", incident("theirs", START))
        url = serving(lambda: scene.snapshot, scene.history, archive)
        page.goto(f"{url}/#incident=latest&key=theirs")
        expect(page.locator("h2")).to_have_text("theirs: latency rose to 480, where 85 is usual")
        assert max(figure(page, "#chart-0")["data"][-1]["y"]) > 400
        page.get_by_role("link", name="theirs").click()
        expect(page.locator(".notes")).to_contain_text("This worker does not hold this key")


def test_without_the_right_to_read_the_page_shows_its_own_and_says_so(page, serving, scene):
    class Forbidding(MemoryCluster):
        asked = 0

        def watermarks(self, *_, **__):
            self.asked += 1
            raise Refused("not authorized")

    with archive_of(cluster := Forbidding(), "shop", scene.history) as archive:
        page.goto(serving(lambda: scene.snapshot, scene.history, archive))
        expect(page.locator(".notes.warn")).to_have_text(
            "Only this worker's own incidents and drift are shown, "
            "because it may not read shop.incidents and shop.drift."
        )
        expect(page.locator("#incidents .entry .name")).to_have_text([scene.TROUBLED])
        archive.follow()
        assert cluster.asked == 1
