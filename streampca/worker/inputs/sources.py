"""Where a worker's rows come from. This file has the plain case: the input's own partitions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from streampca.pipeline import Join
from streampca.worker.checkpoints.layout import Record
from streampca.worker.checkpoints.schedule import Timer
from streampca.worker.context import Context
from streampca.worker.control.obey import Commands
from streampca.worker.inputs.topic import InputTopic, Waiting
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca_connectors.batch import Batch
from streampca_connectors.formats import Samples
from streampca_connectors.kafka import Consumer, Gap, Records
from streampca_connectors.kafka.types import POLL_RECORDS

KEYED_POLL_RECORDS = 20_000  # a batch has a cost for each of its keys, which a larger one spreads
POLL_VALUES = 2_000_000  # bounds a batch of wide events to 16 MB of float64
OVERDUE_SECONDS = 0.5  # between looks for joined rows whose samples have stopped coming


class PartitionRows(NamedTuple):
    """Rows for one partition to score. Their positions are as its `origin` reads them."""

    partition: Partition
    batch: Batch
    behind: bool  # whether they are part of a backlog
    records: Records | None = None  # that they were decoded from, if each is from one of them


class Source(ABC):
    """Turns polls of the group's consumer into rows, and moves the partitions' positions."""

    poll_limit = POLL_RECORDS
    busy = False  # whether it has work that a poll should not hold up
    finished = False  # whether it has given every row up to `Context.ends`

    def __init__(self, partitions: Mapping[int, Partition]) -> None:
        self._partitions = partitions

    @abstractmethod
    def read(self, polled: list[Records | Gap]) -> Iterator[PartitionRows]:
        """Score each batch before asking for the next. After `Waiting`, nothing is lost."""

    @abstractmethod
    def lag(self, partition: Partition) -> int:
        """The records in the partition that are not read yet."""

    @abstractmethod
    def is_caught_up(self, partition: Partition) -> bool: ...

    @abstractmethod
    def offsets(self) -> dict[int, int]:
        """The group's offsets as of now."""

    def input_lags(self) -> dict[tuple[str, int], int]:
        """The lag of each input partition that is being gathered."""
        return {}

    def joins(self) -> list[Join]:
        return [each.join for each in self._partitions.values() if each.join]

    def saved(self) -> Iterator[Record]:
        """Its own state, for the checkpoint of partition 0."""
        return iter(())

    def commit(self, *, at_once: bool = False) -> None:  # noqa: B027 (most have nothing to commit)
        """Use the store for a transaction of its own, if one is due."""

    def close(self) -> None:  # noqa: B027
        pass


class TopicSource(Source):
    """Reads the partitions of one topic, each from its own position."""

    def __init__(
        self,
        context: Context,
        partitions: Mapping[int, Partition],
        consumer: Consumer,
        commands: Commands,
        topic: InputTopic,
    ) -> None:
        super().__init__(partitions)
        self._context = context
        self._consumer = consumer
        self._commands = commands
        self._topic = topic
        self._locate()

    def read(self, polled: list[Records | Gap]) -> Iterator[PartitionRows]:
        try:
            for item in polled:
                if isinstance(item, Gap):
                    self._topic.refresh()
                    return self._locate()
                partition = self._partitions[item.partition]
                for records in self._commands.split(partition, item):
                    yield from self._rows(partition, records)
                    partition.position = records.end
        except Waiting:
            self._seek()
            raise
        for number, position in self._consumer.positions.items():
            self._partitions[number].position = position  # also past transaction markers
        if any(map(self._is_misplaced, self._partitions.values())):
            self._locate()

    def lag(self, partition: Partition) -> int:
        return max(self._end(partition) - (partition.position or 0), 0)

    def is_caught_up(self, partition: Partition) -> bool:
        return not self.lag(partition) and partition.number not in self._topic.leaderless

    def offsets(self) -> dict[int, int]:
        return {number: each.position or 0 for number, each in self._partitions.items()}

    @abstractmethod
    def _rows(self, partition: Partition, records: Records) -> Iterator[PartitionRows]: ...

    def _end(self, partition: Partition) -> int:
        marks = self._topic.marks.get(partition.number)
        return marks.high if marks else 0

    def _has_reached(self, ends: Mapping[int, int]) -> bool:
        return all((p.position or 0) >= ends.get(n, 0) for n, p in self._partitions.items())

    def _is_misplaced(self, partition: Partition) -> bool:
        """Whether it has no place in the topic as it is now, and one can be found."""
        lost = partition.position is None or self._topic.was_recreated(partition.topic_id)
        return lost and self._topic.answers(partition.number)

    def _locate(self) -> None:
        """Read on from each partition's position, or from the nearest that the topic still has."""
        starts = self._context.plan.starts.get(self._topic.name, {})
        for number, partition in self._partitions.items():
            position = starts.get(number) if partition.position is None else partition.position
            found = self._topic.locate(number, position, partition.topic_id)
            partition.position, partition.topic_id = found.position, found.topic_id
            self._context.counters.located(found)
        self._seek()

    def _seek(self) -> None:
        placed = ((number, each.position) for number, each in self._partitions.items())
        self._consumer.seek({number: at for number, at in placed if at is not None})


class DirectSource(TopicSource):
    """An input whose keys each stay in one partition, so that they are scored where they are."""

    def __init__(
        self,
        context: Context,
        partitions: Mapping[int, Partition],
        consumer: Consumer,
        commands: Commands,
        outputs: Outputs,
    ) -> None:
        super().__init__(context, partitions, consumer, commands, context.metadata.inputs[0])
        self._outputs = outputs
        self._overdue = Timer(OVERDUE_SECONDS)
        records = KEYED_POLL_RECORDS if context.config.events.key_parts else POLL_RECORDS
        self.poll_limit = min(records, POLL_VALUES // len(context.factory.features))

    def read(self, polled: list[Records | Gap]) -> Iterator[PartitionRows]:
        if self.finished:
            return
        yield from super().read(polled)
        if (ends := self._context.ends) is not None:
            self.finished = self._has_reached({n: end for (_, n), end in ends.items()})
        if self.finished or self._overdue.rang():
            for partition in self._partitions.values():
                if partition.join and self.finished:
                    yield PartitionRows(partition, partition.join.flush(), behind=False)
                elif partition.join and self.is_caught_up(partition):
                    yield PartitionRows(partition, partition.join.flush_overdue(), behind=False)

    def _rows(self, partition: Partition, records: Records) -> Iterator[PartitionRows]:
        decoded = self._context.decoder.decode(records)
        self._outputs.set_aside(records, decoded)
        decoded = replace(decoded, positions=records.offsets[decoded.positions])
        behind = int(records.offsets[0]) < self._end(partition)
        if not isinstance(decoded, Samples):
            yield PartitionRows(partition, decoded, behind, records)
        elif partition.join:
            yield PartitionRows(partition, partition.join.add(decoded), behind)
