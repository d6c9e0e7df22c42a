"""What a report holds, read without a browser."""

import json
import math

import numpy as np
import pytest
from msgspec.structs import replace
from plotly.graph_objects import Figure

from streampca import Monitor, StreamingPCA
from streampca.monitor.results import Blame
from streampca.records import incident_record
from streampca.views import report
from streampca.views.history import History
from streampca.views.report import fit_report, score_report
from streampca.views.sample import Sample
from tests.views.scenes import START, documents, drift, incident

WORKED_EXAMPLE = np.array([[0.0, 0], [3, 3], [6, 3], [7, 2]])


def fitted(X, n_components=None):
    pca, sample = StreamingPCA(n_components), Sample()
    pca.learn_many(X)
    sample.add(X)
    return documents(fit_report(pca.model, sample, title="x.csv"))["overview/"]["model"]


def scored(X, t=None):
    monitor, history = Monitor(), History(math.inf)
    history.record(monitor.process(X, t=t), times=t)
    return documents(score_report(history, {"": monitor}, title="x.csv"))


def test_figures_follow_plotlys_schema(scene):
    record = incident("db", START, 60, features=("a", "b"), blame=(Blame("a", 1, 55, 42, 54),))
    related = replace(record, sketch=replace(record.sketch, related="b"))
    scene.history.add([related, drift(scene.TROUBLED, START)])
    found = documents(score_report(scene.history, scene.monitors, title="x.csv"))
    key, charts = found[f"key/{scene.TROUBLED}"], found[f"incident/{record.id}"]["charts"]
    assert [chart["title"] for chart in charts] == ["a against b", "a", "b"]
    for chart in [*charts, key["score"], key["model"]["scree"], key["model"]["scatter"]]:
        assert Figure(chart["figure"]).data  # it raises on an unknown property


def test_fit_draws_the_worked_example():
    model = fitted(WORKED_EXAMPLE)
    assert model["scree"]["figure"]["data"][0]["y"] == pytest.approx([11 / 12, 1 / 12], abs=1e-3)
    assert [row[0] for row in model["loadings"]["weights"]] == [0.95, 0.32]
    along = sorted(model["scatter"]["figure"]["data"][0]["x"])
    assert along == pytest.approx(np.array([-14, -2, 7, 9]) / 10**0.5, abs=1e-3)


def test_with_one_component_the_scatter_shows_the_distance_from_it():
    scatter = fitted(WORKED_EXAMPLE, 1)["scatter"]["figure"]["data"][0]
    assert sorted(np.square(scatter["y"])) == pytest.approx([0.1, 0.4, 0.9, 1.6], abs=1e-2)


def test_loadings_that_are_cut_keep_the_features_of_the_weaker_components(monkeypatch):
    monkeypatch.setattr(report, "FIT_LOADINGS", (12, 6))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 40)) * 0.1 + rng.normal(size=(500, 1))
    X[:, 39] = rng.normal(size=500)
    assert "x39" in fitted(X)["loadings"]["features"]


def test_one_spike_in_many_rows_is_drawn_at_its_own_row():
    X = np.random.default_rng(0).normal(size=(30_000, 3))
    X[23_456, 2] = 1e9
    peaks = scored(X)["key/"]["score"]["figure"]["data"][0]
    assert len(peaks["y"]) <= 1024
    assert peaks["x"][np.argmax(peaks["y"])] == 23_457


def test_a_wild_timestamp_does_not_stretch_the_axis():
    t = START + np.arange(900.0)
    t[[500, 700]] = 0, 3.2e10
    first, last = scored(np.random.default_rng(0).normal(size=(900, 2)), t)["overview/"]["span"]
    assert START <= first < START + 500
    assert last == START + 899


@pytest.mark.parametrize(
    ("value", "words"), [(50.25, "b stuck at 50.2, where"), (np.nan, "b went missing, where")]
)
def test_a_fault_that_is_no_distance_is_worded_and_drawn(value, words):
    X, t = np.random.default_rng(0).normal(50, 1, (2000, 2)), START + 60.0 * np.arange(2000)
    X[1500:1700, 1] = value
    monitor, history = Monitor(features=["a", "b"]), History(math.inf)
    history.record(monitor.process(X, t=t), times=t)
    history.add(records := [incident_record(found, "closed", None) for found in monitor.incidents])
    found = documents(score_report(history, {"": monitor}, title="x.csv"))
    page = found[f"incident/{records[-1].id}"]
    assert page["line"]["what"].startswith(words)
    assert (None if math.isnan(value) else value) in page["charts"][0]["figure"]["data"][-1]["y"]


def test_times_are_shown_in_the_zone_that_is_asked_for(scene):
    html = score_report(scene.history, scene.monitors, title="x", timezone="America/New_York")
    page = documents(html)[f"incident/{scene.open.id}"]
    assert page["line"]["when"] == "since 2024-03-01 07:00"
    assert page["line"]["start"] == START - 5 * 3600
    assert page["charts"][0]["figure"]["layout"]["shapes"][0]["x0"].startswith("2024-03-01T07:00")


@pytest.mark.parametrize(
    "X",
    [
        np.ones((1000, 2)),
        np.random.default_rng(0).normal(size=(1000, 1)),
        np.random.default_rng(0).normal(size=(1000, 2)) * [1e90, 1e-90],
        np.random.default_rng(0).normal(size=(1000, 3)) * [1, 1, np.nan],
        np.zeros((1, 2)),
    ],
    ids=["constant", "one feature", "extreme", "always missing", "one row"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_still_gives_a_report(X):
    found = scored(X)
    assert found["overview/"]["tiles"][0]["value"] == f"{len(X):,}"
    page = found["key/"]
    assert "null" not in json.dumps([part for part in (page["score"], page["model"]) if part])
