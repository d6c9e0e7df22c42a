"""The live page and the reports, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from streampca.views.report import fit_report, score_report
from streampca.views.sample import Sample
from streampca.worker.http.server import serve
from tests.support.programs import require

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1440, "height": 1000})
    page.faults, page.asked = [], []
    page.on("console", lambda m: m.type in ("error", "warning") and page.faults.append(m.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: page.faults.append(dialog.message))
    page.on("request", lambda r: r.url.startswith("data:") or page.asked.append(r.url))
    yield page
    page.close()


def check_keys(page, scene):
    """The troubled key opens first, every name is text, and the others are a click away."""
    expect(page.locator("#key")).to_have_text(scene.TROUBLED)
    expect(page.locator("#entries b")).to_have_text(
        [scene.TROUBLED, scene.CALM.replace("\n", "\\n"), scene.YOUNG]
    )
    expect(page.locator("#anomalies .cause .pair span").first).to_have_text(scene.FEATURES[0])
    expect(page.locator("#score .legendtext", has_text="incident")).to_be_visible()
    check_loadings(page, scene)

    page.locator("#entries a").nth(2).click()
    expect(page.locator("#key")).to_have_text(scene.YOUNG)
    expect(page.locator("#progress")).to_contain_text("Warming up")
    expect(page.locator("#score")).to_be_hidden()
    page.get_by_label("Find a key").fill("SAY")
    expect(page.locator("#entries a")).to_have_count(1)


def check_loadings(page, scene):
    labels = [name if len(name) <= 18 else name[:17] + "…" for name in scene.FEATURES]
    expect(page.locator("#loadings .ytick text")).to_have_text(labels)
    area = page.locator("#loadings .nsewdrag")
    area.hover(position={"x": 10, "y": area.bounding_box()["height"] * 3 / 8}, force=True)
    expect(page.locator("#loadings .hovertext")).to_contain_text(f"{scene.FEATURES[1]} in PC1")
    expect(page.locator(".plot a")).to_have_count(0)


def test_the_live_page_updates_and_says_when_the_worker_is_gone(page, scene):
    with serve("127.0.0.1:0", lambda: scene.snapshot, scene.history) as url:
        page.goto(url)
        expect(page.locator("#summary")).to_contain_text("3,150 events")
        before = page.locator("#score .js-line").first.get_attribute("d")
        scene.feed(scene.TROUBLED, 100, shift=[30, 0, 0, 0])
        expect(page.locator("#summary")).to_contain_text("3,250 events")
        expect(page.locator("#score .js-line").first).not_to_have_attribute("d", before)
        check_keys(page, scene)
        assert page.faults == []
    expect(page.locator("#state")).to_contain_text("not answering")
    assert all(address.startswith(f"{url}/") for address in page.asked)


def test_the_score_report_stands_alone(page, scene, tmp_path):
    title, path = "</title><i>x</i>.csv", tmp_path / "report.html"
    html = score_report(scene.history, scene.monitors, title=title, notes=["<img src=x>"])
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text(title)
    expect(page.locator("#notes")).to_have_text("<img src=x>")
    check_keys(page, scene)
    assert (page.faults, page.asked) == ([], [path.as_uri()])


def test_the_fit_report_stands_alone(page, scene, tmp_path):
    path, sample = tmp_path / "report.html", Sample()
    sample.add(np.random.default_rng(0).normal(size=(300, 4)))
    html = fit_report(scene.monitors[scene.CALM].model, sample, title="x.csv")
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())
    expect(page.locator("#scatter .point")).to_have_count(300)
    check_loadings(page, scene)
    assert (page.faults, page.asked) == ([], [path.as_uri()])
