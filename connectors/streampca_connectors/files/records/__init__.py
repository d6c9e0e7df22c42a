"""Files of records, which are decoded as a topic's are: JSON, line protocol and OTLP."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import replace
from itertools import chain
from statistics import median_low
from typing import NamedTuple

import numpy as np
import polars as pl

from streampca_connectors.batch import Batch, Reject
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.conversion import ENCODING_ADVICE, NOT_TEXT, Rows
from streampca_connectors.files.long import cell_reader
from streampca_connectors.files.sample import PARTS, CellSample, columns_of, ordinary, thinned
from streampca_connectors.files.source import BLOCK, Source
from streampca_connectors.files.table import Table
from streampca_connectors.files.times import DateHints
from streampca_connectors.formats import Decoder, EventSettings, FormatName, SampleDecoder, Samples
from streampca_connectors.formats.cells import NUMBER, BadRecord, seconds_of
from streampca_connectors.formats.cells import text as text_of
from streampca_connectors.formats.sniff import sniff


class Block(NamedTuple):
    records: list[bytes]
    lines: Sequence[int]  # where each record is


class RecordTable(Table):
    def __init__(
        self,
        source: Source,
        blocks: Iterator[Block],
        conventions: Conventions,
        format: FormatName | None = None,
        counted_in: str = "line",
    ) -> None:
        super().__init__(source)
        first = next(blocks)
        if not first.records:
            raise ConnectorError(f"{self.name} holds no records and no series")
        self._blocks, self._counted_in = chain([first], blocks), counted_in
        width = median_low([record.count(b",") for record in first.records[:9]])
        picked = thinned(range(len(first.records)), width)
        try:
            found = sniff([first.records[at] for at in picked], format=format)
        except ConnectorError as error:
            raise ConnectorError(f"{self.name}: {error}") from None
        self.format, events = found.format, ordinary(found.events)
        self.sample = CellSample(
            columns_of(events.values()),
            [f"{counted_in} {first.lines[picked[at]]}" for at in events],
            conventions,
            DateHints(source.saved),
            open_ended=source.progress is None,  # a pipe's sample may be a single event
        )

    def lines(self) -> Iterator[list[bytes]]:
        return (block.records for block in self._blocks)

    def read(self, events: EventSettings) -> Iterator[Batch | Samples]:
        events = replace(self.sample.respelled(events), format=self.format, registry=None)
        if self._needs_context(events):
            yield from self._as_table(events)
            return
        decoder, first = SampleDecoder(events) if events.joining else Decoder(events), 0
        for records, lines in self._blocks:
            piece = decoder.decode(records)
            rejects = list(piece.rejects)
            if isinstance(piece, Batch) and piece.keys and NOT_TEXT in "".join(piece.keys):
                garbled = np.array([NOT_TEXT in key for key in piece.keys])
                fault = f"the key is not valid text: {ENCODING_ADVICE}"
                rejects += [
                    Reject(at, "bad_key", fault) for at in piece.positions[garbled].tolist()
                ]
                piece = piece.take(~garbled)
            rejects = [
                Reject(first + at, reason, f"{self._counted_in} {lines[at]}: {detail}")
                for at, reason, detail in sorted(rejects)
            ]
            yield dataclasses.replace(piece, positions=first + piece.positions, rejects=rejects)
            first += len(records)

    def _needs_context(self, events: EventSettings) -> bool:
        """Whether the sample has cells that only their column explains, such as `01/02/2024`."""
        sample = self.sample
        if self.format != "json":
            return False
        if events.time and events.time in sample.cells:
            alone = [seconds_of(cell, events.time_unit) for cell in sample.cells[events.time]]
            together = sample.times(events.time, events.time_unit)
            if not np.allclose(alone, together, rtol=0, atol=1e-3, equal_nan=True):
                return True
        names = {*events.features, *(name.partition("[")[0] for name in events.features)}
        names.add((events.join and events.join.value) or "")
        return any(
            isinstance(cell, str) and not isinstance(value, str | None) and _differs(cell, value)
            for name in names.intersection(sample.cells)
            for cell, value in zip(sample.cells[name], sample.columns[name], strict=True)
        )

    def _as_table(self, events: EventSettings) -> Iterator[Batch | Samples]:
        cells, first = cell_reader(self.sample, events), 0
        for records, lines in self._blocks:
            found = {}
            with suppress(ConnectorError):  # a block with no event at all
                found = sniff(records, format="json").events
            columns = {n: list(map(_text, c)) for n, c in columns_of(found.values()).items()}
            rejects = [
                Reject(first + at, "malformed", f"{self._counted_in} {line}: not JSON")
                for at, line in enumerate(lines)
                if at not in found
            ]
            frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
            places = np.array(list(found), np.int64)
            numbers = np.array(lines)[places]
            yield cells.read(Rows(frame, first + places, numbers, rejects, self._counted_in))
            first += len(records)


def _differs(cell: str, value: object) -> bool:
    alone = NUMBER.read("", cell)
    return isinstance(alone, BadRecord) or (alone != value and alone == alone)


def _text(cell: object) -> str | None:
    return PARTS.join(text_of(c) or "" for c in cell) if isinstance(cell, list) else text_of(cell)


def numbered_lines(blocks: Iterator[str]) -> Iterator[Block]:
    first = 1
    for block in blocks:
        lines = block.encode().split(b"\n")[:-1]
        filled = [at for at, line in enumerate(lines) if line and not line.isspace()]
        yield Block([lines[at] for at in filled], [first + at for at in filled])
        first += len(lines)


def in_blocks(records: list[bytes]) -> Iterator[Block]:
    size = max(BLOCK * len(records) // max(sum(map(len, records)), 1), 1)
    numbers = range(1, len(records) + 1)
    for start in range(0, len(records) or 1, size):
        yield Block(records[start : start + size], numbers[start : start + size])
