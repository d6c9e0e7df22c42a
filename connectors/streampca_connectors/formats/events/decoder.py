"""Turn a poll's records into a `Batch`, in which every row is safe to score and to learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import Batch, Reject, count_skipped
from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import cells, paths
from streampca_connectors.formats.cells import bad_key
from streampca_connectors.formats.events.readers import FieldReader, VectorReader
from streampca_connectors.formats.events.reading import Faults, Reader
from streampca_connectors.formats.events.selection import Columns
from streampca_connectors.formats.memo import Memo
from streampca_connectors.formats.settings import FRAMED_FORMATS, RECORD_KEY, VECTORS, EventSettings
from streampca_connectors.formats.wires.framing import Headers, framed
from streampca_connectors.values import MAX_KEY, MAX_VALUE, key_of, out_of_range

_NO_ROW = ("d", "t", "m")  # Debezium's `op` for a delete, a truncation and a message


class Decoder:
    """Decode records as `settings` describe them. Bad settings raise `SettingsError`.

    >>> decoder = Decoder(EventSettings(features=("cpu", "mem.used")))
    >>> batch = decoder.decode([b'{"cpu": "12.5", "mem": {"used": 3}}', b"{", b'{"cpu": 1}'])
    >>> batch.values.tolist(), batch.positions.tolist()
    ([[12.5, 3.0], [1.0, nan]], [0, 2])
    >>> batch.rejects[0][:2]
    (1, 'malformed')
    """

    def __init__(self, settings: EventSettings) -> None:
        if not settings.features:
            raise SettingsError("events.features is empty: name the numeric fields to model")
        features = paths.numeric_features(settings)
        self.features = tuple(feature.name for feature in features)
        self.needs_headers = settings.format in FRAMED_FORMATS
        self._settings = settings
        self._key_of = Memo(_key)  # one string for each key, whose hash is then already known
        self._op = _debezium_op(self.features)
        texts = [*settings.key_fields, *settings.where, *settings.text_fields]
        texts += [self._op] if self._op else []
        self._reader: Reader = (
            VectorReader(settings, len(features))
            if settings.format in VECTORS
            else FieldReader(settings, features, texts)
        )

    def decode(
        self,
        values: Sequence[bytes | None],
        headers: Sequence[Headers] | None = None,
        keys: Sequence[bytes | None] | None = None,
    ) -> Batch:
        """A bad record costs that record only. A registry outage raises `Unavailable`."""
        values = framed(values, headers) if self.needs_headers else values
        columns, positions, faults, rejects = self._reader.read(values)
        if keys is not None and self._settings.uses_record_key:
            columns.cells[RECORD_KEY] = [cells.record_key(keys[at]) for at in positions.tolist()]
        texts = {path: _texts(columns.cells[path]) for path in self._settings.text_fields}
        self._check_values(columns, faults)
        times, row_keys = self._times(columns, faults), self._keys(columns, faults)

        keep = self._wanted(columns)
        # One reject a record, even for an array with several bad events.
        refused = {positions[row]: faults[row] for row in sorted(faults, reverse=True) if keep[row]}
        rejects += [Reject.of(position, *fault) for position, fault in refused.items()]
        keep[list(faults)] = False
        skipped = count_skipped(len(values), positions[keep], rejects)
        batch = Batch(columns.values, positions, times, row_keys, sorted(rejects), skipped, texts)
        return batch if keep.all() else batch.take(keep)

    def _wanted(self, columns: Columns) -> NDArray[np.bool_]:
        wanted = np.ones(len(columns.values), bool)
        for path, value in self._settings.where.items():
            text = cells.text(value)
            wanted[[cell is None or str(cell) != text for cell in columns.cells[path]]] = False
        if self._op:
            wanted[[op in _NO_ROW for op in columns.cells[self._op]]] = False
        return wanted

    def _check_values(self, columns: Columns, faults: Faults) -> None:
        values = columns.values
        if (values > MAX_VALUE).any() or (values < -MAX_VALUE).any():
            wild = out_of_range(values)
            rows = np.flatnonzero(wild.any(axis=1))
            for row, column in zip(rows.tolist(), wild[rows].argmax(axis=1).tolist(), strict=True):
                detail = f"{self.features[column]} is {values[row, column]:g}, past {MAX_VALUE:g}"
                faults.setdefault(row, ("out_of_range", detail))
        rows = np.flatnonzero(np.isnan(values[:, :1]).all(axis=1))
        for row in rows[np.isnan(values[rows]).all(axis=1)].tolist():
            if all(columns.cells[path][row] is None for path in self._settings.categories):
                first = (self.features or self._settings.categories)[0]
                detail = f"no feature has a value (the first is {first})"
                faults.setdefault(row, ("no_features", detail))

    def _times(self, columns: Columns, faults: Faults) -> NDArray[np.float64] | None:
        if (path := self._settings.time) is None:
            return None
        given, unit = columns.cells[path], self._settings.time_unit
        times = cells.seconds(given, unit)
        for row in np.flatnonzero(np.isnan(times)).tolist():
            faults.setdefault(row, ("bad_time", cells.bad_time(path, given[row], unit)))
        return times

    def _keys(self, columns: Columns, faults: Faults) -> list[str] | None:
        parts = self._settings.key_parts
        if not parts or (RECORD_KEY in parts and RECORD_KEY not in columns.cells):
            return None
        fields = [columns.cells[part] for part in parts]
        given = fields[0] if len(parts) == 1 else list(zip(*fields, strict=True))
        keys: list[Any] = list(map(self._key_of.__getitem__, given))
        if not all(keys):
            for row in (row for row, key in enumerate(keys) if key is None):
                faults.setdefault(row, ("bad_key", bad_key(parts, [f[row] for f in fields])))
        return keys


def _key(given: str | int | tuple[str | int | None, ...] | None) -> str | None:
    return key_of([cells.text(part) for part in (given if isinstance(given, tuple) else [given])])


def _texts(given: list[str | int | None]) -> list[str | None]:
    return [None if cell is None else str(cell)[:MAX_KEY] for cell in given]


def _debezium_op(features: Sequence[str]) -> str | None:
    """The path of `op`, if the features are the columns of a Debezium change."""
    for envelope in ("", "payload."):
        if features and all(feature.startswith(f"{envelope}after.") for feature in features):
            return f"{envelope}op"
    return None
