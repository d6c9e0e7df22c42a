"""Limits, found from the stream's own scores, because real traffic is not Gaussian."""

from enum import IntEnum

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.clock import HOUR
from streampca.monitor.stack.columns import Array, Mask, Stage, column, gapless, ratio

BINS, LOWEST, BIN = 224, -3.0, 1 / 16  # of the arcsinh of a value's standard score under χ²
BURST = 4  # a block with this many times its share of alarms is still ordinary
SAVED = 16  # alarms that can be saved up for, because smoothed scores pass a limit in runs
FENCE = 3.0  # the fence is this many times as far beyond the 90th percentile as that is beyond
LEAST_FENCE = 12.0  # the median, and at least this far beyond the median: one feature at 3.5 sigmas
SURGE = 0.25  # of a block's rows, beyond the rate asked for: this many flags are no chance
PATIENCE = 6 * HOUR  # for which surges may be held back. Calm earns it, second for second
YOUNG = 640  # events, before which a smooth stream has shown little of its range


class Channel(IntEnum):
    SCORE = 0
    DISTANCE = 1
    T2 = 2  # these two are scaled so that their mean is the number of features
    SPE = 3


class Limits(Stage):
    """Fading histograms. The limit flags rows, and a distance past the fence is evidence.

    The fence rests on quantiles that spikes cannot move, and does not depend on `alarm_rate`.
    """

    histograms = column(0.0, len(Channel), BINS, dtype=np.float32)
    ration = column(0.0)  # the alarms that the histogram may take in, beyond a block's own share
    patience = column(PATIENCE)
    limit = column(np.nan)
    median = column(0.0)
    fence = column(np.inf)
    flagged = column(0.0, 2)  # the share of the last block's rows, and their number
    highest = column(0.0)  # of their scores, in limits

    def count(
        self, slots: Indices, channel: Channel, values: Floats, weights: Array, fade: Floats
    ) -> None:
        """Add keys x rows of values to a histogram."""
        standard = np.arcsinh((values - self.width) / np.sqrt(2 * self.width))
        bins = np.fmin(np.fmax((standard - LOWEST) / BIN, 0), BINS - 1).astype(np.intp)
        bins += BINS * np.arange(len(slots))[:, None]
        counts = np.bincount(bins.ravel(), weights.ravel(), BINS * len(slots)).reshape(-1, BINS)
        self.histograms[slots, channel] = self.histograms[slots, channel] * fade[:, None] + counts

    def exceeded_by(self, slots: Indices, channel: Channel, *shares: float) -> Floats:
        """For each share, and each key, the value that this share of the histogram is above."""
        weights = self.histograms[slots, channel, ::-1].astype(np.float64)
        tail = weights.cumsum(axis=1)
        above = np.multiply.outer(shares, tail[:, -1])
        steps = np.minimum((tail < above[:, :, None]).sum(axis=2), BINS - 1)
        at = np.arange(len(slots)), steps
        place = BINS - 1 - steps + ratio(tail[at] - above, weights[at])
        values = self.width + np.sinh(LOWEST + BIN * place) * np.sqrt(2 * self.width)
        found: Floats = np.where(tail[:, -1] > 0, np.maximum(values, 0.0), np.nan)
        return found

    def in_fences(self, slots: Indices, distances: Floats) -> Floats:
        """Keys x rows of distances on a scale from 0 at the median to 1 at the fence."""
        median = self.median[slots, None]
        fences: Floats = (distances - median) / (self.fence[slots, None] - median)
        return fences

    def is_surging(self, slots: Indices, scores: Floats, rate: float) -> Mask:
        """Whether so many of a block's rows were flagged that it should not be learned."""
        flagged = (scores > self.limit[slots, None]).sum(axis=1)
        surging: Mask = (flagged > (SURGE + rate) * scores.shape[1]) & (self.patience[slots] > 0)
        return surging

    def spend_patience(self, slots: Indices, scores: Floats, held: Array, step: Floats) -> None:
        calm = scores.shape[1] * (self.flagged[slots, 0] < SURGE / 2)
        seconds = (calm - held) * np.minimum(step, PATIENCE / 24)
        self.patience[slots] = np.minimum(self.patience[slots] + seconds, PATIENCE)

    def learn(
        self,
        slots: Indices,
        scores: Floats,
        distances: Floats,
        rows: Mask,
        fade: Floats,
        rate: float,
    ) -> tuple[Mask, Floats]:
        """Learn these rows. Returns those that it took, and their share of all that it holds.

        Alarms must reach the histogram, or the limit would only ever fall. But a fault must not
        raise it, so they are rationed: quiet blocks save up for the bursts of real traffic.
        """
        limit = self.limit[slots, None]
        if (first := np.isnan(limit)).any():  # no limit guards these, so the wild ones are left out
            typical = np.maximum(np.median(distances, axis=1, keepdims=True), 3.0)
            rows = rows & (~first | (distances < 10 * typical))
        count, above = rows.sum(axis=1), (scores > limit) & rows
        alarms, allowed = above.sum(axis=1), self.ration[slots] + BURST * rate * count
        weights = np.where(above, ratio(allowed, np.maximum(alarms, allowed))[:, None], rows)
        fade = np.where(count > 0, fade, 1.0)
        self.count(slots, Channel.SCORE, np.fmin(scores, 2 * limit), weights, fade)
        self.count(slots, Channel.DISTANCE, distances, rows, fade)
        total = self.histograms[slots, Channel.DISTANCE].sum(axis=1)
        saved = np.maximum(allowed - alarms, 0.0)
        self.ration[slots] = np.minimum(saved, np.maximum(rate * total / 2, SAVED))
        return rows, np.minimum(ratio(count, total), 1.0)

    def place(self, slots: Indices, rate: float, carry: Floats, events: Array) -> None:
        """Set the limit and the fence. A key without a histogram yet keeps those that it has."""
        youth = 1 + carry * np.maximum(YOUNG / np.maximum(events, 1) - 1, 0.0)
        limit = np.maximum(self.exceeded_by(slots, Channel.SCORE, rate)[0], 1.0) * youth
        median, upper = self.exceeded_by(slots, Channel.DISTANCE, 0.5, 0.1)
        fence = median + np.maximum((1 + FENCE) * (upper - median), LEAST_FENCE) * youth
        known = slots[found := limit == limit]
        self.limit[known], self.median[known] = limit[found], median[found]
        self.fence[known] = fence[found]

    def widen(self, slot: int, width: int) -> None:
        """Move the limits of a key that had this many features. Its histograms fit any number."""
        for array in (self.limit, self.median, self.fence):
            array[slot] = self.width + (array[slot] - width) * np.sqrt(self.width / width)
        self.limit[slot] = np.maximum(self.limit[slot], 1.0)

    def note_flags(self, slots: Indices, scores: Floats) -> None:
        ratios = gapless(scores / self.limit[slots, None])
        self.flagged[slots, 0], self.flagged[slots, 1] = (ratios > 1).mean(axis=1), scores.shape[1]
        self.highest[slots] = ratios.max(axis=1)
