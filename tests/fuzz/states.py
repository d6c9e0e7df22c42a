"""Damaged state must be refused with a `StateError`, or else work like any other.

Plain damage stops at the checksum, so with `forge` most attempts change the stored values and then
repair it.
"""

import logging
import struct
import tempfile
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from streampca import Monitor, StreamingPCA
from streampca.errors import ConfigError, NotReady, StateError
from streampca.state.envelope import MAGIC
from streampca_connectors.kafka.memory import MemoryCluster
from tests.fuzz.mutations import damage, reshape
from tests.state.streams import GOLDEN, MONITORS
from tests.support.rig import EPOCH, Rig, correlated

BODY = len(MAGIC) + 6  # after the version and the checksum
SETTINGS = [
    {},
    {"half_life": 500, "standardize": True},
    {"window": "10m"},
    {"solver": "svd", "n_components": 2},
    {"solver": "svd", "n_components": 2, "window": 300},
]
FORMAT_1 = [name for name, stream in MONITORS.items() if stream.width == 4]
LATER = 400  # events, which is enough to pass a point where the model is refreshed


def spoil(rng, saved, forge):
    """The bytes, and whether their checksum gives them away."""
    if not forge or rng.random() < 0.1:
        spoiled = damage(rng, saved)
        return spoiled, spoiled[BODY:] != saved[BODY:]
    if rng.random() < 0.25:
        body = damage(rng, saved[BODY:])
    else:
        body = msgspec.msgpack.encode(reshape(rng, msgspec.msgpack.decode(saved[BODY:])))
    return saved[: BODY - 4] + struct.pack("<I", zlib.crc32(body)) + body, False


def stream(count, start=0):
    """Rows with gaps and an incident, so that every part of a monitor has something to store."""
    X = correlated(count, seed=start)
    X[::17, 1] = np.nan
    X[count - count // 8 :, 0] += 30
    return X, EPOCH + start + np.arange(count)


def check_model(owner):
    try:
        model = owner.model
    except NotReady:
        return
    for array in (model.mean, model.scale, model.components, model.explained_variance):
        assert np.isfinite(array).all(), "the model is not finite"
    model.to_json()


def attempt(rng, forge, saves, load, use):
    spoiled, evident = spoil(rng, rng.choice(saves), forge)
    try:
        loaded = load(spoiled)
    except StateError:
        return "refused"
    assert not evident, "a wrong checksum was accepted"
    use(loaded)
    return "accepted"


@contextmanager
def monitor(forge):
    saves = [(GOLDEN / f"{name}.monitor").read_bytes() for name in FORMAT_1]
    for settings in SETTINGS:
        for count in (0, 30, 5000):
            X, t = stream(count)
            trained = Monitor(**settings)
            trained.process(X, t=t)
            saves.append(trained.to_bytes())
    X, t = stream(LATER, 5000)

    def use(loaded):
        scores = loaded.process(X, t=t)
        scores.blame()
        assert np.isnan(scores.score[-1]) == (loaded.status.warm_up < 1), "it has gone blind"
        check_model(loaded)
        Monitor.from_bytes(loaded.to_bytes())

    yield lambda rng: attempt(rng, forge, saves, Monitor.from_bytes, use)


@contextmanager
def estimator(forge):
    with tempfile.TemporaryDirectory() as folder:
        path, saves = Path(folder, "state"), []
        for settings in SETTINGS:
            for count in (1, 1000):
                X, t = stream(count)
                trained = StreamingPCA(**settings)
                trained.learn_many(X, t=t)
                trained.save(path)
                saves.append(path.read_bytes())
        X, t = stream(LATER, 1000)

        def load(data):
            path.write_bytes(data)
            return StreamingPCA.load(path)

        def use(loaded):
            check_model(loaded)
            loaded.learn_many(X, t=t)
            check_model(loaded)
            loaded.transform_many(X)

        yield lambda rng: attempt(rng, forge, saves, load, use)


@contextmanager
def checkpoint(forge):
    """A whole worker starts from a state topic with one record damaged, renamed, lost or moved."""
    first = Rig(MemoryCluster()).create(events={"key": "host"})
    first.send(correlated(300), ["a", "b", "c"] * 100)
    first.run()
    first.command("freeze", key="c", until=EPOCH)
    first.run()
    first.send(correlated(30), ["a", "b", "c"] * 10)
    topics = {role: list(first.records(role)) for role in ("input", "control", "state")}

    def run(rng):
        rig = Rig(MemoryCluster())
        rig.name, rig.topic, rig.tables = first.name, first.topic, first.tables
        state = _spoil_records(rng, topics["state"], forge)
        for role, records in (topics | {"state": state}).items():
            name = f"{rig.name}.{role}"
            rig.cluster.create(name, 1, {"cleanup.policy": "compact"} if role == "state" else {})
            with closing(rig.cluster.producer()) as producer:
                producer.send(name, [value for _, value in records], [k for k, _ in records], 0)
                producer.flush()
        before = list(rig.records("state"))
        try:
            rig.run()
        except StateError, ConfigError:
            assert list(rig.records("state")) == before, "refused state was overwritten"
            return "refused"
        for model in rig.models().values():
            assert np.isfinite(np.array(model["components"], float)).all()
        return "accepted"

    logging.disable()
    try:
        yield run
    finally:
        logging.disable(logging.NOTSET)


def _spoil_records(rng, records, forge):
    records = list(records)
    at = rng.choice([-1, rng.randrange(len(records))])  # the last is the head
    key, value = records.pop(at)
    match rng.randrange(12):
        case 0:
            return records
        case 1:
            key = damage(rng, key)
        case 2:
            value = None
        case 3:
            at = rng.randrange(len(records))
        case _:
            value, _ = spoil(rng, value, forge)
    records.insert(len(records) if at == -1 else at, (key, value))
    return records
