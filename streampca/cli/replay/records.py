"""From a file to records for the input topic: as they are if they fit, or else written anew."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from copy import replace
from itertools import batched, chain

import numpy as np
from numpy.typing import NDArray

from streampca.cli.reading import Input
from streampca.cli.replay.encoding import encode_rows, encode_samples
from streampca.errors import ConfigError
from streampca_connectors.batch import Batch
from streampca_connectors.files import Table
from streampca_connectors.files.records import RecordTable
from streampca_connectors.formats import METRIC_FORMATS, EventSettings, Samples, decoder_for
from streampca_connectors.formats.settings import FRAMED_FORMATS

SENT_AT_ONCE = 20_000

type Keys = list[bytes | None] | None
type Times = NDArray[np.float64]
type Batches = Iterator[tuple[list[bytes], Keys]]


def records_of(table: Table, events: EventSettings, key: str | None, stack: ExitStack) -> Batches:
    """Batches of records and their keys. What cannot work is refused before the first."""
    if events.format in FRAMED_FORMATS:
        raise ConfigError(
            f"replay does not write {events.format.title()}, as it would have to register a schema"
        )
    if events.uses_record_key != (key is not None):
        raise ConfigError('give --key COLUMN if events.key is "@key", and only then')
    decoder_for(events)  # raises if the settings contradict themselves
    # In the file, the record's key is a column. It alone decides the record's partition.
    in_file = replace(events, key=key or events.key)
    blocks = _own_records(table, events)
    if blocks and events.joining and table.progress is not None:
        return _by_time(blocks, in_file)
    if blocks:
        return ((records, keys) for records, keys, _ in _as_they_are(blocks, in_file))
    if events.format == "otlp":
        raise ConfigError(f"replay does not write OTLP, and {table.name} is not OTLP already")
    in_file = replace(in_file, time_unit="auto")  # the config's is that of the topic
    if events.joining and (events.format in METRIC_FORMATS or events.joining.name):
        return _rewritten(Input(table, in_file, stack), events)
    if filters := sorted(events.where.keys() & table.sample.cells.keys()):
        raise ConfigError(f"replay cannot apply events.where: filter on {filters[0]} and drop it")
    in_file = replace(in_file, where={}, join=None, keep=events.keep + events.key_fields)
    return _rewritten(Input(table, in_file, stack), events)


def _own_records(table: Table, events: EventSettings) -> Iterator[list[bytes]] | None:
    """The file's records, if they can be sent as they are.

    Prometheus's are not: a response has each series whole, and a join needs them side by side.
    """
    format = "json" if events.format == "connect" else events.format
    fits = isinstance(table, RecordTable) and table.format == format != "prometheus"
    return table.lines() if fits else None


def _rewritten(source: Input, events: EventSettings) -> Batches:
    def written(piece: Batch | Samples) -> tuple[list[bytes], Keys]:
        keys = _keys(piece) if events.key else None
        if isinstance(piece, Batch):
            return encode_rows(piece, events), keys
        return encode_samples(piece, events), keys

    pieces = source.read()
    first = next(pieces)  # now, so that a file that does not fit is refused
    return map(written, chain([first], pieces))


def _keys(piece: Batch | Samples) -> list[bytes | None]:
    if isinstance(piece, Batch):
        return [key.encode() for key in piece.keys or ()]
    return [piece.catalogue.keys[code].encode() for code in piece.codes.tolist()]


def _as_they_are(
    blocks: Iterable[list[bytes]], events: EventSettings
) -> Iterable[tuple[list[bytes], Keys, Times]]:
    """Records, with a key and a time from each. Bad ones go too, for the worker to reject."""
    decoder = decoder_for(events)
    for records in blocks:
        times = np.zeros(len(records))
        keys: Keys = None
        if events.key or events.joining:
            piece = decoder.decode(records)
            if piece.times is not None:
                times[piece.positions] = np.nan_to_num(piece.times)
            if events.key:
                found = dict(zip(piece.positions.tolist(), _keys(piece), strict=True))
                keys = list(map(found.get, range(len(records))))
        yield records, keys, times


def _by_time(blocks: Iterable[list[bytes]], events: EventSettings) -> Batches:
    """Exports often go series by series, and a join would find all but the first late."""
    records, keys, times = zip(*_as_they_are(blocks, events), strict=True)
    values = list(chain.from_iterable(records))
    all_keys = list(chain.from_iterable(filter(None, keys)))
    for rows in batched(
        np.concatenate(times).argsort(kind="stable").tolist(), SENT_AT_ONCE, strict=False
    ):
        yield [values[row] for row in rows], [all_keys[row] for row in rows] if all_keys else None
