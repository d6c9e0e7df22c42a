"""Every topic's records, from real output, against the published schemas."""

import base64
import json
import re
from copy import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from streampca import Monitor
from streampca.pipeline import MonitorFactory, Pipeline, model_record
from streampca.records import (
    Origin,
    decode_drift,
    decode_incident,
    encode,
    encode_each,
    encode_reject,
    incident_id,
    pack_positions,
)
from streampca.worker.control.protocol import Command
from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings
from streampca_connectors.kafka.memory import MemoryCluster
from streampca_connectors.values import REASONS
from tests.support.pipelines import EPOCH, Run
from tests.support.rig import Rig, correlated

FEATURES = ["cpu", 'mem "used"\n', "<disk>"]
PLACE = {"topic": "events", "partition": 2, "offset": 9}
TOPICS = ("scores", "incidents", "models", "drift", "rejects", "control")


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


def scored(X, positions=None, **columns):
    events = EventSettings(features=tuple(FEATURES if X.shape[1] == 3 else map(str, range(150))))
    positions = np.arange(len(X)) if positions is None else positions
    pipeline = Pipeline(MonitorFactory(events, events.features, {}))
    [run] = pipeline.process(Batch(X, positions, **columns), [])
    return run


def test_score_records_say_what_the_monitor_said():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    X[1100, 1] = 40
    X[[3, 1150], 0] = X[1150, 2] = np.nan
    offsets, keys, times = np.arange(1200) + 2**40, ["k\n"] * 1200, 1.7e9 + np.arange(1200) / 3
    scores = Monitor(features=FEATURES).process(X, t=times)
    run = scored(X, offsets, times=times, keys=keys)
    encoded = encode_each(run.score_records(Origin(3)))
    records = checked("scores", encoded)
    for name in ("score", "limit", "t2", "spe", "anomaly"):
        ours = np.array([record[name] for record in records], float)
        np.testing.assert_allclose(ours, getattr(scores, name), rtol=1e-9)
    places = [(r["partition"], r["offset"], r["key"], r["time"]) for r in records]
    assert places == list(zip([3] * 1200, offsets, keys, times, strict=True))
    assert [records[0]["status"], records[-1]["status"]] == ["warming_up", "ok"]
    assert all(("blame" in record) == record["anomaly"] for record in records)
    assert records[1100]["blame"][0] == pytest.approx(scores.blame()[1100][0]._asdict())
    assert records[1100]["blame"][0]["feature"] == FEATURES[1]
    missing = {row: record["missing"] for row, record in enumerate(records) if "missing" in record}
    assert missing == {3: ["cpu"], 1150: ["cpu", "<disk>"]}
    anomalies = encode_each(run.score_records(Origin(3), anomalies_only=True))
    assert anomalies == [encoded[row] for row in np.flatnonzero(scores.anomaly)]


def test_a_gathered_row_names_its_source_and_may_lack_key_and_time():
    run = scored(np.eye(3), pack_positions(1, 16_383, np.array([0, 1, 2**44 - 1])))
    last = checked("scores", encode_each(run.score_records(Origin(topics=("a", "b")))))[-1]
    place = [last[name] for name in ("topic", "partition", "offset", "key", "time")]
    assert place == ["b", 16_383, 2**44 - 1, None, None]
    assert encode_each(run.score_records(Origin(), anomalies_only=True)) == []


def test_a_wide_and_nearly_empty_event_makes_a_small_record():
    X = np.full((2, 150), np.nan)
    X[0, 0] = X[1, :-1] = 1
    records = checked("scores", encode_each(scored(X).score_records(Origin())))
    assert [len(record["missing"]) for record in records] == [100, 1]


@pytest.fixture(scope="module")
def slow_spell():
    """A latency of about 50 ms that is 100 times that for 20 minutes, with one value missing."""
    rng = np.random.default_rng(0)
    X = np.column_stack([50 * rng.lognormal(0, 0.3, 1500), rng.normal(size=1500)])
    X[1200:1220, 0] *= 100
    X[1195, 0] = np.nan
    run = Run(["latency", "load"], key="host", logs=("latency",))
    for part in np.split(np.arange(1500), [1205, 1207]):
        run.send(X[part], "web-1", 60 * part)
    return run


def test_an_incident_is_told_in_peoples_units(slow_spell):
    opened, *_, closed = checked("incidents", encode_each(slow_spell.incidents))
    assert (opened["event"], opened["end"], closed["event"]) == ("opened", None, "closed")
    assert closed["id"] == opened["id"] == incident_id("web-1", "unusual", closed["start"])
    blame, [series, *_] = closed["blame"][0], closed["sketch"]["series"]
    assert blame["feature"] == series["feature"] == "latency"
    assert (blame["value"], blame["usual"]) == pytest.approx((5000, 50), rel=0.9)
    assert max(filter(None, series["values"])) > 3000
    assert (series["usual"][0], series["spread"][0]) == pytest.approx((50, 15), rel=0.3)
    assert 1200 <= closed["positions"][0]["offset"] < 1220
    marked = [row for row, record in enumerate(slow_spell.scores) if "incident" in record]
    assert set(range(1203, 1220)) <= set(marked)
    assert {slow_spell.scores[row]["incident"] for row in marked} == {closed["id"]}


def test_an_incident_record_reads_back_with_its_unknown_numbers(slow_spell):
    record = replace(slow_spell.incidents[0], severity=np.nan)
    read = decode_incident(encode(record))
    assert encode(read) == encode(record)
    assert np.isnan(read.severity)
    assert (read.end, read.pages, replace(read, backlog=True).pages) == (None, True, False)
    with pytest.raises(ValueError, match="id"):
        decode_incident(b'{"key": null}')


@pytest.mark.parametrize(
    ("kind", "before", "after"), [("mean", 50, 50 * np.e**0.9), ("variance", 15, 50)]
)
def test_drift_is_told_in_peoples_units(kind, before, after):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    X[10_000:, 0] = X[10_000:, 0] + 3 if kind == "mean" else X[10_000:, 0] * 3
    X[:, 0] = 50 * np.exp(0.3 * X[:, 0])
    run = Run(["latency", "load"], logs=("latency",), model={"quarantine": 0}).send(X)
    began = checked("drift", encode_each(run.drifts))[0]
    assert (began["event"], began["kind"], began["features"][0]) == ("began", kind, "latency")
    assert began["since"] == pytest.approx(EPOCH + 10_000, abs=1500)
    detail = began["details"][0]
    assert detail["before"] == pytest.approx(before, rel=0.3)
    assert 1.3 * before < detail["after"] < 1.5 * after
    assert encode(decode_drift(encode(run.drifts[0]))) == encode(run.drifts[0])
    assert checked("models", [model_record(run.pipeline.monitors[""].model, "a", 4, EPOCH)])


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
    rig, X = Rig(MemoryCluster()).create(events={"key": "host"}), correlated(500)
    X[-100:, 0] = 1e3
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
