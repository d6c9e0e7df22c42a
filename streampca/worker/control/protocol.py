"""The records of the control topic, and the answers that workers give to them."""

from typing import Annotated, Literal

import msgspec

LONGEST_TEXT = 1000

type Verb = Literal["rebaseline", "freeze", "accept", "restore", "checkpoint"]
type Text = Annotated[str, msgspec.Meta(max_length=LONGEST_TEXT)]
type Offset = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
type Period = tuple[float, float | None]  # a start, and an end if there is one yet

KEYS_IN_AN_ANSWER = 500  # the longest keys then fill half of the record that a broker takes


class Command(msgspec.Struct, frozen=True, kw_only=True):
    """One record of the control topic. Times are seconds since the epoch."""

    schema: Literal[1] = 1
    command: Verb
    key: Text | None = None  # None is every key
    time: float  # when it was issued
    id: Text | None = None  # without one, it gets no answer
    after: dict[str, dict[int, Offset]] = {}  # the input's end offsets then, by topic and partition
    until: float | None = None  # when a freeze ends
    incident: Text | None = None  # the one to accept
    during: Period | None = None  # or: accept those that overlap this
    payload: Offset | None = None  # the offset from which to look for a restore's state file

    def __post_init__(self) -> None:
        if self.command == "freeze" and self.until is None:
            raise ValueError("a freeze needs `until`")
        if self.command == "accept" and self.incident is None and self.during is None:
            raise ValueError("an accept needs `incident`")
        if self.command == "restore" and (self.payload is None or self.id is None):
            raise ValueError("a restore needs `payload` and `id`")

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """One record of the answers topic. A partition's last one to a command says `done`."""

    schema: Literal[1] = 1
    id: str  # the command's
    partition: int
    partitions: int  # how many will answer
    done: bool = False  # the command was obeyed, and its effect is stored
    keys: tuple[str, ...] = ()  # some of those that it reached
    problem: str | None = None
    accepted: Period | None = None  # of the incident
