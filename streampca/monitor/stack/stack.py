"""A stack: the stages of like monitors, in which each monitor is one slot."""

import sys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streampca.errors import ConfigError
from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.calendar import Calendar, local_times
from streampca.monitor.baseline.correlation import RIDGE, Correlation
from streampca.monitor.baseline.features import FeatureStats
from streampca.monitor.baseline.levels import Levels
from streampca.monitor.baseline.residuals import forecast
from streampca.monitor.drift.cluster import ClusterDetector
from streampca.monitor.drift.detector import DriftDetector
from streampca.monitor.incidents.evidence import Evidence, Tolerance
from streampca.monitor.incidents.history import History
from streampca.monitor.incidents.runs import Runs
from streampca.monitor.pca import Pca, memory_for
from streampca.monitor.scoring.limit import Limits
from streampca.monitor.scoring.smoothing import Smoother
from streampca.monitor.settings import Settings
from streampca.monitor.stack.block import Block, Earlier
from streampca.monitor.stack.clock import Clock
from streampca.monitor.stack.columns import Array, Mask, Stage
from streampca.summaries.gaussians import Gaussian
from streampca.summaries.memory import Memory, fork


class Stack:
    """A new stack has no room: `add` keys to it, or give its stages their arrays."""

    def __init__(self, settings: Settings, names: tuple[str, ...]) -> None:
        self.settings, self.names, width = settings, names, len(names)
        self.width, self.directions = width, _directions(settings, names)
        self.clock, self.block, self.earlier = Clock(width), Block(width), Earlier(width)
        self.features, self.calendar = FeatureStats(width), Calendar(width)
        self.levels, self.correlation = Levels(width), Correlation(width)
        self.plain = Correlation(width)  # the same, without the forecast
        self.smoother, self.limits = Smoother(width), Limits(width)
        self.runs, self.evidence, self.tolerance = Runs(width), Evidence(width), Tolerance(width)
        self.history, self.pca = History(width), Pca(width)
        self.drift, self.cluster = DriftDetector(width), ClusterDetector(width)
        self.stages = {name: s for name, s in vars(self).items() if isinstance(s, Stage)}
        self.used = self.capacity = 0
        self.free: list[int] = []

    def add(self, count: int) -> Indices:
        """Slots for new keys, of which nothing is known."""
        slots = self._take(count)
        for stage in self.stages.values():
            stage.reset(slots)
        memory, gaussian = _blank(self.settings, self.width)
        self.pca.memory[slots] = [fork(memory) for _ in range(count)]
        for slot in slots.tolist():
            for stage in (self.correlation, self.plain):
                stage.scatter[slot], stage.gaussian[slot] = memory.template.scatter, gaussian
        return slots

    def gather(self, keys: Sequence[Slot]) -> Indices:
        """Slots that hold what these do, in other stacks like this one."""
        slots = self._take(len(keys))
        parts = [slice(key.index, key.index + 1) for key in keys]
        for name, stage in self.stages.items():
            sources = zip((key.stack.stages[name] for key in keys), parts, strict=True)
            stage.copy(slots, list(sources))
        return slots

    def refresh_gaussians(self, slots: Indices) -> None:
        self.correlation.refresh(slots)
        if len(apart := slots[self.features.forecasts[slots]]):
            self.plain.refresh(apart)

    def gaussians(self, slots: Indices) -> Array:
        """Keys x 2: the Gaussian of each key's residuals, and its plain one."""
        return np.stack((self.correlation.gaussian[slots], self.plain.gaussian[slots]), axis=1)

    def time(self, slot: int) -> float | None:
        time = float(self.clock.time[slot])
        return time if time == time else None

    def usual(self, slot: int) -> tuple[Floats, Floats]:
        """Each feature's usual value and spread at the key's present time and level."""
        local = local_times(self.clock.time[slot, None], self.settings.timezone)
        absent = np.full((1, 1, self.width), np.nan)
        usual, sigma, _ = forecast(self, np.array([slot]), absent, local[None])
        scale = np.where(self.features.weight[slot] > 0, self.levels.scale[slot, 0], np.nan)
        return self.levels.shift[slot, 0] + scale * usual[0, 0], scale * sigma[0, 0]

    def reserve(self, count: int) -> None:
        """Make room for this many more keys."""
        if (needed := self.used + count - len(self.free)) > self.capacity:
            self.capacity = max(needed, 2 * self.capacity)
            for stage in self.stages.values():
                stage.resize(self.capacity, self.used)

    def _take(self, count: int) -> Indices:
        self.reserve(count)
        reused = [self.free.pop() for _ in range(min(count, len(self.free)))]
        first, self.used = self.used, self.used + count - len(reused)
        return np.array([*reused, *range(first, self.used)], np.intp)


class Slot:
    """One key's place in a stack, which is freed when nothing refers to it."""

    __slots__ = ("index", "stack")

    def __init__(self, stack: Stack, index: int) -> None:
        self.stack, self.index = stack, index

    def __del__(self) -> None:
        self.stack.free.append(self.index)


@lru_cache(maxsize=8)
def shared_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """One tuple for the thousands of keys that have the same features."""
    return tuple(map(sys.intern, names))


@lru_cache(maxsize=4)
def _blank(settings: Settings, width: int) -> tuple[Memory, Gaussian]:
    memory = memory_for(settings, width, settings.solver)
    return memory, memory.template.scatter.gaussian(np.zeros(width), np.full(width, 1 + RIDGE))


def _directions(settings: Settings, names: tuple[str, ...]) -> Mask | None:
    """Whether a rise, and whether a fall, of each feature matters; or None if all do."""
    if not (wanted := dict(settings.directions)):
        return None
    return np.array([[wanted.get(name, way) == way for name in names] for way in ("up", "down")])


def check_directions(settings: Settings, names: tuple[str, ...]) -> None:
    if unknown := dict(settings.directions).keys() - names:
        raise ConfigError(f"directions names {min(unknown)!r}, which is not one of the features")
