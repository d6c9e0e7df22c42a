"""Watching each figure for a lasting difference between the latest blocks and the reference."""

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.drift.figures import FLOORS, figure_count, probe_count, subjects
from streampca.monitor.stack.clock import DAY, HOUR
from streampca.monitor.stack.columns import Array, Mask, Stage, column, features, gapless, within

SLOW = 72  # blocks a day, under which a stream is slow
SLACK = 0.8  # sigmas that a mean may be off without adding to its CUSUM
GROUPS = 16  # of rows in a block, to which an onset is placed
SEEDS = 4  # blocks that make the first reference
NOISES = 3.0  # a change must also pass this many of its figure's block-to-block sigmas
SHAPES = 1.4  # times as many for the figures other than means, whose noise has heavier tails
DOUBT = 5  # blocks: a reference this short has its noise doubled, for it has seen little of it
MEMORY = 200  # blocks over which that noise is averaged
RECENCY = 3  # times its share: a block's say in the noise of shapes, as the first ones were short
AGREES = 0.6  # of the bar: how far on the same side every block of a run must lie
CLEARS = 0.6  # of the bar: lower than the bar itself, so that the verdict does not flicker
RUN = 4  # blocks in a row, at least, which must also span one of the next two
RUN_SECONDS, RUN_EVENTS = 5 * HOUR, 2000
GROWS = 0.25  # of the bar: a drift that has grown this much more has not settled
SETTLES, SETTLES_UNTIMED = 12 * HOUR, 40_000  # after which a drift that has not grown is accepted


