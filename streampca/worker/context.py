"""What the parts of a worker share, and what outlasts any one assignment of partitions."""

from collections.abc import Callable
from dataclasses import dataclass

from streampca.views.history import History
from streampca.worker.blueprint import Blueprint
from streampca.worker.config import Config
from streampca.worker.inputs.survey import Survey
from streampca.worker.status.tally import Tally
from streampca_connectors.formats import Decoder
from streampca_connectors.kafka import Cluster


@dataclass(frozen=True, slots=True)
class Context:
    config: Config
    cluster: Cluster
    decoder: Decoder
    blueprint: Blueprint
    survey: Survey
    tally: Tally
    history: History
    pulse: Callable[[], None]  # called during long work, to show that it is not stuck

    def record_key(self, key: str) -> str:
        """The key of a model or drift record. A stream without keys goes by the worker's name."""
        return self.config.name if self.config.events.key is None else key
