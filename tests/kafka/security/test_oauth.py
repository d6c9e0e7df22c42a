"""OAUTHBEARER on the real broker, with tokens from a stand-in issuer or provider."""

import base64
import json
import logging
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from rich.pretty import pretty_repr

from streampca_connectors import oauth
from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka import KafkaSettings, Refused, connect
from streampca_connectors.oauth import OAuthSettings, TokenSource
from tests.kafka.scene import Scene, settle, until
from tests.support.broker import HOST

SECRET = "s3cret of:the/tests"


def unsigned_token(lifetime):
    claims = {"sub": "admin", "iat": time.time() - 60, "exp": time.time() + lifetime}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(f"{base64.urlsafe_b64encode(part).decode().rstrip('=')}." for part in parts)


def provide():
    return unsigned_token(600), time.time() + 600


def provide_nonsense():
    return "n0t.a.t0ken", time.time() + 600


class Grant(BaseHTTPRequestHandler):
    def do_POST(self):
        issuer = self.server
        issuer.form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        issuer.tokens.append(unsigned_token(issuer.lifetime))
        self.send_response(issuer.status if login == b"worker:s3cret+of%3Athe%2Ftests" else 401)
        self.end_headers()
        answer = {"access_token": issuer.tokens[-1], "expires_in": issuer.lifetime}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer():
    with ThreadingHTTPServer((HOST, 0), Grant) as server:
        server.status, server.lifetime, server.tokens = 200, 600, []
        url = f"http://{HOST}:{server.server_port}/token"
        login = {"token_url": url, "client_id": "worker", "client_secret": SECRET}
        server.settings = lambda **fields: OAuthSettings(**{**login, **fields})
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def signed_in(own_broker, client, topic):
    def make(settings, **fields):
        fields |= {"topic": topic, "client": client, "sasl": "OAUTHBEARER", "oauth": settings}
        return Scene(connect(KafkaSettings(brokers=own_broker.addresses["OAUTH"], **fields)), topic)

    return make


def test_every_kind_of_client_outlives_its_first_token(issuer, signed_in, client, caplog):
    caplog.set_level(logging.DEBUG)
    issuer.lifetime = 4
    settings = issuer.settings(scope="kafka", extensions={"logicalCluster": "lkc-1"})
    with signed_in(settings, options={"debug": "all"} if client == "confluent" else {}) as scene:
        scene.fill([b"first"])
        member, transactions = scene.member(), scene.transactions()
        producer = scene.own(scene.cluster.producer())
        settle([member], 1)
        member.consumer.seek({0: 0})
        expired = time.time() + issuer.lifetime + 1
        until(lambda: time.time() > expired, member.poll)
        producer.send(scene.topic, [b"later"])
        producer.flush()
        assert member.read(2) == [b"first", b"later"]
        transactions.commit([], member.consumer, {0: 2})
        assert scene.cluster.watermarks(scene.topic) == {0: (0, 2)}
    assert issuer.form == {"grant_type": "client_credentials", "scope": "kafka"}
    assert not [secret for secret in (SECRET, *issuer.tokens) if secret in caplog.text]


def test_a_provider_of_ones_own_signs_in(signed_in):
    with signed_in(OAuthSettings(provider=f"{__name__}:provide")) as scene:
        assert scene.cluster.describe(scene.topic) is None


def test_each_way_to_fail_a_sign_in_names_its_cause(issuer, signed_in):
    def failure(settings):
        with signed_in(settings) as scene, pytest.raises(ConnectorError) as raised:
            scene.cluster.describe(scene.topic)
        assert "n0t" not in str(raised.value)
        return raised.type, str(raised.value)

    kind, words = failure(OAuthSettings(provider=f"{__name__}:provide_nonsense"))
    assert (kind, "check kafka.oauth" in words) == (Refused, True)
    kind, words = failure(issuer.settings(client_secret="n0t-the-secret"))
    assert (kind, "HTTP 401" in words) == (ConnectorError, True)
    issuer.status = 503
    kind, words = failure(issuer.settings())
    assert (kind, "kafka.oauth.token_url" in words) == (Unavailable, True)


def test_a_token_is_renewed_early_and_outlasts_an_outage_of_its_issuer(issuer, monkeypatch):
    clock = SimpleNamespace(now=0.0, time=lambda: clock.now)
    monkeypatch.setattr(oauth, "time", clock)
    source = TokenSource(issuer.settings(), "oauth")
    first = source.token()
    clock.now = 299
    assert [source.token()] == issuer.tokens == [first]
    clock.now, issuer.status = 301, 503
    assert (source.token(), source.token(), len(issuer.tokens)) == (first, first, 2)
    clock.now = 600
    with pytest.raises(Unavailable, match="HTTP 503"):
        source.token()
    issuer.status = 200
    second = source.token()
    source.discard()
    assert len({first, second, source.token()}) == 3


def test_a_secret_file_is_read_for_each_token(issuer, tmp_path):
    (file := tmp_path / "secret").write_text("an old one")
    source = TokenSource(issuer.settings(client_secret=None, client_secret_file=str(file)), "oauth")
    with pytest.raises(ConnectorError, match="HTTP 401"):
        source.token()
    file.write_text(f"{SECRET}\n")
    assert source.token() == issuer.tokens[-1]


def test_msk_tokens_come_from_the_signer_with_its_expiry_in_milliseconds(monkeypatch):
    """A stand-in, because AWS's library would look for credentials on the network."""
    settings = OAuthSettings(provider="aws-msk", region="eu-west-1")
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(SettingsError, match="extra `msk`"):
        TokenSource(settings, "kafka.oauth")
    signer = SimpleNamespace(generate_auth_token=lambda region: (f"for-{region}", 4e12))
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", SimpleNamespace(__path__=[]))
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", signer)
    assert TokenSource(settings, "kafka.oauth").current() == ("for-eu-west-1", 4e9)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "either token_url or provider"),
        ({"provider": "aws-msk"}, "region"),
        ({"provider": "json:absent"}, "cannot be loaded"),
        ({"token_url": f"https://me:{SECRET}@{HOST}/"}, "must look like"),
        ({"token_url": f"https://{HOST}/", "client_secret": SECRET}, "needs client_id"),
    ],
)
def test_settings_that_do_not_fit_are_refused_without_their_secret(fields, words):
    settings = OAuthSettings(**fields)
    with pytest.raises(SettingsError, match=words) as error:
        KafkaSettings(topic="t", sasl="OAUTHBEARER", oauth=settings)
    assert SECRET not in f"{error.value} {settings} {pretty_repr(settings)}"
