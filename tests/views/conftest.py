from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from streampca.worker.http import page as live_page
from streampca.worker.http.server import serve
from tests.views.browser import chromium
from tests.views.scenes import Scene

expect.set_options(timeout=30_000)


@pytest.fixture
def scene(monkeypatch):
    monkeypatch.setattr(live_page, "REST", 0)
    return Scene()


@pytest.fixture
def serving():
    """Serve a snapshot and a history until the test ends, and return the address."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serve("127.0.0.1:0", *arguments))


@pytest.fixture
def url(scene, serving):
    return serving(lambda: scene.snapshot, scene.history, None, "my shop.toml")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Far from UTC, which no view may notice. Any error or warning in it fails the test."""
    page = browser.new_page(viewport={"width": 1440, "height": 1000}, timezone_id="Asia/Kolkata")
    page.faults, page.asked = [], []

    def heard(message):
        if message.type in ("error", "warning") and "ERR_CONNECTION" not in message.text:
            page.faults.append(message.text)

    page.on("console", heard)
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: page.faults.append(dialog.message))
    page.on("request", lambda r: r.url.startswith("data:") or page.asked.append(r.url))
    yield page
    page.close()
    assert page.faults == []


@pytest.fixture
def show(page, tmp_path):
    """Open a report as a file."""

    def show(html, address=""):
        path = tmp_path / "shown.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri() + address)
        return path.as_uri()

    return show
