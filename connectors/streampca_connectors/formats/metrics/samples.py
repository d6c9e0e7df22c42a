"""What a stream of metrics yields: columns of samples, and a catalogue of their series."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.batch import Reject, Rows, taken
from streampca_connectors.errors import SettingsError
from streampca_connectors.formats import cells, paths
from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.metrics.series import Labels, Series
from streampca_connectors.formats.settings import EventSettings
from streampca_connectors.values import key_of

UNWANTED = -1  # the code of a series that no feature selects
# The objects in which producers of JSON put their labels. `tags.host` is the label `host`.
LABEL_OBJECTS = ("tags", "labels", "attributes", "dimensions")


class Catalogue:
    """Gives each wanted series a code: its place in these lists, which only grow.

    Without features, every series is wanted and has the column -1.
    """

    def __init__(self, settings: EventSettings) -> None:
        self.features = tuple(feature.name for feature in paths.numeric_features(settings))
        self.series: list[Series] = []
        self.keys: list[str] = []
        self.columns: list[int] = []  # in `features`
        self.rates: list[bool] = []  # whether the series is a counter to turn into a rate
        self._codes: dict[Series, int] = {}
        self._key = [label_name(part) for part in settings.key_parts]
        self._where = [(label_name(n), str(cells.text(v))) for n, v in settings.where.items()]
        self._rates = settings.rates and {rate.name for rate in paths.features(settings.rates)}
        self._selectors: dict[str, dict[Labels, int]] = defaultdict(dict)
        parsed = enumerate(map(Series.parse, self.features))
        for column, (name, labels, _) in sorted(parsed, key=lambda each: -len(each[1].labels)):
            labels = tuple((label_name(label), value) for label, value in labels)
            if self._selectors[name].setdefault(labels, column) != column:
                raise SettingsError(f"events.features selects {self.features[column]!r} twice")

    def __len__(self) -> int:
        return len(self.series)

    def wants(self, name: str) -> bool:
        """Whether any series of this name could have a code."""
        return name in self._selectors or not self.features

    def excludes(self, labels: Mapping[str, object]) -> bool:
        """Whether `where` turns these labels away."""
        return any((cells.text(labels.get(name)) or "") != value for name, value in self._where)

    def code(self, series: Series) -> int:
        """The series' code, or `UNWANTED`. Raises BadRecord if it is wanted and has no key."""
        if not self.wants(series.name):
            return UNWANTED
        if (code := self._codes.get(series)) is not None:
            return code
        labels = dict(series.labels)
        if self.excludes(labels) or (column := self._column(series.name, labels)) is None:
            return UNWANTED
        parts = [labels.get(name) for name in self._key]
        if (key := key_of(parts)) is None:
            raise BadRecord("bad_key", f"in {series.name}, {cells.bad_key(self._key, parts)}")
        self.series.append(series)
        self.keys.append(key)
        self.columns.append(column)
        self.rates.append(self._is_rate(series, column))
        return self._codes.setdefault(series, len(self._codes))

    def _column(self, name: str, labels: dict[str, str]) -> int | None:
        """The most specific selector wins."""
        if not self.features:
            return -1
        for wanted, column in self._selectors[name].items():
            if all(labels.get(label, "") == value for label, value in wanted):
                return column
        return None

    def _is_rate(self, series: Series, column: int) -> bool:
        if self._rates is None:
            return series.kind == "counter"
        listed = column >= 0 and self.features[column] in self._rates
        return listed and series.kind not in ("delta", "mean")


@dataclass(frozen=True, slots=True)
class Samples:
    """Columns with an entry for each sample, in the order that their source gave them."""

    values: NDArray[np.float64]  # NaN is a missing value, and ends the one before it
    times: NDArray[np.float64]  # seconds since the epoch; NaN if the record states none
    positions: NDArray[np.int64]  # of each sample's record in a poll or a file
    codes: NDArray[np.intp]  # in the catalogue
    catalogue: Catalogue  # a new object whenever the codes start again
    counts: NDArray[np.float64] | None = None  # for the series of kind "mean"
    texts: dict[str, list[str | None]] = field(default_factory=dict)  # categories and kept fields
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0  # records that gave neither a sample nor a reject

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        """The samples that a slice, a mask or some indices select. Rejects stay as they are."""
        return replace(
            self,
            values=self.values[rows],
            times=self.times[rows],
            positions=self.positions[rows],
            codes=self.codes[rows],
            counts=None if self.counts is None else self.counts[rows],
            texts={name: taken(cells, rows) for name, cells in self.texts.items()},
        )


def label_name(path: str) -> str:
    """The label that a setting names.

    >>> label_name("tags.host"), label_name("host.name")
    ('host', 'host.name')
    """
    head, dot, rest = path.partition(".")
    return rest if dot and head in LABEL_OBJECTS else path
