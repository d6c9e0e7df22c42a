"""The join with its decoding: samples a second, beside Quix Streams, and memory over a long run.

TEST_BROKER=HOST:PORT names a running broker to use in place of a new one.
"""

import os
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import batched

import psutil

from benchmarks.harness import Row, best_times
from benchmarks.worker_jobs import quix_python
from streampca.pipeline import Join, joined
from streampca.records import encode_each
from streampca_connectors.formats import decoder_for
from streampca_connectors.kafka import Cluster, KafkaSettings, Records, connect
from tests.support import metrics
from tests.support.broker import Broker

HOSTS, STEPS, POLL = 200, 150, 5000
SAMPLES = HOSTS * STEPS * len(metrics.FEATURES)
TARGET = 200_000  # samples a second
QUIX_ROWS = 5000
LONG_RUN = 20_000_000  # samples


def run() -> Iterator[Row]:
    _, readings = metrics.fleet(STEPS, HOSTS)
    for format in ("influx", "adapter", "otlp"):
        yield speed(format, readings)
    yield memory(readings)
    with ExitStack() as stack:
        address = os.environ.get("TEST_BROKER") or stack.enter_context(Broker()).address
        cluster = stack.enter_context(connect(KafkaSettings(brokers=address, topic="none")))
        yield against_quix(cluster, address, readings)


def speed(format: str, readings: list[metrics.Reading]) -> Row:
    events, write = metrics.METRICS[format]
    records = write(readings)
    polls = list(batched(records, POLL * len(records) // SAMPLES, strict=False))

    def job() -> None:
        decoder = decoder_for(events)
        _check(sum(map(len, joined(map(decoder.decode, polls), events, decoder.features))))

    (seconds,) = best_times(job, rounds=3)
    work = f"decode and join, {format}"
    return Row(work, "the target", SAMPLES / seconds, TARGET, "samples/s", 1, higher_is_better=True)


def memory(readings: list[metrics.Reading]) -> Row:
    events, write = metrics.METRICS["influx"]
    decoder = decoder_for(events)
    step = decoder.decode(write(readings[: len(readings) // STEPS]))
    join, sizes = Join(events, decoder.features), []
    for number in range(LONG_RUN // len(step) + 1):
        join.add(replace(step, times=step.times + metrics.STEP * number))
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    early, work = max(sizes[: len(sizes) // 10]), f"memory after joining {LONG_RUN:,} samples"
    return Row(work, "after a tenth of them", sizes[-1], early, "MiB", target=0.98)


def against_quix(cluster: Cluster, address: str, readings: list[metrics.Reading]) -> Row:
    """Each reads Prometheus samples from a topic, and writes their rows to another as JSON."""
    events, write = metrics.METRICS["adapter"]
    topic = f"bench-{uuid.uuid4().hex[:12]}"
    for name in (topic, f"{topic}.rows"):
        cluster.create(name, 1)
    hosts = [reading.host.encode() for reading in readings for _ in reading.fields]
    with closing(cluster.producer()) as producer, closing(cluster.consumer(topic)) as consumer:
        for part in batched(zip(write(readings), hosts, strict=True), POLL, strict=False):
            producer.send(topic, *map(list, zip(*part, strict=True)), 0)
        producer.flush(60)

        start, rows, decoder = time.process_time(), 0, decoder_for(events)
        consumer.seek({0: 0})
        samples = (decoder.decode(r.values) for r in consumer.drain() if isinstance(r, Records))
        for batch in joined(samples, events, decoder.features):
            columns = batch.keys, batch.times.tolist(), batch.values.tolist()
            producer.send(f"{topic}.rows", encode_each(zip(*columns, strict=True)))
            rows += len(batch)
        producer.flush(60)
        ours = 1e6 * (time.process_time() - start) / SAMPLES
    _check(rows)

    command = [quix_python(), "-W", "ignore", "-m", "benchmarks.join_quix"]
    seconds = float(subprocess.check_output([*command, address, topic, str(QUIX_ROWS)]))
    read = (QUIX_ROWS + 4 * HOSTS) * len(metrics.FEATURES)  # each host has four rows still open
    work = "join, from topic to topic"
    return Row(work, "Quix Streams' tumbling window", ours, 1e6 * seconds / read, "µs/sample", 10)


def _check(rows: int) -> None:
    if rows != HOSTS * STEPS:
        raise RuntimeError(f"the join gave {rows} of {HOSTS * STEPS} rows")
