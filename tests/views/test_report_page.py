"""Reports, made by the commands as a user runs them, in a real browser."""

import sys
from datetime import UTC, datetime
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from streampca.cli import main
from streampca.views import report
from streampca.views.report import score_report
from tests.views.browser import figure, overflow, tile
from tests.views.scenes import START, documents, incident

DAY = 86_400


def table(rows, hosts=1):
    """Three related metrics of each host in turn, once a minute."""
    rng, count = np.random.default_rng(0), rows * hosts
    X = 50 + 3 * rng.normal(size=(count, 1)) + rng.normal(size=(count, 3))
    names = np.tile([f"host-{n:02}" for n in range(hosts)], rows)
    return {"host": names, "time": START + 60 * (np.arange(count) // hosts)} | dict(
        zip(("cpu", "mem", "disk"), X.T.round(2), strict=True)
    )


@pytest.fixture
def run(page, tmp_path, capsys):
    """Run a command on a table with --report, and open the report."""

    def run(command, columns, *options):
        data, path = tmp_path / "data.csv", tmp_path / "report.html"
        pl.DataFrame(columns).write_csv(data)
        argv = ["streampca", command, str(data), *options, "--report", str(path)]
        with patch.object(sys, "argv", argv), pytest.raises(SystemExit) as stopped:
            main()
        assert not stopped.value.code, capsys.readouterr().err
        page.goto(path.as_uri())
        page.locator(".tiles").wait_for()
        return path.as_uri()

    return run


def test_a_report_stands_alone_and_keeps_text_as_text(page, show, scene):
    title, labels = "</title><i>x</i>.csv", [(scene.CALM, START - 600, START)]
    html = score_report(scene.history, scene.monitors, title=title, notes=["<img>"], labels=labels)
    address = show(html)
    expect(page.locator("h1")).to_have_text(title)
    expect(page.locator(".notes")).to_have_text("<img>")
    expect(page.locator(".track .mark.label")).to_have_count(1)
    page.locator("#incidents .entry a").click()
    expect(page.locator("#chart-0 h3 .name")).to_have_text(scene.FEATURES[0])
    expect(page.locator("#positions p")).to_have_text("row 42")
    page.locator(".crumbs a").last.click()
    expect(page.locator("#loadings tbody th")).to_have_text(scene.FEATURES)
    assert figure(page, "#scatter")["data"][0]["x"]
    assert page.asked == [address]


def test_too_few_rows_are_not_judged(page, run):
    run("score", table(150), "--key=none", "--time=time")
    expect(page.locator("h2")).to_have_text("Not judged yet")
    expect(tile(page, "Events")).to_have_text("150150 not scored")
    expect(page.locator("#incidents p, #drifts p")).to_have_text(["Not judged yet."] * 2)
    expect(page.locator("main .good")).to_have_count(0)


def test_the_anomaly_rate_counts_scored_rows_only(page, run, capsys):
    columns = table(300)
    columns["cpu"][-20:] += 40
    run("score", columns, "--key=none", "--time=time")
    records = pl.read_ndjson(capsys.readouterr().out.encode(), infer_schema_length=None)
    scored = records.filter(pl.col("status") == "ok")["anomaly"]
    assert 0 < len(scored) < 300
    expect(tile(page, "Anomalies")).to_have_text(
        f"{scored.sum()}{scored.mean():.2%} of those scored"
    )


def test_a_shift_that_is_not_yet_confirmed_is_pending(page, run):
    columns = table(3000)
    columns["cpu"][-60:] += 9.7 * columns["cpu"].std()
    run("score", columns, "--key=none", "--time=time")
    expect(page.locator("#drift .pill").first).to_have_text("pending")
    expect(page.locator("#incidents .entry a").first).to_contain_text("cpu rose")


def test_a_host_that_stops_sending_is_silent_since_then(page, run):
    columns = pl.DataFrame(table(600, hosts=2))
    stopped = (pl.col("host") == "host-01") & (pl.col("time") > START + 8 * 3600)
    run("score", columns.filter(~stopped), "--key=host", "--time=time")
    expect(page.locator(".heading")).to_have_text(["host-01silent", "host-00normal"])
    expect(page.locator(".track .mark.silent")).to_be_visible()
    page.get_by_role("link", name="host-01").click()
    expect(tile(page, "Last event")).to_have_text("20:002024-03-01 UTC")


def test_each_of_eighty_hosts_can_be_opened(page, run):
    run("score", table(260, hosts=80), "--key=host", "--time=time")
    page.get_by_role("button", name="more of 80").click()
    expect(page.locator(".heading a")).to_have_count(80)
    last = page.locator(".heading a").last
    name = last.text_content()
    last.click()
    expect(page.locator("h2")).to_have_text(name)
    assert len(figure(page, "#score")["data"][0]["x"]) > 10


def test_past_its_size_a_report_still_lists_everything_and_says_so(page, show, scene, monkeypatch):
    monkeypatch.setattr(report, "DOCUMENT_BYTES", 100_000)
    records = [incident(scene.CALM, START - 999 * n, 60, severity=n) for n in range(1, 200)]
    scene.history.add(records)
    html = score_report(scene.history, scene.monitors, title="x.csv")
    drawn = documents(html)
    assert f"incident/{records[-1].id}" in drawn
    assert len(drawn["overview/"]["incidents"]) == 200 > len(drawn)
    show(html, f"#incident={records[0].id}")
    expect(page.locator("h2")).to_contain_text("latency rose to 480")
    expect(page.locator(".notes").first).to_contain_text("to keep the report under 15 MB")


def test_rows_after_a_long_gap_keep_their_own_date(page, run):
    columns = table(1500)
    columns["time"][-30:] += 400 * DAY
    columns["cpu"][-10:-5] += 90
    run("score", columns, "--key=none", "--time=time")
    began = datetime.fromtimestamp(columns["time"][-10], UTC)
    expect(page.locator("#incidents .entry a").first).to_contain_text(f"{began:%Y-%m-%d %H:%M}")
    score = figure(page, "#score")
    peaks = score["data"][0]
    assert peaks["x"][np.nanargmax(np.array(peaks["y"], float))].startswith(f"{began:%Y-%m-%d}")
    assert score["layout"]["xaxis"]["range"][1] > f"{began:%Y-%m-%d}"


def test_rows_after_rejected_ones_keep_their_own_number(page, run):
    columns = table(1000, hosts=2)
    columns["cpu"][1700:1740:2] += 90
    del columns["time"]
    columns["mem"] = columns["mem"].astype(str)
    columns["mem"][100:160] = "1e300"
    run("score", columns, "--key=host", "--features=cpu,mem,disk")
    expect(page.locator(".notes")).to_contain_text("Rejected 60 rows")
    first = page.locator("#incidents .entry a").first
    expect(first).to_contain_text("host-00: cpu rose")
    expect(first).to_contain_text("row 1,701")
    first.click()
    chart = figure(page, "#chart-0")["data"][-1]
    assert min(x for x, y in zip(chart["x"], chart["y"], strict=True) if y > 100) == 1701


def test_a_files_names_reach_the_page_as_written(page, run):
    names = ["no\u00a0break", "full\u3000width", 'pipe 3"', "long " * 60 + "name"]
    X = np.random.default_rng(0).normal(size=(4, 50))
    run("fit", dict(zip(names, X, strict=True)))
    assert page.locator("#loadings tbody th").all_inner_texts() == names
    page.set_viewport_size({"width": 360, "height": 740})
    assert overflow(page) <= 0


def test_fit_draws_the_components_that_are_asked_for_and_states_each_cut(page, run):
    X = np.random.default_rng(0).normal(size=(210, 400))
    run("fit", {f"x{n}": column for n, column in enumerate(X)}, "--components=25")
    expect(tile(page, "Components").locator("b")).to_have_text("25")
    assert len(figure(page, "#scree")["data"][0]["y"]) == 25
    expect(page.locator("#loadings h3")).to_contain_text(
        "the first 20 of 25 components; the 200 heaviest of 210 features"
    )


def test_fit_rounds_shares_once_and_colours_by_a_label(page, run):
    share = 0.72549  # 72.5%, but 72.6% by way of 0.7255
    a, b = np.sqrt([share, 1 - share])
    columns = {"x": [a, a, -a, -a] * 10, "y": [b, -b, b, -b] * 10}
    run("fit", columns | {"kind": ["<b>east", "<b>east", "west", "west"] * 10})
    assert figure(page, "#scree")["data"][0]["customdata"][0] == "72.5%"
    expect(page.locator("#loadings thead small").first).to_have_text("72.5%")
    expect(page.locator("#scatter .legendtext")).to_have_text(["<b>east", "west"])
    east, west = figure(page, "#scatter")["data"]
    assert min(east["x"]) > 0 > max(west["x"])
