"""Reading chosen partitions of several topics as one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streampca_connectors.kafka.cluster import Cluster
from streampca_connectors.kafka.consumer import Consumer
from streampca_connectors.kafka.types import POLL_RECORDS, Gap, Records


class Lane(NamedTuple):
    """One partition of one topic."""

    topic: str
    partition: int


class MergedReader:
    """A `Consumer` for each topic, outside any group. Use it from one thread.

    A pause drops what was prefetched for that lane, and a resume costs a fetch. So keep what a
    poll gives, and pause only a lane that is far ahead.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._readers: dict[str, Consumer] = {}
        self._paused: dict[Lane, int] = {}

    @property
    def positions(self) -> dict[Lane, int]:
        """The next offset of each lane, paused or not."""
        return self._paused | {
            Lane(topic, partition): position
            for topic, reader in self._readers.items()
            for partition, position in reader.positions.items()
        }

    def seek(self, positions: Mapping[Lane, int]) -> None:
        """Read these lanes from these offsets. Others carry on as they were."""
        by_topic: dict[str, dict[int, int]] = defaultdict(dict)
        for (topic, partition), position in positions.items():
            by_topic[topic][partition] = position
        for topic, starts in by_topic.items():
            if topic not in self._readers:
                self._readers[topic] = self._cluster.consumer(topic)
            self._readers[topic].seek(starts)
        for lane in positions:
            self._paused.pop(lane, None)

    def pause(self, lanes: Iterable[Lane]) -> None:
        for lane in set(lanes) - self._paused.keys():
            reader = self._readers[lane.topic]
            self._paused[lane] = reader.positions[lane.partition]
            reader.pause([lane.partition])

    def resume(self, lanes: Iterable[Lane]) -> None:
        self.seek({lane: self._paused[lane] for lane in lanes if lane in self._paused})

    def poll(self, timeout: float, limit: int = POLL_RECORDS) -> list[Records | Gap]:
        """Up to `limit` records, shared between the topics. It waits only while there are none."""
        readers = list(self._readers.values())
        arrived: list[Records | Gap] = []
        try:
            for patience in (0.0, timeout):
                for reader in readers:
                    wait = 0.0 if arrived else patience / len(readers)
                    arrived += reader.poll(wait, max(limit // len(readers), 1))
                if arrived:
                    break
        except BaseException:
            for item in reversed(arrived):  # the caller never sees these, so they are read again
                start = item.wanted if isinstance(item, Gap) else int(item.offsets[0])
                self._readers[item.topic].seek({item.partition: start})
            raise
        return arrived

    def close(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()
