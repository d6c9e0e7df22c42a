"""Where the reader of a metric format puts what it finds, before any of it is checked."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from streampca_connectors.formats import cells
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.memo import Memo
from streampca_connectors.formats.metrics.samples import UNWANTED, Catalogue
from streampca_connectors.formats.metrics.series import Labels, Series, sorted_labels
from streampca_connectors.values import MAX_KEY

KEYLESS = -2  # the code of a wanted series whose labels make no key
ENTRY_BYTES = 100  # in a dict, with the header of its key
_LABEL_BYTES = 70  # a pair of interned strings, and its place in a series' labels

spell = msgspec.json.Encoder().encode  # any cells, as a short key for `known`


class Collector:
    """Columns of raw samples, and a memory of how the stream spells each series.

    Readers append to `codes`, `values` and `times` directly, since a call for each sample would
    double the cost. Values and times stay as the record had them, in numbers or in text.
    """

    def __init__(self, catalogue: Catalogue, text_fields: tuple[str, ...]) -> None:
        self.catalogue, self.text_fields = catalogue, text_fields
        self.size = 0  # about how many bytes the catalogue and the spellings take
        self.known: dict[Any, Any] = {}  # by a reader's own spelling of a series or its source
        self.codes: list[int] = []
        self.values: list[Any] = []
        self.times: list[Any] = []
        self.counts: dict[int, float] = {}  # by sample, for the means of histograms
        self.texts: list[tuple[str, range, str]] = []  # a text field, its samples and its value
        self._wants_measurement = Memo(self._has_features, 1 << 20)

    def clear(self) -> None:
        for column in (self.codes, self.values, self.times, self.counts, self.texts):
            column.clear()

    def code(self, series: Series) -> int:
        self.size += 3 * ENTRY_BYTES + len(series.name)
        try:
            return self.catalogue.code(series)
        except BadRecord:
            return KEYLESS

    def labels(self, given: Mapping[Any, Any]) -> Labels:
        """A series' labels as text. Those that hold objects or arrays are left out."""
        texts = {cells.text(name) or "": cells.text(value) or "" for name, value in given.items()}
        # Twice the text, since its spelling is remembered too.
        self.size += sum(_LABEL_BYTES + 2 * len(name + value) for name, value in texts.items())
        return sorted_labels(texts)

    def add_fields(
        self, measurement: str, tags: Mapping[Any, Any], fields: Mapping[Any, Any], time: object
    ) -> None:
        """Add a sample of `measurement.field` for each field."""
        if not self._wants_measurement[measurement]:
            return
        if (source := self.known.get(spelling := spell((measurement, tags)))) is None:
            source = self.known[spelling] = _Source(self, measurement, self.labels(tags))
        if not self.catalogue.features:  # every series is wanted, and text is not one
            fields = {name: cell for name, cell in fields.items() if cells.is_number(cell)}
        self.codes += [*map(source.__getitem__, fields)]
        self.values += fields.values()
        self.times += [time] * len(fields)
        if self.text_fields:
            prefix = f"{measurement}."
            self.add_texts(lambda path: fields.get(path.removeprefix(prefix)), len(fields))

    def add_texts(self, look_up: Callable[[str], object], count: int) -> None:
        """Give the last `count` samples the text fields that their record has."""
        samples = range(len(self.codes) - count, len(self.codes))
        for path in self.text_fields:
            if (text := cells.text(look_up(path))) is not None:
                self.texts.append((path, samples, text[:MAX_KEY]))

    def _has_features(self, measurement: str) -> bool:
        names = [Series.parse(feature).name for feature in self.catalogue.features]
        prefix = f"{measurement}." if measurement else ""
        return not names or any(f"{name}.".startswith(prefix) for name in names)


class _Source(dict[object, int]):
    """The codes of one measurement's fields, under one set of tags."""

    __slots__ = ("_collector", "_labels", "_measurement")

    def __init__(self, collector: Collector, measurement: str, labels: Labels) -> None:
        self._collector, self._measurement, self._labels = collector, measurement, labels

    def __missing__(self, field: object) -> int:
        if not isinstance(field, str):
            return UNWANTED
        name = cells.text(".".join(filter(None, (self._measurement, field)))) or ""
        code = self[sys.intern(field)] = self._collector.code(Series(name, self._labels))
        return code
