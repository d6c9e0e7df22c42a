"""How a partition's state is laid out as keyed records, in a compacted topic or in a file.

A checkpoint writes the values that changed, in chunks under `<kind>/<chunk>/<key>`, and then
`head`. The plan and the gatherer's state share partition 0, and need no head.
"""

from collections.abc import Iterator, KeysView
from typing import Literal, cast, get_args

from streampca.errors import StateError
from streampca.monitor import Monitor
from streampca.records import IncidentRecord, decode_incident
from streampca.state import reading, unpack
from streampca.state.checkpoint import (
    Cell,
    Gathering,
    Head,
    PartitionState,
    upgrade_cell,
    upgrade_head,
)
from streampca.state.envelope import FORMAT, format_of

type Record = tuple[bytes, bytes | None]  # a value of None deletes the key
Kind = Literal["cell", "slow", "shared", "gather"]

HEAD = b"head"
PLAN = b"plan/"  # and a random suffix, so that compaction keeps the first of several
CHUNK_BYTES = 512 << 10  # half of what a broker takes by default

_KINDS = frozenset(get_args(Kind))


class Chunks:
    """Cuts values into records, and remembers how many each took, so that none is left behind."""

    def __init__(self, counts: dict[tuple[Kind, str], int]) -> None:
        self.counts = counts

    def replace(self, kind: Kind, key: str, value: bytes | None) -> Iterator[Record]:
        """The records that replace a stored value with this one, or delete it."""
        data = value or b""
        chunks = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
        stored = self.counts.pop((kind, key), 0)
        if chunks:
            self.counts[kind, key] = len(chunks)
        for index in range(max(len(chunks), stored)):
            yield f"{kind}/{index}/{key}".encode(), chunks[index] if index < len(chunks) else None


class Stored:
    """A partition's last whole checkpoint, as read back one record at a time."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.format = FORMAT
        self._values: dict[Kind, dict[str, dict[int, bytes]]] = {kind: {} for kind in _KINDS}
        self._unfinished: dict[tuple[Kind, str, int], bytes | None] = {}  # until their head comes

    def apply(self, name: bytes | None, value: bytes | None) -> set[str]:
        """Take in one record. Returns the keys that it changes, which only a head does."""
        if name == HEAD:
            self.head = None if value is None else read_head(value)
            self.format = FORMAT if value is None else format_of(value)
            records, self._unfinished = self._unfinished, {}
            for place, chunk in records.items():
                self._put(*place, chunk)
            return {key for kind, key, _ in records if kind == "cell"}
        if not (name or b"").startswith(PLAN):
            place = _parse(name)
            if place[0] == "gather":
                self._put(*place, value)
            else:
                self._unfinished[place] = value
        return set()

    def verify(self) -> None:
        """Raise unless what was read ends with a whole checkpoint."""
        if self._unfinished:
            raise StateError("it ends with cells that belong to no checkpoint")
        expected = self.head.cells if self.head else 0
        if len(self.keys) != expected:
            raise StateError(f"it holds {len(self.keys)} of the {expected} cells that were saved")

    @property
    def keys(self) -> KeysView[str]:
        return self._values["cell"].keys()

    @property
    def size(self) -> int:
        """In bytes."""
        values = (chunks for kind in self._values.values() for chunks in kind.values())
        return sum(len(chunk) for chunks in values for chunk in chunks.values())

    def chunks(self, *kinds: Kind) -> Chunks:
        return Chunks({(k, key): len(v) for k in kinds for key, v in self._values[k].items()})

    def shared(self) -> PartitionState | None:
        data = self._value("shared", "")
        return unpack("shared", data, PartitionState) if data else None

    def gathering(self) -> Gathering | None:
        data = self._value("gather", "")
        return unpack("gathering", data, Gathering) if data else None

    def cell(self, key: str) -> Cell:
        return unpack("cell", self._value("cell", key), Cell, upgrade_cell)

    def monitor(self, key: str, cell: Cell | None = None) -> Monitor:
        """The key's monitor as it was stored. Pass its cell, if that has been read already."""
        cell = cell or self.cell(key)
        if slow := self._value("slow", key):
            return Monitor.from_parts(slow, cell.monitor)
        return Monitor.from_bytes(cell.monitor)

    def saved(self, key: str) -> bytes:
        """The key's monitor as a state file holds it."""
        return self.monitor(key).to_bytes()

    def discard(self, key: str) -> None:
        """Free a key's bytes, so that a restore does not need its memory twice."""
        del self._values["cell"][key]
        self._values["slow"].pop(key, None)

    def _value(self, kind: Kind, key: str) -> bytes:
        return b"".join(chunk for _, chunk in sorted(self._values[kind].get(key, {}).items()))

    def _put(self, kind: Kind, key: str, index: int, chunk: bytes | None) -> None:
        chunks = self._values[kind].setdefault(key, {})
        if chunk is None:
            chunks.pop(index, None)
        else:
            chunks[index] = chunk
        if not chunks:
            del self._values[kind][key]


def read_head(value: bytes) -> Head:
    return unpack("checkpoint", value, Head, upgrade_head)


def stored_incidents(cell: Cell) -> list[IncidentRecord]:
    """The last record of each of a key's open incidents, a silent one included."""
    if not cell.incidents:
        return []
    with reading("cell"):
        return list(map(decode_incident, cell.incidents))


def _parse(name: bytes | None) -> tuple[Kind, str, int]:
    try:
        kind, index, key = (name or b"").decode().split("/", 2)
        if kind in _KINDS:
            return cast(Kind, kind), key, int(index)
    except ValueError:
        pass
    raise StateError("it holds a record that no worker wrote")
