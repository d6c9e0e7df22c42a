"""Every topic's records, from real output, against the published schemas."""

import base64
import json
import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from streampca import Monitor
from streampca.records import encode_drift, encode_reject, encode_score_lines, encode_scores
from streampca.worker.control.protocol import Command
from streampca_connectors.kafka.memory import MemoryCluster
from streampca_connectors.values import REASONS
from tests.support.rig import Rig, correlated

FEATURES = ["cpu", 'mem "used"\n', "<disk>"]
PLACE = {"topic": "events", "partition": 2, "offset": 9}
TOPICS = ("scores", "models", "drift", "rejects", "control")


def schema(topic):
    return json.loads((files("streampca") / "schemas" / f"{topic}.json").read_text())


def checked(topic, records):
    """Parse as strict JSON, and allow no field that the schema leaves undescribed."""
    Draft202012Validator.check_schema(schema(topic))
    validator = Draft202012Validator(schema(topic) | {"additionalProperties": False})
    parsed = [json.loads(record, parse_constant=pytest.fail) for record in records]
    for record in parsed:
        validator.validate(record)
    return parsed


@pytest.fixture(scope="module")
def scores():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    X[1100, 1] = 40
    X[[3, 1150], 0] = X[1150, 2] = np.nan
    return Monitor(features=FEATURES).process(X)


def test_score_records_say_what_the_monitor_said(scores):
    offsets, keys = np.arange(1200) + 2**40, [f"k\n{i % 7}" for i in range(1200)]
    columns = {"partition": 3, "times": 1.7e9 + np.arange(1200) / 3, "keys": keys}
    encoded = encode_scores(scores, offsets, **columns)
    records = checked("scores", encoded)
    for name in ("score", "limit", "t2", "spe", "anomaly"):
        np.testing.assert_array_equal(
            np.array([r[name] for r in records], float), getattr(scores, name)
        )
    assert [(r["offset"], r["key"], r["time"]) for r in records] == list(
        zip(offsets, keys, columns["times"], strict=True)
    )
    assert [records[0][name] for name in ("status", "score", "partition")] == [
        "warming_up",
        None,
        3,
    ]
    assert records[-1]["status"] == "ok"
    assert all(("blame" in record) == record["anomaly"] for record in records)
    assert records[1100]["blame"] == [blame._asdict() for blame in scores.blame()[1100]]
    assert records[1100]["blame"][0]["feature"] == FEATURES[1]
    missing = {row: record["missing"] for row, record in enumerate(records) if "missing" in record}
    assert missing == {3: ["cpu"], 1150: ["cpu", "<disk>"]}

    assert encode_score_lines(scores, offsets, **columns) == b"\n".join(encoded) + b"\n"
    anomalies = encode_scores(scores, offsets, **columns, anomalies_only=True)
    assert anomalies == [encoded[row] for row in np.flatnonzero(scores.anomaly)]


def test_key_and_time_are_null_without_them(scores):
    (record,) = checked("scores", encode_scores(scores, np.arange(1200))[:1])
    assert (record["key"], record["time"]) == (None, None)


def test_no_anomalies_make_no_records():
    quiet = Monitor().process(np.eye(3))
    assert encode_score_lines(quiet, np.arange(3), anomalies_only=True) == b""


def test_a_wide_and_nearly_empty_event_makes_a_small_record():
    X = np.full((2, 150), np.nan)
    X[0, 0] = X[1, :-1] = 1
    records = checked("scores", encode_scores(Monitor().process(X), np.arange(2)))
    assert [len(record["missing"]) for record in records] == [100, 1]


def test_drift_and_model_records():
    X = np.random.default_rng(0).normal(size=(16_000, 3))
    X[10_000:, 0] += 3
    monitor = Monitor(features=FEATURES)
    began = monitor.process(X, t=1.7e9 + np.arange(len(X))).changes[0]
    changes = [(began, began.row), (monitor.rebaseline(), None)]
    first, second = checked(
        "drift", [encode_drift(change, key="a", partition=1, offset=at) for change, at in changes]
    )
    assert (first["event"], first["features"][0], first["offset"]) == ("began", "cpu", began.row)
    assert (first["kind"], first["size"]) == ("mean", first["mean_shift"])
    assert (second["event"], second["offset"]) == ("rebaselined", None)
    (model,) = checked("models", [monitor.model.to_json("a", 4, 1.7e9)])
    assert model["features"] == FEATURES


@pytest.mark.parametrize(
    ("original", "encoding"),
    [
        (b"{", "utf-8"),
        (b"\xff\x00", "base64"),
        (b"\x01" * 900_000, "utf-8"),
        (b"\xff" * 900_000, "base64"),
    ],
    ids=["text", "binary", "long text", "long binary"],
)
def test_a_reject_holds_the_start_of_the_original_and_always_fits(original, encoding):
    encoded = encode_reject("malformed", "why", original, **PLACE)
    (record,) = checked("rejects", [encoded])
    read = {"utf-8": str.encode, "base64": base64.b64decode}[encoding]
    assert (record["encoding"], read(record["original"])) == (encoding, original[:65536])
    assert (record["size"], record["truncated"]) == (len(original), len(original) > 65536)
    assert len(encoded) < 500_000


def test_every_reason_is_published():
    assert set(schema("rejects")["properties"]["reason"]["enum"]) == {*REASONS, "key_limit"}


def test_control_records():
    commands = [
        Command(command="rebaseline", time=1.0),
        Command(command="freeze", key="a", time=1.0, until=2.0),
    ]
    _, freeze = checked("control", [command.encode() for command in commands])
    assert not Draft202012Validator(schema("control")).is_valid(freeze | {"until": None})


def test_a_workers_records_fit_the_schemas():
    rig, X = Rig(MemoryCluster()).create(events={"key": "host"}), correlated(300)
    X[-1, 0] = 1e3
    rig.send(X, "a")
    rig.write([b"{"])
    rig.run()
    rig.command("rebaseline")
    rig.run()
    for topic in TOPICS:
        assert checked(topic, [value for _, value in rig.records(topic)])


def test_the_manuals_examples_fit_the_schemas():
    manual = (Path(__file__).parents[2] / "docs" / "records.md").read_text(encoding="utf-8")
    examples = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    for topic, example in zip(TOPICS, examples, strict=True):
        assert checked(topic, [example])[0].keys() == schema(topic)["properties"].keys()
    assert all(f"| `{reason}` |" in manual for reason in REASONS)
