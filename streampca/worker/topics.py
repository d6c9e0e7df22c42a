"""The topics that a worker needs: what each must be like, and making it so."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streampca.errors import ConfigError
from streampca.summaries.memory import most_components
from streampca.worker.checkpoints.layout import CHUNK_BYTES
from streampca.worker.config import Config, Role
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Refused, Topic
from streampca_connectors.kafka.types import MAX_RECORD_BYTES

log = logging.getLogger(__name__)

NUMBER_BYTES = 25  # the longest float64 in JSON, with its comma
OVERHEAD_BYTES = 8192  # a record's key, its other fields and Kafka's framing
KAFKA_DEFAULT_BYTES = 1 << 20

# Kafka never compacts the segment being written, and its default one is 1 GiB or a week long. A
# restore reads all of it. Hosted services may fix these themselves, most often the last.
SMALL_SEGMENTS = {"segment.bytes": str(2 * MAX_RECORD_BYTES), "segment.ms": str(3600 * 1000)}


class TopicSpec(NamedTuple):
    role: Role
    name: str
    partitions: int
    record_bytes: int = 0  # the largest record, where that may be more than brokers take

    def settings(self) -> dict[str, str]:
        """What the topic must have."""
        settings = {"cleanup.policy": "compact"} if self.role in ("state", "models") else {}
        if self.record_bytes:
            settings["max.message.bytes"] = str(max(self.record_bytes, KAFKA_DEFAULT_BYTES))
        return settings

    def tuning(self) -> dict[str, str]:
        """What it should have, where the brokers allow it."""
        return dict(SMALL_SEGMENTS) if "cleanup.policy" in self.settings() else {}


def specs(
    config: Config, features: Sequence[str], partitions: int, rows: int = 0
) -> list[TopicSpec]:
    """The worker's own topics, for this many partitions of input and of gathered rows."""

    def spec(role: Role, partitions: int = 1, record_bytes: int = 0) -> TopicSpec:
        return TopicSpec(role, config.topic(role), partitions, record_bytes)

    needed = [
        spec("scores", partitions),
        spec("models", record_bytes=model_bytes(config, features)),
        spec("incidents"),
        spec("drift"),
        spec("rejects"),
        spec("control"),
        spec("answers"),
    ]
    if config.state.file is None:
        needed.append(spec("state", partitions, CHUNK_BYTES + OVERHEAD_BYTES))
    if rows:
        needed.append(spec("rows", rows, CHUNK_BYTES + OVERHEAD_BYTES))
    return needed


def model_bytes(config: Config, features: Sequence[str]) -> int:
    """The most that one published model can take."""
    wanted = config.model.arguments()["n_components"]
    components = most_components(len(features), config.model.solver, wanted)
    numbers = (components + 2) * (len(features) + 2)
    size = numbers * NUMBER_BYTES + len(msgspec.json.encode(features)) + OVERHEAD_BYTES
    if size > MAX_RECORD_BYTES:
        raise ConfigError(
            f"a model of {len(features)} features and up to {components} components may not fit in "
            f"a record of {MAX_RECORD_BYTES >> 20} MiB: set model.n_components to a smaller count"
        )
    return size


def fault(config: Config, spec: TopicSpec, topic: Topic | None) -> str | None:
    """What is wrong with a topic that the worker cannot mend itself, and how to mend it."""
    if topic is None:
        if config.kafka.create_topics:
            return None
        settings = "".join(f", {name}={value}" for name, value in spec.settings().items())
        if tuning := ", ".join(f"{name}={value}" for name, value in spec.tuning().items()):
            settings += f", and where the brokers allow it {tuning}"
        return (
            f"topic {spec.name} does not exist and kafka.create_topics is off: create it with "
            f"partitions={spec.partitions}{settings}"
        )
    if spec.role == "state" and topic.compacted is False:
        return f"topic {spec.name} would lose state as it ages: set its cleanup.policy to compact"
    if _is_short(spec, topic) and not config.kafka.create_topics:
        return (
            f"topic {spec.name} has {topic.partitions} partitions and must have "
            f"{spec.partitions}: add the rest to {spec.name}"
        )
    if topic.max_record_bytes is not None and topic.max_record_bytes < spec.record_bytes:
        other_way = ", or set model.n_components to a smaller count" * (spec.role == "models")
        return (
            f"topic {spec.name} takes records of {topic.max_record_bytes} bytes: raise its "
            f"max.message.bytes to {spec.record_bytes}{other_way}"
        )
    return None


def prepare(
    cluster: Cluster, config: Config, features: Sequence[str], partitions: int, rows: int = 0
) -> dict[Role, int]:
    """Create what is missing and refuse what is unfit. Returns each topic's partition count."""
    counts = {}
    for spec in specs(config, features, partitions, rows):
        topic = cluster.describe(spec.name)
        if problem := fault(config, spec, topic):
            raise ConfigError(problem)
        if topic is None:
            log.info("creating topic %s", spec.name)
            _create(cluster, spec)
            topic = cluster.describe(spec.name)
        elif _is_short(spec, topic):
            log.info("growing topic %s to %d partitions", spec.name, spec.partitions)
            cluster.grow(spec.name, spec.partitions)
            topic = cluster.describe(spec.name)
        if topic is None or _is_short(spec, topic):
            raise Unavailable(f"topic {spec.name} is not ready yet")
        counts[spec.role] = topic.partitions
    return counts


def _create(cluster: Cluster, spec: TopicSpec) -> None:
    """With as much of the tuning as the brokers take."""
    tuning = spec.tuning()
    while True:
        try:
            return cluster.create(spec.name, spec.partitions, spec.settings() | tuning)
        except Refused as error:
            if not tuning:
                raise
            log.info("trying again without %s: %s", tuning.popitem()[0], error)


def _is_short(spec: TopicSpec, topic: Topic) -> bool:
    """Only state and rows need all their partitions. Other topics work with any count."""
    return spec.role in ("state", "rows") and topic.partitions < spec.partitions
