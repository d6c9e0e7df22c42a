"""How a partition's state is laid out as keyed records, in a compacted topic or in a file.

A checkpoint writes the cells that changed, in chunks under `cell/<chunk>/<key>`, and then `head`.
"""

from collections.abc import Iterator

import msgspec

from streampca.errors import StateError
from streampca.storage import pack, unpack
from streampca.worker.config import ModelSettings

Record = tuple[bytes, bytes | None]  # a value of None deletes the key

HEAD = b"head"
CHUNK_BYTES = 512 << 10  # half of what a broker takes by default


class Shape(msgspec.Struct, frozen=True):
    """The parts of the config that stored monitors depend on."""

    topic: str
    key: str | None
    features: tuple[str, ...]
    model: ModelSettings


class Head(msgspec.Struct, frozen=True):
    """Where a partition's cells stand in the input."""

    shape: Shape
    topic_id: str | None
    position: int  # the next offset to read
    next_command: int  # the same, in the control topic
    freezes: list[tuple[str | None, float, float]]
    cells: int  # how many there are, so that a lost one is noticed


class SavedCell(msgspec.Struct, frozen=True):
    monitor: bytes
    last_offset: int
    last_seen: float


def head_record(head: Head) -> Record:
    return HEAD, pack("checkpoint", head)


def read_head(value: bytes) -> Head:
    return unpack("checkpoint", value, Head)


def cell_chunks(cell: SavedCell) -> list[bytes]:
    data = pack("cell", cell)
    return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def cell_records(key: str, chunks: list[bytes], stored: int) -> Iterator[Record]:
    """Records that replace the `stored` chunks of a key with these."""
    for index in range(max(len(chunks), stored)):
        yield f"cell/{index}/{key}".encode(), chunks[index] if index < len(chunks) else None


class Stored:
    """A partition's state as read back, one record at a time."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.chunks: dict[str, dict[int, bytes]] = {}
        self._midway = False  # through a checkpoint: some cells are newer than the head

    def apply(self, name: bytes | None, value: bytes | None) -> str | None:
        """Take in one record. Returns the key whose cell it belongs to, if any."""
        self._midway = name != HEAD
        if name == HEAD:
            self.head = None if value is None else read_head(value)
            return None
        key, index = _parse(name)
        chunks = self.chunks.setdefault(key, {})
        if value is None:
            chunks.pop(index, None)
        else:
            chunks[index] = value
        if not chunks:
            del self.chunks[key]
        return key

    def cell(self, key: str) -> SavedCell:
        return unpack("cell", b"".join(c for _, c in sorted(self.chunks[key].items())), SavedCell)

    def verify(self) -> None:
        """Raise unless what was read ends with a whole checkpoint."""
        if self._midway:
            raise StateError("it ends with cells that belong to no checkpoint")
        expected = self.head.cells if self.head else 0
        if len(self.chunks) != expected:
            raise StateError(f"it holds {len(self.chunks)} of the {expected} cells that were saved")


def _parse(name: bytes | None) -> tuple[str, int]:
    try:
        kind, index, key = (name or b"").decode().split("/", 2)
        if kind == "cell":
            return key, int(index)
    except ValueError:
        pass
    raise StateError("it holds a record that no worker wrote")
