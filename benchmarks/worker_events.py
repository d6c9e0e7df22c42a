"""Events for the worker's benchmarks: correlated metrics from a fleet, a thousand a second."""

from collections.abc import Iterator

import numpy as np
import orjson

from tests.support.registry import Registry

FEATURES = [f"metric_{n:02}" for n in range(32)]
KEYS = 10_000
VECTOR_WIDTH = 4096
FACTORS = 8
START = 1_700_000_000
BATCH = 20_000


def rows(count: int, width: int = len(FEATURES), batch: int = BATCH) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(FACTORS, width))
    for first in range(0, count, batch):
        size = min(batch, count - first)
        signal = rng.normal(size=(size, FACTORS)) @ loadings
        yield (50 + signal + 0.3 * rng.normal(size=(size, width))).round(3)


def as_dicts(count: int, missing: float = 0.0) -> Iterator[list[dict]]:
    rng, names, first = np.random.default_rng(1), ["ts", *FEATURES, "host"], 0
    order = rng.permutation(KEYS)  # each host reports every ten seconds
    for values in rows(count):
        values[rng.random(values.shape) < missing] = np.nan  # which JSON has as null
        times = START + np.arange(first, first := first + len(values)) / 1000
        hosts = order[np.arange(first - len(values), first) % KEYS].tolist()
        table = np.column_stack([times, values]).tolist()
        yield [
            dict(zip(names, (*row, f"host-{host}"), strict=True))
            for row, host in zip(table, hosts, strict=True)
        ]


def as_json(count: int, missing: float = 0.0) -> Iterator[list[bytes]]:
    return (list(map(orjson.dumps, batch)) for batch in as_dicts(count, missing))


def as_avro(count: int, registry: Registry) -> Iterator[list[bytes]]:
    types = {"ts": "double", **dict.fromkeys(FEATURES, "double"), "host": "string"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    write = registry.serializer({"type": "record", "name": "Metrics", "fields": fields})
    return ([write(event)[0] for event in batch] for batch in as_dicts(count))


def as_vectors(count: int) -> Iterator[list[bytes]]:
    for values in rows(count, VECTOR_WIDTH, batch=500):
        yield [row.tobytes() for row in values.astype("<f4")]
