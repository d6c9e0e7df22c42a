"""What every kind of file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from streampca_connectors.batch import Batch
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.columns import Choice, choose_columns
from streampca_connectors.files.names import Sample
from streampca_connectors.files.source import Source
from streampca_connectors.formats import paths

SAMPLE_ROWS = 1000
SAMPLE_CELLS = 100_000  # so that wide data starts as quickly as narrow


class Table(ABC):
    """An open file: a sample to choose columns from, and then one pass over its rows."""

    format: ClassVar[str]
    sample: Sample

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self._source = source
        self._open_ended = False  # whether there may be columns that the sample lacks

    @property
    def progress(self) -> float | None:
        """The share that has been read, or None on a pipe."""
        return self._source.progress

    def choose(
        self, features: Sequence[str] | None = None, key: str | None = None, time: str | None = None
    ) -> Choice:
        return choose_columns(
            self.sample, features=features, key=key, time=time, open_ended=self._open_ended
        )

    def names(self, features: Sequence[str]) -> list[str]:
        """The columns of each batch: `features`, with ranges such as `load[0:3]` spelled out."""
        return [field.name for field in paths.features(features)]

    @abstractmethod
    def batches(
        self, features: Sequence[str], key: str | None = None, time: str | None = None
    ) -> Iterator[Batch]:
        """The rows, with columns named as a `Choice` names them. Positions count rows from 0."""

    def lines(self) -> Iterator[list[bytes]]:
        """The records as they are, for a format in which each stands alone."""
        raise ConnectorError(f"{self.name} is not JSON Lines")


def thinned[T](rows: Sequence[T], width: int) -> list[T]:
    """A sample: the first rows, which show patterns, and a spread, which shows late starters."""
    half = min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(width, 1), 20)) // 2
    stride = -(-len(rows[half:]) // half) or 1
    return [*rows[:half], *rows[half::stride]]
