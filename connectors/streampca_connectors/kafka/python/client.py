"""Opening kafka-python clients, and putting their errors in the adapter's terms."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.python import internals
from streampca_connectors.kafka.security import connection_error, tls_context
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import TIMEOUT, Refused
from streampca_connectors.oauth import TokenSource

log = logging.getLogger(__name__)

TIMEOUT_MS = round(TIMEOUT * 1000)

_KNOWN = {
    *KafkaAdminClient.DEFAULT_CONFIG,
    *KafkaConsumer.DEFAULT_CONFIG,
    *KafkaProducer.DEFAULT_CONFIG,
}

_FINAL = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.CorruptRecordError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidConfigurationError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidRequestError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InvalidTransactionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.RecordListTooLargeError,
    errors.UnsupportedCodecError,
)


class _Relay(logging.Handler):
    """Passes on kafka-python's log at debug level: whatever needs attention is raised."""

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("%s", record.getMessage())


_theirs = logging.getLogger("kafka")
_theirs.setLevel(logging.INFO)  # its debug lines hold passwords and whole records
_theirs.propagate = False
_theirs.addHandler(_Relay())


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: TokenSource) -> None:
        source.token()  # for its clear word on a refusal
        self._source = source

    def token(self) -> str:
        try:
            return self._source.token()
        except ConnectorError as error:  # on its I/O thread, which knows only its own errors
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._source.extensions


def open_client(kind: Any, settings: KafkaSettings, role: Mapping[str, object]) -> Any:
    """A connected client of this kind. An option meant for another kind is left out."""
    options = {name.replace(".", "_"): value for name, value in settings.options.items()}
    if unknown := sorted(options.keys() - _KNOWN):  # its own error would show their values
        raise SettingsError(f"kafka.options: kafka-python has no option {', '.join(unknown)}")
    opened: list[Any] = []

    def network(**config: Any) -> Any:
        opened.append(internals.network(**{"bootstrap_timeout_ms": TIMEOUT_MS, **config}))
        return opened[-1]

    config = {
        **{name.replace(".", "_"): value for name, value in {**tuning.COMMON, **role}.items()},
        "bootstrap_servers": [broker.strip() for broker in settings.brokers.split(",")],
        "security_protocol": settings.protocol,
        "ssl_context": tls_context(settings),
        "sasl_mechanism": settings.sasl,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.read_password(),
        "sasl_oauth_token_provider": settings.tokens and _Tokens(settings.tokens),
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "request_timeout_ms": TIMEOUT_MS,
        "metadata_max_age_ms": tuning.METADATA_MS,
        "metrics_enabled": False,
        "kafka_client": network,
        **options,
    }
    try:
        return kind(**{name: config[name] for name in config.keys() & kind.DEFAULT_CONFIG.keys()})
    except (errors.KafkaError, OSError, TypeError, ValueError) as error:
        for client in opened:  # a constructor that fails leaves its thread and sockets behind
            client.close()
        if isinstance(error, errors.KafkaConfigurationError) or not isinstance(
            error, errors.KafkaError | OSError
        ):
            raise SettingsError(f"kafka.options: {settings.redact(str(error))}") from None
        raise connection_error(settings, str(error)) from None


def translate(
    error: BaseException, doing: str, transient: type[Unavailable] = Unavailable
) -> ConnectorError:
    kind = Refused if isinstance(error, _FINAL) else transient
    # An error from the broker may quote the whole request, so its name says more than its text.
    cause = getattr(error, "message", None) or " ".join(str(error).split())
    return kind(f"cannot {doing}: {cause}")


@contextmanager
def translated(doing: str, transient: type[Unavailable] = Unavailable) -> Iterator[None]:
    try:
        yield
    except (errors.KafkaError, OSError) as error:
        raise translate(error, doing, transient) from None
