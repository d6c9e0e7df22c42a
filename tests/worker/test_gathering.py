"""Keys whose events are spread over partitions or topics, in memory."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from streampca import ConfigError, Monitor
from streampca.worker.checkpoints.reading import stored_plan
from streampca.worker.checkpoints.stores import TopicStore
from streampca.worker.gathering import gatherer, sources
from streampca.worker.gathering.rule import KeySample, judge
from streampca_connectors.kafka import CommitFailed, KafkaSettings, connect
from tests.support import metrics
from tests.support.rig import EPOCH, Rig, correlated, fail_once, model_error, wait_for
from tests.support.telemetry import Trial

ROWS = correlated(3000)
HOSTS = ["a", "b", "c"]
KEYS = HOSTS * 1000
KEYED = {"key": "host"}


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(gatherer, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(sources, "COMMIT_SECONDS", 0.05)


@pytest.fixture(params=["topic", "file"])
def store(request, tmp_path):
    return {"file": str(tmp_path / "state")} if request.param == "file" else {}


def assert_one_stream_for_each_key(rig, count=3000):
    """Each event was scored, as if its key's events had come in order in one partition."""
    written = {(score["key"], score["time"]): score["score"] for score in rig.read("scores")}
    assert len(written) == count
    for turn, key in enumerate(HOSTS):
        times = EPOCH + np.arange(turn, count, 3)
        expected = Monitor(**rig.config().model.arguments()).process(ROWS[turn:count:3], t=times)
        found = np.array([written[key, time] for time in times], float)
        np.testing.assert_allclose(found, expected.score, rtol=1e-8)
        assert model_error(rig.models()[key], ROWS[turn:count:3]) < 1e-9


def spread(rig, records, partitions, burst=7):
    """As a producer without record keys writes: a few records to one partition, then the next."""
    chosen = np.random.default_rng(0).integers(partitions, size=len(records)).repeat(burst)
    for partition in range(partitions):
        rows = np.flatnonzero(chosen[: len(records)] == partition)
        rig.write([records[row] for row in rows], partition=partition)


def joined_rows(rig):
    """The mean of each host's rows, and how many there were."""
    return {key: (model["n_samples"], model["mean"]) for key, model in rig.models().items()}


def assert_joined(rig, X):
    for host, (count, mean) in joined_rows(rig).items():
        assert count == len(X)
        np.testing.assert_allclose(mean, X[:, int(host.removeprefix("web-"))].mean(axis=0))
    assert len(rig.models()) == X.shape[1]


def metric_events(format):
    return {"features": list(metrics.FEATURES), "key": "host", "format": format, "time": None}


@pytest.mark.parametrize(
    ("samples", "gather", "certain"),
    [
        ([(0, "a", None), (1, "a", None)], True, True),
        ([(0, "a", b"a"), (1, "b", b"b")], False, True),
        ([(0, "a", b"17"), (1, "b", b"18")] * 100, False, True),
        ([(0, "a", b"17"), (1, "b", b"18")], True, False),
        ([(0, "a", None), (1, "b", None)] * 100, True, False),
        ([(0, "a", b"cpu"), (0, "a", b"mem")] * 100, True, False),
    ],
    ids=["spread", "keyed", "keyed by an id", "too few", "sticky", "keyed by metric"],
)
def test_only_evidence_turns_gathering_off(samples, gather, certain):
    verdict = judge([KeySample(*each) for each in samples], partitions=4)
    assert (verdict.gather, verdict.certain) == (gather, certain)


def test_a_spread_key_is_scored_as_one_stream_across_restarts(memory, store, caplog):
    caplog.set_level(logging.INFO)
    memory.create(4, events=KEYED, state=store)
    for part in np.split(np.arange(3000), [5, 1200]):
        memory.send(ROWS[part], [KEYS[row] for row in part], range(4))
        memory.run()
    assert "gathering each key's events, because" in caplog.text
    assert_one_stream_for_each_key(memory)
    assert len(memory.read("scores")) == 3000
    assert (memory.cluster.describe(f"{memory.name}.rows") is None) == bool(store)
    last = max(memory.read("scores"), key=lambda score: score["time"])
    assert (last["topic"], last["partition"]) == (memory.topic, 3)
    assert last["offset"] == memory.cluster.watermarks(memory.topic)[3].high - 1


