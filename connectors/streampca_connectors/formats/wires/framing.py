"""Confluent's framing, which names the schema that wrote a record."""

from collections.abc import Sequence

Headers = Sequence[tuple[str, bytes | None]] | None

# By its first byte: 0 and a 4-byte schema id, or 1 and a 16-byte GUID.
FRAME_BYTES = {0: 5, 1: 17}
_ID_HEADER = "__value_schema_id"


def framed(
    records: Sequence[bytes | None], headers: Sequence[Headers] | None
) -> Sequence[bytes | None]:
    """The records, with each header-borne schema id in front, where older producers write it."""
    if headers is None or not any(headers):
        return records
    return [
        None if record is None else (dict(its or ()).get(_ID_HEADER) or b"") + record
        for record, its in zip(records, headers, strict=True)
    ]


def frame_of(record: bytes) -> bytes:
    size = FRAME_BYTES.get(record[0])
    if size is None or len(record) < size:
        raise ValueError(f"it has no schema id, in front or in the header {_ID_HEADER}")
    return record[:size]
