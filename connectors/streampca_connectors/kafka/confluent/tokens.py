"""Keeping librdkafka's clients supplied with OAuth tokens."""

import logging
import time
import weakref
from contextlib import suppress
from threading import Thread
from typing import Any

from confluent_kafka import Consumer, KafkaException

from streampca_connectors.errors import ConnectorError
from streampca_connectors.oauth import RETRY_AFTER, TokenSource

log = logging.getLogger(__name__)

POLL_INTERVAL = 0.2  # seconds


def open_with_tokens(kind: Any, config: dict[str, Any], source: TokenSource) -> Any:
    """A client asks for a new token only when polled, so a thread polls those that may lie idle."""

    def supply(_: str) -> tuple[str, float, str, dict[str, str]]:
        try:
            value, expires_at = source.current()
        except ConnectorError as error:  # no exception may cross the binding
            log.warning("%s", error)
            value, expires_at = source.last.value, time.time() + RETRY_AFTER
        return value, expires_at, "streampca", source.extensions

    source.token()  # for its clear word on a refusal
    config = {**config, "oauth_cb": supply}
    if kind is Consumer:
        return kind(config)
    client = type(kind.__name__, (kind,), {})(config)  # only a subclass can have a weak reference
    Thread(target=_poll_while_open, args=(weakref.ref(client),), daemon=True).start()
    return client


def _poll_while_open(reference: weakref.ref[Any]) -> None:
    while (client := reference()) is not None:
        with suppress(KafkaException):  # a fatal error, which its user will meet too
            client.poll(0)
        del client
        time.sleep(POLL_INTERVAL)
