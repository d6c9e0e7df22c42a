"""The records of `<name>.rows`. Each is a block of rows, so that a row costs no call of its own."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat

import numpy as np

from streampca.errors import StateError
from streampca.state import pack, unpack
from streampca.state.checkpoint import RowsBlock
from streampca.worker.checkpoints.layout import CHUNK_BYTES
from streampca.worker.context import Context
from streampca_connectors.batch import Batch
from streampca_connectors.kafka import partition_for

log = logging.getLogger(__name__)


def deal_out(batch: Batch, context: Context, behind: bool) -> Iterator[tuple[int, bytes]]:
    """Blocks that hold each key's rows in order, and the partition that each block is for."""
    partitions = np.zeros(len(batch), int)
    if batch.keys is not None:
        partitions[:] = list(map(_partition, batch.keys, repeat(context.partition_count)))
    for number in np.unique(partitions).tolist():
        for block in _blocks(batch.take(partitions == number), context, behind):
            yield number, block


def empty_block(context: Context, behind: bool = False, command: int | None = None) -> bytes:
    """Tells a partition that the gatherer has caught up, or that a command is due."""
    return next(_blocks(_no_rows(context), context, behind, command))


def read_block(
    value: bytes | None, context: Context, partition: int, offset: int
) -> tuple[Batch, bool, int | None]:
    """A block's rows, as today's config reads them, and then its `behind` and `command`."""
    try:
        block = unpack("rows", value or b"", RowsBlock)
    except StateError as error:
        topic = context.config.topic("rows")
        log.error("passing over %s partition %d offset %d: %s", topic, partition, offset, error)
        return _no_rows(context), False, None
    values, features = block.values, context.decoder.features
    if block.features != features:
        columns = dict(zip(block.features, values.T, strict=True))
        absent = np.full(len(values), np.nan)
        values = np.column_stack([columns.get(feature, absent) for feature in features])
    fields = context.config.events.text_fields
    texts = {field: block.texts.get(field) or [None] * len(values) for field in fields}
    batch = Batch(values, block.positions, block.times, block.keys, texts=texts)
    return batch, block.behind, block.command


def _blocks(
    batch: Batch, context: Context, behind: bool, command: int | None = None
) -> Iterator[bytes]:
    assert batch.times is not None
    columns = batch.values, batch.times, batch.positions, batch.keys, batch.texts
    block = pack("rows", RowsBlock(context.decoder.features, *columns, behind, command))
    if len(block) <= CHUNK_BYTES or len(batch) == 1:
        yield block
        return
    size = max(len(batch) * CHUNK_BYTES // len(block) * 3 // 4, 1)
    for start in range(0, len(batch), size):
        yield from _blocks(batch.take(slice(start, start + size)), context, behind)


def _no_rows(context: Context) -> Batch:
    return Batch(np.zeros((0, len(context.decoder.features))), np.zeros(0, np.int64), np.zeros(0))


@lru_cache(1 << 17)
def _partition(key: str, partitions: int) -> int:
    return partition_for(key.encode(), partitions)
