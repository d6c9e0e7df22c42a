"""What every kind of file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from streampca_connectors.batch import Batch
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.sample import CellSample
from streampca_connectors.files.source import Source
from streampca_connectors.formats import EventSettings, FormatName, Samples


class Table(ABC):
    """An open file: a sample of its cells, and then one pass over its rows or samples."""

    format: FormatName = "json"  # what `events.format` would be for the same data on a topic
    sample: CellSample  # empty for the metric formats, which have series in place of columns

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self._source = source

    @property
    def progress(self) -> float | None:
        """The share that has been read, or None on a pipe."""
        return self._source.progress

    @abstractmethod
    def read(self, events: EventSettings) -> Iterator[Batch | Samples]:
        """Samples if `events` joins, or else rows, in the file's order. Positions count from 0."""

    def lines(self) -> Iterator[list[bytes]]:
        """The records as they are, for a file in which each stands alone."""
        raise ConnectorError(f"{self.name} does not hold records")
