"""Looking at a worker's stored state from outside. Nothing here writes, or disturbs a worker."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from streampca.state import unpack
from streampca.state.checkpoint import Head, InputPlan
from streampca.worker.checkpoints.layout import HEAD, PLAN, Stored, read_head
from streampca.worker.checkpoints.stores import Entry, FileStore, entries, open_store
from streampca.worker.config import Config
from streampca_connectors.kafka import Cluster

_TAIL = 8  # records: a checkpoint ends with its head, which only a transaction's marker follows


def read_state(config: Config, cluster: Cluster) -> dict[int, Stored]:
    """The last checkpoint of each partition that has one."""
    return _checkpoints(_read(config, cluster))


def read_state_file(path: str) -> dict[int, Stored]:
    """The same, from a `state.file`."""
    with closing(FileStore(path, read_only=True)) as store:
        return _checkpoints(store.read())


def latest_heads(config: Config, cluster: Cluster) -> list[Head]:
    """What some partitions last stored. It reads little from the brokers."""
    topic = config.topic("state")
    if config.state.file is None and (found := cluster.describe(topic)):
        tail = entries(cluster.sample(topic, _TAIL * found.partitions))
    else:
        tail = _read(config, cluster, [0])
    latest = {number: value for number, key, value in tail if key == HEAD}
    return [read_head(value) for value in latest.values() if value]


def stored_plan(config: Config, cluster: Cluster) -> InputPlan | None:
    """The plan that the stored state follows, or None for a new worker."""
    with closing(_read(config, cluster, [0])) as stored:
        return first_plan(stored)


def first_plan(stored: Generator[Entry]) -> InputPlan | None:
    """The first record of partition 0 is the plan. Format 1 has none, and never gathers."""
    for _, key, value in stored:
        if key and key.startswith(PLAN):
            return unpack("plan", value or b"", InputPlan)
        return InputPlan(gather=False, partitions=0, starts={})
    return None


def _checkpoints(records: Iterable[Entry]) -> dict[int, Stored]:
    stored: dict[int, Stored] = defaultdict(Stored)
    for number, key, value in records:
        stored[number].apply(key, value)
    return {number: each for number, each in sorted(stored.items()) if each.head}


def _read(
    config: Config, cluster: Cluster, partitions: list[int] | None = None
) -> Generator[Entry]:
    file = config.state.file
    if Path(file).exists() if file else cluster.describe(config.topic("state")):
        with closing(open_store(config, cluster, read_only=True)) as store:
            yield from store.read(partitions)