def test_a_backlog_larger_than_the_buffers_is_merged_in_order(memory, monkeypatch):
    monkeypatch.setattr(gatherer, "BUFFER_VALUES", 1)
    monkeypatch.setattr(gatherer, "POLL_RECORDS", 900)
    X, readings = metrics.fleet(steps=400, hosts=10)
    memory.create(4, events=metric_events("influx"))
    records = metrics.influx(readings)
    memory.write(records[::2], partition=0)  # one partition is far denser than the others
    for partition in (1, 2, 3):
        memory.write(records[2 * partition - 1 :: 6], partition=partition)
    assert memory.run().snapshot.totals.late == 0
    assert_joined(memory, X)


@pytest.mark.parametrize("skew", [-3 * 3600, -100, 100, 3 * 3600])
def test_one_host_with_a_wrong_clock_makes_no_sample_late(memory, monkeypatch, skew):
    monkeypatch.setattr(gatherer, "POLL_RECORDS", 900)
    X, readings = metrics.fleet(steps=150, hosts=20)
    readings = [r._replace(time=r.time + skew) if r.host == "web-3" else r for r in readings]
    memory.create(4, events=metric_events("influx"))
    spread(memory, metrics.influx(readings), partitions=4, burst=4)
    assert memory.run().snapshot.totals.late == 0
    assert_joined(memory, X)


def test_several_topics_are_joined_into_one_row(memory, store):
    X, readings = metrics.fleet(steps=60)
    other = f"{memory.name}.other"
    memory.cluster.create(other, 2)
    memory.create(
        events=metric_events("influx"), state=store, kafka={"topic": [memory.topic, other]}
    )
    memory.write(metrics.influx([r for r in readings if r.name == "cpu"]))
    memory.write(
        metrics.influx([r for r in readings if r.name != "cpu"]), partition=1, role="other"
    )
    memory.write([b"not line protocol"], role="other")
    memory.run()
    assert_joined(memory, X)
    assert [(r["topic"], r["partition"], r["offset"]) for r in memory.read("rejects")] == [
        (other, 0, 0)
    ]


@pytest.mark.parametrize("partitions", [1, 3], ids=["in place", "gathered"])
def test_open_rows_survive_a_restart_and_the_last_is_scored_when_all_is_quiet(memory, partitions):
    X, readings = metrics.fleet(steps=20)
    records, cut = metrics.influx(readings), 8 * 10 + 3  # in the middle of a host's step
    memory.create(partitions, events=metric_events("influx") | {"gather": partitions > 1})
    spread(memory, records[:cut], partitions)
    with memory.running() as worker:
        wait_for(lambda: worker.snapshot.totals.events and not worker.snapshot.lag)
    assert worker.snapshot.totals.events < 22
    spread(memory, records[cut:], partitions)
    memory.run()
    assert_joined(memory, X)

    quick = {"join": {"every": "100ms", "lateness": "100ms"}}
    late = metrics.influx([r._replace(time=r.time + 200) for r in readings[:4]])
    with memory.running(events=quick) as worker:
        spread(memory, late, partitions)
        wait_for(lambda: worker.snapshot.totals.events == 1)


def test_live_events_reach_a_worker_that_began_on_an_empty_topic(memory):
    memory.create(4, events=KEYED)
    with memory.running() as worker:
        assert worker.snapshot.phase == "deciding"
        for part in np.split(np.arange(3000), 10):
            memory.send(ROWS[part], [KEYS[row] for row in part], range(4))
        wait_for(lambda: worker.snapshot.totals.events == 3000)
        assert worker.snapshot.gathered
        assert len(worker.snapshot.inputs) == worker.snapshot.partition_count == 4
    assert_one_stream_for_each_key(memory)


def test_three_workers_share_the_rows_and_each_stops_only_when_all_are_scored(memory):
    memory.create(4, events=KEYED).send(ROWS, KEYS, range(4))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: memory.run(), range(3)))
    assert_one_stream_for_each_key(memory)
    assert len(memory.read("scores")) == 3000


@pytest.mark.parametrize("went_through", [False, True])
def test_a_failed_commit_of_rows_loses_and_repeats_none(memory, monkeypatch, went_through):
    def fail(commit, *arguments):
        if went_through:
            commit(*arguments)
        raise CommitFailed("no answer in time")

    memory.create(4, events=KEYED).send(ROWS[:300], KEYS[:300], range(4))
    memory.run()
    memory.send(ROWS[300:], KEYS[300:], range(4))
    fail_once(monkeypatch, TopicStore, "commit", fail)
    assert memory.run().snapshot.totals.recoveries == 1
    assert_one_stream_for_each_key(memory)


