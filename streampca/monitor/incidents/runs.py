"""Faults that are not distances: a feature that is stuck at one value, or missing."""

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.stack.columns import Array, Mask, Stage, column, features

STUCK, MISSING = 0, 1
LEAST = np.array([20, 5])[:, None]  # rows in a run of each kind, before it can be a fault
MARGIN = 3  # times the longest run that the feature has had by nature


class Runs(Stage):
    """Runs of equal values, and of missing ones. Zero is never stuck: idle things rest there."""

    run = column(0.0, features, dtype=np.float32)  # the rows that have repeated the one before
    peak = column(0.0, 2, features, dtype=np.float32)  # the longest that is not yet learned
    longest = column(0.0, 2, features, dtype=np.float32)
    bar = column(np.inf, 2, features, dtype=np.float32)

    def read(self, slots: Indices, values: Floats, before: Floats) -> tuple[Array | None, Mask]:
        """Each value's run, or None if all are 0; and the rows in which one is too long."""
        same = values == before
        if same.any():
            same &= values != 0
        missing = np.isnan(values) if has_gaps(values) else None
        if missing is not None:
            same |= missing & np.isnan(before)
        elif not same.any():
            return None, np.zeros(values.shape[:2], bool)
        rows = np.arange(1, values.shape[1] + 1, dtype=np.float32)[:, None]
        runs = rows - np.maximum.accumulate(np.where(same, -self.run[slots, None], rows), axis=1)
        bar = self.bar[slots, None, STUCK]
        if missing is not None:
            bar = np.where(missing, self.bar[slots, None, MISSING], bar)
        return runs, (runs >= bar).any(axis=2)

    def advance(self, slots: Indices, values: Floats, runs: Array | None, counts: Indices) -> None:
        if runs is None:
            self.run[slots] = 0
            return
        self.run[slots] = runs[np.arange(len(slots)), counts - 1]
        if counts.min() < runs.shape[1]:
            runs = runs * (np.arange(runs.shape[1]) < counts[:, None])[:, :, None]
        missing = np.isnan(values)
        peaks = np.stack([(runs * ~missing).max(axis=1), (runs * missing).max(axis=1)], axis=1)
        self.peak[slots] = np.maximum(self.peak[slots], peaks)

    def faulty(self, slots: Indices | int) -> Mask:
        """Which features have had too long a run of each kind, since runs were last learned."""
        faulty: Mask = self.peak[slots] >= self.bar[slots]
        return faulty

    def learn(self, slots: Indices, fade: Floats, ignored: Mask, still: Mask) -> None:
        """Learn the runs since the last time. One that was a fault counts only up to the bar.

        One that is still going waits for its end, unless its feature is `still` by nature.
        """
        peak = self.peak[slots]
        going = peak <= self.run[slots, None]
        going[:, STUCK] &= ~still
        peak = np.minimum(peak, self.bar[slots]) * ~going
        longest = self.longest[slots] = np.maximum(self.longest[slots] * fade[:, None, None], peak)
        self.bar[slots] = np.where(ignored, np.inf, np.maximum(MARGIN * longest, LEAST))
        self.peak[slots] = 0

    def accept(self, slot: int, peak: Array) -> None:
        """Take runs of these lengths for normal, and one that is too long until it ends."""
        self.run[slot, (peak >= self.bar[slot]).any(axis=0)] = -1e9
        self.longest[slot] = np.maximum(self.longest[slot], peak)
        self.bar[slot] = np.maximum(self.bar[slot], MARGIN * self.longest[slot])
