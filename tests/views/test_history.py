import itertools
import math
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampca import Monitor
from streampca.views import history as module
from streampca.views.history import HORIZON, History
from streampca.views.history.journal import Journal
from streampca.views.history.rows import RowNumbers
from streampca.views.sample import Sample
from tests.views.scenes import START, drift, incident


@dataclass
class Chosen:
    """Scores that a test picks, against a limit of 1. Each row's only value is its score."""

    score: np.ndarray
    features = ("x",)

    def __post_init__(self):
        self.score = np.asarray(self.score, float)
        self.limit, self.anomaly = np.ones(len(self)), self.score > 1
        self.values = self.score[:, None]

    def __len__(self):
        return len(self.score)


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(module, "time", fake := Clock())
    return fake


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 40_000), st.sampled_from([1, 3, 700]), st.integers(0, 30), st.integers(0, 99))
def test_thinning_keeps_every_count_and_each_stretchs_peak(rows, n_keys, cuts, seed):
    rng = np.random.default_rng(seed)
    score = rng.lognormal(-1, 0.7, rows)
    keys = rng.integers(n_keys, size=rows).astype(str)
    history = History(math.inf)
    for part in np.split(np.arange(rows), np.sort(rng.integers(rows, size=cuts))):
        history.record(Chosen(score[part]), keys[part].tolist())

    for key in np.unique(keys)[:5]:
        own = np.flatnonzero(keys == key)
        recording = history.read(key)
        stretches = np.split(own, recording.points["events"].cumsum()[:-1])
        assert recording.counts == (len(own), len(own), (score[own] > 1).sum())
        times, _, typical = recording.line(most=1024)
        assert times.tolist() == [s[score[s].argmax()] + 1 for s in stretches]
        np.testing.assert_allclose(typical, [np.exp(np.log(score[s]).mean()) for s in stretches])
        times, peaks, _ = recording.line(most=7)
        assert len(times) <= 7
        assert times[peaks.argmax()] == own[score[own].argmax()] + 1


def test_memory_does_not_grow_with_the_number_of_events():
    history, keys = History(math.inf), [f"k{i % 100}" for i in range(10_000)]
    batch = Chosen(np.random.default_rng(0).lognormal(-1, 0.5, 10_000))
    tracemalloc.start()
    sizes = []
    for _ in range(2):
        for _ in range(50):
            history.record(batch, keys)
        assert history.read("k0")
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < 1.02 * sizes[0]


def test_a_key_among_many_takes_a_few_kilobytes():
    batch = Chosen(np.full(10_000, 0.5))
    batch.features, batch.values = tuple(map(str, range(32))), np.ones((10_000, 32))
    keys = [str(i) for i in range(10_000)]
    tracemalloc.start()
    (history := History()).record(batch, keys)
    assert history.read("9999").counts.rows == 1
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size / len(keys) < 8000


def test_keys_past_the_cap_are_left_out_until_one_is_forgotten(monkeypatch):
    monkeypatch.setattr(module, "MAX_KEYS", 2)
    history = History()
    history.record(Chosen([5, 6, 7]), ["a", "b", "c"])
    assert (history.read("b").counts.anomalies, history.read("c")) == (1, None)
    history.forget("b")
    history.record(Chosen([0.5]), ["c"])
    assert history.read("b") is None
    assert [history.read(key).points["rank"].tolist() for key in "ac"] == [[5], [0.5]]
    assert history.counts() == (4, 4, 3)


@pytest.mark.parametrize("events_a_minute", [1, 2000])
def test_a_live_history_covers_the_last_hours_at_any_rate(clock, events_a_minute):
    history, batch = History(), Chosen(np.full(events_a_minute, 0.5))
    for _ in range(24 * 60):
        clock.now += 60
        history.record(batch, times=np.full(events_a_minute, clock.now))
    times = history.read("").points["time"]
    assert clock.now - times[-1] <= 60
    assert HORIZON <= times[-1] - times[0] <= 9 * HORIZON
    assert len(times) >= 400


def test_a_slow_stream_gets_its_own_points_after_a_large_backlog(clock):
    history = History()
    history.record(Chosen(np.full(1_000_000, 0.5)), times=np.zeros(1_000_000))
    for _ in range(20):
        clock.now += 300
        history.record(Chosen([0.5]), times=np.array([clock.now]))
    assert (history.read("").points["time"] > 0).sum() >= 19


def test_warm_up_is_counted_and_leaves_no_points():
    scores = Monitor().process(np.random.default_rng(0).normal(size=(1000, 3)))
    (history := History()).record(scores)
    scored = np.isfinite(scores.score).sum()
    assert history.read("").points["events"].sum() == scored < 1000
    assert history.counts() == (1000, scored, scores.anomaly.sum())


def test_the_scores_outlast_a_change_in_the_number_of_features():
    history, wider = History(), Chosen([0.7])
    wider.features, wider.values = ("x", "y"), np.ones((1, 2))
    for batch in (Chosen([0.5]), Chosen([0.6]), wider):
        history.record(batch, times=np.ones(1))
    assert len(history.read("").points) == 3
    assert history.read("").sample["values"].tolist() == [[1, 1]]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_furthest_record_of_an_incident_wins_in_any_order(order):
    stages = [incident("a", START, until=60), incident("a", START), incident("a", START, 900)]
    (history := History()).add(stages[place] for place in order)
    assert history.journal.incident(stages[0].id).sketch == stages[2].sketch
    assert [record.end for record in history.journal.incidents()] == [START + 900]


def test_a_full_journal_drops_its_oldest_closed_incidents():
    journal = Journal(limit=10)
    journal.add(oldest := incident("open", START))
    for hour in range(1, 31):
        journal.add(incident("a", START + 3600 * hour, 60))
    starts = sorted(record.start for record in journal.incidents())
    assert starts == [oldest.start, *(START + 3600 * hour for hour in range(22, 31))]


def test_drift_records_pair_up_into_periods_however_often_they_come():
    events = {100: "began", 200: "ended", 300: "began", 400: "rebaselined", 500: "began"}
    records = [drift("a", time, event, since=time - 10) for time, event in events.items()]
    (history := History()).add([*records[::-1], *records, drift("b", 50, "ended")])
    periods = [drift.span for drift in history.journal.drift_periods()]
    assert periods == [(90, 200), (290, 400), (490, None)]


def test_a_keys_counts_become_the_files_row_numbers():
    rng = np.random.default_rng(0)
    keys, rows = rng.choice(["a", "b"], 1000), np.sort(rng.choice(5000, 1000, replace=False))
    numbers = RowNumbers()
    for part in np.array_split(np.arange(1000), 7):
        numbers.add(keys[part].tolist(), rows[part])
    wanted = [(key, count) for key in "ab" for count in (0, 71, 72, 400)]
    found = numbers.find([*wanted, ("a", 10_000), ("c", 0)])
    assert found == {(key, count): rows[keys == key][count] for key, count in wanted}


def test_a_sample_is_bounded_and_drawn_from_the_whole_stream():
    sample = Sample()
    for chunk in np.array_split(np.arange(200_000.0)[:, None], 37):
        sample.add(chunk)
    assert len(np.unique(sample.rows)) == Sample.SIZE
    quarters = np.histogram(sample.rows, 4, (0, 200_000))[0]
    np.testing.assert_allclose(quarters, Sample.SIZE / 4, rtol=0.15)
