"""All that a Monitor knows, and what happens at each point of its grid."""

import sys
from enum import IntEnum

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple, replace

from streampca.inputs import Floats
from streampca.monitor.alarm import Alarm, rough_limit
from streampca.monitor.block import Block
from streampca.monitor.drift import DriftChange
from streampca.monitor.grid import FIRST, WARM_UP, Grid
from streampca.monitor.habits import Habits
from streampca.monitor.lesson import Lesson
from streampca.monitor.outliers import far_level, has_leap
from streampca.monitor.quarantine import Quarantine
from streampca.monitor.scorer import Basis, Scorer
from streampca.monitor.settings import AUTO_QUARANTINE, Moment, Settings
from streampca.monitor.traits import Traits, pairs
from streampca.monitor.watch import Watch
from streampca.summaries.memory import Memory, blank, fork, new_memory
from streampca.summaries.summary import Summary

STALE = 1 / 8  # of the model's weight: this many new events are worth a new decomposition
STALEST = 20_000  # events, however heavy the model
CHRONIC = 3  # quarantines of too many alarms, on and off, that show the limit to be wrong


class Phase(IntEnum):
    """Where a block stands in an incident."""

    CALM = 0
    YOUNG = 1  # it waits in quarantine
    LASTING = 2  # it has outlasted the quarantine, and is learned
    STUBBORN = 3  # it goes on although it has been learned


