"""TLS, SASL and secrets, with both clients and one set of settings."""

import logging
import subprocess
import sys

import pytest
from rich.pretty import pretty_repr

from streampca_connectors.errors import SettingsError
from streampca_connectors.kafka import KafkaSettings, Refused, connect
from tests.kafka.scene import Scene
from tests.support.secure_broker import KEY_PASSWORD, PASSWORD

WRONG = "n0t-the-pa55word"
MUTUAL = {"cert_file": "client.pem", "key_file": "client.key", "key_password": KEY_PASSWORD}


def login(sasl, password=PASSWORD):
    return {"sasl": sasl, "username": "admin", "password": password}


@pytest.fixture
def settings(own_broker, client, topic, monkeypatch, caplog):
    """Makes settings for a listener. Afterwards, no log at any level may hold a secret."""
    monkeypatch.chdir(own_broker.folder)
    caplog.set_level(logging.DEBUG)

    def make(listener, host="127.0.0.1", **fields):
        brokers = own_broker.addresses[listener].replace("127.0.0.1", host)
        options = {"debug": "all"} if client == "confluent" else {}
        fields = {"ca_file": "ca.pem", "options": options, **fields}
        return KafkaSettings(brokers=brokers, topic=topic, client=client, **fields)

    yield make
    log = "\n".join(record.getMessage() for record in caplog.get_records("call"))
    assert not [secret for secret in (PASSWORD, KEY_PASSWORD, WRONG) if secret in log]


@pytest.mark.parametrize(
    ("listener", "fields"),
    [
        ("TLS", {}),
        ("MUTUAL", MUTUAL),
        ("SASL", login("PLAIN")),
        ("SASL", login("SCRAM-SHA-256")),
        ("BARE", {**login("SCRAM-SHA-512"), "ca_file": None}),
    ],
)
def test_records_travel_over_each_kind_of_listener(settings, topic, listener, fields, caplog):
    with Scene(connect(settings(listener, **fields)), topic) as scene:
        scene.fill([b"hello"])
        assert scene.reader({0: 0}).read(1) == [b"hello"]
    assert caplog.records


@pytest.mark.parametrize(
    ("listener", "fields", "setting"),
    [
        ("SASL", login("PLAIN", WRONG), "kafka.username and its password"),
        ("SASL", login("SCRAM-SHA-512", WRONG), "kafka.username and its password"),
        ("BARE", {**login("PLAIN"), "ca_file": None}, "kafka.sasl"),
        ("TLS", login("PLAIN"), "kafka.sasl"),
        ("TLS", {"ca_file": "stranger-ca.pem"}, "kafka.ca_file"),
        ("TLS", {"ca_file": None, "tls": True}, "kafka.ca_file"),
        ("TLS", {"host": "localhost"}, "host name"),
        ("MUTUAL", {}, "kafka.cert_file"),
        ("MUTUAL", {"cert_file": "stranger.pem", "key_file": "stranger.key"}, "kafka.cert_file"),
    ],
)
def test_a_refusal_names_the_setting(settings, topic, listener, fields, setting):
    with connect(settings(listener, **fields)) as cluster, pytest.raises(Refused) as refusal:
        cluster.describe(topic)
    assert setting in str(refusal.value)
    assert WRONG not in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "setting"),
    [
        ({"ca_file": "absent.pem"}, "kafka.ca_file"),
        ({**MUTUAL, "key_password": WRONG}, "kafka.key_password"),
        ({**MUTUAL, "key_password": None}, "kafka.key_password"),
        ({**login("PLAIN", None), "password_file": "absent"}, "kafka.password_file"),
        ({"options": {"sasl.pasword": WRONG}}, "sasl.pasword"),
    ],
)
def test_a_setting_that_cannot_be_used_is_named(settings, topic, fields, setting):
    with pytest.raises(SettingsError, match=setting) as error:
        connect(settings("SASL", **fields)).describe(topic)
    assert WRONG not in str(error.value)


def test_a_password_can_come_from_a_file(settings, topic, tmp_path):
    (file := tmp_path / "password").write_text(f"{PASSWORD}\n")
    with connect(settings("SASL", **login("PLAIN", None), password_file=str(file))) as cluster:
        assert cluster.describe(topic) is None


def test_a_wrong_password_stops_the_worker_with_one_line(own_broker, client, topic, tmp_path):
    (config := tmp_path / "worker.toml").write_text(f"""
        name = "{topic}-worker"
        events.features = ["a", "b"]
        http.listen = "127.0.0.1:0"
        log.level = "debug"
        [kafka]
        brokers = "{own_broker.addresses["SASL"]}"
        topic = "{topic}"
        client = "{client}"
        ca_file = "{own_broker.folder / "ca.pem"}"
        sasl = "PLAIN"
        username = "admin"
    """)
    command = [sys.executable, "-m", "streampca", "run", config]
    environment = {"STREAMPCA_KAFKA__PASSWORD": WRONG}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: cannot sign in to Kafka")
    assert "Traceback" not in done.stderr
    assert WRONG not in done.stdout + done.stderr


def test_settings_do_not_print_their_secrets():
    settings = KafkaSettings(topic="t", **login("PLAIN"), **MUTUAL, options={"a.secret": WRONG})
    shown = f"{settings} {settings!r} {pretty_repr(settings)}"
    shown += settings.redact(f"{PASSWORD} {KEY_PASSWORD}\n{WRONG}")
    assert not [secret for secret in (PASSWORD, KEY_PASSWORD, WRONG, "\n") if secret in shown]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"brokers": "kafka"}, "HOST:PORT"),
        ({"brokers": f"admin:{PASSWORD}@kafka:9092"}, "HOST:PORT"),
        ({"topic": "no spaces"}, "kafka.topic"),
        ({"topic": ("a", "no spaces")}, "kafka.topic"),
        ({"topic": ("a", "a")}, "none twice"),
        ({"topic": ()}, "at least one"),
        ({"sasl": "OAUTHBEARER"}, "kafka.oauth"),
        ({"sasl": "PLAIN"}, "needs kafka.username"),
        ({"username": "admin", "password": PASSWORD}, "need kafka.sasl"),
        ({"cert_file": "client.pem"}, "together"),
        ({"session_timeout": 45_000}, "seconds"),
        ({"options": {"enable_auto_commit": True}}, "guarantees"),
        ({"options": {"acks": 1}}, "guarantees"),
    ],
)
def test_settings_that_contradict_themselves_are_refused(fields, words):
    with pytest.raises(SettingsError, match=words) as error:
        KafkaSettings(**{"topic": "t", **fields})
    assert PASSWORD not in str(error.value)
