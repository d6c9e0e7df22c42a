"""The envelope of every stored value, which says what it is and shows any damage.

A stored value is `MAGIC`, the format's number (uint16), the CRC-32 of the body (uint32), and the
body: MessagePack of `[kind, state]`.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import msgspec

from streampca.errors import StateError
from streampca.state import arrays, format1

MAGIC = b"STREAMPCA"
FORMAT = 2
_HEADER = struct.Struct(f"<{len(MAGIC)}sHI")
_BODY = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw])
_ENCODER = msgspec.msgpack.Encoder(enc_hook=arrays.encode)


class State(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every stored struct. Give no field a default, so that an absent one is an error.

    A `ValueError` from `__post_init__` refuses the stored value.
    """


def pack(kind: str, state: object) -> bytes:
    """Encode structs, arrays and plain values as a stored value of this kind."""
    body = _ENCODER.encode((kind, state))
    return _HEADER.pack(MAGIC, FORMAT, zlib.crc32(body)) + body


def unpack[T](
    kind: str,
    data: bytes | memoryview,
    layout: type[T],
    upgrade: Callable[[Any], T] | None = None,
) -> T:
    """Decode a stored value as `layout`, or raise a `StateError` that says why not.

    A value in format 1 is read as `format1.LAYOUTS[kind]`, and then given to `upgrade`.
    """
    version, body = _open(kind, memoryview(data))
    try:
        found, state = _BODY.decode(body)
        if found != kind:
            raise ValueError(f"it holds a {found[:40]}")
        if version == FORMAT:
            result: T = _decoder(layout).decode(state)  # type: ignore[arg-type]
            return result
        if version == 1 and upgrade:
            return upgrade(format1.read(kind, state))
        raise ValueError(f"there was none in format {version}")
    except Exception as error:
        raise _refusal(kind, error) from error


def format_of(data: bytes | memoryview) -> int:
    """The number of the format in which a stored value was written."""
    return _open("state", memoryview(data))[0]


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Blame the stored value for whatever goes wrong while an object is rebuilt from it."""
    try:
        yield
    except StateError, OSError:
        raise
    except Exception as error:
        raise _refusal(kind, error) from error


def _open(kind: str, data: memoryview) -> tuple[int, memoryview]:
    """The format and the body of a value whose header is in order."""
    if len(data) < _HEADER.size or data[: len(MAGIC)] != MAGIC:
        raise StateError(f"this is not a saved {kind}: it lacks streampca's header")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > FORMAT:
        raise StateError(
            f"this {kind} was saved in format {version} by a newer streampca, and this one reads "
            f"up to format {FORMAT}: upgrade streampca"
        )
    body = data[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise StateError(f"this saved {kind} is truncated or damaged: its checksum is wrong")
    return version, body


@cache
def _decoder(layout: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(layout, dec_hook=arrays.decode)


def _refusal(kind: str, error: Exception) -> StateError:
    return StateError(f"this is not a saved {kind}: {error}")