class Engine(Struct, dict=True):
    """Every field is stored. The scorer is not, and is rebuilt from `basis`."""

    settings: Settings
    features: tuple[str, ...]
    memory: Memory
    habits: Habits
    traits: Traits
    watch: Watch
    last: Floats  # the latest row
    block: Block = field(default_factory=lambda: Block.blank(0, FIRST))
    grid: Grid = field(default_factory=Grid)
    alarm: Alarm = field(default_factory=Alarm)
    quarantine: Quarantine = field(default_factory=Quarantine)
    basis: Basis | None = None
    unused: int = 0  # events learned since the basis was taken
    unlearned: int = 0  # events scored while frozen
    onset: Moment | None = None  # the end of the first block of an incident that is going on
    trouble: float = 0.0  # in quarantines: bursts add their length, and calm takes half of its

    @classmethod
    def start(cls, settings: Settings, features: tuple[str, ...]) -> Engine:
        width = len(features)
        memory = memory_for(settings, width, settings.solver)
        watch, last = Watch.blank(pairs(width).shape[1]), np.full(width, np.nan)
        return cls(
            settings, features, memory, Habits.blank(width), Traits.blank(width), watch, last
        )

    def __post_init__(self) -> None:
        self.features = tuple(map(sys.intern, self.features))  # thousands of keys share them
        self.rebuild()

    def rebuild(self) -> None:
        self.scorer = self._rebuilt(self.basis) if self.basis else None

    def __reduce__(self) -> tuple[type[Engine], tuple[object, ...]]:
        return Engine, astuple(self)

    @property
    def n_samples(self) -> int:
        return self.block.start + len(self.block)

    @property
    def is_warm(self) -> bool:
        return self.block.start >= WARM_UP

    def check(self) -> None:
        """Raise a `ValueError` if the parts of a stored engine do not fit together."""
        width, block, watch = len(self.features), self.block, self.watch
        self.memory.apply(lambda summary: summary.checked(width))
        for slot in self.quarantine.slots:
            slot.summary.checked(width)
        by_feature = self.last, self.traits.origin, self.traits.unit, *astuple(self.habits)
        by_figure = watch.drifted, *watch.latest, *astuple(watch.reference)
        by_event = block.times, block.distances, block.scores
        sizes = (by_feature, width), (by_figure, pairs(width).shape[1]), (by_event, len(block))
        if sum(map(len, block.packed_rows)) != 8 * width * len(block) or block.room < 1:
            raise ValueError("its unfinished block is of the wrong size")
        if any(array.shape != (size,) for arrays, size in sizes for array in arrays):
            raise ValueError("its parts are of different sizes")

    def close(self) -> DriftChange | None:
        """Judge the full block, learn it or hold it, and see whether the stream has drifted."""
        block, grid, settings = self.block, self.grid, self.settings
        grid.advance(block, settings)
        unrest = self.alarm.unrest(block, settings.alarm_rate)
        phase = self._judge(unrest.incident)
        lesson = self._lesson(lasting=phase >= Phase.LASTING)
        if phase >= Phase.LASTING and self._follow():
            phase = Phase.LASTING  # and not stubborn: these distances are from the old level
        else:
            self._learn(lesson, phase)
        if not self.is_warm or np.count_nonzero(lesson.summary.seen):  # empty rows all score alike
            self._calibrate(phase, unrest.burst)
        accident = self.alarm.is_accident(block, grid.fade)

        scorer = self.scorer
        if not scorer or self.unused >= min(STALE * scorer.model.weight, STALEST):
            if phase >= Phase.LASTING:
                self.habits = Habits.blank(len(self.features))  # they have changed too
            if phase != Phase.YOUNG:
                self._study(lesson)
            scorer = self.refresh()
        self.block = grid.block_after(block, settings)

        if not block.start:  # no model has vetted it, so it must not join the reference
            return None
        figures = self.traits.of(lesson.summary, scorer.floor)
        self.watch.observe(figures, accident or phase != Phase.CALM, grid.half_lives(settings))
        change = self.watch.judge(grid.now, self.features)
        return change and DriftChange(0, *change, grid.time)

    def present(self) -> Memory:
        """A copy of the memory, with the unfinished block unless that would be held."""
        memory, block, settings = fork(self.memory), self.block, self.settings
        held = settings.quarantine and self.alarm.unrest(block, settings.alarm_rate).incident
        if len(block) and not held:
            self._lesson(lasting=False).teach(memory, block.times, settings)
        return memory

    def refresh(self) -> Scorer:
        """Score by what the memory now holds, unless a short one has been left with nothing."""
        summary, scorer = self.memory.summary, self.scorer
        if not scorer or (summary.weight > 1 and summary.count > 1):
            self.basis = Basis(summary, self.habits, scorer.model.components if scorer else None)
            scorer = self.scorer = self._rebuilt(self.basis)
            self.traits = self.traits.settled(summary, scorer.sigma, scorer.known)
        self.unused = 0
        return scorer

    def move_to(self, level: Floats, narrowing: Floats | float = 1.0) -> None:
        """Make this the mean, except where it is NaN, and multiply the sigmas by `narrowing`."""
        kept = np.isnan(level)

        def moved(summary: Summary) -> Summary:
            origin, squares = np.where(kept, summary.origin, level), summary.squares * narrowing**2
            return replace(summary, origin=origin, offset=summary.offset * kept, squares=squares)

        self.memory.apply(moved)
        self.quarantine = Quarantine()  # what it holds lies between the two levels
        self.unused, self.onset = STALEST, None

    def _rebuilt(self, basis: Basis) -> Scorer:
        scorer = Scorer(basis, self.features, self.settings)
        # Its own components guide a rebuild as well as the ones before, and cost no more memory.
        self.basis = replace(basis, previous=scorer.model.components)
        return scorer

    def _judge(self, incident: bool) -> Phase:
        grid, stay = self.grid, self.settings.quarantine or AUTO_QUARANTINE
        self.onset = (self.onset or grid.now) if incident else None
        if not self.onset:
            return Phase.CALM
        if stay.between(self.onset, grid.now) < 1:
            return Phase.YOUNG
        if self.scorer and has_leap(self.block.rows, self.scorer):
            return Phase.YOUNG  # the next block will show which level lasts
        return Phase.STUBBORN if stay.between(self.onset, grid.before) >= 1 else Phase.LASTING

    def _lesson(self, lasting: bool) -> Lesson:
        block, limit = self.block, self.alarm.limit.value
        guide = self.basis.summary if self.basis else self.memory.like
        if not self.settings.quarantine:
            return Lesson.whole(block, guide)
        if lasting or not self.is_warm:  # the block must be its own yardstick
            limit = max(rough_limit(block.distances), limit if lasting else 0.0)
        return Lesson.guarded(block, guide, self.scorer, limit, self.alarm.widening)

    def _follow(self) -> bool:
        """Move to the block's level if that is far off, and say whether it was."""
        if not (self.settings.quarantine and self.scorer):
            return False
        level, narrowing = far_level(self.block.rows, self.scorer, self.memory.summary.variances)
        if far := not np.isnan(level).all():
            self.move_to(level, narrowing)
        return far

    def _learn(self, lesson: Lesson, phase: Phase) -> None:
        stay, now, fade = self.settings.quarantine, self.grid.now, self.grid.fade
        if self.settings.automatic:
            self.memory.apply(lambda summary: summary.aged(fade))
        if stay and phase >= Phase.LASTING:
            stay, self.unused = None, STALEST  # so that all is learned, and used, at once
        for summary in self.quarantine.release(now, stay):
            self.memory.add(summary, None)
            self.unused += summary.count
        if stay and phase == Phase.YOUNG:
            self.quarantine.hold(lesson.summary.aged(lesson.weight), now, stay)
        else:
            lesson.teach(self.memory, self.block.times, self.settings)
            self.unused += len(self.block)

    def _calibrate(self, phase: Phase, burst: bool) -> None:
        """Move the limit. If too many alarms go on although they have been learned, it is wrong."""
        block, grid, alarm, rate = self.block, self.grid, self.alarm, self.settings.alarm_rate
        length = (self.settings.quarantine or AUTO_QUARANTINE).between(grid.before, grid.now)
        self.trouble = max(self.trouble + (min(length, 1) if burst else -length / 2), 0.0)
        chronic = self.trouble > CHRONIC
        if self.scorer and (not self.is_warm or phase == Phase.STUBBORN or chronic):
            alarm.start(block, self.scorer, rate, chronic)
            self.trouble = 0.0
        elif phase != Phase.CALM:
            alarm.burst = None
        elif self.scorer:
            alarm.learn(block, rate, grid.fade, burst)
        alarm.allow_for_youth(grid.now.events, rate)

    def _study(self, lesson: Lesson) -> None:
        """Learn the things that one block for each new model is enough for."""
        fade = self.grid.fade ** min(max(self.unused / len(self.block), 1.0), 1 / STALE)
        self.habits = self.habits.plus(lesson.rows, lesson.weights, fade)
        if self.scorer:
            rows = lesson.rows if lesson.weights is None else lesson.rows[lesson.weights == 1]
            self.alarm.study(self.block, rows, self.scorer, self.settings.alarm_rate, fade)


def memory_for(settings: Settings, width: int, solver: str) -> Memory:
    empty = blank(width, solver, settings.n_components, settings.standardize)
    half_life, window = (
        span.setting if span else None for span in (settings.half_life, settings.window)
    )
    return new_memory(empty, half_life, window, keep=WARM_UP)
