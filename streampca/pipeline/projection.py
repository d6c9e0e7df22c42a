"""Rows onto the components of saved models, prepared as they were when those were learned."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from streampca.errors import ConfigError
from streampca.inputs import Floats
from streampca.model import Model
from streampca.pipeline.keys import UNKEYED
from streampca.pipeline.prepare import Preparation
from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings


class Projection:
    """A lone model takes every row, whatever its key. Of several, each takes its own key's."""

    def __init__(
        self, models: Mapping[str, Model], events: EventSettings, numeric: Sequence[str]
    ) -> None:
        if len(models) > 1 and not events.key_parts:
            raise ConfigError(
                f"there are models for {len(models):,} keys: name a column with --key"
            )
        self._models = models
        self._first = next(iter(models.values()))
        self._width = max(len(model.components) for model in models.values())
        self._preparations: dict[tuple[str, ...], Preparation] = {}
        for model in models.values():
            if model.features not in self._preparations:
                preparation = self._preparations[model.features] = Preparation(events, numeric)
                preparation.adopt(model.features)
                for category in preparation.categories:
                    category.common = category.common or ()
                if lacking := set(model.features).difference(preparation.features):
                    raise ConfigError(f"the input lacks {min(lacking)!r}, which a model needs")
        self._slots: dict[str, int] = {}
        self.unknown: Counter[str] = Counter()  # rows of the keys that have no model

    def transform(self, batch: Batch) -> Floats:
        """Rows x components. It is NaN where a key's model has fewer, or it has no model."""
        groups: dict[str, list[int]] = defaultdict(list)
        for row, key in enumerate(batch.keys or [UNKEYED] * len(batch)):
            groups[key].append(row)
        result = np.full((len(batch), self._width), np.nan)
        for key, rows in groups.items():
            if model := self._first if len(self._models) == 1 else self._models.get(key):
                part = batch if len(groups) == 1 else batch.take(rows)
                result[rows, : len(model.components)] = self._project(key, model, part)
            else:
                self.unknown[key] += len(rows)
        return result

    def _project(self, key: str, model: Model, batch: Batch) -> Floats:
        preparation = self._preparations[model.features]
        if key not in self._slots:
            preparation.counters.put(self._slots.setdefault(key, len(self._slots)), {})
        _, prepared = preparation.apply(batch, np.full(len(batch), self._slots[key]))
        columns = {feature: column for column, feature in enumerate(preparation.features)}
        return model.transform(prepared[:, [columns[feature] for feature in model.features]])
