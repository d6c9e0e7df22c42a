"""Opening librdkafka clients, and putting their errors in the adapter's terms."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.confluent.tokens import open_with_tokens
from streampca_connectors.kafka.security import tls_context
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import Refused

log = logging.getLogger(__name__)

_FINAL = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_REQUEST,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
}

# Options may be written with dots or with underscores. librdkafka's have dots, except for these.
_UNDOTTED = {"log.level": "log_level", "enabled.events": "enabled_events"}


class _Log:
    """Takes librdkafka's log lines, which it would otherwise print itself.

    They go out at debug level, because whatever needs attention is raised as an error.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def log(self, _level: int, message: str, *args: object) -> None:
        log.debug("%s", self._settings.redact(message % args))


def open_client[Client](
    kind: Callable[[dict[str, Any]], Client], settings: KafkaSettings, role: Mapping[str, object]
) -> Client:
    """A client of this kind. It connects in the background."""
    tls_context(settings)  # for its clear word on a bad file
    dotted = {name.replace("_", "."): value for name, value in settings.options.items()}
    config = {
        **tuning.COMMON,
        "bootstrap.servers": settings.brokers,
        "security.protocol": settings.protocol,
        "ssl.ca.location": settings.ca_file,
        "ssl.certificate.location": settings.cert_file,
        "ssl.key.location": settings.key_file,
        "ssl.key.password": settings.key_password,
        "sasl.mechanism": settings.sasl,
        "sasl.username": settings.username,
        "sasl.password": settings.read_password(),
        "socket.nagle.disable": True,
        "topic.metadata.refresh.interval.ms": tuning.METADATA_MS,
        "metadata.max.age.ms": 900_000,  # its default would shrink along with the line above
        "logger": _Log(settings),
        **role,
        **{_UNDOTTED.get(name, name): value for name, value in dotted.items()},
    }
    config = {name: value for name, value in config.items() if value is not None}
    try:
        return open_with_tokens(kind, config, settings.tokens) if settings.tokens else kind(config)
    except (KafkaException, TypeError, ValueError) as error:
        cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
        raise SettingsError(f"kafka.options: {settings.redact(cause)}") from None


def translate(
    error: KafkaError, doing: str, transient: type[Unavailable] = Unavailable
) -> ConnectorError:
    kind = Refused if error.code() in _FINAL else transient
    return kind(f"cannot {doing}: {error.name().lstrip('_')} ({error.str()})")


@contextmanager
def translated(doing: str, transient: type[Unavailable] = Unavailable) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise translate(error.args[0], doing, transient) from None
    except TimeoutError as error:
        raise transient(f"cannot {doing}: {error}") from None
