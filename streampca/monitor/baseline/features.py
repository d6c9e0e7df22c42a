"""Each feature's own mean, spread and trend."""

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.columns import Array, Mask, Stage, blend, column, features, ratio

NUDGE = 0.03  # of its value: the sigma of a constant, which has shown none of its own
NUDGE_AT_ZERO = 0.01
PROOF = 40  # changes that show a feature's own sigma, as does changing on half of its events
KNOWN = 20  # values that a feature needs before it is judged
CLIP = 5.0  # sigmas: the most that one value can teach
SPARSE_CLIP = 100.0  # the same for a feature that seldom changes, whose rare values are its nature
SPIKY = 0.002  # a feature with this share of its values far out is spiky by nature
UNCAPPED = 1e30  # sigmas, which keeps every distance finite
FARTHEST = 1e15  # sigmas, whose square still fits a float32
FINEST = 1e-12
FOLLOW = 0.3  # the persistence from which a feature is followed, and fully at 0.5 more
SWAMPED = 10.0  # times the residuals' sigma
APART = 1.1  # a range this many times the residuals' sigma needs a distance of its own


def nudge(values: Floats, sigmas: Floats | float = 0.0) -> Floats:
    """The size of a move that is just noticeable in features that have stood at these values."""
    sizes = np.abs(values)
    return np.where(sizes <= np.maximum(sigmas, 1e-30), NUDGE_AT_ZERO, NUDGE * sizes)


def first_guess(values: Floats) -> tuple[Floats, Floats]:
    """A centre and a sigma for each key and feature, which a few wild values cannot spoil."""
    ordered = np.sort(values, axis=1)  # NaN sorts last
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1, keepdims=True) - 1, 0)
    places = np.rint(last * np.array([0.05, 0.25, 0.5, 0.75, 0.95])[:, None]).astype(np.intp)
    low, lower, middle, upper, high = np.take_along_axis(ordered, places, 1).transpose(1, 0, 2)
    sigma = np.minimum((high - low) / 3.3, np.where(upper > lower, 20 * (upper - lower), np.inf))
    return middle, np.where(sigma > 1e-40, sigma, nudge(middle))


