"""The live page, in a real browser."""

import re
import shlex
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from streampca.monitor import Drift
from streampca.monitor.results import Blame, DriftDetail
from streampca.views.history import History
from streampca.worker.http.server import serve
from tests.views.browser import figure, overflow, tile
from tests.views.scenes import START, drift, incident, silence, snapshot_of

HOUR = 3600
LONG = "eu-west-1.prod.payments." * 12 + "end"
AS_WRITTEN = [LONG, "no\u00a0break", "full\u3000width", 'pipe 3"', "it's'", "two  spaces"]


def go(page, url, **parameters):
    page.goto(f"{url}/#{urlencode(parameters)}")


def test_an_alerts_link_tells_what_broke_when_and_by_how_much(page, url, scene):
    scene.history.add([incident(scene.TROUBLED, START - HOUR, 60, severity=99)])
    go(page, url, incident="latest", key=scene.TROUBLED)
    cpu, mem = scene.FEATURES[:2]
    expect(page.locator("h2")).to_have_text(
        f"{scene.TROUBLED}: {cpu} rose to 480, where 85 is usual (also {mem})"
    )
    assert page.url.endswith(f"#incident={scene.open.id}")
    expect(tile(page, "Began")).to_have_text("12:002024-03-01 UTC")
    expect(tile(page, "Difference")).to_have_text("+3955.65\N{MULTIPLICATION SIGN}")
    expect(tile(page, "Open for")).to_have_text("10 min")
    low, high, _, value = (trace["y"] for trace in figure(page, "#chart-0")["data"])
    assert value == pytest.approx(scene.open.sketch.series[0].values, abs=0.1)
    assert max(low) < 85 < min(high) < max(high) < value[-1]
    expect(page.locator("#chart-0 .xtick", has_text="12:00")).to_be_in_viewport(ratio=1)
    expect(page.locator("#chart-1 h3 .name")).to_have_text(mem)

    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    assert shlex.split(page.evaluate("navigator.clipboard.readText()")) == [
        *("streampca", "accept", "my shop.toml"),
        *("--key", scene.TROUBLED, "--incident", scene.open.id),
    ]
    assert all(address.startswith(f"{url}/") for address in page.asked)


def test_a_broken_relation_is_drawn_as_one_feature_against_the_other(page, url, scene):
    cpu, mem = scene.FEATURES[:2]
    record = incident("db", START, 300, features=(cpu, mem), blame=(Blame(cpu, 1, 55, 42, 54),))
    scene.history.add([replace(record, sketch=replace(record.sketch, related=mem))])
    go(page, url, incident=record.id)
    expect(page.locator("h2")).to_have_text(
        f"db: {cpu} was 55, where the other features imply 42 (54 is usual)"
    )
    outside, during = figure(page, "#chart-0")["data"]
    assert max(outside["y"]) < min(during["y"])
    expect(page.locator("#chart-0 .xtitle")).to_have_text(mem)
    expect(page.locator(".plot a")).to_have_count(0)


def test_incidents_are_ranked_grouped_and_filtered(page, url, scene):
    together = [incident(f"web-{n}", START - 5 * HOUR + 20 * n, 600, severity=5) for n in range(5)]
    worst = incident("db", START - 9 * HOUR, 1800, features=("disk",), severity=50)
    scene.history.add([*together, worst, drift("api", START - HOUR, since=START - 2 * HOUR)])
    go(page, url)
    entries = page.locator("#incidents .entry .name")
    expect(entries).to_have_text([scene.TROUBLED, "db", *(f"web-{n}" for n in range(4, -1, -1))])
    expect(page.locator("#incidents .entry a").nth(1)).to_have_text(
        "db: disk rose to 480, where 85 is usual, from 2024-03-01 03:00 to 03:30 (30 min)."
    )
    expect(page.locator(".group > p")).to_have_text(
        "5 keys began together, 2024-03-01 07:00, led by latency"
    )
    expect(page.locator("#drifts .entry a")).to_have_text(
        "api: memory rose from 61 to 64.5, since 2024-03-01 10:00."
    )
    page.get_by_label("Feature").select_option("disk")
    expect(entries).to_have_text(["db"])
    page.get_by_role("link", name="Clear").click()
    page.get_by_label("Key", exact=True).fill("WEB-3")
    expect(entries).to_have_text(["web-3"])
    page.get_by_label("Key", exact=True).fill("")
    page.get_by_label("From", exact=True).fill("2024-03-01T08:00")
    expect(entries).to_have_text([scene.TROUBLED])

    go(page, url)
    expect(entries).to_have_count(7)
    page.locator('select[name="last"]').select_option("hour")
    expect(entries).to_have_text([scene.TROUBLED])
    go(page, url)
    expect(entries).to_have_count(7)
    track = page.locator(".track").last.bounding_box()
    page.mouse.move(track["x"] + 1, track["y"] + 5)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] / 5, track["y"] + 5)
    page.mouse.up()
    expect(entries).to_have_text(["db"])


