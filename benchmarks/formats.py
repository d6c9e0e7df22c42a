"""The cost of decoding a 32-feature event or a sample in each format, and of encoding a score."""

import io
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from typing import Any

import fastavro
import msgpack
import numpy as np
import orjson
from google.protobuf.json_format import MessageToDict

from benchmarks.harness import Row, race
from streampca.pipeline import MonitorFactory, Pipeline
from streampca.records import Origin, encode_each
from streampca.worker.config import parse_config
from streampca.worker.loop import Worker
from streampca_connectors.batch import Batch
from streampca_connectors.formats import Decoder, EventSettings, RegistrySettings, decoder_for
from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.events import message, protobuf_class, record
from tests.support.metrics import METRICS, fleet
from tests.support.registry import Registry

EVENTS = 2000
NAMES = tuple(f"metric_{i}" for i in range(32))
GROUPED = tuple(f"group_{i // 8}.metric_{i % 8}" for i in range(32))

Event = dict[str, Any]
_race = partial(race, events=EVENTS, rounds=25)


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(EVENTS, 8)) @ rng.normal(size=(8, 32)) + 50).round(4)
    events = [dict(zip(NAMES, row, strict=True)) for row in X.tolist()]
    yield from _formats(events, X)
    yield from _metrics(events)
    yield from _shapes(events, rng.random(X.shape) < 0.05)
    yield _stream(events)
    yield _scores(X)


def _formats(events: list[Event], X: np.ndarray) -> Iterator[Row]:
    """Each format against its usual library, filling a matrix and checking nothing."""

    def against(peer: str, parse: Callable[[bytes], Event], values: list[bytes], **how: Any) -> Row:
        pick = itemgetter(*NAMES)
        theirs = lambda: np.array([pick(parse(value)) for value in values])  # noqa: E731
        return _race(f"decode {how['format']}", peer, _decoding(values, **how), theirs)

    yield against("orjson", orjson.loads, _json(events), format="json")
    fields = [{"type": "double", "optional": True, "field": name} for name in NAMES]
    wrapped = _json(
        [{"schema": {"type": "struct", "fields": fields}, "payload": e} for e in events]
    )
    yield against("orjson", lambda v: orjson.loads(v)["payload"], wrapped, format="connect")
    yield against("msgpack", msgpack.unpackb, list(map(msgpack.packb, events)), format="msgpack")

    with Registry() as registry:
        schema = record("Event", **dict.fromkeys(NAMES, "double"))
        write, parsed = registry.serializer(schema), fastavro.parse_schema(schema)
        yield against(
            "fastavro",
            lambda value: fastavro.schemaless_reader(io.BytesIO(value[5:]), parsed),
            [write(event)[0] for event in events],
            format="avro",
            registry=RegistrySettings(url=registry.url),
        )
        kind = protobuf_class([message("Event", **dict.fromkeys(NAMES, "double"))])
        write = registry.serializer(kind, kind="PROTOBUF")
        yield against(
            "MessageToDict",
            lambda value: MessageToDict(
                kind.FromString(value[6:]), preserving_proto_field_name=True
            ),
            [write(kind(**event))[0] for event in events],
            format="protobuf",
            registry=RegistrySettings(url=registry.url),
        )

    vectors = list(map(bytes, X.astype("<f4")))
    theirs = lambda: np.array([np.frombuffer(value, "<f4") for value in vectors], float)  # noqa: E731
    yield _race("decode float32", "numpy", _decoding(vectors, format="float32"), theirs)


def _metrics(events: list[Event]) -> Iterator[Row]:
    """A sample in each metric format, from 200 hosts, against a whole event in JSON."""
    X, readings = fleet(steps=5, hosts=200)
    whole = _decoding(_json([events[n % EVENTS] for n in range(X.size)]))
    for name, (settings, write) in METRICS.items():
        ours = partial(decoder_for(settings).decode, write(readings))
        if len(ours()) != X.size:
            raise RuntimeError("this would time the rejection of good samples")
        yield race(f"decode a sample, {name}", "an event in JSON", ours, whole, events=X.size)


