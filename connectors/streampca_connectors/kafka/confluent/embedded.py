"""librdkafka's imitation broker, on loopback inside this process: enough for a demo.

It speaks the real protocol, but keeps only the last 5 MiB of a partition, makes each topic with
four partitions on first use, and has no compaction, topic configs or working transactions.
"""

from collections.abc import Mapping

import confluent_kafka as rd

from streampca_connectors.kafka.cluster import EARLIEST
from streampca_connectors.kafka.confluent.client import translated
from streampca_connectors.kafka.confluent.cluster import ConfluentCluster
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import TIMEOUT, Layout


class EmbeddedCluster(ConfluentCluster):
    client = f"{ConfluentCluster.client}, embedded broker"
    transactional = False

    def __init__(self) -> None:
        # The broker lives as long as the client that hosts it.
        self._host = rd.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._host.list_topics(timeout=TIMEOUT).brokers.values()
        address = f"{broker.host}:{broker.port}"
        super().__init__(KafkaSettings(brokers=address, topic="unused"))
        # It has no controller, which the admin client's requests would wait for.
        self._asker = rd.Consumer({"bootstrap.servers": address, "group.id": "-", "log_level": 0})

    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        self.describe(topic)

    def grow(self, topic: str, partitions: int) -> None:
        self.describe(topic)

    def reachable(self, timeout: float = 2.0) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self._asker.close()
        del self._host

    def _layout(self, topic: str, timeout: float) -> Layout:
        with translated(f"describe topic {topic}"):
            found = self._host.list_topics(topic, timeout=TIMEOUT).topics[topic]
        return Layout(None, dict.fromkeys(found.partitions, 1), shows_config=False)

    def _offsets(
        self, topic: str, stamp: int, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, int]:
        """It cannot look up a time, so any time gives the end."""
        ask = self._asker.get_watermark_offsets
        with translated(f"list the offsets of {topic}"):
            marks = {p: ask(rd.TopicPartition(topic, p), TIMEOUT) for p in partitions}
        return {p: low if stamp == EARLIEST else high for p, (low, high) in marks.items()}
