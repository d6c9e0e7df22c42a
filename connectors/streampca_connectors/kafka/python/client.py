"""Opening kafka-python clients, and putting their errors in the adapter's terms.

This package reaches into kafka-python's private parts where its public ones lose data, hang or
hide a cause. Each use says why, and has a test against a real broker.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka import tuning
from streampca_connectors.kafka.security import connection_error, tls_context
from streampca_connectors.kafka.settings import KafkaSettings
from streampca_connectors.kafka.types import TIMEOUT, Refused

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


def open_client(kind: Any, settings: KafkaSettings, role: Mapping[str, object]) -> Any:
    """A connected client of this kind. An option meant for another kind is left out."""
    options = {name.replace(".", "_"): value for name, value in settings.options.items()}
    if unknown := sorted(options.keys() - _KNOWN):  # its own error would show their values
        raise SettingsError(f"kafka.options: kafka-python has no option {', '.join(unknown)}")
    opened: list[KafkaNetClient] = []

    def network(**config: Any) -> KafkaNetClient:
        opened.append(client := KafkaNetClient(**config))
        # Neither option reaches its metadata. The first record for a topic waits out that backoff.
        client._manager.cluster.config.update(allow_auto_create_topics=False, retry_backoff_ms=20)
        _keep_last_words(client._manager)
        client._net.run(_first_contact, client._manager)
        return client

    config = {
        **{name.replace(".", "_"): value for name, value in {**tuning.COMMON, **role}.items()},
        "bootstrap_servers": [broker.strip() for broker in settings.brokers.split(",")],
        "security_protocol": settings.protocol,
        "ssl_context": tls_context(settings),
        "sasl_mechanism": settings.sasl,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.read_password(),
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


def _keep_last_words(manager: Any) -> None:
    """Bytes that come with a disconnect are dropped, and "wrong password" always comes with one."""
    build = manager._build_transport

    async def build_transport(*args: Any, **kwargs: Any) -> Any:
        transport = await build(*args, **kwargs)
        receive = transport._sock_recv

        def receive_first() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error  # the next read meets the disconnect again

        transport._sock_recv = receive_first
        return transport

    manager._build_transport = build_transport


async def _first_contact(manager: Any) -> None:
    """Connect to any one broker, or raise the cause. A bootstrap only says that it timed out."""
    brokers = manager.cluster.bootstrap_brokers()
    for tried, broker in enumerate(brokers, 1):
        try:
            connection = await manager.get_connection(
                broker.node_id, TIMEOUT_MS / len(brokers), refresh_metadata_on_err=False
            )
        except errors.KafkaError, OSError:
            if tried == len(brokers):
                raise
        else:
            connection.close()
            return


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
