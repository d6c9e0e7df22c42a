"""Gathered rows: through `<name>.rows` for a group of workers, or in the process for a lone one."""

from collections.abc import Iterator, Mapping

from streampca.pipeline import Join
from streampca.state import pack
from streampca.worker.checkpoints.layout import Record, Stored
from streampca.worker.checkpoints.schedule import Schedule
from streampca.worker.checkpoints.stores import TopicStore
from streampca.worker.context import Context
from streampca.worker.control.obey import Commands
from streampca.worker.control.order import GatheredOrder
from streampca.worker.gathering.blocks import deal_out, empty_block, read_block
from streampca.worker.gathering.gatherer import Gatherer
from streampca.worker.inputs.sources import PartitionRows, Source, TopicSource
from streampca.worker.inputs.topic import InputTopic
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Consumer, Gap, Outgoing, Records

COMMIT_SECONDS = 1.0
UNCOMMITTED_BYTES = 16 << 20  # of rows, at which gathering waits for a commit
POLL_BLOCKS = 16


class LocalSource(Source):
    """With `state.file`, every key is in partition 0, whose checkpoint holds the gatherer too."""

    def __init__(
        self,
        context: Context,
        partitions: Mapping[int, Partition],
        commands: Commands,
        outputs: Outputs,
        stored: Stored,
    ) -> None:
        super().__init__(partitions)
        self._topic = context.config.kafka.topics[0]
        self._gatherer = Gatherer(context, outputs, stored.gathering())
        self._commands = commands
        self._order = GatheredOrder(partitions[0], self._gatherer.positions)
        self._chunks = stored.chunks("gather")

    def read(self, polled: list[Records | Gap]) -> Iterator[PartitionRows]:
        gatherer, partition = self._gatherer, self._partitions[0]
        for item in self._order.split(gatherer.poll()):
            if isinstance(item, int):
                self._commands.release(partition, item)
            else:
                yield PartitionRows(partition, item, gatherer.behind)
        partition.position = sum(gatherer.positions().values())  # so that progress is saved
        self.busy, self.finished = gatherer.busy, gatherer.finished

    def lag(self, partition: Partition) -> int:
        return 0

    def is_caught_up(self, partition: Partition) -> bool:
        return not self._gatherer.behind

    def offsets(self) -> dict[int, int]:
        positions = self._gatherer.positions().items()
        return {lane.partition: at for lane, at in positions if lane.topic == self._topic}

    def input_lags(self) -> dict[tuple[str, int], int]:
        return self._gatherer.lags()

    def joins(self) -> list[Join]:
        return [self._gatherer.join] if self._gatherer.join else []

    def saved(self) -> Iterator[Record]:
        return self._chunks.replace("gather", "", pack("gathering", self._gatherer.state()))

    def close(self) -> None:
        self._gatherer.close()


class RowsSource(TopicSource):
    """The partitions of `<name>.rows`. Whoever has partition 0 also writes that topic."""

    poll_limit = POLL_BLOCKS

    def __init__(
        self,
        context: Context,
        partitions: Mapping[int, Partition],
        consumer: Consumer,
        commands: Commands,
        topic: InputTopic,
        writer: RowsWriter | None,
    ) -> None:
        super().__init__(context, partitions, consumer, commands, topic)
        self._writer = writer
        self._behind = set(partitions)  # until a block says that the gatherer has caught up
        self._ends: dict[int, int] | None = None

    def read(self, polled: list[Records | Gap]) -> Iterator[PartitionRows]:
        yield from super().read(polled)
        # The others run on until they inherit the gathering, so the last to stop has seen it all.
        if self._writer:
            self._writer.gather()
            self.busy = self._writer.busy
            if self._writer.finished:
                self._ends = self._ends or self._written_ends()
                self.finished = self._has_reached(self._ends)

    def is_caught_up(self, partition: Partition) -> bool:
        return super().is_caught_up(partition) and partition.number not in self._behind

    def input_lags(self) -> dict[tuple[str, int], int]:
        return self._writer.gatherer.lags() if self._writer else {}

    def joins(self) -> list[Join]:
        return [join] if self._writer and (join := self._writer.gatherer.join) else []

    def commit(self, *, at_once: bool = False) -> None:
        if self._writer and (at_once or self._writer.due):
            self._writer.commit(self._consumer, {0: self.offsets()[0]})

    def close(self) -> None:
        if self._writer:
            self._writer.gatherer.close()

    def _written_ends(self) -> dict[int, int]:
        """Not the committed ends: a commit returns before the brokers have written its markers."""
        marks = self._context.cluster.watermarks(self._topic.name)
        return {number: each.high for number, each in marks.items()}

    def _rows(self, partition: Partition, records: Records) -> Iterator[PartitionRows]:
        for offset, value in zip(records.offsets.tolist(), records.values, strict=True):
            batch, behind, command = read_block(value, self._context, partition.number, offset)
            (self._behind.add if behind else self._behind.discard)(partition.number)
            yield PartitionRows(partition, batch, behind or offset < self._end(partition) - 1)
            if command is not None:
                self._commands.release(partition, command)


class RowsWriter:
    """Writes the gatherer's rows in the transaction that stores its state: each row once."""

    def __init__(
        self, context: Context, outputs: Outputs, store: TopicStore, stored: Stored, own: Partition
    ) -> None:
        self._context = context
        self._outputs = outputs
        self._store = store
        self._stored = stored.gathering()
        self._chunks = stored.chunks("gather")
        self._schedule = Schedule(COMMIT_SECONDS)
        self._blocks: list[tuple[int, bytes]] = []  # and the partition that each is for
        self._bytes = 0
        self._said_behind = True
        self.gatherer = Gatherer(context, outputs, self._stored)
        self._order = GatheredOrder(own, self.gatherer.positions)
        self.finished = False  # whether the gatherer is, and all its rows are committed

    @property
    def busy(self) -> bool:
        return self.gatherer.busy and not self._is_full

    @property
    def due(self) -> bool:
        return not self.finished and (self._schedule.due or self._is_full or self.gatherer.finished)

    def gather(self) -> None:
        if self._is_full:
            return
        context, gatherer = self._context, self.gatherer
        for item in self._order.split(gatherer.poll()):
            if isinstance(item, int):
                marker = empty_block(context, gatherer.behind, command=item)
                self._blocks += [(number, marker) for number in range(context.partition_count)]
                continue
            for number, block in deal_out(item, context, gatherer.behind):
                self._blocks.append((number, block))
                self._bytes += len(block)
        if self._said_behind and not gatherer.behind:
            self._blocks += [(n, empty_block(context)) for n in range(context.partition_count)]
        self._said_behind = gatherer.behind

    def commit(self, consumer: Consumer, offsets: Mapping[int, int]) -> None:
        """`offsets` are there to fence a worker that no longer has partition 0."""
        with self._schedule.working():
            state = self.gatherer.state()
        if self._blocks or state != self._stored:
            topic, saved = self._context.config.topic("rows"), pack("gathering", state)
            self._outputs.flush()
            self._store.send(Outgoing(topic, number, None, block) for number, block in self._blocks)
            self._store.write(0, self._chunks.replace("gather", "", saved))
            self._store.commit(consumer, offsets)
            self._schedule.wrote(saved)
            self._stored, self._blocks, self._bytes = state, [], 0
        self._schedule.done()
        self.finished = self.gatherer.finished

    @property
    def _is_full(self) -> bool:
        return self._bytes >= UNCOMMITTED_BYTES
