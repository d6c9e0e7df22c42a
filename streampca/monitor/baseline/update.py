"""What the baseline learns from a block."""

import numpy as np

from streampca.inputs import Indices, has_gaps
from streampca.monitor.baseline.calendar import SLOTS, is_weekend
from streampca.monitor.baseline.features import CLIP, FARTHEST, UNCAPPED, first_guess
from streampca.monitor.learning import Training
from streampca.monitor.stack.block import Note, Rows
from streampca.monitor.stack.clock import DAY
from streampca.monitor.stack.columns import gapless, within
from streampca.monitor.stack.stack import Stack

SPIKE = 6.0  # fences: the most that one value of a spiky feature counts for against the forecast
RESTARTS = 0.2  # a change in a feature's trust, past which its drift is judged anew


def meet_features(stack: Stack, rows: Rows) -> None:
    """Give each feature that is seen for the first time its units."""
    if (new := stack.features.weight[rows.slots] == 0).any():
        centre, sigma = first_guess(rows.values)
        keys, columns = (new & (centre == centre)).nonzero()
        at, centre, sigma = rows.slots[keys], centre[keys, columns], sigma[keys, columns]
        stack.levels.shift[at, :, columns] = centre[:, None]
        stack.levels.scale[at, :, columns] = sigma[:, None]
        stack.drift.origin[at, columns], stack.drift.unit[at, columns] = centre, sigma


def learn(stack: Stack, block: Training) -> None:
    (slots, values, notes), stats, levels = block.rows, stack.features, stack.levels
    if stack.settings.calendar and len(timed := stack.clock.is_running(slots).nonzero()[0]):
        _learn_calendar(stack, block, timed)
    plain, apart = block.trusted(block.plain_z), stats.forecasts[slots]
    in_range = block.calm
    if len(keys := (block.brief & ~block.calm.all(axis=1)).nonzero()[0]):
        plain, in_range = plain.copy(), in_range.copy()
        in_range[keys] = notes[Note.LEARN, keys] > 0
        spikes = (in_range & ~block.calm)[keys, :, None]
        plain[keys] = np.where(spikes, gapless(block.plain_z[keys]), plain[keys])
    stats.experience[slots] += notes[Note.LEARN].sum(axis=1)
    share = stats.learn(
        slots, block.trusted(block.z), plain, block.trust, block.fade, block.seconds
    )
    stats.learn_habits(slots, values, plain, np.abs(block.z) >= CLIP, block.trust, share)
    levels.learn(
        slots, block.found.level, block.calm, stack.clock.elapsed[slots], stack.clock.step[slots]
    )
    cap = np.sqrt(SPIKE * (stack.limits.fence[slots] - stack.limits.median[slots]))
    cap = np.minimum(cap, UNCAPPED)
    stats.forecast(slots, levels.shift[slots, 0], levels.scale[slots, 0], block.seconds, cap)
    stats.forecasts[slots] |= stack.calendar.active[slots]
    stack.calendar.follow(slots, stats.mean[slots], stats.range[slots], stats.sigma[slots])

    fade = np.where(block.calm.any(axis=1), block.fade, 1.0)
    stack.correlation.learn(slots, block.z, block.calm, fade)
    stack.plain.scatter[slots[~apart]] = stack.correlation.scatter[slots[~apart]]
    if apart.any():
        stack.plain.learn(slots[apart], block.plain_z[apart], in_range[apart], fade[apart])
    refresh(stack, slots)


def refresh(stack: Stack, slots: Indices) -> None:
    """Bring what follows from the features' statistics up to date."""
    stats, judged = stack.features, stack.features.cap[slots] > 0
    spread, share = stats.range[slots], stats.total[slots] / stats.range[slots] ** 2 * judged
    stack.correlation.share[slots] = stats.variance[slots] / stats.sigma[slots] ** 2 * judged
    stack.plain.share[slots] = share
    stack.correlation.unjudged[slots] = stack.plain.unjudged[slots] = (~judged).sum(axis=1)
    stack.refresh_gaussians(slots)
    moves, unit = judged & (stats.changes[slots] > 0), spread * stack.levels.scale[slots, 0]
    stack.smoother.weigh_jumps(slots, stats.steps[slots], share, moves, unit)


def _learn_calendar(stack: Stack, block: Training, keys: Indices) -> None:
    """What lasts is learned in full on the first day, or at an hour where it came before."""
    chosen = slice(None) if len(keys) == len(block.z) else keys
    slots, notes, season = block.rows.slots[chosen], block.rows.notes[:, chosen], block.found.season
    calendar, local, z = (
        stack.calendar,
        gapless(notes[Note.LOCAL_TIME]),
        block.trusted(block.z)[chosen],
    )
    timed = notes[Note.LOCAL_TIME] == local
    trust = block.trust[chosen] * timed[:, :, None]
    weekend = season.weekend[chosen] if season else is_weekend(local)
    unseen = calendar.days[slots].sum(axis=1, keepdims=True) < SLOTS
    if (whole := (unseen | (notes[Note.HELD] > 1)) & timed & (notes[Note.LEARN] > 0)).any():
        lasting = block.lasting()[chosen]
        whole = whole[:, :, None] & (lasting == lasting) if has_gaps(lasting) else whole[:, :, None]
        z, trust = np.where(whole, lasting, z), np.maximum(trust, whole)

    sigma = stack.features.sigma[slots, None]
    y = z * sigma
    if season:
        y *= season.widening[chosen]
        y += season.offset[chosen]
        if len(unsure := (calendar.settled[slots] != local[:, -1] // DAY).nonzero()[0]):
            some = unsure, slice(None, None, max(local.shape[1] // 12, 1))
            calendar.rule_out(slots[unsure], local[some], y[some], sigma[unsure])
    y += stack.features.usual[slots, None]
    was, y = calendar.trust[slots], within(y, FARTHEST)
    calendar.learn(
        slots, local, weekend, y if trust.all() else y * trust, trust, stack.clock.step[slots]
    )

    if (moved := calendar.trust[slots] - was).any():  # drift goes by what the calendar leaves
        unit = stack.levels.scale[slots, 0] / stack.drift.unit[slots]
        stack.drift.reference[slots, : stack.width] -= moved * calendar.centre[slots] * unit
        stack.drift.forget(slots, np.abs(moved) > RESTARTS)
