"""Avro schemas, and what each answer of a Schema Registry does to the stream."""

import base64
import json
import shutil
import ssl
import subprocess
import time
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from numpy.testing import assert_array_equal

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.formats import Decoder, EventSettings, RegistrySettings
from streampca_connectors.kafka.memory import MemoryCluster
from streampca_connectors.oauth import OAuthSettings
from tests.support.events import record
from tests.support.programs import require
from tests.support.registry import Registry
from tests.support.rig import Rig, wait_for

ONE = record("Event", a="int")


def decoder(url, login=None, features=("a",), **settings):
    registry = RegistrySettings(url=url, **login or {})
    return Decoder(EventSettings(features=features, format="avro", registry=registry, **settings))


def frame(schema_id):
    return b"\0" + schema_id.to_bytes(4)


def register(registry, schema=ONE, **extra):
    """A record whose first field is the integer 1, under a newly registered schema."""
    return frame(registry.register("s", {"schema": json.dumps(schema), **extra})["id"]) + b"\x02"


def test_schemas_evolve_mid_topic_and_are_fetched_once(registry):
    old = registry.serializer(ONE)
    new = registry.serializer(record("Event", b=["null", "double"], note="string", a="double"))
    written = [old({"a": 1}), new({"a": 2.5, "b": 3.0, "note": ""}), old({"a": 4})]
    registry.requests.clear()
    reading = decoder(registry.url, features=("a", "b"))
    for _ in range(2):
        batch = reading.decode(*zip(*written, strict=True))
        assert_array_equal(batch.values, [[1, np.nan], [2.5, 3], [4, np.nan]])
    assert [path for path, _ in registry.requests] == ["/schemas/ids/1", "/schemas/ids/2"]


def test_logical_types(registry):
    schema = record(
        "Event",
        a={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        day={"type": "int", "logicalType": "date"},
        id={"type": "string", "logicalType": "uuid"},
    )
    event = {"a": Decimal("-12.50"), "day": date(1970, 1, 3), "id": UUID(int=7)}
    value, _ = registry.serializer(schema)(event)
    batch = decoder(registry.url, time="day", key="id").decode([value])
    assert (batch.values[0, 0], batch.times[0], batch.keys) == (-12.5, 172800, [str(UUID(int=7))])


def test_a_value_that_overflows_its_logical_type_matters_only_if_selected(registry):
    schema = record(
        "Event",
        a="int",
        expires={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 9},
    )
    value, _ = registry.serializer(schema)({"a": 1, "expires": 2**63 - 1, "price": b"7" * 900_000})
    assert decoder(registry.url).decode([value]).values.tolist() == [[1]]
    assert (
        decoder(registry.url, features=("price",)).decode([value]).rejects[0][1] == "not_a_number"
    )


def test_debezium_types(registry):
    decimal = record("VariableScaleDecimal", scale="int", value="bytes")
    decimal |= {"namespace": "io.debezium.data"}
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    schema = record(
        "Event", a=decimal, b=["null", "io.debezium.data.VariableScaleDecimal"], day=day
    )
    amount = {"scale": 3, "value": (-1250).to_bytes(2, signed=True)}
    value, _ = registry.serializer(schema)({"a": amount, "b": amount, "day": 2})
    batch = decoder(registry.url, features=("a", "b"), time="day").decode([value])
    assert (batch.values.tolist(), batch.times.tolist()) == ([[-1.25, -1.25]], [172800])


@pytest.mark.parametrize("default", [None, "null", "0", [], {"x": 1}])
def test_an_ill_typed_default_does_no_harm(registry, default):
    schema = {**ONE, "fields": [{"name": "a", "type": "int", "default": default}]}
    assert decoder(registry.url).decode([register(registry, schema)]).values.tolist() == [[1]]


def test_a_context_has_its_own_ids_and_subjects(registry):
    def add(subject, schema, *references):
        listed = [{"name": "", "subject": each, "version": 1} for each in references]
        return registry.register(subject, {"schema": json.dumps(schema), "references": listed})

    add("other", record("Inner", wrong="string"))
    add("inner", record("Inner", wrong="string"))
    add(":.shared:leaf", record("Leaf", x="int"))
    add(":.shared:branch", record("Branch", leaf="Leaf"), "leaf")
    add(":.prod:inner", record("Inner", y="int"))
    event = add(":.prod:s", record("Event", a="Inner", b="Branch"), "inner", ":.shared:branch")
    for context in ("prod", ".prod"):
        reading = decoder(registry.url, {"context": context}, features=("a.y", "b.leaf.x"))
        assert reading.decode([frame(event["id"]) + b"\x02\x04"]).values.tolist() == [[1, 2]]


def test_references(registry):
    registry.register("common/mem", {"schema": json.dumps(record("Memory", used="double"))})
    text = json.dumps(record("Event", mem="Memory", swap="Memory"))
    schema = Schema(text, "AVRO", [SchemaReference("Memory", "common/mem", 1)])
    value, _ = registry.serializer(schema)({"mem": {"used": 1.0}, "swap": {"used": 2.0}})
    batch = decoder(registry.url, features=("mem.used", "swap.used")).decode([value])
    assert batch.values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "answer",
    [
        (500, {"error_code": 50001}),
        (429, {"error_code": 42901}),
        (403, {"error_code": 40301}),
        (404, "<html>no such route</html>"),
        (404, {"error_code": 404}),
        (200, "<html>please sign in</html>"),
    ],
)
def test_an_outage_pauses_and_rejects_nothing(registry, answer):
    value, reading = register(registry), decoder(registry.url)
    registry.answer = answer
    with pytest.raises(Unavailable, match=f"HTTP {answer[0]}"):
        reading.decode([value])
    registry.answer = None
    assert reading.decode([value]).values.tolist() == [[1]]


