"""Prometheus metrics, worked out from one snapshot on the scraper's thread.

Totals cover every key and never fall. The series of single keys are capped, and a scrape shows
only what the snapshot holds, so they leave with their key or partition.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.utils import floatToGoString

from streampca.monitor import Status
from streampca.monitor.results import IncidentKind
from streampca.worker.http.metrics.incidents import SHOWN_INCIDENTS, open_incidents
from streampca.worker.http.metrics.keys import Key, in_each_state, keys_of, most_wanted
from streampca.worker.status.histogram import SCORE_BOUNDS, Histogram
from streampca.worker.status.snapshot import Snapshot

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4  # the one that every Prometheus reads

# An embedding has thousands of features and components, and a graph has room for a few.
SHOWN_FEATURES = 100
SHOWN_COMPONENTS = 10
SHOWN_DRIFTING_FEATURES = 3

_VERSION = version("streampca")

_KEY_GAUGES: list[tuple[str, str, Callable[[Status], float]]] = [
    ("alarm_rate_ratio", "The share of recent events that were flagged.", lambda s: s.alarm_rate),
    ("recent_max_score_ratio", "The highest recent score over its limit.", lambda s: s.recent_max),
    ("warm_up_ratio", "Progress of warm-up: alarms begin at 1.", lambda s: s.warm_up),
    ("quarantined_events", "Events held back from the model.", lambda s: s.quarantined),
    ("drift_detected", "1 while drift is raised.", lambda s: s.drift.detected),
    ("drift_mean_shift", "The mean's move from the reference.", lambda s: s.drift.mean_shift),
    ("drift_variance_ratio", "Variance over the reference's.", lambda s: s.drift.variance_ratio),
    ("drift_subspace_change", "Change in how features relate.", lambda s: s.drift.subspace_change),
]


def exposition(snapshot: Snapshot) -> bytes:
    """The body of `/metrics`."""
    return generate_latest(Collector(snapshot))


@dataclass(frozen=True)
class Collector:
    snapshot: Snapshot

    def collect(self) -> Iterator[Metric]:
        keys = keys_of(self.snapshot)
        states = in_each_state(self.snapshot, keys)
        shown = most_wanted(keys, states, self.snapshot.metric_keys)
        yield from _incidents(self.snapshot)
        yield from _input(self.snapshot)
        yield from _joining(self.snapshot)
        yield from _worker(self.snapshot)
        yield from _fleet(self.snapshot, states, hidden=len(keys) - len(shown))
        yield from _scoring(self.snapshot, shown)
        yield from _causes_of_drift(shown)
        yield from ProcessCollector(registry=None).collect()


def _incidents(snapshot: Snapshot) -> Iterator[Metric]:
    kinds = get_args(IncidentKind.__value__)
    opened = {(kind,): snapshot.totals.incidents.get(kind, 0) for kind in kinds}
    yield _many("incidents_total", "Incidents opened.", "kind", opened)
    every = open_incidents(snapshot)
    shown = every[:SHOWN_INCIDENTS]
    pages = {(each.key, each.feature, each.kind): each.pages for each in shown}
    yield _many("incident_open", "1, or 0 if it pages nobody.", "key feature kind", pages)
    starts = {(each.key, each.id): each.start for each in shown}
    yield _many("incident_start_timestamp_seconds", "When an open one began.", "key id", starts)
    yield _one("incidents_hidden", "Open incidents without series.", len(every) - len(shown))


def _input(snapshot: Snapshot) -> Iterator[Metric]:
    totals = snapshot.totals
    yield _one("events_total", "Events scored, warm-up included.", totals.events)
    yield _one("anomalies_total", "Events that scored over their limit.", totals.anomalies)
    yield _scores(totals.scores)
    yield _one("skipped_total", "Records that are neither events nor faults.", totals.skipped)
    rejects = {(reason,): count for reason, count in totals.rejects.items()}
    yield _many("rejects_total", "Records set aside.", "reason", rejects)
    worst = heapq.nlargest(SHOWN_FEATURES, totals.missing, totals.missing.__getitem__)
    missing = {(feature,): totals.missing[feature] for feature in worst}
    yield _many("missing_values_total", "Values missing from events.", "feature", missing)
    absent = {(feature,): 1 for feature in snapshot.absent_features[:SHOWN_FEATURES]}
    yield _many("feature_absent", "1 for a feature that no recent event has.", "feature", absent)
    lag = {(str(number),): partition.lag for number, partition in snapshot.partitions.items()}
    yield _many("consumer_lag", "Records not yet read.", "partition", lag)
    yield _one("event_age_seconds", "The last event's age when it was scored.", snapshot.event_age)
    yield _one("last_event_timestamp_seconds", "When scoring last ran.", snapshot.last_event_at)
    yield _one("gaps_total", "Times that the stored position was gone.", totals.gaps)
    yield _one("lost_records_total", "Records that expired unread.", totals.lost_events)


def _joining(snapshot: Snapshot) -> Iterator[Metric]:
    totals = snapshot.totals
    yield _one("late_samples_total", "Samples that came too late, or twice.", totals.late)
    yield _one("unjoined_samples", "Samples that wait in open rows.", snapshot.unjoined)
    yield _one("gathered_samples_total", "Samples and events read for gathering.", totals.gathered)
    lag = {(topic, str(number)): lag for (topic, number), lag in snapshot.inputs.items()}
    yield _many("gather_lag", "Records not yet gathered.", "topic partition", lag)


def _scores(scores: Histogram) -> Metric:
    bounds = [*map(floatToGoString, SCORE_BOUNDS), "+Inf"]
    return HistogramMetricFamily(
        "streampca_score_ratio",
        "Scores as multiples of their limit.",
        buckets=list(zip(bounds, accumulate(scores.counts), strict=True)),
        sum_value=scores.total,
    )


def _worker(snapshot: Snapshot) -> Iterator[Metric]:
    s, totals = snapshot, snapshot.totals
    build = {(_VERSION, s.name, s.client): 1}
    yield _many("build_info", "What is running.", "version name client", build)
    yield _one("ready", "1 while events would be scored.", s.unready() is None)
    yield _one("partitions", "Partitions that the workers share.", s.partition_count or None)
    yield _one("checkpoints_total", "Checkpoints written.", totals.checkpoints)
    yield _one("recoveries_total", "Returns to the last checkpoint.", totals.recoveries)
    safe = s.checkpointed_at or s.started_at  # so that never saving at all looks stale too
    yield _one("last_checkpoint_timestamp_seconds", "When the stored state was current.", safe)
    yield _one("checkpoint_duration_seconds", "Time of a checkpoint.", s.checkpoint_seconds)
    yield _one("checkpoint_interval_seconds", "Time between checkpoints.", s.checkpoint_interval)
    yield _one("models_published_total", "Model records written.", totals.models_published)
    yield _one("last_publication_timestamp_seconds", "When models were published.", s.published_at)
    yield _one("alarm_rate_target_ratio", "The false-alarm rate asked for.", s.alarm_rate)


def _fleet(snapshot: Snapshot, states: Mapping[str, list[Key]], hidden: int) -> Iterator[Metric]:
    yield _one("keys", "Keys held.", len(snapshot.by_key))
    yield _one("keys_hidden", "Keys without series of their own.", hidden)
    counts = {(state,): len(keys) for state, keys in states.items()}
    yield _many("keys_in_state", "Keys in each state, hidden ones included.", "state", counts)
    held = {(str(number),): len(view.cells) for number, view in snapshot.partitions.items()}
    yield _many("partition_keys", "Keys held for a partition.", "partition", held)
    yield _one("partition_keys_limit", "The most that a partition may hold.", snapshot.key_limit)
    yield _one("evictions_total", "Keys dropped to make room.", snapshot.totals.evictions)


def _scoring(snapshot: Snapshot, keys: list[Key]) -> Iterator[Metric]:
    # By partition too: a sum would fall when a partition left, and rate() would see a reset.
    cells = {
        (key.name, str(number)): cell
        for key in keys
        for number, cell in snapshot.by_key[key.name].items()
    }
    events = {labels: cell.events for labels, cell in cells.items()}
    yield _many("key_events_total", "Events scored for a key.", "key partition", events)
    anomalies = {labels: cell.anomalies for labels, cell in cells.items()}
    yield _many("key_anomalies_total", "Anomalies of a key.", "key partition", anomalies)

    for name, help, read in _KEY_GAUGES:
        yield _many(name, help, "key", {(key.name,): read(key.status) for key in keys})
    seen = {(key.name,): key.last_seen for key in keys}
    yield _many("key_last_event_timestamp_seconds", "When a key was last scored.", "key", seen)
    frozen = {(key.name,): snapshot.is_frozen(key.name) for key in keys}
    yield _many("frozen", "1 while a key is scored but learns nothing.", "key", frozen)

    shares = {
        (key.name, str(number)): share
        for key in keys
        if (model := key.status.model)
        for number, share in enumerate(model.explained_variance_ratio[:SHOWN_COMPONENTS], start=1)
    }
    yield _many("explained_variance_ratio", "Share of the variance.", "key component", shares)


def _causes_of_drift(keys: list[Key]) -> Iterator[Metric]:
    # Without drift the leading features are noise, and would make new series at every scrape.
    raised = {key.name: key.status.drift for key in keys if key.status.drift.detected}
    kinds = {(name, kind): 1 for name, drift in raised.items() for kind in drift.kinds}
    yield _many("drift_kind", "1 for each kind of drift that is raised.", "key kind", kinds)
    ranks = {
        (name, feature): rank
        for name, drift in raised.items()
        for rank, feature in enumerate(drift.features[:SHOWN_DRIFTING_FEATURES], start=1)
    }
    yield _many("drift_feature_rank", "1 for the most drifted feature.", "key feature", ranks)


def _one(name: str, help: str, value: float | None) -> Metric:
    return _many(name, help, "", {(): value})


def _many[Labels: tuple[str, ...]](
    name: str, help: str, labels: str, series: Mapping[Labels, float | None]
) -> Metric:
    """A metric with a series for each tuple of label values. None is "not known yet"."""
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"streampca_{name}", help, labels=labels.split())
    for values, value in series.items():
        if value is not None:
            metric.add_metric(values, value)
    return metric