def test_a_key_that_is_warming_up_is_not_judged(page, url, scene):
    go(page, url, key=scene.YOUNG)
    expect(page.locator(".verdict .pill")).to_have_text("not judged yet")
    expect(tile(page, "Events")).to_contain_text("5 not scored")
    expect(page.locator("#incidents p")).to_have_text("Not judged yet.")
    expect(page.locator("main .good, #drift")).to_have_count(0)


@pytest.mark.parametrize(
    ("found", "state", "words"),
    [
        (Drift(mean_shift=9.7), "change pending", "pending.*9.7 sigma"),
        (
            Drift(True, 2, since=START, details=(DriftDetail("mem", "missing", 0, 0.4),)),
            "drifting",
            "since 2024-03-01 12:00.*events without mem rose from 0% to 40%",
        ),
    ],
    ids=["pending", "confirmed"],
)
def test_a_change_shows_before_and_after_it_is_confirmed(page, url, scene, found, state, words):
    scene.snapshot = snapshot_of({"a": replace(scene.monitors[scene.CALM].status, drift=found)})
    go(page, url)
    expect(page.locator('.lane[data-id="key a"] small')).to_have_text(state)
    go(page, url, key="a")
    expect(page.locator("#drift")).to_contain_text(re.compile(words))
    expect(page.locator("main .good")).to_have_count(0)


def test_a_host_that_stops_sending_shows_as_silent_and_since_when(page, url, scene):
    go(page, url)
    expect(tile(page, "Silent").locator("b")).to_have_text("0")
    scene.history.add([silence(scene.CALM, START - 1800)])
    expect(tile(page, "Silent").locator("b")).to_have_text("1")
    expect(page.locator(".lane:has(.mark.silent) small")).to_have_text("silent")
    expect(page.locator("#incidents")).to_contain_text(
        "stopped sending events, since 2024-03-01 11:30"
    )


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ({"key": "<i>nobody"}, "There is no key <i>nobody"),
        ({"incident": "nothing"}, "There is no incident nothing"),
        ({"incident": "latest", "key": "__proto__"}, "No incident is known for __proto__"),
    ],
    ids=["key", "incident", "alert"],
)
def test_a_link_to_nothing_says_so_and_shows_nothing_else(page, url, address, words):
    go(page, url, **address)
    expect(page.locator("h2")).to_have_text(words)
    expect(page.locator(".plot, .entry")).to_have_count(0)


def test_short_and_repeated_incidents_are_each_at_their_true_start_and_end(page, url, scene):
    periods = [(START - 4800 + 120 * n, 0 if n % 2 else 10) for n in range(40)]
    scene.history.add(incident(scene.CALM, *period) for period in periods)
    go(page, url, **{"from": "2024-03-01T10:00", "to": "2024-03-01T12:00", "search": "say"})
    expect(page.locator(".track a.mark")).to_have_count(40)
    track = page.locator(".track").bounding_box()
    boxes = page.locator(".track a.mark").evaluate_all(
        "marks => marks.map((mark) => mark.getBoundingClientRect().toJSON())"
    )
    lefts = [track["x"] + track["width"] * (1 + (start - START) / 7200) for start, _ in periods]
    assert sorted(box["x"] for box in boxes) == pytest.approx(lefts, abs=1)
    assert min(box["width"] for box in boxes) >= 3

    go(page, url, key=scene.CALM)
    bands = [s for s in figure(page, "#score")["layout"]["shapes"] if s["name"] == "incident"]
    assert len(bands) == 40
    assert [(band["x0"][11:], band["x1"][11:]) for band in bands[:2]] == [
        ("10:40:00", "10:40:10"),
        ("10:42:00", "10:42:00"),
    ]


