"""The records that people and programs read, as strict JSON: what is not finite is `null`.

The worker and the commands write them from here. Their JSON Schemas are in `schemas/`.
"""

import base64
import hashlib
import math
from collections.abc import Iterable, Sequence
from itertools import repeat, starmap
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streampca.model import SCHEMA
from streampca.monitor import DriftChange
from streampca.monitor.results import (
    DriftDetail,
    Incident,
    IncidentEvent,
    IncidentKind,
    Outcome,
    Sketch,
)

# Both limits keep a record under a broker's usual 1 MB, whatever the event.
MAX_ORIGINAL = 64 << 10  # bytes of a rejected record
MAX_NAMES = 100  # features in a list

_OFFSET_BITS, _PARTITION_BITS = 44, 14
MAX_TOPICS = 1 << 63 - _OFFSET_BITS - _PARTITION_BITS

# The fields in which `null` means "none". In any other, it is a number that is not known.
_OPTIONAL = frozenset(
    {
        "key",
        "time",
        "offset",
        "kind",
        "size",
        "since",
        "share",
        "other",
        "end",
        "outcome",
        "related",
    }
)
_encoder = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # numpy's scalars


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where an event is in the input. The topic is named only if events are gathered."""

    partition: int
    offset: int
    topic: str | None = None


class Origin(NamedTuple):
    """How to read positions: as offsets in `partition`, or, given `topics`, as packed ones.

    >>> Origin(topics=("a", "b")).locate(int(pack_positions(1, 7, np.array(42))))
    Position(partition=7, offset=42, topic='b')
    """

    partition: int = 0
    topics: Sequence[str] = ()

    def locate(self, position: int) -> Position:
        return next(map(Position, *self.columns(np.array([position])), strict=False))

    def columns(
        self, positions: NDArray[np.int64]
    ) -> tuple[Iterable[int], Iterable[int], Iterable[str | None]]:
        """The partitions, offsets and topics of these positions."""
        if not self.topics:
            return repeat(self.partition), positions.data, repeat(None)
        topics, partitions, offsets = unpack_positions(positions)
        names = dict(enumerate(self.topics))  # a stored position may be older than this list
        return partitions.data, offsets.data, map(names.get, topics.data)


class Blamed(msgspec.Struct, gc=False):
    feature: str
    share: float
    value: float
    expected: float
    usual: float


class ScoreRecord(msgspec.Struct, gc=False, omit_defaults=True):
    schema: int
    partition: int
    offset: int
    key: str | None
    time: float | None
    status: Literal["ok", "warming_up"]
    score: float
    limit: float
    anomaly: bool
    t2: float
    spe: float
    blame: list[Blamed] | None = None
    missing: list[str] | None = None
    incident: str | None = None
    keep: dict[str, str | None] | None = None
    topic: str | None = None


class IncidentRecord(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    key: str | None
    id: str
    event: IncidentEvent
    kind: IncidentKind
    start: float
    opened: float
    end: float | None
    outcome: Outcome | None
    severity: float
    blame: tuple[Blamed, ...]
    positions: tuple[Position, ...]
    sketch: Sketch
    frozen: bool
    backlog: bool

    @property
    def pages(self) -> bool:
        """False if it came during a freeze, or was found while catching up on old events."""
        return not (self.frozen or self.backlog)


class DriftRecord(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    partition: int
    offset: int | None
    key: str | None
    time: float | None
    event: str
    kind: str | None
    size: float | None
    kinds: Sequence[str]
    mean_shift: float
    variance_ratio: float
    subspace_change: float
    features: Sequence[str]
    since: float | None = None
    details: Sequence[DriftDetail] = ()
    share: float | None = None
    examples: Sequence[Position] = ()


class RejectRecord(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    topic: str
    partition: int
    offset: int
    reason: str
    detail: str
    size: int
    truncated: bool
    encoding: Literal["utf-8", "base64"]
    original: str


def pack_positions(topic: int, partition: int, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """One integer for each place in the input. `topic` counts in the config's list."""
    return (topic << _PARTITION_BITS | partition) << _OFFSET_BITS | offsets


