"""From a batch's columns to a monitor's features: rates, shares of categories, and logs."""

from collections.abc import Iterable, Sequence

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.pipeline.categories import Category
from streampca.pipeline.rates import CounterRates
from streampca.pipeline.units import Step, Units, parse_name, prepared_name, to_log
from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings, paths


class Preparation:
    """What the settings ask to be done to the `numeric` columns and to the text of each batch."""

    def __init__(self, events: EventSettings, numeric: Sequence[str]) -> None:
        listed: dict[Step, set[str]] = {
            "rate": {field.name for field in paths.features(events.rates or ())},
            "log": {field.name for field in paths.features(events.logs)},
        }
        self._numeric = tuple(
            prepared_name(name, [step for step in listed if name in listed[step]])
            for name in numeric
        )
        # A join has taken its rates already, since it must do so before it adds series up.
        counters = set() if events.joining else listed["rate"]
        self._rates = [column for column, name in enumerate(numeric) if name in counters]
        self._logs = Units.of(self._numeric).logs
        self.counters = CounterRates([numeric[column] for column in self._rates])
        self.categories = list(map(Category, events.categories))

    @property
    def features(self) -> tuple[str, ...]:
        return self._with(self.categories)

    def features_for(self, known: Sequence[str]) -> tuple[str, ...]:
        """The features for a monitor that has these now, and keeps its own categories."""
        return self._with(Category.among(each.field, known) for each in self.categories)

    def adopt(self, known: Sequence[str]) -> None:
        """Take the common values of any category that has none yet from a monitor's features."""
        for category in self.categories:
            if category.common is None:
                category.common = Category.among(category.field, known).common

    def apply(self, batch: Batch, slots: Indices) -> tuple[Floats, Floats]:
        """The features in people's units, and as monitors see them. `slots` number the keys."""
        values = batch.values
        if self._rates or self.categories:
            shares = (each.encode(batch.texts[each.field]) for each in self.categories)
            values = np.hstack([values, *shares])
        if self._rates:
            values[:, self._rates] = self.counters.rates(values[:, self._rates], batch.times, slots)
        if not self._logs:
            return values, values
        prepared = values.copy()
        prepared[:, self._logs] = to_log(values[:, self._logs])
        return values, prepared

    def _with(self, categories: Iterable[Category]) -> tuple[str, ...]:
        return self._numeric + tuple(name for each in categories for name in each.features)


def settings_behind(features: Sequence[str]) -> EventSettings:
    """The settings that give these prepared features.

    >>> found = settings_behind(["sent | rate", "code=200 | share", "code=other | share"])
    >>> found.features, found.rates, found.categories
    (('sent', 'code'), ('sent',), ('code',))
    """
    steps = {source_of(feature): parse_name(feature)[1] for feature in features}
    rates, logs, categories = (
        tuple(name for name in steps if step in steps[name]) for step in ("rate", "log", "share")
    )
    return EventSettings(features=tuple(steps), rates=rates, logs=logs, categories=categories)


def source_of(feature: str) -> str:
    """The entry of `events.features` that a prepared feature comes from."""
    name, steps = parse_name(feature)
    return name.partition("=")[0] if "share" in steps else name
