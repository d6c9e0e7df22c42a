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

from streampca.errors import ConfigError
from streampca.worker.http.server import MAX_CLIENTS, parse_address, serve


@pytest.fixture
def port(scene):
    with serve("127.0.0.1:0", lambda: scene.snapshot, scene.history) as url:
        yield urlsplit(url).port


def ask(port, path, method="GET", headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def view(port, **query):
    return json.loads(ask(port, f"/page/view.json?{urlencode(query)}").body)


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


def test_on_loopback_only_loopback_names_are_answered(port):
    for host, status in (("localhost:1", 200), ("[::1]:1", 200), ("localhost.example", 403)):
        assert ask(port, "/page/view.json", headers={"Host": host}).status == status


def test_idle_and_slow_clients_keep_nobody_out(port):
    with ExitStack() as stack:
        clients = []
        for _ in range(MAX_CLIENTS + 10):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)))
        clients[-1].sendall(b"GET /page/plotly.js HTTP/1.0\r\n\r\n")  # and never reads
        assert ask(port, "/healthz").status == 200
        assert view(port)["title"] == "shop"
        assert clients[0].recv(1) == b""


def test_keys_are_ranked_searched_and_chosen(port, scene):
    whole = view(port)
    assert [(entry["key"], entry["fact"]["note"]) for entry in whole["entries"]] == [
        (scene.TROUBLED, "incident"),
        (scene.CALM, "normal"),
        (scene.YOUNG, f"warming up, {scene.monitors[scene.YOUNG].status.warm_up:.0%}"),
    ]
    assert whole["details"][0]["key"] == scene.TROUBLED
    tiles = {tile["label"]: tile["value"] for tile in whole["tiles"]}
    assert (tiles["Lag"], tiles["Rejects"], tiles["Warming up"]) == ("42", "7", "1")
    assert view(port, key=scene.CALM)["details"][0]["key"] == scene.CALM
    assert [entry["key"] for entry in view(port, search="PROTO")["entries"]] == [scene.YOUNG]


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
    view(port)
    totals = replace(first.totals, events=first.totals.events + 1)
    scene.snapshot = replace(first, totals=totals, taken=first.taken + 2)
    page = view(port)
    tiles = {tile["label"]: tile for tile in page["tiles"]}
    assert (tiles["Events a second"]["value"], tiles["Lag"]["tone"]) == ("0.5", "warn")
    assert page["state"]["label"] == "Not ready"
    assert ["no broker" in page["notes"][0], "mem" in page["notes"][1]] == [True, True]
