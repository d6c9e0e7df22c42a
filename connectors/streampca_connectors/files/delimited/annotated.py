"""InfluxDB's annotated CSV: tables one after another, each under a header of its own."""

import csv
import re
import time
from collections.abc import Iterator
from copy import replace

from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.conversion import Rows
from streampca_connectors.files.delimited import sample_rows
from streampca_connectors.files.delimited.layout import Layout
from streampca_connectors.files.delimited.rows import RowReader
from streampca_connectors.files.long import SampleCells
from streampca_connectors.files.sample import CellSample
from streampca_connectors.files.source import Source
from streampca_connectors.files.table import Table
from streampca_connectors.files.times import DateHints
from streampca_connectors.formats import Catalogue, EventSettings, JoinSettings, Samples

HEADER = re.compile(r"^,?result,table,.*\b_time\b", re.MULTILINE)

_HEADING = re.compile(r"^((?:#[a-z]+|,?result,table),.*)\n", re.MULTILINE)
_NAMES = ("_measurement", "_field")
_OF_THE_QUERY = ("", "result", "table", "_start", "_stop")
_NUMERIC = ("double", "long", "unsignedLong", "boolean")


class AnnotatedTable(Table):
    """Its series are named as they are in line protocol."""

    format = "influx"

    def __init__(self, source: Source, blocks: Iterator[str]) -> None:
        super().__init__(source)
        self.sample = CellSample()
        self._blocks = blocks

    def read(self, events: EventSettings) -> Iterator[Samples]:
        catalogue = Catalogue(events)
        readers: dict[tuple[str, ...], SampleCells] = {}
        for rows, types in self._tables():
            if rows.frame.height and types.get("_value", "double") in _NUMERIC:
                if (header := tuple(rows.frame.columns)) not in readers:
                    readers[header] = _reader(rows, types, events, catalogue)
                yield readers[header].read(rows)

    def _tables(self) -> Iterator[tuple[Rows, dict[str, str]]]:
        """Runs of rows, with the types of their columns if those are annotated."""
        names, types = list[str](), list[str]()
        line = position = 0
        for block in self._blocks:
            for place, text in enumerate(_HEADING.split(block)):
                if place % 2:
                    cells = next(csv.reader([text]))
                    types = cells if cells[0] == "#datatype" else types
                    names = names if cells[0].startswith("#") else list(dict.fromkeys(cells))
                elif names and text.strip():
                    reader = RowReader(Layout(",", names, line), position=position)
                    for rows in reader.read([text]):
                        yield rows, dict(zip(names, types, strict=False))
                    position = reader.position
                line += text.count("\n") + place % 2


def _reader(
    rows: Rows, types: dict[str, str], events: EventSettings, catalogue: Catalogue
) -> SampleCells:
    """A table has its values in `_value` or, once pivoted, in a column for each field."""
    rows = rows._replace(frame=rows.frame.drop(_OF_THE_QUERY, strict=False))
    sample = sample_rows(rows, ",", Conventions(decimal="."), DateHints(time.time()))
    value = "_value" if "_value" in sample.cells else None
    labels = [
        name
        for name, cells in sample.columns.items()
        if name not in (*_NAMES, "_time", value)
        if value or types.get(name) == "string" or str in map(type, cells)
    ]
    names = tuple(name for name in _NAMES if name in sample.cells)
    join = JoinSettings(name=names, value=value, labels=tuple(labels))
    return SampleCells(
        replace(sample, open_ended=True), replace(events, time="_time"), join, catalogue
    )