def test_names_are_as_written_and_whole_on_demand(page, url, scene):
    records = [incident(n, START - i * HOUR, 60, features=(n,)) for i, n in enumerate(AS_WRITTEN)]
    scene.history.add(records)
    go(page, url)
    names = page.locator("#incidents .entry .name")
    expect(names).to_have_count(1 + len(AS_WRITTEN))
    assert names.all_inner_texts() == [scene.TROUBLED, *AS_WRITTEN]
    assert page.locator(".heading a").nth(1).get_attribute("title") == LONG
    expect(page.locator(".heading a").last).to_have_text(scene.CALM.replace("\n", "\\n"))
    for name, record in zip(AS_WRITTEN, records, strict=True):
        go(page, url, incident=record.id)
        expect(page.locator("code")).to_contain_text(record.id)
        assert page.locator("h2").text_content().startswith(f"{name}: {name} rose")
        assert shlex.split(page.locator("code").text_content())[4] == name


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone_and_can_be_read(page, url, scene, scheme):
    scene.feed(LONG, 400)
    scene.history.add([record := incident(LONG, START, features=(LONG, "b"))])
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme=scheme)
    for address, last in [
        ({}, "#drifts"),
        ({"incident": record.id}, "#chart-1 .main-svg"),
        ({"key": LONG}, "#scatter .main-svg"),
    ]:
        go(page, url, **address)
        page.locator(last).first.wait_for()
        assert overflow(page) <= 0, address
    ink, paper = page.evaluate(
        """[getComputedStyle(document.querySelector(".xtick text")).fill,
            getComputedStyle(document.querySelector(".card")).backgroundColor]
           .map((colour) => Number(colour.match(/\\d+/g)[1]))"""
    )
    assert (paper - ink if scheme == "light" else ink - paper) > 120


def test_the_keyboard_keeps_its_place_through_a_refresh(page, url, scene):
    scene.history.add([record := incident("db", START - HOUR, 60, severity=1)])
    go(page, url)
    page.locator("#incidents .entry a").first.focus()
    page.keyboard.press("Tab")
    scene.history.add([incident("db", START - HOUR, 90, severity=1), incident("new", START - 999)])
    scene.history.add([incident(scene.TROUBLED, START, 700, severity=0.5)])
    expect(page.locator("#incidents .entry .name")).to_have_text(["new", "db", scene.TROUBLED])
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_contain_text("db: latency")
    expect(page.locator("h2")).to_be_focused()
    assert page.url.endswith(record.id)


def test_a_zoom_outlasts_a_refresh(page, url, scene):
    go(page, url, key=scene.TROUBLED)
    whole = figure(page, "#score")["layout"]["xaxis"]["range"]
    area = page.locator("#score .nsewdrag").bounding_box()
    page.mouse.move(area["x"] + 300, area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + 600, area["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_function(
        "(first) => document.querySelector('#score .plot').layout.xaxis.range[0] !== first",
        arg=whole[0],
    )
    zoomed = figure(page, "#score")
    scene.feed(scene.TROUBLED, 100, until=START + 800)
    expect(tile(page, "Events")).to_contain_text("3,100")
    refreshed = figure(page, "#score")
    assert refreshed["data"][0]["x"][-1] > zoomed["data"][0]["x"][-1]
    assert refreshed["layout"]["xaxis"]["range"] == zoomed["layout"]["xaxis"]["range"]
    page.mouse.dblclick(area["x"] + 300, area["y"] + 50)
    expect(page.locator("#score .xtick", has_text="12:00")).to_be_visible()


def test_printing_cuts_off_no_evidence(page, url, scene):
    go(page, url, incident=scene.open.id)
    page.locator("#chart-1 .main-svg").first.wait_for()
    page.emulate_media(media="print", color_scheme="dark")
    # A printer gives the script no time to draw again, so this is all done in one step.
    beyond = page.evaluate(
        """() => {
          document.body.style.width = "500px";
          const { right } = document.body.getBoundingClientRect();
          const parts = document.querySelectorAll(".scatterlayer, .xtick, code, h2, dd");
          return [...parts].map((part) => part.getBoundingClientRect().right - right);
        }"""
    )
    assert len(beyond) > 10
    assert max(beyond) <= 0
    expect(page.locator("#chart-0")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_ten_thousand_keys_are_all_within_reach_of_a_small_page(page, serving, scene):
    status, history = scene.monitors[scene.CALM].status, History()
    snapshot = snapshot_of({f"host-{n:05}": status for n in range(10_000)})
    history.add(incident(f"host-{n:05}", START - 601 * n, 60) for n in range(1000))
    go(page, serving(lambda: snapshot, history))
    expect(page.locator("h2")).to_have_text("1,000 incidents, none open")
    assert page.locator("*").count() < 2000
    assert not [address for address in page.asked if "plotly" in address]
    page.get_by_label("Key", exact=True).fill("09999")
    page.get_by_role("link", name="host-09999").click()
    expect(page.locator("h2")).to_have_text("host-09999")


def test_the_page_says_when_the_worker_is_gone(page, scene):
    with serve("127.0.0.1:0", lambda: scene.snapshot, scene.history) as url:
        page.goto(url)
        expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#state")).to_contain_text("not answering")
