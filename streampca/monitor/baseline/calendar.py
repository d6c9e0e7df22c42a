"""What each feature usually is at each time of day, on weekdays and at weekends."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.stack.clock import DAY, HOUR
from streampca.monitor.stack.columns import Array, Mask, Stage, blend, column, features, ratio

SLOTS = 48  # in a day. Values are interpolated between them
SLOT = DAY / SLOTS
SEEN = 0.75  # days of data after which a slot is used
MOST_DAYS = 14.0  # that a slot remembers
WIDE = 2.0  # a slot widens the spread once its variance is this many times the typical one
SUSPECT = 3.5  # sigmas: a row this far out gets a second look, as another day or hour
CHANCE = 3.0  # slots must differ this many times more than a wandering feature's would
DOUBT = 2.0  # how fast a slot's spread narrows from the whole range, with each day of data
RULED_OUT = 8.0  # a day that fits this much worse, in squared sigmas a row, is not today


class Season(NamedTuple):
    """The calendar's word on some rows."""

    offset: Floats  # from the feature's mean
    widening: Floats  # of its sigma
    weekend: Mask  # the kind of day that each row was taken for


def local_times(times: Floats, timezone: str) -> Floats:
    """Seconds since the epoch as a wall clock in this zone shows them, to the minute."""
    if timezone != "UTC" and len(times) and not np.isnan(times[0]):
        quarters, places = np.unique(times // 900, return_inverse=True)
        times = times + np.array([_offset(timezone, each) for each in quarters.tolist()])[places]
    floored: Floats = np.floor(times / 60) * 60
    return floored


@lru_cache(maxsize=1024)
def _offset(timezone: str, quarter: float) -> float:
    offset = datetime.fromtimestamp(max(quarter, 0) * 900, ZoneInfo(timezone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def is_weekend(local: Floats) -> Mask:
    weekend: Mask = (local // DAY + 3) % 7 >= 5  # the epoch was a Thursday
    return weekend


class Calendar(Stage):
    """The mean and variance of each slot: those of weekdays, and then those of weekends."""

    days = column(0.0, 2 * SLOTS, dtype=np.float32)  # the weight of each slot
    means = column(0.0, 2 * SLOTS, features, dtype=np.float32)
    variances = column(0.0, 2 * SLOTS, features, dtype=np.float32)
    centre = column(0.0, features)  # the feature's mean
    least = column(1.0, features)  # the variance of its residuals, which a slot only ever widens
    total = column(0.0, features)  # its variance around that
    typical = column(np.inf, features)  # a slot's variance; infinite if the calendar has no say
    trust = column(0.0, features)  # from 0 for a feature without a cycle, to 1
    active = column(False, dtype=bool)  # whether it has a say in any feature
    settled = column(np.nan)  # the day that has shown itself not to be of the other kind
    reviewed = column(0.0)  # the sum of `days` when the trust was last worked out

    def explain(self, slots: Indices, local: Floats, residuals: Floats, sigma: Floats) -> Season:
        """The season that best explains each row's residuals.

        A holiday looks like a weekend, and a change of the clocks like another hour.
        """
        weekend = is_weekend(local)
        same = slice(1 if local.shape[1] > 1 and (local == local[:, :1]).all() else None)
        offset, widening = self._read(slots[:, None], local[:, same], weekend[:, same])
        z = (residuals - offset) / (sigma * widening)
        far = (np.abs(z) > SUSPECT) & (self.typical[slots, None] < np.inf)
        keys, rows = far.any(axis=2).nonzero()
        if not len(keys):
            return Season(offset, widening, weekend)
        offset, widening = (np.broadcast_to(a, residuals.shape).copy() for a in (offset, widening))
        at, own, slot = local[keys, rows, None], weekend[keys, rows, None], slots[keys, None]
        other = own ^ (self.settled[slot] != at // DAY)
        times, kinds = at + np.array([0, 0, -HOUR, HOUR]), np.hstack([own, other, own, own])
        offsets, widenings = self._read(slot, times, kinds)
        misfit = _misfit(residuals[keys, rows, None] - offsets, sigma[keys], widenings)
        misfit[:, 1:] += np.where(self.is_known(slot, times, kinds)[:, 1:], SUSPECT, np.inf)
        best = np.arange(len(keys)), misfit.argmin(axis=1)
        offset[keys, rows], widening[keys, rows] = offsets[best], widenings[best]
        weekend[keys, rows] = kinds[best]
        return Season(offset, widening, weekend)

    def follow(self, slots: Indices, mean: Floats, spread: Floats, sigma: Floats) -> None:
        self.centre[slots], self.total[slots], self.least[slots] = mean, spread**2, sigma**2

    def is_known(self, slots: Indices, local: Floats, weekend: Mask) -> Mask:
        left, right, _ = _neighbours(local, weekend)
        known: Mask = np.minimum(self.days[slots, left], self.days[slots, right]) >= SEEN
        return known

    def rule_out(self, slots: Indices, local: Floats, residuals: Floats, sigma: Floats) -> None:
        """A day that has begun like its own kind cannot turn into a holiday by noon."""
        weekend, today = is_weekend(local), local // DAY == local[:, -1:] // DAY
        own, other = (
            _misfit(residuals - offset, sigma, widening)
            for offset, widening in (
                self._read(slots[:, None], local, kind) for kind in (weekend, ~weekend)
            )
        )
        clear = ((other - own > RULED_OUT) & today).sum(axis=1) > today.sum(axis=1) / 2
        self.settled[slots[clear]] = local[clear, -1] // DAY

    def learn(
        self, slots: Indices, local: Floats, weekend: Mask, y: Floats, trust: Array, step: Floats
    ) -> None:
        """Share each row between its two slots. `y` is zero where `trust` is."""
        left, right, past = _neighbours(local, weekend)
        keys = np.arange(len(slots))[:, None]
        touched = np.zeros((len(slots), 2 * SLOTS), bool)
        touched[keys, left] = touched[keys, right] = True
        order = (~touched).argsort(axis=1, kind="stable")[:, : touched.sum(axis=1).max(), None]
        weights = (order == left[:, None]) * (1 - past[:, None])
        weights += (order == right[:, None]) * past[:, None]
        weights *= np.minimum(step / SLOT, 1.0)[:, None, None]

        at, weight = (slots[:, None], order[:, :, 0]), weights @ trust
        mean = ratio(weights @ y, weight)
        variance = np.maximum(ratio(weights @ (y * y), weight) - mean * mean, 0.0)
        days, old = self.days[at].astype(np.float64), self.means[at]
        share = ratio(weight, days[:, :, None] + weight)
        variance += (1 - share) * (mean - old) ** 2
        self.variances[at] = blend(self.variances[at], variance, share)
        self.means[at] = blend(old, mean, share)
        added = weight.max(axis=2)
        self.days[at] = np.minimum(days + added, MOST_DAYS)
        self.reviewed[slots] += added.sum(axis=1)
        if (due := self.reviewed[slots] >= SLOTS / 6).any():
            self._review(slots[due])

    def _review(self, slots: Indices) -> None:
        """Trust a feature's slots as far as they differ by more than a wandering one's would."""
        days = self.days[slots].astype(np.float64)
        days *= days >= SEEN
        weights = ratio(days, days.sum(axis=1, keepdims=True))[:, None]
        means, variances = self.means[slots].astype(float), self.variances[slots].astype(float)
        centre = weights @ means
        apart = (means - centre) ** 2
        # Each kind of day is compared with itself, or a steady climb would pass for a weekly cycle.
        kinds = days.reshape(-1, 2, 1, SLOTS)
        halves = means.reshape(len(slots), 2, SLOTS, -1)
        cycle = halves - ratio(kinds, kinds.sum(axis=3, keepdims=True)) @ halves
        between = (weights @ cycle.reshape(means.shape) ** 2)[:, 0]
        within = (weights @ variances)[:, 0]
        repeats = np.maximum(ratio(days.sum(axis=1), np.count_nonzero(days, axis=1)) - 1, 0.0)
        strength = ratio(between, within + 1e-9 * between)
        trust = ((strength * repeats[:, None] - CHANCE) / CHANCE).clip(0.0, 1.0) * (strength > 0.1)
        errors = variances + apart * (1 - trust[:, None]) ** 2
        typical = np.exp(weights @ np.log(errors + 1e-3 * within[:, None] + 1e-30))[:, 0]
        widest = (errors * (days > 0)[:, :, None]).max(axis=1)
        has_say = (trust > 0) | (widest > 4 * WIDE * typical)
        self.trust[slots], self.typical[slots] = trust, np.where(has_say, typical, np.inf)
        self.active[slots], self.reviewed[slots] = has_say.any(axis=1), 0.0

    def _read(self, slots: Indices, local: Floats, weekend: Mask) -> tuple[Floats, Floats]:
        """Offsets and widenings. An unseen slot borrows from the other kind of day, in doubt."""
        left, right, past = _neighbours(local, weekend)
        days = np.minimum(self.days[slots, left], self.days[slots, right]).astype(np.float64)
        known = days >= SEEN
        if not known.all():
            left, right, _ = _neighbours(local, weekend ^ ~known)
            days *= known
            known = np.minimum(self.days[slots, left], self.days[slots, right]) >= SEEN
        past, keys = past[..., None], slots
        apart = blend(self.means[slots, left], self.means[slots, right], past) - self.centre[keys]
        error = blend(self.variances[slots, left], self.variances[slots, right], past)
        if not known.all():
            apart *= known[..., None]
            error *= known[..., None]
        offset = apart * self.trust[keys]
        apart -= offset
        error += apart * apart
        error += self.total[keys] / (1 + DOUBT * days[..., None]) ** 2
        error /= WIDE * np.maximum(self.typical[keys], self.least[keys])
        return offset, np.sqrt(np.maximum(error, 1.0, out=error), out=error)


def _neighbours(local: Floats, weekend: Mask) -> tuple[Indices, Indices, Floats]:
    """The slots on each side of each time, and how far past the left one it is, from 0 to 1."""
    place = local % DAY / SLOT
    left, first = place.astype(np.intp), weekend * SLOTS
    return first + left, first + (left + 1) % SLOTS, place - left


def _misfit(residuals: Floats, sigma: Floats, widening: Floats) -> Floats:
    """Twice each row's negative log-likelihood, in which no one feature can outweigh the rest."""
    z = np.fmin(np.abs(residuals) / (sigma * widening), 1e6)
    misfit: Floats = (5 * np.log1p(z * z / 5) + 2 * np.log(widening)).sum(axis=-1)
    return misfit