class FeatureStats(Stage):
    """Fading statistics, in the units of the first level: its centre is 0 and its sigma 1.

    A feature that wanders or climbs is forecast from where it has lately been, by Holt's method.
    It earns that by its own history, so a leak in a flat feature is not followed.
    """

    experience = column(0.0)  # the events that it has been given
    weight = column(0.0, features)  # of the values learned
    mean = column(0.0, features)
    variance = column(1.0, features)  # of the residuals
    total = column(1.0, features)  # the variance around the mean
    changes = column(0.0, features)  # the share of values that differ from the one before
    steps = column(2.0, features)  # their mean squared difference from it, in sigmas
    spikes = column(0.0, features)  # the share of values that are far out
    recent = column(0.0, features)  # the mean of the last block
    slope = column(0.0, features)  # of that, by the second
    persistence = column(0.0, features)  # how well one block's mean foretells the next, -1 to 1
    usual = column(0.0, features)  # the forecast for the present block
    sigma = column(1.0, features)
    range = column(1.0, features)  # the sigma around the mean
    forecasts = column(False, dtype=bool)  # whether the forecast and the range have ever differed
    cap = column(0.0, features)  # the most sigmas that a value counts for; 0 until it is judged

    def clips(self, slots: Indices) -> Floats:
        sparse = (self.changes[slots] < 0.5) & (self.weight[slots] > 0)
        clips: Floats = np.where(sparse, SPARSE_CLIP, CLIP)
        return clips[:, None]

    def is_sparse(self, slot: int) -> Mask:
        """Which features seldom change, but are not constant."""
        changes = self.changes[slot]
        sparse: Mask = (changes > SPIKY) & (changes < 0.5)
        return sparse

    def learn(
        self, slots: Indices, z: Floats, plain: Floats, trust: Array, fade: Floats, seconds: Floats
    ) -> Floats:
        """Learn clipped residuals, which are zero where `trust` is. Returns the block's share."""
        count = trust.sum(axis=1) + np.zeros(self.width)
        old = self.weight[slots] * np.where(count > 0, fade[:, None], 1.0)
        share, known = ratio(count, old + count), (old > 0) & (count > 0)
        self.weight[slots] = old + count
        count = np.maximum(count, 1.0)
        sigma, mean, before = self.sigma[slots], self.mean[slots], self.recent[slots]
        offset = ratio(np.ones(z.shape[1]) @ z, count)
        square = ratio(np.einsum("knd,knd->kd", z, z), count) - offset * offset * (old == 0)
        self.variance[slots] = blend(self.variance[slots], np.abs(square) * sigma**2, share)

        apart = ratio(np.ones(z.shape[1]) @ plain, count)
        square = ratio(np.einsum("knd,knd->kd", plain, plain), count) - apart * apart * (old == 0)
        self.total[slots] = blend(self.total[slots], np.abs(square) * self.range[slots] ** 2, share)

        recent = self.usual[slots] + offset * sigma  # the forecast, where nothing was learned
        was, now = before - mean, recent - mean
        agreement = ratio(2 * was * now, was * was + now * now + sigma * sigma / 2)
        self.persistence[slots] = blend(self.persistence[slots], agreement, share * known)
        slope = (recent - before) / np.maximum(seconds, 1e-3)[:, None]
        self.slope[slots] = blend(self.slope[slots], slope, share * known)
        # Spikes that make up nearly all of a range, as a sentinel's do, are no part of the mean.
        spiky = (self.cap[slots] < UNCAPPED) & (self.range[slots] > SWAMPED * sigma)
        self.mean[slots] = mean + share * np.where(spiky, now, apart * self.range[slots])
        self.recent[slots] = recent
        return share

    def learn_habits(
        self, slots: Indices, values: Floats, z: Floats, far: Mask, trust: Array, share: Floats
    ) -> None:
        """Learn how each feature moves from one event to the next, and how often it spikes."""
        pairs, ones = trust[:, 1:] * trust[:, :-1], np.ones(z.shape[1] - 1)
        count, steps, changed = ones @ pairs, z[:, 1:] - z[:, :-1], values[:, 1:] != values[:, :-1]
        if not pairs.all():
            steps, changed = steps * pairs, changed & (pairs > 0)
        changes, paired = count if changed.all() else changed.sum(axis=1), share * (count > 0)
        self.changes[slots] = blend(self.changes[slots], ratio(changes, count), paired)
        squares = np.einsum("knd,knd->kd", steps, steps)
        self.steps[slots] = blend(self.steps[slots], ratio(squares, count), paired)
        spikes = np.zeros(1)
        if far.any():
            far[:, 1:-1] &= ~(far[:, :-2] & far[:, 2:])  # what lasts is no spike
            spikes = ratio((far & (trust > 0)).sum(axis=1), trust.sum(axis=1))
        self.spikes[slots] = blend(self.spikes[slots], spikes, share)

    def forecast(
        self, slots: Indices, shift: Floats, scale: Floats, seconds: Floats, cap: Floats
    ) -> None:
        """Set what the next block is measured by, given the present level and the time to it."""
        mean, weight, sigma = self.mean[slots], self.weight[slots], np.sqrt(self.total[slots])
        follows = (2 * (self.persistence[slots] - FOLLOW)).clip(0.0, 1.0)
        ahead = self.recent[slots] + self.slope[slots] * seconds[:, None]
        self.usual[slots] = blend(mean, ahead, follows)
        unproven = np.maximum(1 - self.changes[slots] * np.maximum(weight / PROOF, 2), 0.0)
        floor = nudge(shift + scale * mean, scale * sigma) / scale * unproven
        floor = np.maximum(floor, FINEST)
        self.sigma[slots] = np.maximum(np.sqrt(self.variance[slots]), floor)
        self.range[slots] = np.maximum(sigma, floor)
        self.forecasts[slots] |= (
            (follows > 0) | (self.range[slots] > APART * self.sigma[slots])
        ).any(axis=1)
        spiky = self.spikes[slots] > np.maximum(SPIKY, 3 / np.maximum(weight, 1))
        self.cap[slots] = np.where(spiky, cap[:, None], UNCAPPED) * (weight >= KNOWN)
