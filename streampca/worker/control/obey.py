"""Following the control topic, so that each partition obeys each command once, and answers.

A command takes its place among the events: a partition obeys it on reaching the offset at which
its input ended when the command was given. So a worker that was behind, or that goes over events
again after a crash, does not undo a restore by learning the bad week after it.
"""

import logging
from collections.abc import Collection, Iterable, Iterator
from itertools import batched

import msgspec
from msgspec.structs import replace

from streampca.state.control import Deferred
from streampca.worker.context import Context
from streampca.worker.control.effects import Effect, Effects, named_incidents
from streampca.worker.control.payload import RECORD_KEY
from streampca.worker.control.protocol import KEYS_IN_AN_ANSWER, Answer, Command
from streampca.worker.outputs.records import Outputs
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Gap, Producer, Records

log = logging.getLogger(__name__)

MAX_DEFERRED = 100  # for each partition, since they are stored in its head. More are obeyed early


class Commands:
    """A partition's place in the topic is part of its checkpoint, as is each command's effect."""

    def __init__(
        self,
        context: Context,
        partitions: Collection[Partition],
        producer: Producer,
        outputs: Outputs,
    ) -> None:
        self._context = context
        self._partitions = partitions
        self._producer = producer
        self._effects = Effects(context, outputs)
        self._obeyed: list[tuple[str | None, int, Effect]] = []  # the command's id and partition
        self._ready = 0  # how many of those the next checkpoint is sure to store
        self._reader = context.cluster.consumer(context.config.topic("control"))
        self.waiting = self._effects.waiting

    def catch_up(self) -> None:
        """Hear what was sent while nobody owned the partitions. Call it before the first event."""
        low, high = self._context.cluster.watermarks(self._reader.topic)[0]
        for partition in self._partitions:
            control = partition.control
            partition.control = replace(
                control,
                # Out of range, it has expired or the topic is a new one.
                next_command=control.next_command if low <= control.next_command <= high else low,
                restores=tuple(each for each in control.restores if low <= each.first < high),
            )
        first = min(
            (partition.control.next_command for partition in self._partitions), default=high
        )
        self._reader.seek({0: first})
        self._hear_all(self._reader.drain())
        self.poll()

    def poll(self) -> bool:
        """Obey what has arrived or come due. True asks for a checkpoint, and then `answer`."""
        if arrived := self._reader.poll(0):
            self._hear_all(arrived)
            self._hear_all(self._reader.drain())  # a restore's payload takes many polls
        for partition in self._partitions:
            self._obey_due(partition)
        self._effects.payloads.release_unused()
        self._ready = len(self._obeyed)
        return bool(self._ready)

    def split(self, partition: Partition, records: Records) -> Iterator[Records]:
        """The records, cut where a command is due. Score each part before asking for the next."""
        for deferred in () if self._context.gathered else partition.control.deferred:
            if (cut := int(records.offsets.searchsorted(_end(deferred)))) < len(records):
                if cut:
                    yield records[:cut]
                records = records[cut:]
                self._obey_through(partition, deferred.offset)
        yield records
        self._obey_due(partition)

    def release(self, partition: Partition, offset: int) -> None:
        """Obey the commands up to this offset of the control topic, on the gatherer's word."""
        if partition.control.next_command <= offset:
            self._hear_all(self._reader.drain())
        self._obey_through(partition, offset)

    def answer(self) -> None:
        """Tell the senders what a checkpoint has just stored."""
        stored, self._obeyed = self._obeyed[: self._ready], self._obeyed[self._ready :]
        self._ready = 0
        for id, number, effect in stored:
            for keys in batched(effect.keys, KEYS_IN_AN_ANSWER, strict=False):
                self._say(id, number, keys=keys)
            self._say(id, number, done=True, problem=effect.problem, accepted=effect.accepted)
        if stored:
            self._producer.flush()

    def close(self) -> None:
        self._reader.close()

    def _hear_all(self, arrived: Iterable[Records | Gap]) -> None:
        for item in arrived:
            if isinstance(item, Gap):
                for partition in self._partitions:
                    partition.control = replace(partition.control, next_command=item.resumed)
                continue
            for offset, key, value in zip(
                item.offsets.tolist(), item.keys(), item.values, strict=True
            ):
                command = None if key and key.startswith(RECORD_KEY) else _parse(value, offset)
                for partition in self._partitions:
                    if offset >= partition.control.next_command:
                        partition.control = replace(partition.control, next_command=offset + 1)
                        if command:
                            self._hear(command, offset, partition)
            self._context.pulse()

    def _hear(self, command: Command, offset: int, partition: Partition) -> None:
        self._say(command.id, partition.number)
        context, ends = self._context, self._relevant_ends(command, partition)
        at_once = (
            not ends
            # A new worker reads its history with the restored monitors, and need not warm up.
            or (command.command == "restore" and not partition.monitors)
            or (command.command == "accept" and named_incidents(command, partition))
        )
        if at_once:
            self._obey(command, offset, partition)
        if ends:
            stored = None if at_once else replace(command, after={}).encode()
            deferred = Deferred(stored, offset, ends, context.metadata.inputs[0].id)
            control = partition.control
            partition.control = replace(control, deferred=(*control.deferred, deferred))
            self._obey_due(partition)

    def _relevant_ends(self, command: Command, partition: Partition) -> dict[str, dict[int, int]]:
        """Those of the input partitions whose events reach this one."""
        found: dict[str, dict[int, int]] = {}
        for topic in self._context.metadata.inputs:
            for number in range(topic.partitions) if self._context.gathered else [partition.number]:
                if (end := command.after.get(topic.name, {}).get(number)) is not None:
                    found.setdefault(topic.name, {})[number] = end
        return found

    def _obey_due(self, partition: Partition) -> None:
        context, position = self._context, partition.position or 0
        for place, deferred in enumerate(reversed(partition.control.deferred)):
            if (
                place >= MAX_DEFERRED
                or deferred.topic_id != context.metadata.inputs[0].id
                or (not context.gathered and _end(deferred) <= position)
            ):
                self._obey_through(partition, deferred.offset)
                return

    def _obey_through(self, partition: Partition, offset: int) -> None:
        while partition.control.deferred and partition.control.deferred[0].offset <= offset:
            first, *rest = partition.control.deferred
            partition.control = replace(partition.control, deferred=tuple(rest))
            if first.command and (command := _parse(first.command, first.offset)):
                self._obey(command, first.offset, partition)

    def _obey(self, command: Command, offset: int, partition: Partition) -> None:
        effect = self._effects.apply(command, offset, partition)
        self._obeyed.append((command.id, partition.number, effect))
        log.info(
            "%s of %s reached %d models in partition %d%s",
            "thaw" if command.until == command.time else command.command,
            "every key" if command.key is None else repr(command.key),
            *(len(effect.keys), partition.number, f". {effect.problem}" if effect.problem else ""),
        )

    def _say(self, id: str | None, partition: int, **fields: object) -> None:
        if id is not None:
            answer = Answer(id=id, partition=partition, partitions=self._context.partition_count)
            record = msgspec.json.encode(replace(answer, **fields))
            self._producer.send(self._context.config.topic("answers"), [record], partition=0)


def _end(deferred: Deferred) -> int:
    """For a partition that is scored in place, and so stores only its own."""
    return max((end for ends in deferred.ends.values() for end in ends.values()), default=0)


def _parse(value: bytes | None, offset: int) -> Command | None:
    try:
        return msgspec.json.decode(value or b"", type=Command)
    except (ValueError, RecursionError) as error:
        log.warning("ignoring offset %d of the control topic: %s", offset, error)
        return None