def test_a_partition_without_a_leader_holds_up_the_others_only_for_a_while(memory, monkeypatch):
    monkeypatch.setattr(gatherer, "STALL_TICKS", 4)
    memory.create(2, events={**KEYED, "gather": True})
    with memory.running() as worker:
        memory.send(ROWS[:100], "a", [0])
        with memory.cluster.leaderless(memory.topic, 0):
            memory.send(ROWS[100:200], "b", [1])
            wait_for(lambda: "b" in worker.snapshot.by_key)
        wait_for(lambda: worker.snapshot.totals.events == 200)


def test_rows_that_were_gathered_before_a_change_of_features_are_matched_by_name(
    memory, monkeypatch
):
    def crash(*_):
        raise KeyboardInterrupt

    memory.create(2, events=KEYED).send(ROWS[:300], "a", range(2))
    fail_once(monkeypatch, sources.RowsSource, "_rows", crash)
    with pytest.raises(KeyboardInterrupt):
        memory.run()
    memory.write([b"junk"], role="rows")
    assert memory.run(events={"features": ["x3", "x0"]}).snapshot.totals.gathered == 0
    assert model_error(memory.models()["a"], ROWS[:300, [3, 0]]) < 1e-9


def test_input_that_is_keyed_by_the_key_is_scored_in_place(memory):
    memory.create(3, events=KEYED)
    for partition, key in enumerate(HOSTS):
        event = b'{"x0": 1, "ts": 1700000000, "host": "%s"}' % key.encode()
        memory.write([event], [key.encode()], partition)
    assert not memory.run().snapshot.gathered
    assert memory.cluster.describe(f"{memory.name}.rows") is None


def test_stored_state_never_switches_but_the_log_says_when_it_should(memory, caplog):
    memory.create(2, events=KEYED).send(ROWS[:100], "a", range(2))
    memory.run(events={"gather": False})
    caplog.clear()
    assert not memory.run().snapshot.gathered
    assert "should gather and does not: 1 of 1 sampled keys" in caplog.text
    assert not stored_plan(memory.config(), memory.cluster).gather
    with pytest.raises(ConfigError, match=r"without gathering.*events\.gather"):
        memory.run(events={"gather": True})


def test_workers_that_decide_differently_follow_the_first(memory, monkeypatch):
    def overtaken(append, store, record):
        memory.run(events={"gather": False})
        append(store, record)

    memory.create(2, events=KEYED).send(ROWS[:100], "a", range(2))
    fail_once(monkeypatch, TopicStore, "append", overtaken)
    snapshot = memory.run().snapshot
    assert (snapshot.gathered, snapshot.totals.events) == (False, 0)


@pytest.mark.parametrize("gather", [False, True])
def test_late_repeated_and_waiting_samples_are_counted(memory, gather):
    lines = [b"m,host=a x=1 %d000000000" % (EPOCH + t) for t in (0, *range(0, 100, 10))]
    events = {"features": ["m.x"], "format": "influx", "time": None, "gather": gather}
    memory.create(events=events | KEYED).write(lines)
    with memory.running() as worker:
        wait_for(lambda: worker.snapshot.totals.late == 1)
        memory.write(lines[:1])
        wait_for(lambda: worker.snapshot.totals.late == 2 and worker.snapshot.totals.events)
        assert worker.snapshot.unjoined == 10 - worker.snapshot.totals.events > 0


@pytest.mark.parametrize(
    ("format", "how"),
    [("influx", {"workers": 3, "kills": 1, "live": True}), ("prometheus", {}), ("otlp", {})],
)
def test_a_fleet_on_real_kafka_needs_only_init_and_run(broker, tmp_path, format, how):
    """`python -m tests.support.telemetry` runs this at full size."""
    settings = KafkaSettings(brokers=broker.address, topic="-")
    with connect(settings) as cluster, closing(Rig(cluster, broker.address)) as rig:
        found = Trial(rig, tmp_path, format, hosts=6, partitions=4, steps=720).run(**how)
    assert (found["rows"], found["faults caught"]) == (6 * 720, 1)


def test_until_end_scores_rows_whose_commit_the_brokers_have_yet_to_mark(memory, monkeypatch):
    def before_the_markers(topic, stamp, committed, *rest, offsets=memory.cluster._offsets):
        found = offsets(topic, stamp, committed, *rest)
        return dict.fromkeys(found, 0) if committed and topic.endswith(".rows") else found

    monkeypatch.setattr(memory.cluster, "_offsets", before_the_markers)
    monkeypatch.setattr(sources.RowsSource, "poll_limit", 1)  # so that no one poll brings them all
    memory.create(8, events=KEYED | {"gather": True}).send(ROWS[:30], KEYS[:30])
    assert memory.run().snapshot.totals.events == 30
