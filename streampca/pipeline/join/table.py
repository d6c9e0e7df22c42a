"""Samples as the join holds them: one array, with all that it needs to know of their series."""

from compression import zstd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streampca.inputs import Indices
from streampca_connectors.formats import Catalogue, Samples

GAUGE, COUNTER, HISTOGRAM = range(3)

SAMPLE = np.dtype(
    [
        ("owner", "<i8"),  # its row while that is open, and then the row's run
        ("series", "<i8"),
        ("position", "<i8"),
        ("time", "<f8"),
        ("value", "<f8"),
        ("count", "<f8"),  # of a histogram, whose value is its sum
        ("amount", "<f8"),  # what it adds to its feature: its value, or its rate
        ("weight", "<f8"),  # the rate of a histogram's count
        ("born", "<f8"),  # the time of its series' first sample
        ("column", "<i4"),
        ("kind", "<i4"),
    ]
)

_CHUNK = 8192  # samples
_SPARE_CHUNKS = 32

type Table = NDArray[Any]  # of SAMPLE


class SeriesTable:
    """A catalogue as arrays, so that its codes are looked up without Python code."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self._catalogue: Catalogue | None = None
        self._key_codes: dict[str, int] = {}
        self._templates: Table = np.empty(0, SAMPLE)
        self._key_of = np.empty(0, np.intp)

    def describe(self, samples: Samples) -> tuple[Table, Indices]:
        """The samples as a table with no owners yet, and the place of each one's key in `keys`."""
        self._follow(samples.catalogue)
        table = self._templates.take(samples.codes)
        table["position"], table["time"] = samples.positions, samples.times
        table["value"] = samples.values
        if samples.counts is not None:
            table["count"] = samples.counts
        return table, self._key_of[samples.codes]

    def _follow(self, catalogue: Catalogue) -> None:
        known = len(self._templates) if catalogue is self._catalogue else 0
        if known == len(catalogue):
            return
        if not known:
            self._catalogue, self._key_codes = catalogue, {}
        series, codes = catalogue.series[known:], self._key_codes
        new = np.zeros(len(series), SAMPLE)
        new["series"], new["column"] = [each.id for each in series], catalogue.columns[known:]
        new["kind"] = np.where(catalogue.rates[known:], COUNTER, GAUGE)
        new["kind"][[each.kind == "mean" for each in series]] = HISTOGRAM
        keys = [codes.setdefault(key, len(codes)) for key in catalogue.keys[known:]]
        self._templates = np.concatenate([self._templates[:known], new])
        self._key_of = np.concatenate([self._key_of[:known], keys])
        self.keys = list(codes)


class SampleStore:
    """Samples by their owners. They are held in chunks, so that taking some copies few others."""

    def __init__(self) -> None:
        self._chunks: list[tuple[Table, Indices]] = []  # each with its distinct owners

    def __len__(self) -> int:
        return sum(len(samples) for samples, _ in self._chunks)

    def all(self) -> Table:
        return concatenated([samples for samples, _ in self._chunks])

    def replace(self, samples: Table) -> None:
        self._chunks = []
        self.add(samples)

    def add(self, samples: Table) -> None:
        if self._chunks and len(self._chunks[-1][0]) + len(samples) <= _CHUNK // 4:
            samples = concatenated([self._chunks.pop()[0], samples])
        for start in range(0, len(samples), _CHUNK):
            chunk = samples[start : start + _CHUNK]
            self._chunks.append(
                (concatenated([chunk]) if len(samples) > _CHUNK else chunk, _owners(chunk))
            )

    def take(self, owners: Indices) -> Table:
        """Remove these owners' samples, and return them in the order that they came."""
        owners, taken, chunks = np.sort(owners), [], []
        for samples, its in self._chunks:
            if (leaving := _among(its, owners)).any():
                mask = leaving[its.searchsorted(samples["owner"])]
                taken.append(samples.compress(mask))
                samples, its = samples.compress(~mask), its[~leaving]
            if len(samples):
                chunks.append((samples, its))
        self._chunks = chunks
        if len(chunks) > _SPARE_CHUNKS + 8 * len(self) // _CHUNK:  # remnants of silent keys
            self.replace(self.all())
        return concatenated(taken)


def latest(samples: Table) -> tuple[Table, int]:
    """Each owner's latest sample of each series, and how many samples were mere repeats."""
    order = np.lexsort((-samples["time"], samples["owner"], samples["series"]))
    owner, series, time = (samples[name][order] for name in ("owner", "series", "time"))
    same = (owner[1:] == owner[:-1]) & (series[1:] == series[:-1])
    repeats = np.count_nonzero(same & (time[1:] == time[:-1]))
    return samples.take(np.delete(order, np.flatnonzero(same) + 1)), int(repeats)


def packed(table: Table) -> dict[str, bytes]:
    """Column by column, since like values compress well."""
    return {name: zstd.compress(table[name].tobytes(), level=1) for name in SAMPLE.names or ()}


def unpacked(data: dict[str, bytes], columns: Indices) -> Table:
    parts = [np.frombuffer(zstd.decompress(data[n]), SAMPLE[n]) for n in SAMPLE.names or ()]
    table: Table = np.rec.fromarrays(parts, SAMPLE).view(np.ndarray).view(SAMPLE)
    table["column"] = columns[table["column"]]
    return table.compress(table["column"] >= 0)


def concatenated(tables: list[Table]) -> Table:
    """As raw records: numpy would otherwise copy each field apart."""
    raw = np.dtype((np.void, SAMPLE.itemsize))
    return np.concatenate([np.empty(0, raw), *(table.view(raw) for table in tables)]).view(SAMPLE)


def _owners(samples: Table) -> Indices:
    owners = np.sort(samples["owner"])
    return owners[np.append(True, owners[1:] != owners[:-1])]


def _among(values: Indices, ordered: Indices) -> NDArray[np.bool_]:
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