class DriftDetector(Stage):
    """For its first half-life the reference takes in each calm block, and each swing that reverts
    before it is drift. Then it stays put, so that a slow creep shows.
    """

    origin = column(0.0, features)  # the figures are in these units, which never change
    unit = column(1.0, features)
    probes = column(0.0, probe_count, features, dtype=np.float32)
    count = column(0, figure_count, dtype=np.uint8)
    reference = column(0.0, figure_count, dtype=np.float32)
    noise = column(0.0, figure_count, dtype=np.float32)  # the variance from block to block
    swing = column(0.0, figure_count, dtype=np.float32)  # squares that wait to join that
    change = column(0.0, figure_count, dtype=np.float32)  # of the latest blocks
    run = column(0, figure_count, dtype=np.int8)  # the blocks in a row on one side, with its sign
    drifted = column(False, figure_count, dtype=bool)
    age = column(0.0)  # of the reference, in half-lives
    sums = column(0.0, 2, features, dtype=np.float32)  # CUSUMs of each feature, up and down
    onsets = column(np.nan, 2, features)  # when each last left zero
    raised = column(False, dtype=bool)
    since = column(np.nan)
    peak = column(0.0)  # in bars
    grew = column(0.0)  # when it last passed its peak, on the clock's `elapsed`
    verdict = column(None, dtype=object)  # is not stored: the `Drift`, once it has been asked for

    def sigma(self, slots: Indices | int) -> Array:
        """Each feature's sigma in the reference."""
        width = self.width
        variance = np.exp(self.reference[slots, width : 2 * width], dtype=np.float64)
        sigma: Array = np.sqrt(variance + self.noise[slots, :width])
        return sigma

    def bars(self, slots: Indices) -> tuple[Array, Array]:
        """The change in each figure that counts as drift, and each feature's sigma."""
        width, noise, sigma = self.width, self.noise[slots], self.sigma(slots)
        floors = np.array(FLOORS, np.float32)[subjects(width)[0]] * np.ones((len(slots), 1), "f4")
        floors[:, :width] *= sigma
        doubt = NOISES + np.float32(NOISES * DOUBT) / np.maximum(self.count[slots], 2)
        doubt[:, width:] *= SHAPES
        return np.maximum(floors, np.sqrt(noise) * doubt), sigma

    def observe(
        self,
        slots: Indices,
        figures: Array,
        u: Floats,
        times: Floats,
        calm: Mask,
        seconds: Floats,
        timed: Mask,
    ) -> Floats:
        """Take in a block's figures and values. Returns the largest drift, in bars."""
        (bars, sigma), seconds = self.bars(slots), np.maximum(seconds, 1e-9)
        self._track_onsets(slots, u, times, np.maximum(bars[:, : self.width], SLACK * sigma))
        needed = np.maximum(np.minimum(RUN_SECONDS / seconds, RUN_EVENTS / u.shape[1]), RUN)
        # A slow stream's reference must have seen a day, or its cycle would pass for drift.
        seeds = np.where(timed & (DAY / seconds < SLOW), np.clip(DAY / seconds, SEEDS, 20), SEEDS)
        count, reference, noise = self.count[slots], self.reference[slots], self.noise[slots]
        there, seeding = figures == figures, count < seeds[:, None]
        gap = np.where(there, figures - reference, 0)
        judged = np.where(there, np.where(seeding, 0, gap), self.change[slots])
        side = np.sign(judged).astype(np.int8) * (np.abs(judged) > AGREES * bars) * there
        run = self.run[slots]
        run = self.run[slots] = np.where((run * side > 0) | ~there, run.clip(-100, 100), 0) + side
        change = self.change[slots] = (self.change[slots] + judged) / 2
        sizes = np.abs(change) / bars
        drifted = self.drifted[slots] & (sizes > CLEARS) & (judged * change > 0)
        drifted |= (
            (sizes > 1) & (np.abs(run) >= needed[:, None]) & (2 * np.abs(judged) > np.abs(change))
        )
        # Other plain changes are named now, and not a block later.
        drifted |= (sizes > 2) & (np.abs(run) > 1) & drifted.any(axis=1, keepdims=True)
        self.drifted[slots] = drifted

        usable = there & calm[:, None]
        # A change of shape that is near its bar must not widen that bar before it can be judged.
        shapes = np.arange(gap.shape[1]) >= self.width
        inside = usable & ~drifted & (seeding | ~np.where(shapes, side != 0, np.abs(gap) > bars))
        swing = self.swing[slots] + np.minimum(np.abs(gap), 2 * bars) ** 2 * (usable & ~inside)
        count = self.count[slots] = np.minimum(count + inside, MEMORY)
        share = inside / np.maximum(count, 1, dtype=np.float32)
        learning = (self.age[slots, None] < 1) | seeding
        self.reference[slots] = reference + gap * share * learning
        pace = np.where(shapes, np.minimum(RECENCY * share, 1), share) * learning
        self.noise[slots] = noise + pace * ((1 - share) * gap * gap + swing - noise)
        self.swing[slots] = np.minimum(swing, count * bars * bars) * ~(inside | drifted)
        largest: Floats = (sizes * drifted).max(axis=1)
        return largest

    def _track_onsets(self, slots: Indices, u: Floats, times: Floats, slack: Floats) -> None:
        """Page's estimate of when each mean moved: where its CUSUM last left zero.

        The sums go by groups of rows, which is as fine as the estimate can be.
        """
        keys, (length, width) = np.arange(len(slots))[:, None], u.shape[1:]
        firsts = np.arange(0, length, max(length // GROUPS, 1))
        sizes, slack = np.diff(firsts, append=length)[:, None], slack[:, None]
        groups = (np.arange(length) >= firsts[:, None]) & (
            np.arange(length) < firsts[:, None] + sizes
        )
        centre = self.reference[slots, None, :width]
        steps = groups / sizes @ (gapless(u - centre) + centre if has_gaps(u) else u) - centre
        totals, drag = (
            (within(steps, 4 * slack) * sizes).cumsum(axis=1),
            slack * sizes.cumsum(axis=0),
        )
        after = times[:, np.append(firsts[1:], length - 1)]
        for way, path in enumerate((totals - drag, -totals - drag)):
            start, lowest = self.sums[slots, way], path.argmin(axis=1)
            floor = path[keys, lowest, np.arange(width)]
            before = np.where(start > 0, self.onsets[slots, way], times[:, :1])
            self.onsets[slots, way] = np.where(start + floor <= 0, after[keys, lowest], before)
            # A sum that had no bound would still be falling long after its change had reverted.
            total = path[:, -1] + np.maximum(start, -floor)
            self.sums[slots, way] = np.minimum(total, 2 * drag[:, -1])

    def forget(self, slots: Indices, changed: Mask) -> None:
        """Start the reference anew for the figures of these keys x features, unless drifted."""
        _, first, second = subjects(self.width)
        stale = changed[:, first] | (changed[:, second.clip(0)] & (second >= 0))
        kept = ~stale | self.drifted[slots]
        for array in (self.count, self.change, self.run, self.swing):
            array[slots] *= kept

    def accept(self, slots: Indices, *, afresh: bool) -> None:
        """Take the present for the reference: as the latest blocks show it, or the next ones."""
        self.reference[slots] += self.change[slots]
        self.count[slots] = 0 if afresh else np.minimum(self.count[slots], 2 * DOUBT)
        for array in (self.swing, self.change, self.run, self.drifted, self.age, self.sums):
            array[slots] = 0
        self.raised[slots], self.verdict[slots] = False, None
