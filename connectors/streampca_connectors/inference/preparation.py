"""Which features are counters, and which are skewed enough for a log scale."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.inference.columns import FEW

ENOUGH = 200  # values, to judge the shape of their distribution
_SERIES_VALUES = 20  # in one series, to know its level
_RESETS = 0.01  # of a counter's steps may fall, as its process restarts
# How much further the values reach above their median than below, at the deciles and quartiles.
# A lognormal with a sigma of 0.8 passes both. A long incident stretches only the first.
_SKEW = (2.7, 1.6)
_LOG_SKEW = 3.0  # the most that may be left of the first, on a log scale

# Telegraf does not say which fields are counters, and an idle one does not show it.
_COUNTER = re.compile(
    r"(net\.(bytes|packets|err|drop|icmp|icmpmsg|ip|udp|udplite|tcp(?!_currestab))_\w+"
    r"|cpu\.time_\w+|swap\.(in|out)|nstat\.\w+|system\.uptime"
    r"|diskio\.(?!iops_in_progress|io_util|io_await|io_svctm)\w+"
    r"|kernel\.(context_switches|interrupts|processes_forked|disk_pages_(in|out)))(\{.*)?"
)
# What fills up, such as a disk, rises for hours and is still a level.
_LEVEL = re.compile(r"percent|%|ratio\b|^(disk|mem)\.|free\b|avail", re.IGNORECASE)


class Readings(NamedTuple):
    """The values of one feature, series by series, each in time order."""

    values: NDArray[np.float64]
    series: NDArray[np.intp]

    @classmethod
    def of(cls, values: NDArray[np.float64], series: NDArray[np.intp]) -> Self:
        """From readings that are in time order."""
        order = np.argsort(series, kind="stable")
        order = order[~np.isnan(values[order])]
        return cls(values[order], series[order])

    def steps(self) -> Self:
        """The differences within each series."""
        within = np.diff(self.series) == 0
        return type(self)(np.diff(self.values)[within], self.series[1:][within])

    def is_constant(self) -> bool:
        steps = self.steps().values
        return len(steps) >= FEW and not steps.any()


def is_counter(name: str, readings: Readings, *, declared: bool = False) -> bool:
    """Whether it all but never falls, and either rises or is known for a counter."""
    steps = readings.steps().values
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if declared or _COUNTER.fullmatch(name):
        return falls <= max(1, rises / FEW)
    if _LEVEL.search(name) or readings.values.min(initial=0) < 0:
        return False
    return rises >= max(FEW, len(steps) / FEW) and falls <= _RESETS * rises + (rises >= 5 * FEW)


def is_skewed(readings: Readings) -> bool:
    """Whether the values, each against its series' level, are more symmetric on a log scale."""
    runs = np.split(readings.values, np.flatnonzero(np.diff(readings.series)) + 1)
    levels = [(run, np.median(run)) for run in runs if len(run) >= _SERIES_VALUES]
    scaled = np.concatenate([np.empty(0), *(run / level for run, level in levels if level > 0)])
    if len(scaled) < ENOUGH or scaled.min() < 0 or np.mean(scaled == 0) > 0.001:
        return False
    lowest, low, median, high, highest = np.quantile(scaled, [0.1, 0.25, 0.5, 0.75, 0.9])
    if not lowest < low < median < highest / 2:
        return False
    reach = (highest - median) / (median - lowest), (high - median) / (median - low)
    # Two levels, such as night and day, are as lopsided on a log scale.
    is_evened = np.log(highest / median) < _LOG_SKEW * np.log(median / lowest)
    return bool(is_evened and reach[0] > _SKEW[0] and reach[1] > _SKEW[1])


def preparation(
    readings: dict[str, Readings], declared: dict[str, bool]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The counters and the skewed features. `declared` has what the format says of each."""
    counters = tuple(
        name
        for name, found in readings.items()
        if declared.get(name, True) and is_counter(name, found, declared=name in declared)
    )
    prepared = {n: found.steps() if n in counters else found for n, found in readings.items()}
    return counters, tuple(name for name, found in prepared.items() if is_skewed(found))
