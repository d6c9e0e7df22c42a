"""The one format for stored state: versioned, checksummed, and free of code.

A stored value is `MAGIC`, a format version (uint16), the CRC-32 of the body (uint32), and the body:
MessagePack of `[kind, state]`, where a state is a tree of plain values and numpy arrays.
"""

import os
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from streampca.errors import StateError

MAGIC = b"STREAMPCA"
VERSION = 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sHI")
_DTYPES = ("<f8", "<f4", "<i8", "|b1")


def pack(kind: str, state: object) -> bytes:
    """Encode plain values, dataclasses, structs and arrays as a stored value of this kind."""
    body = msgspec.msgpack.encode((kind, state), enc_hook=_encode_array)
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def unpack[T](kind: str, data: bytes, layout: type[T]) -> T:
    """Decode what `pack` wrote into `layout`, or raise a `StateError` that says why not."""
    if len(data) < _HEADER.size or not data.startswith(MAGIC):
        raise StateError(f"this is not a saved {kind}: it lacks streampca's header")
    _, version, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if version > VERSION:
        raise StateError(
            f"this {kind} was saved in format {version} by a newer streampca, and this one reads "
            f"up to format {VERSION}: upgrade streampca"
        )
    if zlib.crc32(body) != checksum:
        raise StateError(f"this saved {kind} is truncated or damaged: its checksum is wrong")
    with reading(kind):
        found, state = msgspec.msgpack.decode(body, type=tuple[str, msgspec.Raw])
        if found != kind:
            raise ValueError(f"it holds a {found[:40]}")
        return msgspec.msgpack.decode(state, type=layout, dec_hook=_decode_array)


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Blame the stored value for whatever goes wrong while an object is rebuilt from it."""
    try:
        yield
    except StateError, OSError:
        raise
    except Exception as error:
        raise StateError(f"this is not a saved {kind}: {error}") from error


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file so that a crash at any moment leaves either the old or the new content."""
    path = Path(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    if os.name == "posix":  # the rename is durable only once its folder is
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)


def _encode_array(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.str not in _DTYPES:
        raise NotImplementedError(f"cannot store {type(value).__name__}")
    return value.dtype.str, value.shape, value.tobytes()


def _decode_array(_: type, value: Any) -> Any:
    dtype, shape, data = value
    if dtype not in _DTYPES:
        raise ValueError("an array has an unknown element type")
    return np.frombuffer(data, dtype).reshape(shape).copy()
