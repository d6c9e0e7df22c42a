"""OAuth bearer tokens, for the brokers and for the Schema Registry."""

import base64
import http.client
import logging
import pkgutil
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable

log = logging.getLogger(__name__)

TIMEOUT = 5.0  # seconds
MAX_ANSWER_BYTES = 1 << 20
RENEW_AFTER = 0.5  # of a token's life. librdkafka asks again after 0.8, and must get a new one.
RETRY_AFTER = 5.0  # seconds, while the issuer is down and the last token still holds
AWS_MSK = "aws-msk"


class OAuthSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An issuer that grants client credentials, or else a provider. Its `repr` shows nothing."""

    token_url: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    client_secret_file: str | None = None
    scope: str | None = None
    audience: str | None = None
    ca_file: str | None = None  # of the issuer. Default: the system's authorities

    provider: str | None = None  # "aws-msk", or "module:function" for (token, expiry in epoch s)
    region: str | None = None  # for "aws-msk"

    extensions: dict[str, str] = {}  # sent along with the token, such as `logicalCluster`

    def __repr__(self) -> str:
        return "OAuthSettings(...)"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return []

    def secrets(self) -> list[str]:
        return [self.client_secret] if self.client_secret else []


class Token(NamedTuple):
    value: str
    expires_at: float  # seconds since the epoch


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300.0  # an issuer need not say


class TokenSource:
    """Keeps one token and renews it in good time. Safe to share between threads.

    It raises `Unavailable` if the issuer is out of reach and the last token has expired, and
    `ConnectorError` if the issuer says no. `table` is the name of the settings, for messages.
    """

    def __init__(self, settings: OAuthSettings, table: str) -> None:
        self._settings, self._table = settings, table
        if fault := _fault(settings):
            raise SettingsError(f"{table}: {fault}")
        self._fetch = self._provider(settings.provider) if settings.provider else self._request
        self.extensions = settings.extensions
        self._lock = threading.Lock()
        self.last = Token("", 0.0)
        self._renew_at = 0.0

    def token(self) -> str:
        return self.current().value

    def current(self) -> Token:
        with self._lock:
            if (now := time.time()) >= min(self._renew_at, self.last.expires_at):
                try:
                    self.last = self._checked(self._fetch())
                    self._renew_at = now + (self.last.expires_at - now) * RENEW_AFTER
                except Unavailable as error:
                    if now >= self.last.expires_at:
                        raise
                    log.warning("%s; the last token still holds", error)
                    self._renew_at = now + RETRY_AFTER
            return self.last

    def discard(self) -> None:
        """Ask for a new token next time, because this one was turned down."""
        self._renew_at = 0.0

    def _checked(self, token: Token) -> Token:
        if not re.fullmatch(r"[!-~]+", token.value):  # a client's own error would quote it
            raise ConnectorError(f"{self._table}: the token is not one word of ASCII")
        return token

    def _provider(self, name: str) -> Callable[[], Token]:
        try:
            provide = _aws_msk(self._settings) if name == AWS_MSK else pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            cause = "install the extra `msk`" if name == AWS_MSK else error
            raise SettingsError(f"{self._table}.provider cannot be loaded: {cause}") from None
        return partial(self._call, provide)

    def _call(self, provide: Callable[[], tuple[str, float]]) -> Token:
        try:
            value, expires_at = provide()
            return Token(value, float(expires_at))
        except Exception as error:  # its text may hold a credential
            cause = type(error).__name__
            raise Unavailable(f"{self._table}.provider gave no token: {cause}") from None

    def _request(self) -> Token:
        issuer, asked_at = f"the issuer at {self._table}.token_url", time.time()
        request, tls = self._prepare()
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT, context=tls) as response:
                body = response.read(MAX_ANSWER_BYTES)
            grant = msgspec.json.decode(body, type=_Grant, strict=False)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code >= 500 or error.code in (408, 429):
                raise Unavailable(f"{issuer} gave no token (HTTP {error.code})") from None
            raise ConnectorError(
                f"{issuer} refuses to give a token (HTTP {error.code}): "
                "check that URL, client_id, client_secret and scope"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{issuer} is out of reach: {error}") from None
        except msgspec.DecodeError:
            raise Unavailable(f"{issuer} answered without a token") from None
        return Token(grant.access_token, asked_at + grant.expires_in)

    def _prepare(self) -> tuple[urllib.request.Request, ssl.SSLContext]:
        """The request of RFC 6749, section 4.4. Files are read afresh, since they are rotated."""
        settings = self._settings
        try:
            tls = ssl.create_default_context(cafile=settings.ca_file)
            file = settings.client_secret_file
            secret = Path(file).read_bytes().strip() if file else settings.client_secret or ""
        except OSError as error:
            raise SettingsError(f"{self._table}: cannot use a file: {error}") from None
        form = {"grant_type": "client_credentials"}
        form |= {name: v for name in ("scope", "audience") if (v := getattr(settings, name))}
        request = urllib.request.Request(settings.token_url or "", urlencode(form).encode())
        login = f"{quote_plus(settings.client_id or '')}:{quote_plus(secret)}".encode()
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
        return request, tls


def _aws_msk(settings: OAuthSettings) -> Callable[[], tuple[str, float]]:
    """AWS's own signer, which finds credentials as its other libraries do."""
    sign = pkgutil.resolve_name("aws_msk_iam_sasl_signer.MSKAuthTokenProvider:generate_auth_token")

    def provide() -> tuple[str, float]:
        token, expiry_ms = sign(settings.region)
        return token, expiry_ms / 1000

    return provide


def _fault(settings: OAuthSettings) -> str | None:
    if (settings.token_url is None) == (settings.provider is None):
        return "set either token_url or provider"
    if (settings.provider == AWS_MSK) != (settings.region is not None):
        return f'provider = "{AWS_MSK}" and region must be set together'
    if settings.token_url is None:
        return None
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", settings.token_url, re.ASCII):
        return "token_url must look like https://login.example.com/oauth2/token"
    secrets = (settings.client_secret is not None) + (settings.client_secret_file is not None)
    if not settings.client_id or secrets != 1:
        return "token_url needs client_id and one of client_secret, client_secret_file"
    return None
