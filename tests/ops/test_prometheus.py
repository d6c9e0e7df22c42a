"""A real Prometheus scrapes the demo, and a worker with every kind of trouble at once."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

from streampca.views.history import History
from streampca.worker.http.server import serve
from tests.support.open_incidents import troubled
from tests.support.programs import require
from tests.support.prometheus import get, prometheus, server
from tests.support.rig import wait_for
from tests.support.snapshots import ODD_NAMES

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/streampca.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
DEMO, TROUBLED = "streampca-demo", "streampca-troubled"
ONLY_IN_TROUBLE = re.compile("drift_kind|drift_feature_rank|missing_values|incident|gather_lag")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with ExitStack() as running:
        start = running.enter_context
        demo = [sys.executable, "-m", "streampca", "demo", "--listen", "127.0.0.1:0"]
        troubled()  # trains its monitors, which would make the first scrape time out
        targets = {
            DEMO: start(server(demo, folder / "demo.log", "http://")),
            TROUBLED: start(serve("127.0.0.1:0", troubled, History())).removeprefix("http://"),
        }
        stack = start(prometheus(folder, targets))
        both = "count(count by (job) (count_over_time(streampca_{}[1m]) > 2)) == 2"
        for metric in ("explained_variance_ratio", "last_publication_timestamp_seconds"):
            wait_for(lambda metric=metric: stack.query(both.format(metric)))
        yield stack


def filled(expression, job):
    """As Grafana sends it, with all keys chosen."""
    every_key = DASHBOARD["templating"]["list"][-1]["allValue"]
    for variable, value in {"$job": job, "$key": every_key, "$__rate_interval": "1m"}.items():
        expression = expression.replace(variable, value)
    return expression


@pytest.mark.parametrize("job", [DEMO, TROUBLED])
def test_promtool_finds_no_fault_in_the_metrics(stack, job):
    with get(f"http://{stack.targets[job]}/metrics") as reply:
        command = [require("promtool"), "check", "metrics"]
        done = subprocess.run(command, input=reply.read(), capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


@pytest.mark.parametrize("job", [DEMO, TROUBLED])
def test_every_panel_has_data(stack, job):
    empty = [query for query in QUERIES if not stack.query(filled(query, job))]
    assert [query for query in empty if job != DEMO or not ONLY_IN_TROUBLE.search(query)] == []


def test_every_variable_has_choices(stack):
    _, job, key = (variable["query"] for variable in DASHBOARD["templating"]["list"])
    for query, choices in [(job, {DEMO, TROUBLED}), (key, set(ODD_NAMES))]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
        match = {"match[]": filled(selector, TROUBLED)}
        assert set(stack.api(f"label/{label}/values", **match)) == choices


def test_every_rule_runs_and_names_metrics_that_exist(stack):
    rules = [rule for group in stack.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    expressions = " ".join([rule["query"] for rule in rules] + QUERIES)
    named = set(re.findall(r"(?<![:\w])(?:streampca|process)_\w+", expressions))
    assert "streampca_consumer_lag" in named
    assert named <= set(stack.api("label/__name__/values"))


def test_trouble_starts_its_alerts_and_the_demo_starts_none_about_the_worker(stack):
    pending = {
        (a["labels"].get("job"), a["labels"]["alertname"]) for a in stack.api("alerts")["alerts"]
    }
    expected = {"SustainedAnomalies", "Drift", "KeySilent", "FeatureAbsent", "WarmUpStuck"}
    assert {name for job, name in pending if job == TROUBLED} == {f"Streampca{n}" for n in expected}
    assert not [name for _, name in pending if re.search("Worker|Checkpoint|Gap|Lag", name)]


def test_a_page_keeps_odd_names_as_text(stack):
    (page,) = (each["annotations"] for each in stack.alerts(job=TROUBLED, severity="critical"))
    feature, _, key, *_ = ODD_NAMES
    assert page["summary"] == f"{key} has an incident: {feature} is unusual."
    query = urlencode({"incident": "latest", "key": key})
    assert page["link"] == f"http://{stack.targets[TROUBLED]}/#{query}"


def test_odd_feature_names_arrive_as_they_were(stack):
    found = stack.query(f'streampca_feature_absent{{job="{TROUBLED}"}}')
    assert {sample["metric"]["feature"] for sample in found} == set(ODD_NAMES)
