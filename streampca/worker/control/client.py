"""Giving a command to the workers, and collecting what their partitions answer."""

import time
import uuid
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from streampca.worker.config import Config
from streampca.worker.control.payload import send_payload
from streampca.worker.control.protocol import Answer, Command, Period, Verb
from streampca.worker.seed import StateFile
from streampca_connectors.errors import ConnectorError
from streampca_connectors.kafka import Cluster, Consumer, Records, Refused

# Seconds to wait, at least, for a partition that has heard the command and is at work on it.
WORKING_SECONDS = 60.0
POLL_SECONDS = 0.1


@dataclass(slots=True)
class Outcome:
    """What has come of a command so far."""

    unheard: str = "No worker has answered yet"  # what to say if no partition has spoken
    partitions: int = 0
    heard: set[int] = field(default_factory=set)
    done: set[int] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    accepted: Period | None = None

    @property
    def complete(self) -> bool:
        return len(self.done) >= self.partitions > 0

    def add(self, answer: Answer) -> None:
        self.partitions = max(self.partitions, answer.partitions)
        self.heard.add(answer.partition)
        self.keys.update(answer.keys)
        self.accepted = self.accepted or answer.accepted
        if answer.done:
            self.done.add(answer.partition)
        if answer.problem:
            self.problems.append(answer.problem)


@dataclass(frozen=True, slots=True)
class Client:
    config: Config
    cluster: Cluster
    wait: float  # seconds, for a partition's first answer

    def ask(self, command: Command) -> Outcome:
        """Send a command, which stays in the topic for any worker that does not answer in time."""
        topic, outcome = self._control_topic(command.command), Outcome()
        id = command.id or uuid.uuid4().hex
        with ExitStack() as opened:
            producer = opened.enter_context(closing(self.cluster.producer()))
            reader = self._listen(opened, outcome)
            producer.send(topic, [replace(command, id=id).encode()], partition=0)
            producer.flush()
            if reader:
                try:
                    self._collect(reader, id, outcome)
                except Refused as error:
                    outcome.unheard = f"The answers cannot be read ({error})"
        return outcome

    def restore(self, file: StateFile, key: str | None) -> Outcome:
        """The command follows the file, so an upload that is cut short changes nothing."""
        topic, id = self._control_topic("restore"), uuid.uuid4().hex
        first = self.cluster.watermarks(topic)[0].high
        with closing(self.cluster.producer()) as producer:
            send_payload(producer, topic, id, file)
        now, ends = time.time(), self.input_ends()
        return self.ask(
            Command(command="restore", key=key, time=now, id=id, after=ends, payload=first)
        )

    def tell(self, command: Command) -> None:
        """Send a command, and wait for no answer."""
        Client(self.config, self.cluster, wait=0.0).ask(command)

    def input_ends(self) -> dict[str, dict[int, int]]:
        """For `Command.after`. Without the right to see them, a command is obeyed on arrival."""
        ends = {}
        for topic in self.config.kafka.topics:
            with suppress(ConnectorError):
                if self.cluster.describe(topic):
                    marks = self.cluster.watermarks(topic, committed=True)
                    ends[topic] = {number: mark.high for number, mark in marks.items()}
        return ends

    def _control_topic(self, verb: Verb) -> str:
        topic = self.config.topic("control")
        if self.cluster.describe(topic) is None:
            if verb not in ("freeze", "restore"):
                raise ConnectorError(
                    f"topic {topic} does not exist: no worker has run with this name"
                )
            if not self.config.kafka.create_topics:
                raise ConnectorError(
                    f"topic {topic} does not exist and kafka.create_topics is off: "
                    "create it with partitions=1"
                )
            self.cluster.create(topic, 1)
        return topic

    def _listen(self, opened: ExitStack, outcome: Outcome) -> Consumer | None:
        topic = self.config.topic("answers")
        try:
            if self.cluster.describe(topic) is None:
                outcome.unheard += f", and none has created {topic}"
                return None
            reader = opened.enter_context(closing(self.cluster.consumer(topic)))
            reader.seek({0: self.cluster.watermarks(topic)[0].high})
        except Refused as error:
            outcome.unheard = f"The answers cannot be read ({error})"
            return None
        return reader

    def _collect(self, reader: Consumer, id: str, outcome: Outcome) -> None:
        sent = time.monotonic()
        while not outcome.complete:
            working = WORKING_SECONDS if outcome.heard - outcome.done else 0.0
            if time.monotonic() - sent >= max(self.wait, working):
                return
            for records in reader.poll(POLL_SECONDS):
                for value in records.values if isinstance(records, Records) else ():
                    with suppress(ValueError, RecursionError):
                        if (answer := msgspec.json.decode(value or b"", type=Answer)).id == id:
                            outcome.add(answer)
