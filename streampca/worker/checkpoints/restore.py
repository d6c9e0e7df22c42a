"""Bringing partitions back from their last checkpoint."""

import logging
import time
from collections import defaultdict
from typing import NamedTuple

from streampca.errors import ConfigError, StateError
from streampca.worker.checkpoints.layout import Stored
from streampca.worker.checkpoints.shape import check_shape, misfit
from streampca.worker.checkpoints.stores import Store
from streampca.worker.config import START_AFRESH
from streampca.worker.context import Context
from streampca.worker.partition import Partition
from streampca_connectors.errors import Unavailable

log = logging.getLogger(__name__)


class Restored(NamedTuple):
    partitions: dict[int, Partition]
    first: Stored  # what is left of partition 0's records, which is the gatherer's state
    mentioned: set[str]  # every key in the records, evicted ones too


def restore(context: Context, store: Store, assigned: list[int]) -> Restored:
    started = time.monotonic()
    context.metadata.refresh(prepare=True)
    numbers = _partitions_to_score(context, assigned)
    stored: dict[int, Stored] = defaultdict(Stored)
    mentioned: set[str] = set()
    try:
        for number, key, value in store.read(numbers) if numbers else ():
            mentioned |= stored[number].apply(key, value)
            context.pulse()
        partitions = {number: _partition(number, context, stored[number]) for number in numbers}
    except StateError as error:
        raise refusal(store, error) from error
    cells = sum(len(partition.monitors) for partition in partitions.values())
    elapsed = time.monotonic() - started
    log.info("took partitions %s and restored %d models in %.1f s", numbers, cells, elapsed)
    context.metadata.refresh()  # a restore takes time, in which the last owner may have read on
    return Restored(partitions, stored[0], mentioned)


def refusal(store: Store, error: StateError) -> StateError:
    return StateError(
        f"cannot restore from {store.place}: {error}. Nothing was changed. "
        f"Mend the cause, {START_AFRESH}"
    )


def _partitions_to_score(context: Context, assigned: list[int]) -> list[int]:
    if context.config.state.file and len(assigned) < context.metadata.inputs[0].partitions:
        log.error("another worker shares this name, but state.file allows only one: stop the other")
    if context.scored_topic is None:
        return [0]
    if not context.gathered and max(assigned, default=0) >= context.partition_count:
        raise Unavailable(f"the partitions of {context.scored_topic} are changing")
    return [number for number in assigned if number < context.partition_count]


def _partition(number: int, context: Context, stored: Stored) -> Partition:
    stored.verify()
    if stored.head and (
        warning := check_shape(context.config, context.factory.features, stored.head)
    ):
        log.warning("%s", warning)
    try:
        return Partition(number, context, stored)
    except ConfigError as error:
        raise misfit(error) from None
