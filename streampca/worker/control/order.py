"""Where among the input's events a command belongs: after those written before it was given."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from streampca.records import unpack_positions
from streampca.state.control import Deferred
from streampca.worker.partition import Partition
from streampca_connectors.batch import Batch
from streampca_connectors.kafka import Lane


class GatheredOrder:
    """Only the gatherer sees the input's offsets, so it tells the partitions when to obey."""

    def __init__(self, partition: Partition, positions: Callable[[], Mapping[Lane, int]]) -> None:
        self._partition = partition  # the gatherer's own
        self._positions = positions
        self._passed = -1  # the control offset of the last command that was given its place

    def split(self, batches: Iterable[Batch]) -> Iterator[Batch | int]:
        """The gatherer's rows, and between them the control offset of each command that is due."""
        for batch in batches:
            for command in self._waiting():
                if (later := self._written_after(command, batch)).any():
                    cut = int(later.argmax())
                    yield batch.take(slice(cut))
                    batch = batch.take(slice(cut, None))
                    yield self._pass(command)
            yield batch
        for command in self._waiting():
            lanes = self._positions().items()
            if all(at >= command.ends.get(topic, {}).get(n, 0) for (topic, n), at in lanes):
                yield self._pass(command)

    def _waiting(self) -> list[Deferred]:
        return [each for each in self._partition.control.deferred if each.offset > self._passed]

    def _pass(self, command: Deferred) -> int:
        self._passed = command.offset
        return command.offset

    def _written_after(self, command: Deferred, batch: Batch) -> NDArray[np.bool_]:
        topics, partitions, offsets = unpack_positions(batch.positions)
        ends = [command.ends.get(topic, {}) for topic in self._partition.origin.topics]
        lanes = zip(topics.tolist(), partitions.tolist(), strict=True)
        return offsets >= np.array([ends[topic].get(number, 0) for topic, number in lanes])
