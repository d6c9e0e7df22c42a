"""A Schema Registry client that tells "I do not know that schema" from "I cannot answer now".

Only the first may set a record aside. Anything else that goes wrong raises `Unavailable`, so that
good events wait for the registry and are not lost to it.
"""

import base64
import http.client
import math
import re
import ssl
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote, urlencode, urlsplit
from uuid import UUID

import msgspec

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.settings import RegistrySettings
from streampca_connectors.oauth import TokenSource

TIMEOUT = 5.0  # seconds; short, so that a worker that waits still answers its health checks
MAX_SCHEMA_BYTES = 16 << 20
MAX_REFERENCES = 100
# A replica can lag behind the one that registered a schema, so "unknown" is asked twice. That
# pause comes once a minute at most, so that a stream of made-up ids still moves.
REPLICA_LAG = 1.0
PAUSE_EVERY = 60.0

# Confluent Cloud's registry wants the extensions of an OAuth login as headers.
_EXTENSIONS = {
    "logicalCluster": "target-sr-cluster",
    "identityPoolId": "Confluent-Identity-Pool-Id",
}

type SchemaType = Literal["AVRO", "PROTOBUF"]


class SchemaText(NamedTuple):
    name: str  # by which another schema refers to it
    text: str


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int
    name: str = ""


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None  # left out for Avro
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class Registry:
    def __init__(self, settings: RegistrySettings, kind: SchemaType) -> None:
        self._settings, self._kind = settings, kind
        # Protobuf comes as a descriptor, so that no compiler of its language is needed.
        self._query = {"format": "serialized"} if kind == "PROTOBUF" else {}
        self._oauth = settings.oauth and TokenSource(settings.oauth, "events.registry.oauth")
        self._url = _checked(settings.url)
        self._paused_at = -math.inf
        if (settings.password or settings.password_file) and not settings.username:
            raise SettingsError("events.registry: a password needs a username")
        if settings.oauth and (settings.username or settings.token or settings.token_file):
            raise SettingsError("events.registry: oauth takes the place of username and token")
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
            if settings.cert_file:
                self._tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
            self._static_login()
        except (OSError, UnicodeError) as error:
            problem = error if isinstance(error, OSError) else "it is not text"
            raise SettingsError(f"events.registry: cannot use a file: {problem}") from None

    def schemas(self, frame: bytes) -> list[SchemaText]:
        """The schema that a record's frame names, last, after the schemas that it refers to."""
        context = self._settings.context.strip(":.")
        prefix = f":.{context}:" if context else ""
        if frame[0] == 0:
            path = f"/schemas/ids/{int.from_bytes(frame[1:], signed=True)}"
            schema = self._get(path, {"subject": prefix} if prefix else {})
        else:
            schema = self._get(path := f"/schemas/guids/{UUID(bytes=frame[1:])}", {})
        if (kind := schema.schema_type or "AVRO") != self._kind:
            raise BadRecord("unknown_schema", f"{path} is {kind[:20]}, not {self._kind.title()}")
        return [*self._references(schema, prefix, set()), SchemaText("", schema.schema)]

    def _references(self, schema: _Schema, prefix: str, seen: set[object]) -> list[SchemaText]:
        """A subject that names no context is in that of the schema that refers to it."""
        texts = []
        for reference in schema.references or ():
            if len(seen) > MAX_REFERENCES:
                raise BadRecord("unknown_schema", f"a schema has over {MAX_REFERENCES} references")
            own = re.match(r":\.[^:]*:", reference.subject)
            subject = quote(reference.subject if own else prefix + reference.subject, safe=":")
            if (path := f"/subjects/{subject}/versions/{reference.version}") not in seen:
                seen.add(path)
                # A soft-deleted version still describes the records that were written with it.
                found = self._get(path, {"deleted": "true"})
                texts += self._references(found, own[0] if own else prefix, seen)
                texts.append(SchemaText(reference.name, found.schema))
        return texts

    def _get(self, path: str, query: dict[str, str]) -> _Schema:
        path = f"{path}?{urlencode(query | self._query, safe=':')}".removesuffix("?")
        schema = self._ask(path)
        if schema is None and time.monotonic() - self._paused_at > PAUSE_EVERY:
            time.sleep(REPLICA_LAG)
            schema = self._ask(path)
            self._paused_at = time.monotonic()
        if schema is None:
            raise BadRecord("unknown_schema", f"the Schema Registry has no {path}")
        return schema

    def _ask(self, path: str) -> _Schema | None:
        registry = f"the Schema Registry at {self._url}"
        try:
            status, body = self._request(path)
            if status == 401 and self._oauth:
                self._oauth.discard()
                status, body = self._request(path)
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{registry} is out of reach: {error}") from None
        if status == 401:
            raise ConnectorError(f"{registry} refuses the login: check [events.registry]")
        try:
            if status == 200:
                return msgspec.json.decode(body, type=_Schema)
            # A proxy or a wrong URL also gives 404, but without the registry's own 404xx code.
            if status == 404 and msgspec.json.decode(body, type=_Refusal).error_code // 100 == 404:
                return None
        except ValueError, RecursionError:
            pass
        raise Unavailable(f"{registry} gave no schema for {path} (HTTP {status})")

    def _request(self, path: str) -> tuple[int, bytes]:
        request = urllib.request.Request(self._url + path)
        if login := f"Bearer {self._oauth.token()}" if self._oauth else self._static_login():
            request.add_unredirected_header("Authorization", login)
        for name, value in self._settings.oauth.extensions.items() if self._settings.oauth else ():
            if name in _EXTENSIONS:
                request.add_unredirected_header(_EXTENSIONS[name], value)
        try:
            response = urllib.request.urlopen(request, timeout=TIMEOUT, context=self._tls)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read(MAX_SCHEMA_BYTES)

    def _static_login(self) -> str | None:
        """Read afresh for each request, since secrets in files are rotated."""
        settings = self._settings
        if token := _secret(settings.token, settings.token_file):
            if not (token.isascii() and token.isprintable()):  # http.client's error would show it
                raise SettingsError("events.registry: the token must be one line of ASCII")
            return f"Bearer {token}"
        if settings.username is None:
            return None
        login = f"{settings.username}:{_secret(settings.password, settings.password_file)}"
        return f"Basic {base64.b64encode(login.encode()).decode()}"


def _secret(value: str | None, file: str | None) -> str:
    return value or (Path(file).read_text("utf-8").strip() if file else "")


def _checked(url: str) -> str:
    if "@" in url:
        raise SettingsError("events.registry.url must hold no login: set username and password")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or not url.isascii() or " " in url:
        raise SettingsError("events.registry.url must look like https://registry.example.com:8081")
    return url.rstrip("/")