def unpack_positions[T: (int, NDArray[np.int64])](positions: T) -> tuple[T, T, T]:
    """The topics, partitions and offsets that `pack_positions` was given."""
    source, offsets = divmod(positions, 1 << _OFFSET_BITS)
    topics, partitions = divmod(source, 1 << _PARTITION_BITS)
    return topics, partitions, offsets


def incident_id(key: str | None, kind: IncidentKind, start: float) -> str:
    """The same on every replay of the same events, and never the same for two incidents.

    >>> incident_id("web-1", "unusual", 1709294400)
    'kfnyi7ur3frq'
    """
    identity = _encoder.encode((key or "", kind, float(start)))
    return base64.b32encode(hashlib.sha256(identity).digest())[:12].decode().lower()


def incident_record(
    incident: Incident,
    event: IncidentEvent,
    key: str | None,
    origin: Origin = Origin(),  # noqa: B008 (it is immutable)
    backlog: bool = False,
) -> IncidentRecord:
    """`backlog` marks an incident that was found while catching up on old events."""
    return IncidentRecord(
        key=key,
        id=incident_id(key, incident.kind, incident.start),
        event=event,
        kind=incident.kind,
        start=incident.start,
        opened=incident.opened,
        end=incident.end,
        outcome=incident.outcome,
        severity=incident.severity,
        blame=tuple(starmap(Blamed, incident.blame)),
        positions=tuple(map(origin.locate, incident.positions)),
        sketch=incident.sketch,
        frozen=incident.frozen,
        backlog=backlog,
    )


def drift_record(
    change: DriftChange, key: str | None, origin: Origin, position: int | None
) -> DriftRecord:
    """`position` is that of the event at which the change came, or None for a command's."""
    drift = change.drift
    sizes = {
        "mean": drift.mean_shift,
        "variance": drift.variance_ratio,
        "subspace": drift.subspace_change,
    }
    kind = drift.kinds[0] if drift.kinds else None
    place = None if position is None else origin.locate(position)
    return DriftRecord(
        partition=place.partition if place else origin.partition,
        offset=place.offset if place else None,
        key=key,
        time=change.time,
        event=change.event,
        kind=kind,
        size=sizes.get(kind, drift.share) if kind else None,
        kinds=drift.kinds,
        mean_shift=drift.mean_shift,
        variance_ratio=drift.variance_ratio,
        subspace_change=drift.subspace_change,
        features=drift.features[:MAX_NAMES],
        since=drift.since,
        details=drift.details[:MAX_NAMES],
        share=drift.share,
        examples=tuple(map(origin.locate, drift.examples)),
    )


def encode(record: object) -> bytes:
    return _encoder.encode(record)


def encode_lines(records: Iterable[object]) -> bytes:
    """Records as JSON Lines."""
    return _encoder.encode_lines(records)


def encode_each(records: Iterable[object]) -> list[bytes]:
    """One JSON value for each record. Splitting lines costs less than a call for each."""
    return encode_lines(records).split(b"\n")[:-1]


def decode_incident(data: bytes) -> IncidentRecord:
    """Raises a ValueError if this is not an incident record."""
    return msgspec.convert(_nulls_to_nan(msgspec.json.decode(data)), IncidentRecord)


def decode_drift(data: bytes) -> DriftRecord:
    """Raises a ValueError if this is not a drift record."""
    return msgspec.convert(_nulls_to_nan(msgspec.json.decode(data)), DriftRecord)


def encode_reject(
    reason: str, detail: str, value: bytes | None, *, topic: str, partition: int, offset: int
) -> bytes:
    """A reject, with the start of the original: as text where it is text, and else as base64."""
    value = value or b""
    encoding: Literal["utf-8", "base64"]
    try:
        encoding, original = "utf-8", value[:MAX_ORIGINAL].decode()
    except UnicodeDecodeError:
        encoding, original = "base64", base64.b64encode(value[:MAX_ORIGINAL]).decode()
    record = RejectRecord(
        topic=topic,
        partition=partition,
        offset=offset,
        reason=reason,
        detail=detail,
        size=len(value),
        truncated=len(value) > MAX_ORIGINAL,
        encoding=encoding,
        original=original,
    )
    return _encoder.encode(record)


def _nulls_to_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: v if name in _OPTIONAL else _nulls_to_nan(v) for name, v in value.items()}
    if isinstance(value, list):
        return list(map(_nulls_to_nan, value))
    return math.nan if value is None else value
