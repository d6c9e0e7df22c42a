"""The worker on a real broker: CPU for each event, and latency, beside its rivals.

Each rival runs in a process of its own, and its time covers all its threads but not the broker.
The worker has its default settings, and its time includes connecting, warming up, checkpoints and
publishing. TEST_BROKER=HOST:PORT names a running broker to use in place of a new one.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks import worker_events as events
from benchmarks.harness import Row
from benchmarks.worker_fleet import on_a_fleet
from benchmarks.worker_jobs import Stage, cost_row, costs
from benchmarks.worker_latency import p99
from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.broker import Broker
from tests.support.registry import Registry

MANY, FEW, WIDE = 1_000_000, 200_000, 6000  # events: a few seconds of each rival's time
QUIX_EVENTS = 20_000
LATENCY_ALLOWANCE = 20.0  # milliseconds


def run() -> Iterator[Row]:
    with ExitStack() as stack:
        address = os.environ.get("TEST_BROKER") or stack.enter_context(Broker()).address
        cluster = stack.enter_context(connect(KafkaSettings(brokers=address, topic="none")))
        stage = Stage(cluster, address)
        yield from on_confluent(stage)
        yield from on_a_fleet(cluster, stage)
        yield from on_kafka_python(stage)
        yield from other_inputs(stage, stack.enter_context(Registry()))
        for client in ("confluent", "kafka-python"):
            ours = p99(cluster, stage.job("worker", stage.topic(), 0, client))
            bare = p99(cluster, stage.job(f"bare-{client}", stage.topic(), 0, client))
            work = f"worker on {client}: p99 latency at 1,000 events a second"
            peer = f"its bare loop ({bare:.1f} ms) plus {LATENCY_ALLOWANCE:g} ms"
            yield Row(work, peer, ours, bare + LATENCY_ALLOWANCE, "ms", target=1)


def on_confluent(stage: Stage) -> Iterator[Row]:
    topic = stage.topic(events.as_json(MANY))
    gappy = stage.topic(events.as_json(MANY // 2, missing=0.05))
    anomalies = {"output": {"scores": "anomalies"}}
    worker, bare, tuned, quix, missing, sparing, tuned_sparing = costs(
        stage.job("worker", topic, MANY),
        stage.job("bare-confluent", topic, MANY),
        stage.job("tuned", topic, MANY // 2),
        stage.job("quix", topic, QUIX_EVENTS),
        stage.job("worker", gappy, MANY // 2),
        stage.job("worker", topic, MANY, tables=anomalies),
        stage.job("tuned", topic, MANY // 2, tables=anomalies),
    )
    work, itself = "worker on confluent-kafka", "itself, unkeyed and complete"
    yield cost_row(work, "Quix Streams with river's scaler and SVD", worker, quix, 10)
    rival = "confluent-kafka, orjson and scikit-learn, tuned"
    yield cost_row(work, rival, worker, tuned, 1.6)
    yield cost_row(f"{work}, anomalies only", f"{rival}, likewise", sparing, tuned_sparing, 2)
    yield cost_row(work, "its bare consume-and-produce loop", worker, bare)
    yield cost_row("worker, 5% of values missing", itself, missing, worker, 1 / 3)


def on_kafka_python(stage: Stage) -> Iterator[Row]:
    topic = stage.topic(events.as_json(FEW))
    worker, bare = costs(
        stage.job("worker", topic, FEW, "kafka-python"), stage.job("bare-kafka-python", topic, FEW)
    )
    yield cost_row(
        "worker on kafka-python", "its bare consume-and-produce loop", worker, bare, 0.75
    )


def other_inputs(stage: Stage, registry: Registry) -> Iterator[Row]:
    as_json, as_avro = stage.topic(events.as_json(FEW)), stage.topic(events.as_avro(FEW, registry))
    plain, avro = costs(
        stage.job("worker", as_json, FEW),
        stage.job("worker", as_avro, FEW, format="avro", registry={"url": registry.url}),
    )
    yield cost_row("worker, Avro", "itself on JSON", avro, plain, 0.7)
    topic = stage.topic(events.as_vectors(WIDE))
    vectors = {"features": [f"[0:{events.VECTOR_WIDTH}]"], "format": "float32", "time": None}
    model = {"solver": "svd", "n_components": 20}
    svd, tuned = costs(
        stage.job("worker", topic, WIDE, tables={"model": model}, **vectors),
        stage.job("tuned-vectors", topic, WIDE // 2),
    )
    work = f"worker, SVD solver, {events.VECTOR_WIDTH:,} float32 features"
    yield cost_row(work, "confluent-kafka and scikit-learn, tuned", svd, tuned)