def test_a_stopped_registry_holds_up_only_new_schemas():
    with Registry() as registry:
        known, new, reading = register(registry), register(registry), decoder(registry.url)
        reading.decode([known])
    assert len(reading.decode([known])) == 1
    with pytest.raises(Unavailable, match="out of reach"):
        reading.decode([known, new])


def test_unknown_ids_cost_one_pause_and_are_asked_for_again_later(registry, monkeypatch):
    good, reading, pauses = register(registry), decoder(registry.url), []
    monkeypatch.setattr(time, "sleep", pauses.append)
    unknown = [frame(schema_id) + b"\x02" for schema_id in (2, 2, 77, 2**32 - 1)]
    batch = reading.decode([*unknown, good])
    assert [reject.reason for reject in batch.rejects] == ["unknown_schema"] * 4
    assert (len(batch), len(pauses), len(registry.requests)) == (1, 1, 5)

    register(registry)
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert len(reading.decode(unknown[:1])) == 1


def test_a_lagging_replica_gets_a_second_chance(registry, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: register(registry))
    assert len(decoder(registry.url).decode([frame(1) + b"\x02"])) == 1


@pytest.mark.parametrize(
    ("schema", "extra", "detail"),
    [
        (ONE, {"schemaType": "PROTOBUF"}, "PROTOBUF, not Avro"),
        (record("Event", a="Nothing"), {}, "unusable"),
        (record("Event", a="int", next=["null", "Event"]), {}, "recursive"),
        (record("Event", a="int", b={"type": "array", "items": record("E")}), {}, "empty items"),
    ],
)
def test_unusable_schemas(registry, schema, extra, detail):
    (reject,) = decoder(registry.url).decode([register(registry, schema, **extra)]).rejects
    assert reject.reason == "unknown_schema"
    assert detail in reject.detail


def test_records_that_do_not_fit_their_schema(registry):
    value = register(registry)
    batch = decoder(registry.url).decode([value + b"\0", value[:5], value[:3], b'{"a": 1}', b""])
    assert [reject.reason for reject in batch.rejects] == ["malformed"] * 5


