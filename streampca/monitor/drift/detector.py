"""Watching each figure for a lasting difference between the latest blocks and the reference."""

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.drift.figures import FLOORS, figure_count, probe_count, subjects
from streampca.monitor.stack.clock import HOUR
from streampca.monitor.stack.columns import Array, Mask, Stage, column, features

SEEDS = 4  # blocks that make the first reference
NOISES = 3.0  # a change must also pass this many of its figure's block-to-block sigmas
DOUBT = 5  # blocks: a reference this short has its noise doubled, for it has seen little of it
MEMORY = 200  # blocks over which that noise is averaged
AGREES = 0.6  # of the bar: how far on the same side every block of a run must lie
CLEARS = 0.6  # of the bar: lower than the bar itself, so that the verdict does not flicker
RUN = 4  # blocks in a row, at least, which must also span one of the next two
RUN_SECONDS, RUN_EVENTS = 5 * HOUR, 2000
GROWS = 0.25  # of the bar: a drift that has grown this much more has not settled
SETTLES, SETTLES_UNTIMED = 12 * HOUR, 40_000  # after which a drift that has not grown is accepted


class DriftDetector(Stage):
    """For its first half-life the reference takes in each calm block. Then its means stay put, so
    that a slow creep shows. Its noise goes on learning, from swings too once they have reverted.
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

    def bars(self, slots: Indices) -> tuple[Array, Array]:
        """The change in each figure that counts as drift, and each feature's sigma."""
        width, noise = self.width, self.noise[slots]
        variance = np.exp(self.reference[slots, width : 2 * width], dtype=np.float64)
        sigma = np.sqrt(variance + noise[:, :width])
        floors = np.array(FLOORS, np.float32)[subjects(width)[0]] * np.ones((len(slots), 1), "f4")
        floors[:, :width] *= sigma
        doubt = NOISES + np.float32(NOISES * DOUBT) / np.maximum(self.count[slots], 2)
        return np.maximum(floors, np.sqrt(noise) * doubt), sigma

    def observe(self, slots: Indices, figures: Array, calm: Mask, needed: Array) -> Floats:
        """Take in one block's figures. Returns the largest change that is drift, in bars."""
        count, reference, noise = self.count[slots], self.reference[slots], self.noise[slots]
        there, seeding, bars = figures == figures, count < SEEDS, self.bars(slots)[0]
        gap = np.where(there, figures - reference, 0)
        judged = np.where(seeding, 0, gap)
        side = np.sign(judged).astype(np.int8) * (np.abs(judged) > AGREES * bars)
        run = self.run[slots]
        run = self.run[slots] = np.where(run * side > 0, run.clip(-100, 100), 0) + side
        change = self.change[slots] = (self.change[slots] + judged) / 2
        sizes = np.abs(change) / bars
        drifted = self.drifted[slots] & (sizes > CLEARS) & (judged * change > 0)
        drifted |= (sizes > 1) & (np.abs(run) >= needed[:, None])
        # Other plain changes are named now, and not a block later.
        drifted |= (sizes > 2) & (np.abs(run) > 1) & drifted.any(axis=1, keepdims=True)
        self.drifted[slots] = drifted

        usable = there & calm[:, None]
        inside = usable & ~drifted & (seeding | (np.abs(gap) <= bars))
        swing = self.swing[slots] + np.minimum(np.abs(gap), 2 * bars) ** 2 * (usable & ~inside)
        count = self.count[slots] = np.minimum(count + inside, MEMORY)
        share = inside / np.maximum(count, 1, dtype=np.float32)
        learning = (self.age[slots, None] < 1) | seeding
        self.reference[slots] = reference + gap * share * learning
        self.noise[slots] = noise + share * ((1 - share) * gap * gap + swing - noise)
        self.swing[slots] = np.minimum(swing, count * bars * bars) * ~inside
        largest: Floats = (sizes * drifted).max(axis=1)
        return largest

    def track_onsets(self, slots: Indices, u: Floats, times: Floats) -> None:
        """Page's estimate of when each mean moved: where its CUSUM last left zero."""
        width, (bars, _) = self.width, self.bars(slots)
        steps = np.nan_to_num(u - self.reference[slots, None, :width], copy=False)
        slack = bars[:, None, :width]
        totals = np.clip(steps, -4 * slack, 4 * slack, out=steps).cumsum(axis=1)
        drag = slack * np.arange(1.0, u.shape[1] + 1)[:, None]
        keys, after = np.arange(len(slots))[:, None], np.hstack((times, times[:, -1:]))
        for way, path in enumerate((totals - drag, -totals - drag)):
            start, lowest = self.sums[slots, way], path.argmin(axis=1)
            floor = path[keys, lowest, np.arange(width)]
            before = np.where(start > 0, self.onsets[slots, way], times[:, :1])
            self.onsets[slots, way] = np.where(start + floor <= 0, after[keys, lowest + 1], before)
            # A sum that had no bound would still be falling long after its change had reverted.
            total = path[:, -1] + np.maximum(start, -floor)
            self.sums[slots, way] = np.minimum(total, 2 * drag[:, -1])

    def accept(self, slots: Indices, *, afresh: bool) -> None:
        """Take the present for the reference: as the latest blocks show it, or the next ones."""
        self.reference[slots] += self.change[slots]
        self.count[slots] = 0 if afresh else np.minimum(self.count[slots], 2 * DOUBT)
        for array in (self.swing, self.change, self.run, self.drifted, self.age, self.sums):
            array[slots] = 0
        self.raised[slots], self.verdict[slots] = False, None
