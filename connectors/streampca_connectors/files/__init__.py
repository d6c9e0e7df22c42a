"""Tables and records, from a file or a pipe, as Batches or Samples. Polars parses the tables."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from streampca_connectors.errors import ConnectorError
from streampca_connectors.files import parquet
from streampca_connectors.files.conventions import Conventions
from streampca_connectors.files.conversion import FileBatch
from streampca_connectors.files.delimited import DelimitedTable, annotated
from streampca_connectors.files.records import (
    RecordTable,
    documents,
    exposition,
    in_blocks,
    numbered_lines,
)
from streampca_connectors.files.sample import CellSample
from streampca_connectors.files.source import Source
from streampca_connectors.files.table import Table
from streampca_connectors.formats import FormatName, split_records

__all__ = ["CellSample", "Conventions", "FileBatch", "Table", "open_table"]

_TOP = 1 << 12  # characters in which a file shows its kind
# A line that opens an object or a vector. It need not be the first: `tail -c` cuts that one.
_JSON = re.compile(r'^ *(\[?\s*\{\s*"[^"]|\[\s*\[?\s*-?[\d.]+\s*,)', re.MULTILINE)
_LINE_PROTOCOL = re.compile(r'^[^\s,=#"]+(,(\\.|\S)+)? (\\.|[^\s=,])+=[-+.\w"]', re.MULTILINE)
# A Protobuf request, perhaps after its length: the tags of a resource, and then of its scope.
_OTLP = re.compile(rb"(\0...)?\n[\x80-\xff]{0,4}[\x00-\x7f](\n.*)?\x12", re.DOTALL)


@contextmanager
def open_table(
    path: str | Path, conventions: Conventions | None = None, format: FormatName | None = None
) -> Iterator[Table]:
    """Open a file, or standard input for "-". The content decides the format, not the name.

    `format` can only have JSON taken as "json" or "connect", whatever it looks like.
    """
    conventions = conventions or Conventions()
    piped = str(path) == "-"
    with ExitStack() as stack:
        file = stack.enter_context(
            open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped)
        )
        source = Source(file, "standard input" if piped else str(path))
        if not source.start.startswith(parquet.MAGIC):
            yield _open(source, conventions, format if format in ("json", "connect") else None)
        elif source.progress is not None:
            yield parquet.ParquetTable(source, file, conventions)
        else:  # Parquet keeps its index at its end
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield parquet.ParquetTable(source, copy, conventions)


def _open(source: Source, conventions: Conventions, format: FormatName | None) -> Table:
    if _OTLP.match(source.head, 0, _TOP):
        records = split_records(source.whole(), "otlp")
        return RecordTable(source, in_blocks(records), conventions, "otlp", "record")
    if documents.spans_lines(source, conventions.encoding):
        records = documents.records_of(source, conventions.encoding)
        return RecordTable(source, in_blocks(records), conventions, format, "record")
    blocks = source.blocks(conventions.encoding)
    first = ""
    while not first or first.isspace():
        if (block := next(blocks, None)) is None:
            raise ConnectorError(f"{source.name} is empty")
        first += block
    blocks, top = chain([first], blocks), first[:_TOP]
    if _JSON.search(top):
        return RecordTable(source, documents.unwrapped(numbered_lines(blocks)), conventions, format)
    if exposition.MARK.search(top):
        samples = exposition.as_samples(numbered_lines(blocks))
        return RecordTable(source, samples, conventions, "prometheus")
    if annotated.HEADER.search(top):
        return annotated.AnnotatedTable(source, blocks)
    if 2 * len(_LINE_PROTOCOL.findall(top)) > len(re.findall(r"^[^#\n]", top, re.MULTILINE)):
        return RecordTable(source, numbered_lines(blocks), conventions, "influx")
    return DelimitedTable(source, blocks, conventions)
