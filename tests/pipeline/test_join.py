"""Samples into rows: what a join promises, on samples as their producers write them."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streampca.errors import ConfigError, StateError
from streampca.pipeline import Join, joined
from streampca.pipeline.join import join as join_module
from streampca.pipeline.join import steps
from streampca_connectors.formats import EventSettings, JoinSettings, decoder_for
from tests.support import metrics
from tests.support.metrics import START

nan = np.nan
CENTURY = 3_155_760_000


def line(series, seconds, host="a", **fields):
    values = ",".join(f"{name}={value}" for name, value in fields.items())
    return f"{series},host={host} {values} {round((START + seconds) * 1000)}000000".encode()


class Stream:
    """A decoder and a join, with the rows so far."""

    def __init__(self, *features, join=None, format="influx", **settings):
        self.events = EventSettings(
            features=features,
            key="host",
            format=format,
            join=JoinSettings(**join or {}),
            **settings,
        )
        self.decoder = decoder_for(self.events)
        self.join, self.batches = Join(self.events, self.decoder.features), []

    def send(self, records):
        samples = self.decoder.decode(records)
        assert not samples.rejects
        self.batches.append(self.join.add(samples))
        return self

    def restart(self):
        saved, self.decoder = self.join.to_bytes(), decoder_for(self.events)
        self.join = Join(self.events, self.decoder.features)
        self.join.load(saved)

    def end(self):
        self.batches.append(self.join.flush())
        return self

    @property
    def values(self):
        return np.vstack([batch.values for batch in self.batches])

    @property
    def rows(self):
        return [(k, t - START) for b in self.batches for k, t in zip(b.keys, b.times, strict=True)]


@pytest.mark.parametrize("format", metrics.METRICS)
def test_every_format_gives_back_the_table(format):
    X, readings = metrics.fleet(40, hosts=3)
    events, write = metrics.METRICS[format]
    decoder = decoder_for(events)
    batches = list(joined([decoder.decode(write(readings))], events, decoder.features))
    keys = np.concatenate([batch.keys for batch in batches])
    for host in range(3):
        its = keys == f"web-{host}"
        assert_array_equal(np.vstack([b.values for b in batches])[its], X[:, host])
        assert_array_equal(np.concatenate([b.times for b in batches])[its], START + 10 * np.r_[:40])


def test_measurements_that_share_a_field_are_two_features():
    stream = Stream("mem.used_percent", "disk.used_percent")
    stream.send([line("mem", 0, used_percent=30), line("disk", 0, used_percent=80)]).end()
    assert stream.values.tolist() == [[30, 80]]


def test_series_of_one_host_are_a_feature_each_or_a_sum():
    records = [line("disk,path=/", 0, used=1), line("disk,path=/var", 1, used=20)]
    apart = Stream("disk.used{path=/}", "disk.used{path=/var}").send(records).end()
    assert apart.values.tolist() == [[1, 20]]
    for order in (records, records[::-1]):
        assert Stream("disk.used").send(order).end().values.tolist() == [[21]]


@pytest.mark.parametrize("restart", [30, 25], ids=["between steps", "within a step"])
def test_a_series_that_replaces_another_does_not_double_the_sum(restart):
    old = [line("jvm,pid=1", t, heap=5) for t in (0, 10, 20)]
    new = [line("jvm,pid=2", t, heap=5) for t in range(restart, 70, 10)]
    assert Stream("jvm.heap").send(old + new).end().values.ravel().tolist() == [5] * 7


def test_a_value_holds_until_it_is_stale():
    fast = {t: line("cpu", t, x=t) for t in range(0, 600, 10)}
    slow = {t + 1: line("disk", t, x=t) for t in (0, 60, 120)}
    records = [record for _, record in sorted((fast | slow).items())]
    values = Stream("cpu.x", "disk.x").send(records).end().values
    assert_array_equal(values[:, 1], [0] * 6 + [60] * 6 + [120] * 31 + [nan] * 17)


def test_the_samples_of_a_step_make_one_row_in_any_order():
    rng = np.random.default_rng(0)
    sent = [(10 * step + 3 * m, m, host) for step in range(50) for m in range(4) for host in "ab"]
    sent.sort(key=lambda sample: sample[0] + rng.uniform(0, 30))
    stream = Stream("m0.x", "m1.x", "m2.x", "m3.x")
    stream.send([line(f"m{m}", t, host, x=t) for t, m, host in sent]).end()
    assert sorted(stream.rows) == [(host, t) for host in "ab" for t in range(0, 500, 10)]
    assert_array_equal(stream.values, np.add.outer([t for _, t in stream.rows], [0, 3, 6, 9]))


def test_the_latest_sample_of_a_step_counts_and_not_the_last_to_arrive():
    stream = Stream("m.x").send([line("m", 8, x=2), line("m", 1, x=1)]).end()
    assert stream.values.tolist() == [[2]]


def test_late_and_repeated_samples_are_counted_and_have_no_effect():
    records = [line("m", t, x=t) for t in range(0, 2000, 10)]
    clean = Stream("m.x").send(records).end()
    stream = Stream("m.x").send([*records[:9], line("m", 25, x=-1), records[8], *records[9:]])
    stream.end().send(records).end()
    assert (stream.join.late, stream.join.repeated) == (1 + len(records), 1)
    assert stream.rows == clean.rows
    assert_array_equal(stream.values, clean.values)


def test_the_last_row_of_a_host_comes_out_when_the_topic_goes_quiet(monkeypatch):
    stream = Stream("m.x").send([line("m", 0, x=1)])
    assert (len(stream.join.flush_overdue()), stream.join.waiting) == (0, 1)
    monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 41))
    assert (stream.join.flush_overdue().values.tolist(), stream.join.waiting) == ([[1]], 0)


def test_the_last_row_of_a_host_comes_out_while_a_backlog_goes_on():
    stream = Stream("m.x").send([line("m", 0, "gone", x=1)])
    assert ("gone", 0) in stream.send([line("m", t, x=1) for t in range(0, 1500, 10)]).rows


@pytest.mark.parametrize("wild", [[CENTURY], [240], [-86_400], range(86_400, 86_700, 10)])
def test_wild_times_cost_no_other_sample(wild):
    def records(times):
        return [line(name, t, x=t) for t in times for name in "mn"]

    stream = Stream("m.x", "n.x").send(records(range(0, 100, 10))[:-1] + records(wild))
    stream.send(records([90] if len(wild) == 1 else [])[1:])
    stream.send(records(range(100, 600, 10))).end()
    assert stream.join.late == 0
    whole = dict(zip(stream.rows, stream.values.tolist(), strict=True))
    assert all(whole["a", t] == [t, t] for t in range(0, 600, 10) if t != 90 or len(wild) == 1)


def test_a_host_with_a_wrong_clock_is_joined_like_any_other():
    skews = {"a": 0, "b": 0, "c": 0, "slow": -3600, "fast": 3600}
    records = [
        line(name, t + skew, host, x=1)
        for t in range(0, 1000, 10)
        for name in "mn"
        for host, skew in skews.items()
    ]
    stream = Stream("m.x", "n.x").send(records).end()
    assert (len(stream.rows), stream.join.late, stream.values.sum()) == (500, 0, 1000)


def test_a_counter_is_a_rate_across_a_reset():
    records = [line("net", 60 * i, bytes=x) for i, x in enumerate([100, 160, 10, 70])]
    stream = Stream("net.bytes", rates=("net.bytes",), join={"every": "1m"}).send(records).end()
    assert_array_equal(stream.values.ravel(), [nan, 1, nan, 1])


def test_rates_are_taken_before_series_are_added_up():
    counts = {"eth0": [0, 1000, 2000, 3000], "eth1": [500, 510, 0, 10]}
    records = [line(f"net,if={n}", 10 * i, bytes=counts[n][i]) for i in range(4) for n in counts]
    stream = Stream("net.bytes", rates=("net.bytes",)).send(records).end()
    assert_array_equal(stream.values.ravel(), [nan, 101, nan, 101])


def test_histograms_give_the_pooled_mean_of_each_step():
    def record(step, *pairs):
        points = [
            {
                "attributes": metrics.attributes({"route": f"{route}"}),
                "time_unix_nano": (START + 10 * step) * 10**9,
                "count": count,
                "sum": total,
            }
            for route, (count, total) in enumerate(pairs)
        ]
        histogram = {"aggregation_temporality": 2, "data_points": points}
        return metrics.otlp_message([{"name": "rt", "histogram": histogram}]).SerializeToString()

    totals = [((1, 1), (1, 1)), ((10, 19), (2, 13)), ((10, 19), (2, 13))]
    stream = Stream("rt.mean", "rt.count", format="otlp")
    stream.send([record(step, *pairs) for step, pairs in enumerate(totals)]).end()
    assert_allclose(stream.values, [[nan, nan], [3, 1], [nan, 0]])


@pytest.mark.parametrize("value", ["NaN", "+Inf"])
def test_a_sample_that_is_no_number_is_missing_and_ends_the_one_before(value):
    given = [(0, "x", 1), (0, "y", 1), (10, "x", 2), (10, "y", value), (20, "x", 3)]
    readings = [metrics.Reading(START + t, "a", "m", {}, {name: x}) for t, name, x in given]
    stream = Stream("m.x", "m.y", format="prometheus").send(metrics.adapter(readings)).end()
    assert_array_equal(stream.values, [[1, 1], [2, nan], [3, nan]])


def test_kept_text_follows_its_row():
    stream = Stream("m.x", keep=("build",))
    stream.send([line("m,build=7", 0, x=1), line("m", 10, x=1)]).restart()
    assert stream.end().batches[-1].texts == {"build": ["7", None]}


@pytest.mark.parametrize("seed", range(4))
def test_batch_sizes_and_restarts_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(join_module, "_FIRST_COMPACTION", 16)
    rng, records = np.random.default_rng(seed), []
    for t in np.cumsum(rng.exponential(0.7, 3000) + 400 * (rng.random(3000) < 0.002)):
        off = rng.choice([0, -20, -70, 5000, -5000], p=[0.9, 0.06, 0.03, 0.005, 0.005])
        series = f"{rng.choice(['m', 'n', 'o'], p=[0.6, 0.37, 0.03])},i={rng.zipf(2.5) % 9}"
        records.append(line(series, t + off, f"h{rng.zipf(1.7) % 7}", x=t + rng.normal()))
    whole, pieces = (Stream("m.x", "n.x", "o.x", rates=("n.x",)) for _ in range(2))
    whole.send(records).end()
    late = 0
    for part in np.split(np.arange(3000), np.sort(rng.choice(3000, 150))):
        late += pieces.send([records[i] for i in part]).join.late
        pieces.restart()
    assert pieces.end().rows == whole.rows
    assert late == whole.join.late > 0
    assert_array_equal(pieces.values, whole.values)
    assert np.isfinite(whole.values).any(axis=0).all()


def test_state_stays_bounded_when_keys_and_series_never_recur(monkeypatch):
    monkeypatch.setattr(steps, "MAX_KEYS", 50)
    stream, sizes = Stream("m.x"), []
    for start in range(0, 8000, 2000):
        times = range(start, start + 2000)
        stream.send([line(f"m,id={t}", t, host, x=1) for t in times for host in ("a", f"k{t}")])
        sizes.append(len(stream.join.to_bytes()))
    assert sizes[-1] < 1.3 * sizes[0]
    assert len(stream.end().rows) == 8000 + 800


def test_state_follows_a_changed_config():
    old = Stream("m.x", "m.y").send([line("m", t, x=1, y=t) for t in range(0, 120, 10)])
    new = Stream("m.z", "m.y", join={"every": "1m"})
    new.join.load(old.join.to_bytes())
    new.restart()
    new.send([line("m", 50, y=-1), line("m", 200, z=7)]).end()
    assert [t for _, t in old.rows + new.rows] == [*range(0, 120, 10), 200]
    assert_array_equal(new.values[-2:], [[nan, 110], [7, 110]])


def test_bad_settings_and_damaged_state_are_named():
    with pytest.raises(ConfigError, match=r"events\.join\.lateness"):
        Stream("m.x", join={"lateness": "soon"})
    with pytest.raises(StateError, match="truncated"):
        Stream("m.x").join.load(Stream("m.x").join.to_bytes()[:-1])
