import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streampca.worker.http import metrics
from streampca.worker.status.snapshot import Snapshot, Totals
from tests.support.snapshots import cell, snapshot, status, troubled


def series(snapshot, name):
    """A metric's values, by its label values in the order of the labels' names."""
    families = text_string_to_metric_families(metrics.exposition(snapshot).decode())
    samples = [s for family in families for s in family.samples if s.name == f"streampca_{name}"]
    found = {" ".join(sample.labels.values()): sample.value for sample in samples}
    assert len(found) == len(samples)
    return found


def crowd(prefix, count, *state, **settings):
    return {f"{prefix}{n:04}": cell(*state, **settings) for n in range(count)}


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
    cells = crowd("a", 500, crowded) | {f"z-{state}": cell(state) for state in states}
    worker = snapshot(cells, metric_keys=20)
    shown = series(worker, "warm_up_ratio")
    assert len(shown) == 20
    assert shown.keys() >= {f"z-{state}" for state in states}
    assert series(worker, "keys_hidden") == {"": len(cells) - 20}
    counts = dict.fromkeys(states, 1) | ({} if crowded == "normal" else {crowded: 500})
    assert series(worker, "keys_in_state") == counts


def test_a_first_spike_wins_a_place_but_not_from_a_lasting_incident():
    cells = crowd("a", 50) | {"y": cell("spiked"), "z": cell("anomalous")}
    assert list(series(snapshot(cells, metric_keys=2), "warm_up_ratio")) == ["z", "y"]


def test_retired_keys_do_not_hide_one_that_has_just_fallen_silent():
    worker = snapshot(crowd("a", 50, idle=10**6) | {"z": cell(idle=1000)}, metric_keys=1)
    assert series(worker, "warm_up_ratio").keys() == {"z"}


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
