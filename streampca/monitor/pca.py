"""The exact summary of the features themselves, from which `model`, T² and SPE come.

The calendar and the levels play no part in it.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from streampca.inputs import LARGEST, Floats, Indices, has_gaps
from streampca.model import Model
from streampca.monitor.settings import Settings
from streampca.monitor.stack.block import WARM_UP
from streampca.monitor.stack.columns import Array, Stage, column
from streampca.summaries.memory import Memory, empty_summary, most_components, new_memory

STALEST = 4000  # events, after which a model is decomposed anew. A young one is when it has doubled
_NOISE = 1e-12  # of the total variance: below this, a component is rounding error
_CHUNK = 1 << 17  # values that are copied together at a time, so that they stay in the cache


class Pca(Stage):
    memory = column(None, dtype=object)
    model = column(None, dtype=object)  # the decomposition that gives T² and SPE
    table = column(None, dtype=object)  # is not stored: that model, laid out for `textbook`
    unused = column(0.0)  # events that it may still learn before the next decomposition

    def spend(self, slots: Indices, learned: Array) -> Indices:
        """Count the rows that each key has learned, and say which keys' models are now stale."""
        self.unused[slots] -= learned
        stale: Indices = ((self.unused[slots] <= 0) & (learned > 0)).nonzero()[0]
        return stale

    def decompose(
        self, slot: int, names: tuple[str, ...], settings: Settings, previous: Floats | None
    ) -> None:
        """Renew the model, unless a short memory has been left with nothing."""
        summary = self.memory[slot].summary
        if summary.count > 1 and summary.weight > 1:
            chosen = settings.n_components, settings.standardize, previous
            self.adopt(slot, Model.of(summary, names, summary.count, *chosen), settings)
            self.unused[slot] = min(summary.weight, STALEST)

    def adopt(self, slot: int, model: Model, settings: Settings) -> None:
        """Lay a model out as rows: its mean, its inverse scales and variances, and its axes."""
        kept, variances = len(model.components), model.explained_variance
        rank = most_components(self.width, model.solver, settings.n_components)
        table = np.zeros((3 + rank, self.width))
        table[0], table[1], table[3 : 3 + kept] = model.mean, 1 / model.scale, model.components
        table[2, :kept] = 1 / np.where(variances > _NOISE * model.total_variance, variances, np.inf)
        self.model[slot] = dataclasses.replace(model, components=table[3 : 3 + kept])
        self.table[slot] = table


def memory_for(settings: Settings, width: int, solver: str) -> Memory:
    empty = empty_summary(width, solver, settings.n_components, settings.standardize)
    half_life, window = (s.setting if s else None for s in (settings.half_life, settings.window))
    return new_memory(empty, half_life, window, keep=WARM_UP)


def teach(memory: Memory, settings: Settings, rows: Floats, times: Floats, fade: float) -> None:
    """Add rows to a memory, which this fades first if it forgets by the automatic half-life."""
    if len(rows):
        if settings.automatic:
            memory.apply(lambda summary: summary.aged(fade))
        memory.learn(rows, times if settings.span and settings.span.timed else None)


def textbook(tables: Array, models: Sequence[Model], values: Floats) -> Floats:
    """T² and SPE of keys x rows x features, as 2 x keys x rows."""
    result = np.empty((2, *values.shape[:2]))
    size = max(_CHUNK // tables[0].size, 1)
    for start in range(0, len(tables), size):
        part = slice(start, start + size)
        table = np.array(tables[part].tolist()) if len(tables) > 1 else tables[0][None]
        z = values[part] - table[:, :1]
        z *= table[:, 1:2]
        if has_gaps(z):
            for key in np.isnan(z).any(axis=(1, 2)).nonzero()[0].tolist():
                z[key] = models[start + key].standardized(values[start + key])
        np.clip(z, -LARGEST, LARGEST, out=z)
        coordinates = z @ table[:, 3:].mT
        z -= coordinates @ table[:, 3:]
        coordinates *= coordinates
        result[0, part] = np.vecdot(coordinates, table[:, 2:3, : coordinates.shape[2]])
        result[1, part] = np.vecdot(z, z)
    return result


def usual_textbook(model: Model) -> Floats:
    """The mean T² and SPE of the rows behind a model."""
    left = model.total_variance - float(model.explained_variance.sum())
    return np.array([len(model.components), max(left, _NOISE * model.total_variance) or 1.0])
