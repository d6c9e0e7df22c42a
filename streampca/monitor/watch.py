"""Watching for drift: a lasting difference between the latest blocks and the reference."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from streampca.inputs import Indices
from streampca.monitor.drift import Drift, DriftEvent
from streampca.monitor.reference import Reference
from streampca.monitor.settings import AUTO_HALF_LIFE, Moment
from streampca.monitor.traits import Figures

SEEDS = 4  # blocks that make the first reference
RUN = 8  # blocks in a row that must agree, which neither chance nor a passing incident provides
AGREES = 0.3  # of the bar: how far on the same side every one of those must lie
CLEARS = 0.7  # of the bar: lower than the bar itself, so that the verdict does not flicker
GROWS = 0.25  # of the bar: a drift that has grown this much more has not settled
SETTLES = 2  # automatic half-lives, after which a settled drift is most of the model
CYCLE = 3600  # seconds: a swing that reverts sooner is no part of a daily cycle
_INNER_RANGE = 1.7  # sigmas that RUN normal values span, without their two extremes


class Episode(Struct):
    """A drift in progress."""

    began: Moment
    grew: Moment  # when it last passed its peak
    peak: float  # in bars
    blocks: Reference


class Watch(Struct, dict=True):
    """The reference, the figures of the latest blocks, and the verdict.

    For its first half-life the reference takes in each calm block as that leaves the run, and any
    long swing that reverts. Then it stays put, so that a slow creep shows, until it is replaced.
    """

    reference: Reference
    latest: Figures  # up to RUN blocks x figures, oldest first
    drifted: NDArray[np.bool_]  # for each figure
    incidents: list[bool] = field(default_factory=list)  # for each of the latest blocks
    age: float = 0.0  # of the reference, in half-lives
    episode: Episode | None = None

    def __post_init__(self) -> None:
        self._verdict: Drift | None = None  # worked out when it is first asked for
        self._barred: tuple[Reference, Figures] | None = None  # for as long as it stays put

    @classmethod
    def blank(cls, size: int) -> Watch:
        nothing = np.full((1, size), np.nan, np.float32)
        return cls(Reference.of(nothing[0]), nothing[:0], np.zeros(size, bool))

    def __reduce__(self) -> tuple[type[Watch], tuple[object, ...]]:
        return Watch, astuple(self)

    def observe(self, figures: Figures, unusual: bool, half_lives: float) -> None:
        """Take in the figures of one block, which lasted this many half-lives.

        An `unusual` one is judged like any other, but would make the reference look noisy.
        """
        self._verdict = None
        seeds = self.reference.count < SEEDS
        if np.count_nonzero(seeds):
            # Waiting for another seed could let a lasting change in, so those before stand in.
            usual = np.where(self.reference.count > 0, self.reference.mean, np.nan)
            self.reference += Reference.of(usual if unusual else figures, seeds)
            if (seeds | np.isnan(figures)).all():
                return
        leaving = len(self.incidents) == RUN and not self.incidents.pop(0)
        if self.episode:
            self.episode.blocks += Reference.of(figures)
        elif leaving and self.age < 1:
            self.reference += Reference.of(self.latest[0])
            self.age += half_lives
        self.latest = np.concatenate((self.latest[1 - RUN :], figures[None]))
        self.incidents.append(unusual)

    def judge(self, now: Moment, features: Sequence[str]) -> tuple[DriftEvent, Drift] | None:
        """Find the figures that have drifted. If that changes the verdict, say how."""
        episode = self.episode
        size = self._follow(len(features)) if episode or self._leans(len(features)) else 0.0
        if not episode:
            if not size:
                return None
            self.episode = Episode(now, now, size, Reference.of(self.latest[-1]))
            return "began", self.verdict(features)
        if not size:
            if self.age < 1 and (now.seconds or 0) - (episode.began.seconds or 0) >= CYCLE:
                self.reference += episode.blocks
                self.age += AUTO_HALF_LIFE.between(episode.began, now)
            self.episode, self.incidents = None, [True] * len(self.incidents)
            return "ended", self.verdict(features)
        if size > 1.05 * episode.peak + GROWS:
            episode.grew, episode.peak = now, size
        if AUTO_HALF_LIFE.between(episode.grew, now) >= SETTLES:
            return "rebaselined", self.accept(features)
        return None

    def verdict(self, features: Sequence[str]) -> Drift:
        if not len(self.latest):
            return Drift()
        if not self._verdict:
            changes, _ = self._changes()
            bars, sigma = self.reference.bars(len(features))
            drifted = np.flatnonzero(self.drifted)
            order = np.argsort(-np.abs(changes[drifted]) / bars[drifted], kind="stable")
            self._verdict = Drift.of(changes, sigma, drifted[order], features)
        return self._verdict

    def accept(self, features: Sequence[str]) -> Drift:
        """Start a new reference from the present, and return the drift that this accepts."""
        accepted, fresh = self.verdict(features), Watch.blank(len(self.drifted))
        self.reference = fresh.reference
        if self.episode:  # the present level, and the noise that the drift has shown
            present = sum(map(Reference.of, self.latest[-RUN // 2 :]), fresh.reference)
            blocks = self.episode.blocks
            noise = blocks.squares / np.maximum(blocks.count - 1, 1) * (present.count - 1)
            self.reference = replace(present, squares=np.maximum(present.squares, noise))
        self.latest, self.drifted, self.incidents = fresh.latest, fresh.drifted, []
        self.age, self.episode = 0.0, None
        return accepted

    def select(self, places: Indices) -> None:
        """Keep the figures at these places, where -1 is a new one."""
        self.reference = self.reference.select(places)
        self.latest = np.where(places < 0, np.nan, self.latest[:, places])
        self.drifted, self._verdict = self.drifted[places] & (places >= 0), None
        if self.episode:
            self.episode.blocks = self.episode.blocks.select(places)

    def _leans(self, width: int) -> bool:
        """A quick test that rules out drift on most blocks."""
        if len(self.latest) < RUN:
            return False
        if self._barred and self._barred[0] is self.reference:
            bars = self._barred[1]
        else:
            bars = AGREES * self.reference.bars(width)[0]
            self._barred = (self.reference, bars) if self.age >= 1 else None
        return bool(np.count_nonzero(self._agreement() > bars))

    def _agreement(self) -> Figures:
        """How far the run's nearest block is from the reference, if all lie on one side of it."""
        run, mean = self.latest, self.reference.mean
        nearest: Figures = np.maximum(run.min(axis=0) - mean, mean - run.max(axis=0))
        return nearest

    def _changes(self) -> tuple[Figures, Figures]:
        """Each figure's median change over the run, and its noise there."""
        gaps = np.sort(self.latest - self.reference.mean, axis=0)  # NaN sorts last
        gaps[:, np.isnan(gaps[-1]) | (self.reference.count == 0)] = 0.0
        blocks, inner = len(gaps), min(1, len(gaps) // 3)
        middle = (gaps[blocks // 2] + gaps[(blocks - 1) // 2]) / 2
        return middle, (gaps[-1 - inner] - gaps[inner]) / _INNER_RANGE

    def _follow(self, width: int) -> float:
        """Renew `drifted`, and return the largest of those changes in bars, or zero."""
        changes, noise = self._changes()
        sizes = np.abs(changes) / self.reference.bars(width)[0]
        # The run may be noisier than the reference has shown, but a drift's swings are not noise.
        bars, _ = self.reference.bars(width, 0.0 if self.episode else noise)
        self.drifted &= sizes > CLEARS
        self.drifted |= (np.abs(changes) > bars) & (self._agreement() > AGREES * bars)
        if self.drifted.any():  # name other plain changes now, and not a block later
            self.drifted |= sizes > 2
        return float(sizes[self.drifted].max(initial=0.0))
