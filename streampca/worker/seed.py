"""State files: each key's saved monitor, for a worker to start from or to go back to."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from streampca.errors import ConfigError, StateError
from streampca.monitor import Monitor
from streampca.state import State, pack, unpack, write_atomically

KIND = "seed"


class StateFile(State, frozen=True):
    """The key of a stream that has none is the empty string.

    A key that is spread over partitions has a monitor in each. `monitors` then holds the one that
    has learned most, and `copies` the others, which apply only to an input of as many partitions.
    """

    monitors: dict[str, bytes]
    copies: dict[str, dict[int, bytes]]
    partitions: int

    @classmethod
    def of(cls, monitors: dict[str, bytes]) -> Self:
        return cls(monitors, {}, 0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return unpack(KIND, data, cls, cls.of)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        except StateError as error:
            raise StateError(f"{path}: {error}") from None

    def to_bytes(self) -> bytes:
        return pack(KIND, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, self.to_bytes())

    def only(self, key: str) -> Self:
        copies = {key: self.copies[key]} if key in self.copies else {}
        return type(self)({key: self.monitors[key]}, copies, self.partitions)

    def monitor(self, key: str, partition: int, partitions: int) -> bytes:
        """What one of so many partitions should hold for a key."""
        copies = self.copies.get(key, {}) if partitions == self.partitions else {}
        return copies.get(partition, self.monitors[key])


def save_seed(path: str | os.PathLike[str], monitors: Mapping[str, Monitor]) -> None:
    """Write what `state.seed` and `streampca restore` read."""
    StateFile.of({key: monitor.to_bytes() for key, monitor in monitors.items()}).save(path)


def load_seed(path: str | os.PathLike[str]) -> dict[str, bytes]:
    """Each key's saved monitor, left as bytes until the key appears."""
    return StateFile.load(path).monitors
