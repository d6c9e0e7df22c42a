"""What the brokers say of the topics that a worker reads and writes."""

from streampca.worker import topics
from streampca.worker.config import Config, Role
from streampca.worker.inputs.topic import InputTopic, Waiting
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Lane


class Metadata:
    """Every method raises `Waiting` while a topic is missing or out of reach."""

    def __init__(self, cluster: Cluster, config: Config, features: tuple[str, ...]) -> None:
        self.inputs = [InputTopic(cluster, name) for name in config.kafka.topics]
        self.rows: InputTopic | None = None
        self.own: dict[Role, int] = {}  # how many partitions each of the worker's topics has
        self._cluster = cluster
        self._config = config
        self._features = features
        self._rows_partitions = 0
        self._prepared_for = 0

    @property
    def due(self) -> bool:
        return self.inputs[0].due

    @property
    def widest(self) -> int:
        """The most partitions that an input topic has."""
        return max(topic.partitions for topic in self.inputs)

    def refresh(self, *, prepare: bool = False) -> None:
        """The worker's own topics are seen to on request, or if the input has changed."""
        for topic in self.inputs:
            topic.refresh()
        if prepare or self.widest != self._prepared_for:
            arguments = self._config, self._features, self.widest, self._rows_partitions
            try:
                self.own = topics.prepare(self._cluster, *arguments)
            except Unavailable as error:
                raise Waiting(str(error)) from error
            self._prepared_for = self.widest
        if self.rows:
            self.rows.refresh()

    def add_rows(self, partitions: int) -> None:
        """Look after `<name>.rows` too."""
        self.rows = InputTopic(self._cluster, self._config.topic("rows"))
        self._rows_partitions = partitions
        self.refresh(prepare=True)

    def ends(self) -> dict[Lane, int]:
        """How far each input partition can be read now."""
        return {
            Lane(topic.name, number): end
            for topic in self.inputs
            for number, end in topic.ends().items()
        }
