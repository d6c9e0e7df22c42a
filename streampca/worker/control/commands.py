"""Following the control topic, so that each partition obeys each command once."""

import logging
from collections.abc import Collection, Iterable

import msgspec

from streampca.worker.context import Context
from streampca.worker.control.protocol import Command
from streampca.worker.outputs.scores import Scorer
from streampca.worker.partition import Partition
from streampca_connectors.kafka import Gap, Records

log = logging.getLogger(__name__)


class Commands:
    """A partition's place in the topic is part of its checkpoint, as is each command's effect."""

    def __init__(self, context: Context, partitions: Collection[Partition], scorer: Scorer) -> None:
        self._context = context
        self._partitions = partitions
        self._scorer = scorer
        self._reader = context.cluster.consumer(context.config.topic("control"))

    def catch_up(self) -> None:
        """Obey what was sent while nobody owned the partitions. Call it before the first event."""
        low, high = self._context.cluster.watermarks(self._reader.topic)[0]
        for partition in self._partitions:
            if not low <= partition.next_command <= high:  # expired, or the topic is a new one
                partition.next_command = low
        self._reader.seek({0: min((p.next_command for p in self._partitions), default=high)})
        self._obey_all(self._reader.drain())

    def poll(self) -> bool:
        """Obey whatever has arrived, and say whether anything has."""
        arrived = self._reader.poll(0)
        self._obey_all(arrived)
        return bool(arrived)

    def close(self) -> None:
        self._reader.close()

    def _obey_all(self, arrived: Iterable[Records | Gap]) -> None:
        for item in arrived:
            if isinstance(item, Gap):
                for partition in self._partitions:
                    partition.next_command = item.resumed
                continue
            for offset, value in zip(item.offsets.tolist(), item.values, strict=True):
                command = _parse(value, offset)
                for partition in self._partitions:
                    if offset >= partition.next_command:
                        partition.next_command = offset + 1
                        if command:
                            self._obey(command, partition)

    def _obey(self, command: Command, partition: Partition) -> None:
        monitors = partition.cells.monitors
        keys = list(monitors) if command.key is None else list(monitors.keys() & {command.key})
        verb = "thaw" if command.until == command.time else command.command
        wish = f"{verb} of {'every key' if command.key is None else repr(command.key)}"
        log.info("%s reached %d models in partition %d", wish, len(keys), partition.number)
        if command.until is not None and command.command == "freeze":
            partition.freezes.add(command.key, command.time, command.until)
            return
        for key in keys:
            self._scorer.announce(monitors[key].rebaseline(), key, partition.number, None)
            partition.cells.mark_changed(key)
            self._context.pulse()


def _parse(value: bytes | None, offset: int) -> Command | None:
    try:
        return msgspec.json.decode(value or b"", type=Command)
    except (ValueError, RecursionError) as error:
        log.warning("ignoring offset %d of the control topic: %s", offset, error)
        return None
