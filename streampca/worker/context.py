"""What the parts of a worker share, and what outlasts any one assignment of partitions."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from rich.filesize import decimal

from streampca.errors import ConfigError, StateError
from streampca.monitor import memory_per_key
from streampca.pipeline import MonitorFactory
from streampca.state.checkpoint import InputPlan
from streampca.views.history import History
from streampca.worker.config import Config
from streampca.worker.inputs.decoding import RecordDecoder
from streampca.worker.inputs.metadata import Metadata
from streampca.worker.seed import load_seed
from streampca.worker.status.counters import Counters
from streampca_connectors.kafka import Cluster, Lane


@dataclass(frozen=True, slots=True)
class Context:
    config: Config
    cluster: Cluster
    decoder: RecordDecoder
    factory: MonitorFactory
    metadata: Metadata
    plan: InputPlan
    counters: Counters
    history: History
    pulse: Callable[[], None]  # called during long work, to show that it is not stuck
    committing: Callable[[], AbstractContextManager[None]]
    ends: dict[Lane, int] | None  # where the input ended at the start, if the run is to stop there

    @property
    def gathered(self) -> bool:
        return self.plan.gather

    @property
    def scored_topic(self) -> str | None:
        """The topic whose partitions hold the monitors. Gathering in the process needs none."""
        if not self.gathered:
            return self.config.kafka.topics[0]
        return None if self.config.state.file else self.config.topic("rows")

    @property
    def partition_count(self) -> int:
        """How many partitions hold monitors, whoever owns them."""
        return self.plan.partitions if self.gathered else self.metadata.inputs[0].partitions

    def record_key(self, key: str) -> str:
        """The Kafka key of a record about this key. A stream without keys goes by the name."""
        return key or self.config.name


def monitor_factory(config: Config, numeric: tuple[str, ...]) -> MonitorFactory:
    """Raises if the `[model]` table or the seed cannot be used."""
    arguments = config.events, numeric, config.model.arguments()
    factory = MonitorFactory(*arguments)
    try:
        return (
            MonitorFactory(*arguments, load_seed(path)) if (path := config.state.seed) else factory
        )
    except (ConfigError, StateError) as error:
        raise type(error)(f"state.seed: {error}") from None


def expected_memory(config: Config, features: tuple[str, ...]) -> str:
    """What the monitors will take, for the start-up log and `check`."""
    arguments = config.model.arguments() | {"directions": None}
    each = memory_per_key(len(features), **arguments)
    if not config.events.key_parts:
        return f"expect about {decimal(each)} of memory for each partition"
    limit = config.keys.limit
    return (
        f"expect about {decimal(each)} of memory for each key, "
        f"and {decimal(each * limit)} for a partition at keys.limit ({limit:,})"
    )
