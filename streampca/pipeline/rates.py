"""Counters as rates per second."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from streampca.inputs import Floats, Indices
from streampca_connectors.values import MAX_VALUE


def per_second(increase: Floats, elapsed: Floats) -> Floats:
    """A counter that fell was reset at some unknown moment, so that one rate is missing.

    >>> per_second(np.diff([100.0, 160, 10, 70]), np.full(3, 60.0)).tolist()
    [1.0, nan, 1.0]
    """
    with np.errstate(all="ignore"):
        rates = increase / elapsed
    return np.where((rates >= 0) & (rates <= MAX_VALUE), rates, np.nan)


class CounterRates:
    """Rates for whole rows. It keeps each key's last reading of each counter, by the key's slot."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._last = np.empty((0, 2, len(names)))  # slots x (value, time) x counters
        self._rows: dict[int, Iterator[int]] = defaultdict(count)  # by slot, for rows with no time

    def rates(self, values: Floats, times: Floats | None, slots: Indices) -> Floats:
        """For rows x counters. A rate spans missing readings. Without times it is per row."""
        if times is None:
            times = np.fromiter(map(next, map(self._rows.__getitem__, slots.tolist())), np.float64)
        # Each key's rows go together, after its last readings.
        present = np.unique(slots)
        fresh = np.stack([values, np.broadcast_to(times[:, None], values.shape)], axis=1)
        owners = np.concatenate([present, slots])
        order = owners.argsort(kind="stable")
        readings = np.concatenate([self._last[present], fresh])[order]
        carried = order < len(present)

        known = carried[:, None] | ~np.isnan(readings[:, 0])
        latest = np.maximum.accumulate(known * np.arange(len(order))[:, None])
        filled = np.take_along_axis(readings, latest[:, None], axis=0)
        self._last[present] = filled[np.roll(carried, -1)]

        change = readings[1:] - filled[:-1]
        rates = np.empty((len(order), len(self._names)))
        rates[order[1:]] = per_second(change[:, 0], change[:, 1])
        return rates[len(present) :]

    def get(self, slot: int) -> dict[str, tuple[float, float]]:
        return dict(zip(self._names, zip(*self._last[slot].tolist(), strict=True), strict=True))

    def put(self, slot: int, readings: dict[str, tuple[float, float]]) -> None:
        if slot >= len(self._last):
            self._last = np.resize(self._last, (2 * slot + 1, *self._last.shape[1:]))
        for column, name in enumerate(self._names):
            self._last[slot, :, column] = readings.get(name, np.nan)
