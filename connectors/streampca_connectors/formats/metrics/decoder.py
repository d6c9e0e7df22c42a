"""Turn a poll's records into `Samples`, each with a wanted series, a key and a usable time."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streampca_connectors.batch import Reject, count_skipped, taken
from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import cells
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics import influx, otlp, prometheus
from streampca_connectors.formats.metrics.collector import KEYLESS, Collector
from streampca_connectors.formats.metrics.fields import FieldSamples
from streampca_connectors.formats.metrics.samples import Catalogue, Samples, label_name
from streampca_connectors.formats.settings import (
    FRAMED_FORMATS,
    RECORD_KEY,
    VECTORS,
    EventSettings,
    JoinSettings,
)
from streampca_connectors.formats.wires.base import MAX_RECORD_BYTES, fault_of, too_large
from streampca_connectors.formats.wires.framing import Headers, framed
from streampca_connectors.values import MAX_KEY, finite

MAX_CATALOGUE_BYTES = 512 << 20  # about half a million series

type Reader = Callable[[bytes, Collector], None]
type Faults = dict[int, tuple[str, str]]  # a record's first fault, as its reason and detail

_READERS: dict[str, tuple[str, Reader]] = {
    "influx": ("line protocol", influx.read_lines),
    "telegraf": ("Telegraf's JSON", influx.read_json),
    "prometheus": ("a Prometheus sample or response", prometheus.read),
    "otlp": ("OTLP metrics", otlp.read),
}


class SampleDecoder:
    """Decode the records of a stream that is to be joined. Without features, keep every series.

    >>> settings = EventSettings(format="influx", features=("mem.free",), key="host")
    >>> samples = SampleDecoder(settings).decode([b"mem,host=a free=7i,used=1i 1700000000"])
    >>> samples.values.tolist(), samples.times.tolist(), samples.catalogue.keys
    ([7.0], [1700000000.0], ['a'])
    """

    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        self._name, self._read = _reader(settings)
        self._start_catalogue()
        self.features = self._catalogue.features
        self.needs_headers = settings.format in FRAMED_FORMATS

    def _start_catalogue(self) -> None:
        """Readers do not see a record's key, so with one they fill a catalogue of their own."""
        settings = self._settings
        self._catalogue = theirs = Catalogue(settings)
        if settings.uses_record_key:
            theirs = Catalogue(replace(settings, key=settings.key_fields))
        self._out = Collector(theirs, settings.text_fields)
        self._keyed = Collector(self._catalogue, ())

    def decode(
        self,
        values: Sequence[bytes | None],
        headers: Sequence[Headers] | None = None,
        keys: Sequence[bytes | None] | None = None,
    ) -> Samples:
        """A bad sample costs that sample only. A registry outage raises `Unavailable`."""
        if self._out.size + self._keyed.size > MAX_CATALOGUE_BYTES:
            self._start_catalogue()
        out = self._out
        faults: Faults = {}
        out.clear()
        positions = self._collect(framed(values, headers) if self.needs_headers else values, faults)
        if self._settings.uses_record_key:
            self._add_record_keys(positions, keys or [None] * len(values))
        codes = np.array(out.codes, np.intp)
        for at in np.unique(positions[codes == KEYLESS]).tolist():
            names = " and ".join(self._settings.key_parts)
            faults.setdefault(
                at, ("bad_key", f"a series has no {names} of 1 to {MAX_KEY} characters")
            )

        wanted = codes >= 0
        rows, mask = np.flatnonzero(wanted), wanted.tolist()
        problems: Faults = {}  # by sample
        numbers = self._numbers(list(compress(out.values, mask)), codes[rows], problems)
        times = self._times(list(compress(out.times, mask)), problems)
        for row, fault in sorted(problems.items()):
            faults.setdefault(int(positions[rows[row]]), fault)
        if problems:
            good = np.delete(np.arange(len(rows)), list(problems))
            rows, numbers, times = rows[good], numbers[good], times[good]

        rejects = [Reject.of(at, *fault) for at, fault in sorted(faults.items())]
        return Samples(
            finite(numbers),
            times,
            positions[rows],
            codes[rows],
            self._catalogue,
            self._counts(rows),
            {path: self._texts(path, rows) for path in self._settings.text_fields},
            rejects,
            count_skipped(len(values), positions[rows], rejects),
        )

    def _collect(self, records: Sequence[bytes | None], faults: Faults) -> NDArray[np.int64]:
        """Read every record, and return the position of each sample's."""
        read, out, codes, ends = self._read, self._out, self._out.codes, [0]
        for record in records:
            if record is not None:
                try:
                    if len(record) > MAX_RECORD_BYTES:
                        raise too_large(record)
                    read(record, out)
                except Exception as error:
                    fault = fault_of(error, self._name, record)
                    faults[len(ends) - 1] = fault.reason, fault.detail
            ends.append(len(codes))
        return np.repeat(np.arange(len(records), dtype=np.int64), np.diff(ends))

    def _add_record_keys(self, positions: NDArray[np.int64], keys: Sequence[bytes | None]) -> None:
        out, keyed = self._out, self._keyed
        for row, (code, at) in enumerate(zip(out.codes, positions.tolist(), strict=True)):
            if code >= 0:
                if (known := keyed.known.get((code, keys[at]))) is None:
                    series = out.catalogue.series[code]
                    labels = {**dict(series.labels), RECORD_KEY: cells.record_key(keys[at])}
                    known = keyed.code(series._replace(labels=keyed.labels(labels)))
                    keyed.known[code, keys[at]] = known
                out.codes[row] = known

    def _numbers(
        self, given: list[Any], codes: NDArray[np.intp], problems: Faults
    ) -> NDArray[np.float64]:
        try:
            return np.fromiter(map(float, given), np.float64, len(given))
        except ValueError, TypeError, OverflowError:
            pass
        for row, (cell, code) in enumerate(zip(given, codes.tolist(), strict=True)):
            if cell is not None and type(cell) is not float:
                given[row] = number = cells.NUMBER.read(self._catalogue.series[code].name, cell)
                if isinstance(number, BadRecord):
                    given[row], problems[row] = None, (number.reason, number.detail)
        return np.array(given, np.float64)

    def _times(self, given: list[Any], problems: Faults) -> NDArray[np.float64]:
        unit = "ns" if self._settings.format == "otlp" else self._settings.time_unit
        times = cells.spelled_seconds(given, unit)
        for row in np.flatnonzero(np.isnan(times)).tolist():
            if (cell := given[row]) is not None:
                name = self._settings.time or "the time"
                problems.setdefault(row, ("bad_time", cells.bad_time(name, cell or None, unit)))
        return times

    def _counts(self, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
        if not (given := self._out.counts):
            return None
        counts = np.full(len(self._out.codes), math.nan)
        counts[list(given)] = list(given.values())
        return finite(counts[rows])

    def _texts(self, path: str, rows: NDArray[np.intp]) -> list[str | None]:
        """For each sample, its record's field of this name, or else its series' label."""
        out, series, label = self._out, self._catalogue.series, label_name(path)
        labels = {
            code: dict(series[code].labels).get(label) for code in set(out.codes) if code >= 0
        }
        texts = [(text := labels.get(code)) and text[:MAX_KEY] for code in out.codes]
        for field, samples, text in out.texts:
            if field == path:
                texts[samples.start : samples.stop] = [text] * len(samples)
        return taken(texts, rows)


def _reader(settings: EventSettings) -> tuple[str, Reader]:
    if settings.format in _READERS:
        return _READERS[settings.format]
    if settings.format in VECTORS:
        raise SettingsError(f"events.join: a {settings.format} vector is already a whole row")
    reader = FieldSamples(settings, settings.join or JoinSettings())
    return reader.name, reader
