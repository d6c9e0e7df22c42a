"""A bounded, evenly spaced sample of an episode's rows, and what it says of a new level."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streampca.inputs import Floats
from streampca.monitor.baseline.features import nudge
from streampca.monitor.baseline.levels import Change
from streampca.monitor.stack.columns import Mask, ratio, within
from streampca.summaries.gaussians import Gaussian

MOST_ROWS, MOST_VALUES = 64, 1 << 16
FAR = 3.0  # spreads, by which a feature's mean must have moved to be part of a new level
RESCALED = 1.6  # the least factor by which a spread counts as changed
MOVING = 2.0  # spreads, by which a feature that is still moving must move in a quarantine
TRENDING = 0.9  # the correlation with time, in six parts, of a feature that is still moving


class Sample(NamedTuple):
    """Every `stride`th row. The stride doubles whenever the sample is full."""

    times: Floats
    local: Floats  # the same, for the calendar
    held: Mask
    rows: Floats  # rows x 3 x features: the values, what was usual, and the spread
    stride: int = 1
    seen: int = 0

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.zeros(0), np.zeros(0), np.zeros(0, bool), np.zeros((0, 3, width)))

    def plus(self, times: Floats, held: Mask, parts: Sequence[Floats]) -> Self:
        most = min(max(MOST_VALUES // self.rows.shape[2], 12), MOST_ROWS)
        stride, seen = self.stride, self.seen + len(held)
        while seen > most * stride:
            stride *= 2
        old, new = (
            slice(None, None, stride // self.stride),
            slice(-self.seen % stride, None, stride),
        )
        return type(self)(
            np.concatenate((self.times[old], times[0, new])),
            np.concatenate((self.local[old], times[1, new])),
            np.concatenate((self.held[old], held[new])),
            np.concatenate((self.rows[old], np.stack([part[new] for part in parts], axis=1))),
            stride,
            seen,
        )

    def is_steady(self, blamed: Mask) -> bool:
        """Whether none of these features is still climbing or falling, as in a leak."""
        values, usual, spread = self.rows[:, :, blamed].transpose(1, 0, 2)
        if len(values) < 12:
            return True
        fit = _fit(values, usual, spread)
        left = (values - fit.mean - fit.gain * (usual - fit.usual)) / fit.spread
        parts = np.array([_mean(part) for part in np.array_split(left.clip(-1e30, 1e30), 6)])
        parts -= parts.mean(axis=0)
        time = np.arange(6) - 2.5
        trend = time @ parts * np.where(fit.mean > fit.usual, 1, -1)
        correlation = ratio(trend, np.sqrt(time @ time * (parts * parts).sum(axis=0)))
        return not ((correlation > TRENDING) & (6 * trend / (time @ time) > MOVING)).any()

    def gain(self, blamed: Mask) -> float:
        return float(np.median(_fit(*self.rows[:, :, blamed].transpose(1, 0, 2)).gain))

    def change(self, shift: Floats, scale: Floats, blamed: Mask, gaussian: Gaussian) -> Change:
        """The level of the held rows, which were measured against this one."""
        values, usual, spread = (self.rows[self.held] if self.held.any() else self.rows).transpose(
            1, 0, 2
        )
        fit = _fit(values, usual, spread)
        far = np.abs(fit.mean - fit.usual) > FAR * fit.spread
        moved = (blamed | far | (fit.gain > RESCALED**2)) & fit.seen
        # Hours of a feature show less than its whole spread, which narrows only with its size.
        smaller = ratio(np.abs(fit.mean), np.maximum(np.abs(fit.usual), np.abs(fit.mean)))
        gain = np.maximum(fit.gain, np.where(far, smaller, 1.0))
        # What the other features did in those hours explains a part of what these did.
        others = np.where(moved, np.nan, within((values - usual) / spread, FAR))
        explained = _mean(gaussian.fill(others)[0] * spread)
        flat = fit.flat & (far | blamed)
        placed = np.where(flat, fit.mean, fit.mean + gain * (shift - fit.usual - explained))
        scaled = np.where(flat, nudge(fit.mean), gain * scale).clip(1e-40, 1e100)
        return Change(moved.nonzero()[0], placed[moved], scaled[moved], flat[moved])


class _Fit(NamedTuple):
    """For each feature: `value = mean + gain * (usual at the time - usual)`."""

    mean: Floats
    usual: Floats
    spread: Floats
    gain: Floats
    flat: Mask
    seen: Mask


def _fit(values: Floats, usual: Floats, spread: Floats) -> _Fit:
    mean, centre, sigma = _mean(values), _mean(usual), _mean(spread) + 1e-40
    shown = np.sqrt(_mean((values - mean) ** 2))
    known = np.hypot(np.sqrt(_mean(within(usual - centre, 1e150) ** 2)), sigma)
    count = np.count_nonzero(values == values, axis=0)
    flat = (shown <= 1e-12 * np.abs(mean)) & (count >= 8)
    gain = shown / known
    plain = (np.abs(np.log(gain + 1e-300)) < np.log(RESCALED)) | ((count < 8) & (gain < 1))
    return _Fit(mean, centre, sigma, np.where(plain, 1.0, gain), flat, count > 0)


def _mean(rows: Floats) -> Floats:
    """Over the values that are there, or zero."""
    present = rows == rows
    return ratio(np.where(present, rows, 0.0).sum(axis=0), present.sum(axis=0))
