"""Where in an input topic a worker reads."""

import time
import tomllib

import pytest

from streampca.errors import ConfigError
from streampca.worker.inputs.start import moment
from streampca.worker.inputs.topic import InputTopic, Location, Waiting
from streampca_connectors.kafka.memory import MemoryCluster
from tests.kafka.scene import Scene, numbered


@pytest.mark.parametrize(
    "written", ['"2026-01-01"', "2026-01-01", "2026-01-01T00:00:00", "2025-12-31T19:00:00-05:00"]
)
def test_a_start_may_be_text_or_one_of_tomls_own_times(written):
    assert moment(tomllib.loads(f"start = {written}")["start"], "kafka.start") == 1_767_225_600


def test_a_duration_counts_back_from_now():
    assert time.time() - 7 * 86400 <= moment("7d", "kafka.start") <= time.time() - 7 * 86400


@pytest.mark.parametrize("value", ["yesterday", "", "-7d", 7, True, ["7d"]])
def test_any_other_start_is_refused(value):
    with pytest.raises(ConfigError, match=r"kafka\.start must be"):
        moment(value, "kafka.start")


def test_a_partition_without_a_leader_keeps_its_position_until_it_has_one():
    with Scene(MemoryCluster(), "events") as scene:
        scene.fill(numbered(5), numbered(5))
        (topic := InputTopic(scene.cluster, "events")).refresh()
        scene.fill([], numbered(5))
        with scene.cluster.leaderless("events", 1):
            topic.refresh()
            assert (topic.leaderless, topic.marks[1]) == ({1}, (0, 5))
            assert topic.locate(1, 9, topic.id) == Location(9, topic.id)  # past the stale end
            assert topic.locate(1, None, None).position is None
            with scene.cluster.leaderless("events", 0), pytest.raises(Waiting, match="a leader"):
                topic.refresh()
        scene.expire(1, 7)
        topic.refresh()
        assert topic.locate(1, 3, topic.id) == Location(7, topic.id, gap=True, lost=4)
