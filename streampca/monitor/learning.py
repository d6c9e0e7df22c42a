"""The one rule for what is learned: learn, hold back, or adopt.

A calm row is learned, with each value clipped so that none can spoil what is known. A row of an
episode, or of a surge of flags, is held back, but for the features that took no part in it. An
episode that has held steady for the quarantine is adopted: it becomes a level, and is learned.
"""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, has_gaps
from streampca.monitor.baseline.features import CLIP, first_guess
from streampca.monitor.baseline.residuals import Residuals, measure
from streampca.monitor.incidents import tracker
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.stack.block import Note, Rows
from streampca.monitor.stack.columns import Mask, gapless, ratio, within
from streampca.monitor.stack.stack import Stack

RANGE_CLIP = 50.0  # sigmas: the range must take in a heavy tail, so it is clipped far less
WILD = 4.0  # clips: a row with a value this far out is kept from the exact summary
LASTING = 1000.0  # sigmas: the most that a value teaches, even when its neighbours bear it out
INVOLVED = 2.0  # the mean sigmas at which a feature takes part in what is held back
BRIEF = 8  # rows: the range learns so short an episode, which may be a spike by nature
GROWN = 480  # events, before which a surge says more about the monitor than about the stream
YOUTH = 1.5  # an event weighs as its number to this power, until the half-life fades it faster


class Training(NamedTuple):
    """A block, measured, and what may be learned of it."""

    rows: Rows
    found: Residuals
    z: Floats  # the residuals, clipped, and NaN where a value is missing
    plain_z: Floats
    brief: Mask  # for each key, whether so few rows are held that they may be its nature
    calm: Mask  # keys x rows, as is the next
    exact: Mask  # the rows that the exact summary takes
    trust: Floats  # 1 for each value that may be learned; one column if all of a row's are alike
    seconds: Floats  # for each key, as are the rest
    fade: Floats  # what the block leaves of an older weight
    youth: Floats  # the part of that which is owed to youth

    def trusted(self, values: Floats) -> Floats:
        """These values of the block, with zero for those that may not be learned."""
        if self.trust.shape[2] == 1 and self.trust.all():
            return values
        return gapless(values) * self.trust

    def lasting(self) -> Floats:
        """The residuals, clipped only as far as the rows on each side are not as large."""
        z = self.found.z
        if z.shape[1] < 2 or not (np.abs(self.z) >= CLIP).any():
            return self.z
        sizes = np.abs(np.concatenate((z[:, 1:2], z, z[:, -2:-1]), axis=1))
        borne_out = np.minimum(np.fmin(sizes[:, :-2], sizes[:, 2:]), LASTING)
        return within(z, np.fmax(borne_out, np.abs(self.z)))


def training(stack: Stack, rows: Rows, seconds: Floats) -> Training:
    """Apply the rule to blocks that lasted these seconds. Nothing changes."""
    slots, notes, settings, stats = rows.slots, rows.notes, stack.settings, stack.features
    found = measure(stack, slots, rows.values, notes[Note.LOCAL_TIME])
    if (new := stats.weight[slots, None] == 0).any():  # these are their own yardstick
        centre, sigma = first_guess(rows.values)
        z = (rows.values - centre[:, None]) / sigma[:, None]
        found = found._replace(z=np.where(new, z, found.z), plain_z=np.where(new, z, found.plain_z))
    clips = stats.clips(slots)
    z, plain_z = within(found.z, clips), within(found.plain_z, np.maximum(clips, RANGE_CLIP))

    thawed = exact = notes[Note.LEARN] > 0
    held = notes[Note.HELD] > 0
    if settings.quarantine:
        surging = stack.limits.is_surging(slots, notes[Note.SCORE] * thawed, settings.alarm_rate)
        held |= (surging & (stats.experience[slots] > GROWN))[:, None]
        exact = thawed & ~held
        if (wild := np.abs(found.z) > WILD * clips).any():
            exact &= ~wild.any(axis=2)

    count = thawed.sum(axis=1).astype(np.float64)
    # What a young monitor learned first, it learned with the least knowledge, so that fades fast.
    youth = (1 - ratio(count, stats.experience[slots] + count)) ** YOUTH
    fade = np.minimum(np.maximum(np.exp2(-settings.half_lives(seconds, count)), 0.5), youth)
    trust = _trust(stack, rows, found, z, held)
    calm, brief = thawed & ~held, held.sum(axis=1) <= min(BRIEF, held.shape[1] // 4)
    return Training(rows, found, z, plain_z, brief, calm, exact, trust, seconds, fade, youth)


def adoption(stack: Stack, slot: int, episode: Episode) -> tuple[bool, bool]:
    """Whether to adopt an episode that has lasted for the quarantine, and whether as a level.

    A cycle that has only moved to other hours is no new level, and a leak is not adopted at all.
    """
    if tracker.is_new_cycle(stack, slot, episode):
        return True, False
    return (steady := episode.steady.is_steady(episode.leading)), steady


def _trust(stack: Stack, rows: Rows, found: Residuals, z: Floats, held: Mask) -> Floats:
    slots, trust = rows.slots, rows.notes[Note.LEARN, :, :, None]
    if held.any():
        sizes = (held[:, None] @ np.minimum(np.abs(gapless(z)), CLIP))[:, 0]
        involved = sizes > INVOLVED * held.sum(axis=1)[:, None]
        trust = trust * ~(held[:, :, None] & involved[:, None])
    if has_gaps(z):
        trust = trust * (z == z)
    if (active := stack.evidence.active[slots]).any():
        trust = trust * ~(stack.runs.faulty(slots)[:, :1] & active[:, None, None])
    if (flat := stack.levels.flat[slots]).any():
        trust = trust * ~flat[np.arange(len(slots))[:, None], found.level]
    return trust
