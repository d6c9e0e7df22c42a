"""Samples in time order, whatever their file's order: a join needs it, and exports lack it."""

from collections.abc import Iterator
from copy import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from streampca_connectors.batch import Reject
from streampca_connectors.formats import Catalogue, EventSettings, Samples
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics.samples import UNWANTED

SLICE = 1 << 19  # samples that are sorted in memory at once
_PIECE = 1 << 15  # samples that are handed on at once: the join is quickest within the cache
_STRIDE = 1 << 12  # samples in a group of rows on disk, and between two times that stand for them
_COLUMNS = ("value", "time", "position", "code", "count")


class Spool:
    """An external sort: sorted runs in a folder, read back one slice of time after another."""

    def __init__(self, folder: Path) -> None:
        self.catalogue = Catalogue(EventSettings(features=()))  # every series that was added
        self._folder = folder
        self._runs: list[tuple[Path, float, float]] = []  # with their first and last times
        self._marks: list[float] = []
        self._count = self._given = 0

    @property
    def progress(self) -> float:
        return self._given / max(self._count, 1)

    def add(self, samples: Samples) -> None:
        if not len(samples := recoded(samples, self.catalogue)):
            return
        counts = np.full(len(samples), np.nan) if samples.counts is None else samples.counts
        columns = samples.values, samples.times, samples.positions, samples.codes, counts
        run = pl.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
        texts = (pl.Series(f".{name}", cells, pl.String) for name, cells in samples.texts.items())
        run = run.with_columns(texts).sort("time", maintain_order=True)
        path = self._folder / f"{len(self._runs)}.parquet"
        run.write_parquet(path, compression="lz4", row_group_size=_STRIDE * 4)
        self._runs.append((path, run["time"][0], run["time"][-1]))
        self._marks += run["time"].gather_every(_STRIDE).to_list()
        self._count += len(samples)

    def head(self) -> Samples | None:
        """The earliest samples, as many as are sorted at once."""
        return next(map(self._samples, self._slices()), None)

    def __iter__(self) -> Iterator[Samples]:
        """Samples of one time keep the order in which they were added."""
        for rows in self._slices():
            for piece in rows.iter_slices(_PIECE):
                self._given += piece.height
                yield self._samples(piece)

    def _slices(self) -> Iterator[pl.DataFrame]:
        step = max(SLICE // _STRIDE, 1)
        bounds = [-np.inf, *sorted(set(sorted(self._marks)[step::step])), np.inf]
        for start, end in pairwise(bounds):
            if paths := [path for path, first, last in self._runs if first < end and last >= start]:
                within = pl.col("time").is_between(start, end, closed="left")
                rows = pl.scan_parquet(paths, glob=False).filter(within).collect()
                if rows.height:
                    yield rows.sort("time", maintain_order=True)

    def _samples(self, rows: pl.DataFrame) -> Samples:
        values, times, positions, codes, counts = (
            rows[n].to_numpy(writable=True) for n in _COLUMNS
        )
        texts = {name[1:]: rows[name].to_list() for name in rows.columns if name not in _COLUMNS}
        return Samples(values, times, positions, codes, self.catalogue, counts, texts)


def comes_by_series(samples: Samples) -> bool:
    """Whether the start of a pipe looks like an export, and not like samples as they are taken."""
    order = np.argsort(samples.positions, kind="stable")
    codes, times = samples.codes[order], samples.times[order]
    first, last = (np.flatnonzero(codes == code) for code in (codes[0], codes[-1]))
    one_after_another = first[-1] < last[0] and times[last].min() < times[first].max()
    return bool(
        one_after_another
        or len(first) == len(codes) > _STRIDE
        or times[first[0]] > times[first[-1]]
    )


def recoded(samples: Samples, catalogue: Catalogue) -> Samples:
    """The samples that another catalogue wants, under its codes."""
    codes = np.full(len(samples.catalogue), UNWANTED, np.intp)
    rejects = list(samples.rejects)
    for code in np.flatnonzero(np.bincount(samples.codes)).tolist():
        try:
            codes[code] = catalogue.code(samples.catalogue.series[code])
        except BadRecord as fault:
            places = samples.positions[samples.codes == code].tolist()
            rejects += [Reject(at, fault.reason, f"row {at + 1}: {fault.detail}") for at in places]
    rows = np.flatnonzero(codes[samples.codes] != UNWANTED)
    return replace(
        samples.take(rows),
        codes=codes[samples.codes[rows]],
        catalogue=catalogue,
        rejects=rejects,
    )


def with_times(samples: Samples) -> Samples:
    """A topic stamps each record, but in a file a sample must state its own time."""
    if not (untimed := np.isnan(samples.times)).any():
        return samples
    places = np.unique(samples.positions[untimed]).tolist()
    rejects = [Reject(at, "bad_time", f"row {at + 1}: it has no timestamp") for at in places]
    return replace(samples.take(~untimed), rejects=samples.rejects + rejects)