def _shapes(events: list[Event], gaps: np.ndarray) -> Iterator[Row]:
    """JSON as it comes in practice, against the flat and clean case."""
    clean = _json(events)

    def against(shape: str, values: list[bytes], target: float | None = None, **how: Any) -> Row:
        ours = _decoding(values, **how)
        return _race(
            f"decode json, {shape}", "flat and clean", ours, _decoding(clean), target=target
        )

    nested = [{} for _ in events]
    for groups, event in zip(nested, events, strict=True):
        for path, value in zip(GROUPED, event.values(), strict=True):
            group, name = path.split(".")
            groups.setdefault(group, {})[name] = value
    yield against("nested", _json(nested), features=GROUPED)
    yield against("an array", _json([{"e": [*e.values()]} for e in events]), features=("e[0:32]",))
    yield against("features in reverse order", clean, features=NAMES[::-1])

    clocks = {"epoch": int, "ISO": lambda second: datetime.fromtimestamp(second, UTC).isoformat()}
    for name, clock in clocks.items():
        keyed = [{"host": f"h{i % 100}", "ts": clock(1.7e9 + i), **e} for i, e in enumerate(events)]
        yield against(f"a key and an {name} time", _json(keyed), key="host", time="ts")

    absent = [
        {n: e[n] for n, gap in zip(e, row, strict=True) if not gap}
        for e, row in zip(events, gaps, strict=True)
    ]
    yield against("5% absent", _json(absent))
    for name, filler in (("null", None), ("NaN", float("nan"))):
        yield against(f"5% {name}", _json([dict.fromkeys(NAMES, filler) | e for e in absent]))

    faults: dict[str, Callable[[Event], bytes]] = {
        "cut short": lambda event: json.dumps(event).encode()[:-5],
        "with text": lambda event: json.dumps(event | {NAMES[-1]: "x"}).encode(),
        "out of range": lambda event: json.dumps(event | {NAMES[-1]: 1e200}).encode(),
        "not UTF-8": lambda event: b"\xff" * 500,
    }
    for name, spoil in faults.items():
        dirty = [clean[i] if i % 10 else spoil(event) for i, event in enumerate(events)]
        yield against(f"10% {name}", dirty, target=0.5)


def _stream(events: list[Event]) -> Row:
    """A whole worker in memory, so that writing the rejects counts and no broker hides it."""
    clean = _json(events) * 20
    dirty = _json([e if i % 10 else e | {NAMES[-1]: "x"} for i, e in enumerate(events)]) * 20

    def work(values: list[bytes]) -> None:
        cluster = MemoryCluster()
        cluster.create("events", 1)
        with closing(cluster.producer()) as producer:
            producer.send("events", values, None, 0)
            producer.flush()
        tables = {"kafka": {"topic": "events"}, "events": {"features": NAMES}}
        Worker(parse_config({"name": "bench", **tables}), cluster).run(until_end=True)

    logging.getLogger("streampca").addHandler(logging.NullHandler())
    jobs = partial(work, dirty), partial(work, clean)
    return race("worker, 10% with text", "itself, clean", *jobs, events=len(clean), target=0.5)


def _scores(X: np.ndarray) -> Row:
    pipeline = Pipeline(MonitorFactory(EventSettings(features=NAMES), NAMES, {}))
    offsets, times = np.arange(EVENTS), 1.7e9 + np.arange(EVENTS) / 1e3
    [_], [scores] = (list(pipeline.process(Batch(X, offsets, times), [])) for _ in range(2))
    columns = (offsets, times, scores.score, scores.limit, scores.anomaly, scores.t2, scores.spe)

    def theirs() -> list[bytes]:
        return [
            orjson.dumps(
                {
                    "schema": 1,
                    "partition": 0,
                    "offset": o,
                    "key": None,
                    "time": t,
                    "status": "ok",
                    "score": score,
                    "limit": limit,
                    "anomaly": anomaly,
                    "t2": t2,
                    "spe": spe,
                }
            )
            for o, t, score, limit, anomaly, t2, spe in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]

    ours = lambda: encode_each(scores.score_records(Origin()))  # noqa: E731
    return _race("encode score records", "orjson, without blame", ours, theirs)


def _json(events: list[Event]) -> list[bytes]:
    return [json.dumps(event).encode() for event in events]


def _decoding(values: Sequence[bytes], **settings: Any) -> Callable[[], object]:
    decoder = Decoder(EventSettings(**{"features": NAMES} | settings))
    if len(decoder.decode(values)) < 0.9 * EVENTS:
        raise RuntimeError("this would time the rejection of good events")
    return partial(decoder.decode, values)
