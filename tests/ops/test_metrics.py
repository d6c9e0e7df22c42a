import re
from dataclasses import replace
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streampca.worker.http import metrics
from streampca.worker.http.metrics.incidents import SHOWN_INCIDENTS
from streampca.worker.status.snapshot import Snapshot, Totals
from tests.support.open_incidents import having, record, troubled
from tests.support.snapshots import cell, snapshot, status


def series(snapshot, name):
    """A metric's values, by its label values in the order of the labels' names."""
    families = text_string_to_metric_families(metrics.exposition(snapshot).decode())
    samples = [s for family in families for s in family.samples if s.name == f"streampca_{name}"]
    found = {" ".join(sample.labels.values()): sample.value for sample in samples}
    assert len(found) == len(samples)
    return found


def crowd(prefix, count, *state, **settings):
    return {f"{prefix}{n:04}": cell(*state, **settings) for n in range(count)}


def in_trouble(cells, **fields):
    """A worker with an incident for each key that has `anomalous` or `silent` in its name."""
    kinds = {"anomalous": "unusual", "silent": "silent"}
    found = [record(key, kind) for key in cells for word, kind in kinds.items() if word in key]
    return having(snapshot(cells, **fields), *found)


def test_an_open_incident_has_a_series_whatever_the_cap_on_keys():
    stuck, silent = record("a", "stuck", 5.0, "mem"), record("b", "silent", 7.0)
    totals = Totals(incidents={"stuck": 2})
    worker = having(snapshot(crowd("a", 3), metric_keys=0, totals=totals), stuck, silent)
    assert series(worker, "incident_open") == {"mem a stuck": 1, " b silent": 1}
    starts = series(worker, "incident_start_timestamp_seconds")
    assert starts == {f"{stuck.id} a": 5, f"{silent.id} b": 7}
    assert series(worker, "incidents_total") == {
        "unusual": 0,
        "stuck": 2,
        "missing": 0,
        "silent": 0,
    }


def test_the_partitions_of_a_key_show_one_incident():
    records = [record(None, start=2.0, feature="mem"), record(None, start=1.0)]
    assert series(having(snapshot(), *records), "incident_open") == {"cpu  unusual": 1}


def test_an_incident_of_a_freeze_or_a_backlog_pages_nobody():
    worker = snapshot({"a": cell()})
    view = replace(worker.partitions[0], muted=frozenset({"during", "before"}))
    worker = having(
        replace(worker, partitions={0: view}),
        *(record("during", frozen=True), record("before"), record("outlasting", frozen=True)),
        record("old", backlog=True),
    )
    pages = {name.split()[1]: value for name, value in series(worker, "incident_open").items()}
    assert pages == {"during": 0, "old": 0, "before": 1, "outlasting": 1}


def test_past_their_cap_incidents_that_page_come_first():
    silent = [record(f"gone{n}", "silent") for n in range(SHOWN_INCIDENTS)]
    worker = having(snapshot(), *silent, record("z", start=9.0))
    shown = series(worker, "incident_open")
    assert (len(shown), shown["cpu z unusual"]) == (SHOWN_INCIDENTS, 1)
    assert series(worker, "incidents_hidden") == {"": 1}


def test_a_worker_that_has_just_started_invents_no_figures():
    starting = Snapshot("servers")
    assert series(starting, "events_total") == series(starting, "ready") == {"": 0}
    assert series(starting, "last_checkpoint_timestamp_seconds") == {"": starting.started_at}
    assert series(starting, "last_publication_timestamp_seconds") == {}
    assert series(starting, "drift_detected") == {}


def test_the_histogram_is_cumulative_and_a_score_at_its_limit_is_no_anomaly():
    buckets = series(troubled(), "score_ratio_bucket")
    assert [buckets[le] for le in ("0.25", "1.0", "1.5", "100.0", "+Inf")] == [1, 2, 3, 3, 4]
    assert series(troubled(), "score_ratio_sum") == {"": pytest.approx(1002.2)}


