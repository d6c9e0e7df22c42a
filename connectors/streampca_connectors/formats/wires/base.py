"""The interface of a wire format, and the two that describe themselves: JSON and MessagePack."""

import codecs
import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec

from streampca_connectors.errors import ConnectorError
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.paths import Route
from streampca_connectors.formats.wires.framing import FRAME_BYTES

MAX_RECORD_BYTES = 8 << 20  # eight times Kafka's default, and room for the most features as JSON
# What producers write although strict JSON has no place for it. Python's slower parser takes it.
_LOOSE_JSON = (b"NaN", b"Infinity", b"\\u", codecs.BOM_UTF8)


class Wire(Protocol):
    """A way of writing an event as bytes."""

    name: str

    def parse(self, record: bytes) -> object:
        """The whole event as dicts, lists and plain values, or None if it is a tombstone."""

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        """A shortcut from a record to the Struct `layout`, which holds the fields at `routes`.

        If the shortcut raises, `parse` decides.
        """


def parse(wire: Wire, record: bytes) -> object:
    """`wire.parse`, with whatever is the record's fault raised as a BadRecord."""
    if len(record) > MAX_RECORD_BYTES:
        raise too_large(record)
    try:
        return wire.parse(record)
    except Exception as error:
        raise fault_of(error, wire.name, record) from None


def too_large(record: bytes) -> BadRecord:
    detail = f"the record has {len(record):,} bytes, and the limit is {MAX_RECORD_BYTES:,}"
    return BadRecord("too_large", detail)


def fault_of(error: Exception, format: str, record: bytes) -> BadRecord:
    """What a parser's error says of the record. Parsers raise many kinds, and none may stop us.

    An error that is not the record's fault, such as a registry's outage, is raised again.
    """
    if isinstance(error, ConnectorError):
        raise error
    if isinstance(error, BadRecord):
        return error
    if isinstance(error, RecursionError):
        return BadRecord("too_large", "the record is nested too deeply")
    problem = (str(error) or type(error).__name__) if record else "it is empty"
    return BadRecord("malformed", f"not {format}: {problem}")


class Json:
    """JSON, bare or in Confluent framing. It names its own fields, so it needs no registry."""

    name = "JSON"

    def parse(self, record: bytes) -> object:
        record = record[FRAME_BYTES.get(record[0], 0) :]
        try:
            return msgspec.json.decode(record)
        except msgspec.DecodeError as error:
            if isinstance(error, msgspec.ValidationError) or _may_be_loose(record):
                return json.loads(record.decode("utf-8-sig"))  # also takes numbers past float64
            raise

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        decode: Callable[[bytes], Any] = msgspec.json.Decoder(layout, strict=False).decode
        is_plain = True  # until a stream has frames or NaN, it is spared the search for them

        def read(record: bytes) -> Any:
            nonlocal is_plain
            if is_plain:
                try:
                    return decode(record)
                except msgspec.DecodeError:
                    if is_plain := record[0] not in FRAME_BYTES and b"NaN" not in record:
                        raise
            record = record[FRAME_BYTES.get(record[0], 0) :]
            if b"N" not in record:  # far quicker to look for than a word
                return decode(record)
            # A line break is white space between values and an error inside a string, so this can
            # fail, but it cannot change anyone's text.
            return decode(record.replace(b"NaN", b"null\n"))

        return read


def _may_be_loose(record: bytes) -> bool:
    """Looking for one byte is far quicker than looking for several, so that comes first."""
    return any(mark[0] in record and mark in record for mark in _LOOSE_JSON)


class MessagePack:
    name = "MessagePack"

    def parse(self, record: bytes) -> object:
        return msgspec.msgpack.decode(record)

    def reader(self, layout: Any, routes: Sequence[Route] = ()) -> Callable[[bytes], Any]:
        return msgspec.msgpack.Decoder(layout, strict=False).decode
