"""Records as CSV, in which no key, name or kept text can become a formula."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from streampca.pipeline import Scored
from streampca.records import IncidentRecord, Origin

# A spreadsheet may also start a cell after a semicolon, a tab or a line break.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@])"
_NUMBER = r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$"


def scores(scored: Scored, origin: Origin, anomalies_only: bool, header: bool) -> bytes:
    """`blame` and `missing` hold names, the most to blame first. Kept fields come last."""
    blame: list[str | None] = [None] * len(scored)
    for row, causes in scored.blame().items():
        blame[row] = ", ".join(cause.feature for cause in causes)
    missing: list[str | None] = [None] * len(scored)
    absent, features = np.isnan(scored.values), np.array(scored.features, dtype=object)
    for row in np.flatnonzero(absent.any(axis=1)).tolist():
        missing[row] = ", ".join(features[absent[row]])
    frame = pl.select(
        offset=pl.Series(np.asarray(origin.columns(scored.positions)[1])),
        key=as_text(scored.keys),
        time=None if scored.times is None else pl.Series(scored.times),
        status=pl.Series(["ok", "warming_up"]).gather(np.isnan(scored.score).astype(np.uint8)),
        score=pl.Series(scored.score),
        limit=pl.Series(scored.limit),
        anomaly=pl.Series(scored.anomaly),
        t2=pl.Series(scored.t2),
        spe=pl.Series(scored.spe),
        blame=as_text(blame),
        missing=as_text(missing),
        incident=as_text(scored.incident_ids() if scored.incident.any() else None),
    )
    frame = with_kept(frame, scored.keep)
    return encode(frame.filter("anomaly") if anomalies_only else frame, header)


def incidents(records: Sequence[IncidentRecord], header: bool) -> bytes:
    columns = {
        name: as_text([getattr(record, name) for record in records])
        for name in ("id", "key", "event", "kind", "outcome")
    } | {
        name: pl.Series([getattr(record, name) for record in records], dtype=pl.Float64)
        for name in ("start", "opened", "end", "severity")
    }
    blame = [", ".join(blamed.feature for blamed in record.blame) for record in records]
    return encode(pl.DataFrame(columns | {"blame": as_text(blame)}), header)


def with_kept(
    frame: pl.DataFrame, kept: Mapping[str, Sequence[str | None]], quoted: bool = True
) -> pl.DataFrame:
    """A field that is called like a column of the frame becomes `keep.NAME`."""
    column = _quoted if quoted else partial(pl.Series, dtype=pl.String)
    for field, cells in kept.items():
        [name] = column([f"keep.{field}" if field in frame.columns else field])
        frame = frame.with_columns(column(cells).alias(name))
    return frame


def encode(frame: pl.DataFrame, header: bool) -> bytes:
    return frame.fill_nan(None).write_csv(include_header=header).encode()


def as_text(cells: Sequence[str | None] | None) -> pl.Series | None:
    return None if cells is None else _quoted(cells)


def _quoted(cells: Sequence[str | None]) -> pl.Series:
    texts = pl.Series(cells, dtype=pl.String)
    is_number = texts.str.contains(_NUMBER).fill_null(False)
    return texts.zip_with(is_number, texts.str.replace_all(_FORMULA, "$1'$2"))
