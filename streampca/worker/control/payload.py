"""A restore's state file on its way through the control topic, in pieces ahead of its command."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from streampca.errors import StateError
from streampca.state.control import Payload
from streampca.worker.seed import StateFile
from streampca_connectors.kafka import Cluster, Producer

log = logging.getLogger(__name__)

RECORD_KEY = b"payload/"  # and then the command's id
PIECE_BYTES = 512 << 10  # half of what a broker takes by default
KEPT_SECONDS = 600.0  # after its last use, a state file leaves memory


def send_payload(producer: Producer, topic: str, id: str, file: StateFile) -> None:
    data = file.to_bytes()
    for start in range(0, len(data), PIECE_BYTES):
        producer.send(topic, [data[start : start + PIECE_BYTES]], [RECORD_KEY + id.encode()], 0)
    producer.flush()


class Payloads:
    """Reads each state file when it is needed, and remembers which keys it has."""

    def __init__(self, cluster: Cluster, topic: str, pulse: Callable[[], None]) -> None:
        self._cluster = cluster
        self._topic = topic
        self._pulse = pulse
        self._files: dict[Payload, StateFile] = {}
        self._keys: dict[Payload, frozenset[str]] = {}
        self._used = 0.0

    def get(self, payload: Payload) -> StateFile:
        """The file, which is empty if it has expired from the topic."""
        if payload not in self._files:
            self._files[payload] = file = self._read(payload)
            self._keys[payload] = frozenset(file.monitors)
        self._used = time.monotonic()
        return self._files[payload]

    def find(self, payloads: Sequence[Payload], key: str) -> StateFile | None:
        """The latest of these files that has the key."""
        for payload in reversed(payloads):
            possible = payload.key in (None, key) and key in self._keys.get(payload, (key,))
            if possible and key in (file := self.get(payload)).monitors:
                return file
        return None

    def release_unused(self) -> None:
        if time.monotonic() - self._used > KEPT_SECONDS:
            self._files.clear()

    def _read(self, payload: Payload) -> StateFile:
        name, pieces = RECORD_KEY + payload.id.encode(), list[bytes]()
        with closing(self._cluster.consumer(self._topic)) as reader:
            reader.seek({0: payload.first})
            for records in reader.drain():
                pairs = zip(records.keys(), records.values, strict=True)
                pieces += (value for key, value in pairs if key == name and value)
                self._pulse()
                if records.end >= payload.end:
                    break
        try:
            return StateFile.from_bytes(b"".join(pieces))
        except StateError as error:
            log.warning("a restore's state file is no longer whole in %s: %s", self._topic, error)
            return StateFile.of({})
