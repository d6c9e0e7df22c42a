import gzip
import json
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from msgspec import structs

from streampca.errors import ConfigError
from streampca.monitor import Drift
from streampca.worker.http import page
from streampca.worker.http.server import MAX_CLIENTS, parse_address, serve
from tests.views.scenes import START, drift, incident, snapshot_of


@pytest.fixture
def port(scene):
    with serve("127.0.0.1:0", lambda: scene.snapshot, scene.history) as url:
        yield urlsplit(url).port


def ask(port, path, method="GET", headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def read(port, kind="overview", name=""):
    return json.loads(ask(port, f"/page/{kind}?{urlencode({'name': name})}").body)


def test_metrics_come_plain_or_compressed(port, scene):
    plain, packed = (
        ask(port, "/metrics"),
        ask(port, "/metrics", headers={"Accept-Encoding": "gzip"}),
    )
    assert plain.headers["Content-Type"].startswith("text/plain")
    assert b"streampca_consumer_lag" in plain.body
    assert b"streampca_consumer_lag" in gzip.decompress(packed.body)


@pytest.mark.parametrize(
    ("phase", "age", "health", "readiness", "word"),
    [
        ("running", 0, 200, 200, "ok"),
        ("waiting", 0, 200, 503, "waiting"),
        ("running", 60, 200, 503, "not moved"),
        ("running", 3600, 503, 503, "not moved"),
    ],
)
def test_probes_follow_the_snapshot(port, scene, phase, age, health, readiness, word):
    scene.snapshot = replace(scene.snapshot, phase=phase, taken=scene.snapshot.taken - age)
    assert (ask(port, "/healthz").status, ask(port, "/readyz").status) == (health, readiness)
    assert word in ask(port, "/readyz").body.decode()


def test_nothing_else_is_served_and_nothing_can_be_written(port):
    for path in ("/nothing", "/metrics/", "/page/", "/page/page.css", "/page/../history.py"):
        assert ask(port, path).status == 404
    for method in ("POST", "PUT", "DELETE"):
        assert ask(port, "/", method).status == 501
    head = ask(port, "/", "HEAD")
    assert (head.status, head.body) == (200, b"")
    policy = head.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("path", ["/metrics", "/page/overview"])
def test_on_loopback_a_name_that_a_web_site_could_own_is_refused(port, path):
    ours = "localhost:1", "[::1]:1", "host.docker.internal:9464", "host.containers.internal"
    theirs = "localhost.example", "host.docker.internal.example:9464"
    statuses = {host: ask(port, path, headers={"Host": host}).status for host in (*ours, *theirs)}
    assert statuses == dict.fromkeys(ours, 200) | dict.fromkeys(theirs, 403)


def test_idle_and_slow_clients_keep_nobody_out(port):
    with ExitStack() as stack:
        clients = []
        for _ in range(MAX_CLIENTS + 10):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)))
        clients[-1].sendall(b"GET /page/plotly HTTP/1.0\r\n\r\n")  # and never reads
        assert ask(port, "/healthz").status == 200
        assert read(port)["title"] == "shop"
        assert clients[0].recv(1) == b""


def test_keys_come_by_urgency_and_unknown_names_have_no_document(port, scene):
    whole = read(port)
    assert [row[:2] for row in whole["keys"]] == [
        [scene.TROUBLED, "incident"],
        [scene.YOUNG, "warming"],
        [scene.CALM, "normal"],
    ]
    tiles = {tile["label"]: tile["value"] for tile in whole["tiles"]}
    assert (tiles["Lag"], tiles["Rejects"], tiles["Not judged yet"]) == ("42", "7", "1")
    assert read(port, "key", scene.CALM)["key"] == scene.CALM
    assert (read(port, "key", "nobody"), read(port, "incident", "nothing")) == (None, None)


def test_a_key_in_an_incident_still_counts_as_drifting(port, scene):
    status = structs.replace(scene.monitors[scene.TROUBLED].status, drift=Drift(detected=True))
    scene.snapshot = snapshot_of({scene.TROUBLED: status})
    scene.history.add([drift("another worker's", START)])
    tiles = {tile["label"]: tile["value"] for tile in read(port)["tiles"]}
    assert (tiles["In incident"], tiles["Drifting"]) == ("1", "2")


def test_a_document_is_built_once_for_all_who_ask_within_its_rest(port, scene, monkeypatch):
    monkeypatch.setattr(page, "REST", 1e9)
    first = read(port)
    scene.history.add([incident(scene.CALM, START)])
    assert read(port) == first


def test_a_taken_port_is_named(port, scene):
    address = f"127.0.0.1:{port}"
    with pytest.raises(OSError, match=f"cannot listen on {address}"), serve(address, None, None):
        pass


@pytest.mark.parametrize("listen", ["9464", ":9464", "localhost", "localhost:x", "localhost:70000"])
def test_a_bad_address_is_refused(listen):
    with pytest.raises(ConfigError, match="HOST:PORT"):
        parse_address(listen)


def test_serving_does_not_load_plotly():
    code = "import sys, streampca.worker.http.server; print('plotly' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_page_gives_the_rate_and_says_what_is_amiss(port, scene):
    first = replace(scene.snapshot, phase="waiting", problem="no broker", absent_features=("mem",))
    scene.snapshot = first
    read(port)
    totals = replace(first.totals, events=first.totals.events + 1)
    scene.snapshot = replace(first, totals=totals, taken=first.taken + 2)
    shown = read(port)
    tiles = {tile["label"]: tile for tile in shown["tiles"]}
    assert (tiles["Events a second"]["value"], tiles["Lag"]["tone"]) == ("0.5", "warn")
    assert shown["state"]["label"] == "Not ready"
    assert ["no broker" in shown["warnings"][0], "mem" in shown["warnings"][1]] == [True, True]