def test_logins(registry, tmp_path):
    value, secret = register(registry), tmp_path / "secret"
    secret.write_text("s3cret\n")
    basic = "Basic " + base64.b64encode(b"me:s3cret").decode()
    for registry.authorization, login in [
        (basic, {"username": "me", "password": "s3cret"}),
        (basic, {"username": "me", "password_file": str(secret)}),
        ("Bearer s3cret", {"token": "s3cret"}),
        ("Bearer s3cret", {"token_file": str(secret)}),
    ]:
        assert len(decoder(registry.url, login).decode([value])) == 1
        assert "s3cret" not in repr(RegistrySettings(url=registry.url, **login))
    with pytest.raises(ConnectorError, match="refuses the login") as refusal:
        decoder(registry.url, {"token": "wr0ng"}).decode([value])
    assert not isinstance(refusal.value, Unavailable)
    assert "wr0ng" not in str(refusal.value)


def test_oauth_gets_a_new_token_once_when_one_is_refused(registry):
    with Registry() as issuer:
        extensions = {"logicalCluster": "lsrc-1", "identityPoolId": "pool-1"}
        client = {"client_id": "me", "client_secret": "s3cret", "extensions": extensions}
        login = {"oauth": OAuthSettings(token_url=issuer.url, **client)}
        reading = decoder(registry.url, login)
        for token in ("first", "second"):
            issuer.answer = (200, {"access_token": token, "expires_in": 3600})
            registry.authorization = f"Bearer {token}"
            assert len(reading.decode([register(registry), register(registry)])) == 2
        assert len(issuer.requests) == 2
        assert registry.headers["target-sr-cluster"] == "lsrc-1"
        assert registry.headers["Confluent-Identity-Pool-Id"] == "pool-1"
        registry.authorization = "Bearer third"
        with pytest.raises(ConnectorError, match="refuses the login"):
            reading.decode([register(registry)])
    assert RegistrySettings(url=registry.url, **login).secrets() == ["s3cret"]


def test_a_redirect_does_not_carry_the_login(registry):
    with Registry() as other:
        registry.answer = (307, other.url)
        assert len(decoder(registry.url, {"token": "s3cret"}).decode([register(other)])) == 1
    assert other.requests == [("/schemas/ids/1", None)]


def test_mutual_tls(tmp_path):
    require("openssl")
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [shutil.which("openssl"), *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Registry(tls) as registry:
        value = register(registry)
        files = {"ca_file": cert, "cert_file": cert, "key_file": key}
        assert len(decoder(registry.url, files).decode([value])) == 1
        with pytest.raises(Unavailable, match="certificate verify failed"):
            decoder(registry.url).decode([value])


@pytest.mark.parametrize(
    ("url", "login"),
    [
        ("http://me:s3cret@127.0.0.1", {}),
        ("127.0.0.1:8081", {}),
        ("http://127.0.0.1:s3cret", {}),
        ("http://127.0.0.1", {"token": "s3cret\nmore"}),
        ("http://127.0.0.1", {"token_file": "absent"}),
        ("http://127.0.0.1", {"password": "s3cret"}),
    ],
)
def test_bad_settings_are_refused_at_once_and_show_no_secret(url, login):
    with pytest.raises(SettingsError, match=r"events\.registry") as refusal:
        decoder(url, login)
    assert "s3cret" not in str(refusal.value)


def test_a_worker_waits_out_an_outage_and_loses_nothing(registry):
    events = {"features": ["a"], "format": "avro", "registry": {"url": registry.url}, "time": None}
    rig = Rig(MemoryCluster()).create(events=events)
    with rig.running() as worker:
        registry.answer = (503, "")
        rig.write([register(registry)] * 5)
        wait_for(lambda: "HTTP 503" in (worker.snapshot.problem or ""))
        registry.answer = None
        wait_for(lambda: worker.snapshot.totals.events == 5)
    assert [score["offset"] for score in rig.read("scores")] == [0, 1, 2, 3, 4]
    assert rig.read("rejects") == []
