"""The `[kafka]` table: one set of settings, whichever client is used."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from streampca_connectors.errors import SettingsError
from streampca_connectors.oauth import OAuthSettings, TokenSource

Option = str | int | float | bool

# Options that the delivery guarantees rest on, so that a config may not change them.
RESERVED_OPTIONS = frozenset(
    {
        "acks",
        "allow.auto.create.topics",
        "auto.offset.reset",
        "delivery.report.only.error",
        "enable.auto.commit",
        "enable.idempotence",
        "enable.partition.eof",
        "group.id",
        "group.protocol",
        "isolation.level",
        "partition.assignment.strategy",
        "request.required.acks",
        "transactional.id",
    }
)
TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
SECRET_OPTION = re.compile("passphrase|password|secret|key.pem|token$|jaas|proxy|bearer.config")


class KafkaSettings(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True
):
    """Where the brokers are and how to sign in. Its `repr` shows no secret."""

    brokers: str = "127.0.0.1:9092"  # HOST:PORT, with commas between several
    topic: str | tuple[str, ...]
    start: Any = "earliest"  # or "latest", a duration, or a time as text or as TOML writes one
    client: Literal["auto", "kafka-python", "confluent"] = "auto"
    create_topics: bool = True
    session_timeout: float = 20.0  # seconds of silence after which a worker loses its partitions
    transaction_timeout: float = 60.0  # seconds that a checkpoint may take

    tls: bool = False  # implied by `ca_file` and `cert_file`
    ca_file: str | None = None  # default: the system's authorities
    cert_file: str | None = None  # for mutual TLS
    key_file: str | None = None
    key_password: str | None = None

    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    oauth: OAuthSettings | None = None  # for OAUTHBEARER

    options: dict[str, Option] = {}  # passed to the client

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise SettingsError(fault)

    def __repr__(self) -> str:
        return f"KafkaSettings(brokers={self.brokers!r}, topic={self.topic!r}, ...)"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [("brokers", self.brokers), ("topic", self.topic)]

    @property
    def topics(self) -> tuple[str, ...]:
        return (self.topic,) if isinstance(self.topic, str) else tuple(self.topic)

    @cached_property
    def tokens(self) -> TokenSource | None:
        """One source for all the clients, so that they share a token."""
        return TokenSource(self.oauth, "kafka.oauth") if self.oauth else None

    @property
    def protocol(self) -> str:
        """Kafka's name for this combination of TLS and SASL."""
        encrypted = self.tls or self.ca_file or self.cert_file
        if self.sasl:
            return "SASL_SSL" if encrypted else "SASL_PLAINTEXT"
        return "SSL" if encrypted else "PLAINTEXT"

    def read_password(self) -> str | None:
        """The SASL password, from whichever setting gives it."""
        if self.password_file is None:
            return self.password
        try:
            return Path(self.password_file).read_text(encoding="utf-8").rstrip("\r\n")
        except OSError as error:
            raise SettingsError(f"kafka.password_file cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise SettingsError("kafka.password_file is not UTF-8 text") from None

    def secrets(self) -> list[str]:
        """Every secret that these settings hold."""
        options = (str(value) for name, value in self.options.items() if SECRET_OPTION.search(name))
        oauth = self.oauth.secrets() if self.oauth else []
        return list(filter(None, (self.read_password(), self.key_password, *oauth, *options)))

    def redact(self, text: str) -> str:
        """A client's message as one line, without any secret that it may have quoted."""
        token = self.tokens.last.value if self.tokens else None
        for secret in filter(None, (*self.secrets(), token)):
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def _fault(self) -> str | None:
        for broker in self.brokers.split(","):
            host, _, port = broker.strip().rpartition(":")
            if not host or not port.isdecimal() or int(port) > 65535 or {"/", "@"} & set(host):
                return "kafka.brokers must be HOST:PORT, with commas between several"
        if not 0 < len(set(self.topics)) == len(self.topics):
            return "kafka.topic must name at least one topic, and none twice"
        if not all(map(TOPIC_NAME.fullmatch, self.topics)):
            return "kafka.topic may hold only letters, digits, '.', '_' and '-', up to 249 of them"
        if not 1 <= self.session_timeout <= 300:
            return "kafka.session_timeout must be between 1 and 300 seconds"
        if not 1 <= self.transaction_timeout <= 900:
            return "kafka.transaction_timeout must be between 1 and 900 seconds"
        if (self.cert_file is None) != (self.key_file is None):
            return "kafka.cert_file and kafka.key_file must be set together"
        for name in self.options:
            if name.replace("_", ".") in RESERVED_OPTIONS:
                return f"kafka.options cannot set {name}: the delivery guarantees depend on it"
        return self._login_fault()

    def _login_fault(self) -> str | None:
        passwords = (self.password is not None) + (self.password_file is not None)
        if (self.sasl == "OAUTHBEARER") != (self.tokens is not None):
            return 'kafka.sasl = "OAUTHBEARER" and the table kafka.oauth must be set together'
        if self.sasl in (None, "OAUTHBEARER"):
            if self.username or passwords:
                return 'kafka.username and its password need kafka.sasl, such as "SCRAM-SHA-512"'
        elif not self.username or passwords != 1:
            return "kafka.sasl needs kafka.username and one of kafka.password, kafka.password_file"
        return None