def test_a_key_shows_its_model_and_the_causes_of_its_drift():
    worker = snapshot({"a": cell("drifting"), "b": cell("new")})
    shares = status("drifting").model.explained_variance_ratio
    expected = {f"{n} a": share for n, share in enumerate(shares, start=1)}
    assert series(worker, "explained_variance_ratio") == expected
    assert series(worker, "drift_detected") == {"a": 1, "b": 0}
    assert series(worker, "drift_mean_shift")["a"] == pytest.approx(1.5, abs=0.2)
    assert series(worker, "drift_kind") == {"a mean": 1}
    assert list(series(worker, "drift_feature_rank").values()) == [1]


def test_a_key_on_several_partitions_shows_the_worst_that_is_still_fed():
    worker = snapshot(
        {"spread": cell(), "moved": cell("drifting", idle=3600)},
        {"spread": cell("drifting"), "moved": cell()},
        {"spread": cell("anomalous")},
    )
    assert series(worker, "drift_detected") == {"spread": 1, "moved": 0}
    assert series(worker, "alarm_rate_ratio")["spread"] == status("anomalous").alarm_rate
    assert series(worker, "keys") == {"": 2}
    assert series(worker, "keys_in_state")["silent"] == 0


def test_when_a_partition_leaves_its_series_go_and_no_counter_falls():
    first, second = {"both": cell(events=10), "gone": cell()}, {"both": cell(events=20)}
    assert series(snapshot(first, second), "key_events_total")["both 1"] == 20
    after = snapshot(None, second)
    assert series(after, "key_events_total") == {"both 1": 20}
    assert series(after, "consumer_lag") == {"1": 5}
    assert b"gone" not in re.sub(rb"#.*", b"", metrics.exposition(after))


@pytest.mark.parametrize("crowded", ["normal", "anomalous", "drifting", "silent", "warming_up"])
def test_no_crowd_hides_a_key_in_another_kind_of_trouble(crowded):
    states = {"anomalous", "drifting", "silent", "warming_up"} - {crowded}
    cells = crowd(f"a-{crowded}", 500, crowded) | {f"z-{state}": cell(state) for state in states}
    worker = in_trouble(cells, metric_keys=20)
    shown = series(worker, "warm_up_ratio")
    assert len(shown) == 20
    assert shown.keys() >= {f"z-{state}" for state in states}
    assert series(worker, "keys_hidden") == {"": len(cells) - 20}
    counts = dict.fromkeys(states, 1) | ({} if crowded == "normal" else {crowded: 500})
    assert series(worker, "keys_in_state") == counts


def test_retired_keys_do_not_hide_one_that_has_just_fallen_silent():
    worker = in_trouble(crowd("a-silent", 50, idle=10**6) | {"z-silent": cell()}, metric_keys=1)
    assert series(worker, "warm_up_ratio").keys() == {"z-silent"}


def test_keys_that_never_repeat_make_no_series_past_the_cap():
    worker = snapshot(crowd("a", 500, "new") | crowd("z", 3), metric_keys=20)
    assert series(worker, "warm_up_ratio").keys() == crowd("z", 3).keys()


def test_the_size_of_a_scrape_depends_on_neither_keys_nor_features():
    def lines(count):
        features = [f"x{n}" for n in range(count)]
        totals = Totals(missing=dict.fromkeys(features, 1))
        worker = snapshot(crowd("a", count), totals=totals, absent_features=tuple(features))
        return metrics.exposition(worker).count(b"\n")

    assert lines(300) == lines(3000)


def test_the_reference_lists_every_metric_with_its_type_and_labels():
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| `(streampca_\w+)` \| (\w+) \|(.*?)\|", page, re.M)
    listed = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    served = {
        f.name + "_total" * (f.type == "counter"): (f.type, f.samples[-1].labels.keys())
        for f in metrics.Collector(troubled()).collect()
        if not f.name.startswith("process_")
    }
    assert listed == served
