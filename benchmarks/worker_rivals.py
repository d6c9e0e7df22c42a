"""The worker and the loops that it is measured against. `RIVAL CONFIG COUNT` prints CPU seconds.

The loops have the worker's delivery settings, and clients tuned for the job. None of them saves
its state, watches for drift or survives a bad record.
"""

import gc
import json
import sys
import time
from collections.abc import Callable
from operator import itemgetter

import confluent_kafka
import kafka
import numpy as np
import orjson
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler

from streampca.worker.config import parse_config
from streampca.worker.loop import Worker
from streampca_connectors.kafka import connect

BATCH = 5000
LIMIT = 53.5  # which 1% of the scores of 32 normal features exceed
SCORE = (  # as long as a real one
    b'{"schema":1,"partition":0,"offset":%d,"key":null,"time":1700000000.001,"status":"ok",'
    b'"score":31.123456789012345,"limit":53.123456789012345,"anomaly":false,'
    b'"t2":7.123456789012345,"spe":0.3123456789012345}'
)


def worker(config: dict, count: int) -> None:
    settings = parse_config(config)
    with connect(settings.kafka, settings.name) as cluster:
        Worker(settings, cluster).run(until_end=bool(count))


def on_confluent(
    config: dict, count: int, score: Callable[[list], list[bytes]], batch: int = BATCH
) -> None:
    common = {"bootstrap.servers": config["kafka"]["brokers"]}
    reading = {
        "group.id": config["name"],
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 5,
    }
    writing = {"enable.idempotence": True, "linger.ms": 1, "queue.buffering.max.messages": 0}
    consumer = confluent_kafka.Consumer(common | reading)
    producer = confluent_kafka.Producer(common | writing)
    consumer.subscribe([config["kafka"]["topic"]])
    produce, output, done = producer.produce, f"{config['name']}.scores", 0
    while not count or done < count:
        if count:
            messages = consumer.consume(min(batch, count - done), 1.0)
        else:  # for latency, it must not wait for a batch to fill
            messages = [message] if (message := consumer.poll(0.1)) else []
        for record in score(messages) if messages else ():
            produce(output, record)
        producer.poll(0)
        done += len(messages)
    producer.flush()
    consumer.close()


def bare_confluent(config: dict, count: int) -> None:
    on_confluent(config, count, lambda batch: [SCORE % m.offset() for m in batch if m.value()])


def bare_kafka_python(config: dict, count: int) -> None:
    common = {"bootstrap_servers": config["kafka"]["brokers"], "metrics_enabled": False}
    consumer = kafka.KafkaConsumer(
        auto_offset_reset="earliest", isolation_level="read_committed", **common
    )
    producer = kafka.KafkaProducer(linger_ms=1, batch_size=256 << 10, **common)
    consumer.assign([kafka.TopicPartition(config["kafka"]["topic"], 0)])
    send, output, done = producer.send, f"{config['name']}.scores", 0
    while not count or done < count:
        for records in consumer.poll(100, BATCH).values():
            for record in records:
                send(output, SCORE % record.offset, partition=0)
            done += len(records)
    producer.close()
    consumer.close()


def scikit_learn(
    components: int, anomalies_only: bool = False
) -> Callable[[list, np.ndarray, list[float]], list[bytes]]:
    """Scores a batch with the model so far, learns it, and writes the worker's records."""
    scaler, pca = StandardScaler(), IncrementalPCA(components)

    def score(messages: list, X: np.ndarray, times: list[float]) -> list[bytes]:
        Z = scaler.partial_fit(X).transform(X)
        if not hasattr(pca, "components_"):
            pca.partial_fit(Z)
        centred = Z - pca.mean_
        squares = (centred @ pca.components_.T) ** 2
        t2 = squares @ (1 / pca.explained_variance_)
        spe = np.einsum("ij,ij->i", centred, centred) - squares.sum(axis=1)
        pca.partial_fit(Z)
        scores, rows = t2 + spe / pca.noise_variance_, slice(None)
        if anomalies_only:
            rows = np.flatnonzero(scores > LIMIT).tolist()
            messages, times = [messages[row] for row in rows], [times[row] for row in rows]
        columns = scores[rows].tolist(), t2[rows].tolist(), spe[rows].tolist()
        return [
            orjson.dumps(
                {
                    "schema": 1,
                    "partition": message.partition(),
                    "offset": message.offset(),
                    "key": None,
                    "time": when,
                    "status": "ok",
                    "score": score,
                    "limit": LIMIT,
                    "anomaly": score > LIMIT,
                    "t2": t2,
                    "spe": spe,
                }
            )
            for message, when, score, t2, spe in zip(messages, times, *columns, strict=True)
        ]

    return score


def tuned(config: dict, count: int) -> None:
    score = scikit_learn(8, anomalies_only="output" in config)
    fields = itemgetter("ts", *config["events"]["features"])

    def step(messages: list) -> list[bytes]:
        table = np.array([fields(orjson.loads(message.value())) for message in messages])
        return score(messages, table[:, 1:], table[:, 0].tolist())

    on_confluent(config, count, step)


def tuned_vectors(config: dict, count: int) -> None:
    score = scikit_learn(20)

    def step(messages: list) -> list[bytes]:
        packed = np.frombuffer(b"".join(message.value() for message in messages), "<f4")
        times = [message.timestamp()[1] / 1000 for message in messages]
        return score(messages, packed.reshape(len(messages), -1).astype(float), times)

    on_confluent(config, count, step, batch=100)  # near its best: the SVD's cost is quadratic in it


RIVALS = {
    "worker": worker,
    "bare-confluent": bare_confluent,
    "bare-kafka-python": bare_kafka_python,
    "tuned": tuned,
    "tuned-vectors": tuned_vectors,
}

if __name__ == "__main__":
    gc.freeze()  # as `streampca run` does
    start = time.process_time()
    RIVALS[sys.argv[1]](json.loads(sys.argv[2]), int(sys.argv[3]))
    print(time.process_time() - start)
