"""A stream's own clock, which no wild timestamp can carry off."""

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats

_WITNESSES = 3  # events in a row that confirm a leap forwards
_MUTINY = 1000  # events in a row, all far behind, that show even an old clock to be wrong


class Clock(Struct):
    """The latest believable time.

    Late events leave it where it is. It takes a step longer than `leap` only when later events
    confirm it. It is reset only when it has proved wrong: when more events in a row lie far
    behind it than have agreed with it since its last leap.
    """

    leap: float
    now: float | None = None
    support: int = 0  # events that have agreed with it since it last leapt
    dissent: int = 0  # events in a row far ahead of it (positive) or far behind (negative)
    proposal: float = 0.0  # the earliest time among those far ahead

    def read(self, times: Floats) -> Floats:
        """Advance through one or more events, and return the clock's reading at each."""
        now = self.now = float(times[0]) if self.now is None else self.now
        readings = np.maximum.accumulate(np.concatenate(([now], times)))
        if np.abs(times - readings[:-1]).max() > self.leap:
            return np.array([now := self._step(now, time) for time in times.tolist()])
        self.now, self.support, self.dissent = float(readings[-1]), self.support + len(times), 0
        return readings[1:]

    def set(self, time: float) -> float:
        """Move to a time that another clock vouches for, and return the step."""
        step = 0.0 if self.now is None else time - self.now
        self.now = time
        return step

    def join(self, other: Clock) -> tuple[float, float]:
        """Move to the later of two clocks, one of them started; return that time and the step."""
        now = max(time for time in (self.now, other.now) if time is not None)
        self.support += other.support
        return now, self.set(now)

    def _step(self, now: float, time: float) -> float:
        if abs(time - now) <= self.leap:
            now, self.support, self.dissent = max(now, time), self.support + 1, 0
        elif time > now:
            self.proposal = min(self.proposal, time) if self.dissent > 0 else time
            self.dissent = max(self.dissent, 0) + 1
            if self.dissent >= _WITNESSES:
                now = time if time - self.proposal <= self.leap else self.proposal
                self.support, self.dissent = self.dissent, 0
        else:
            self.dissent = min(self.dissent, 0) - 1
            if -self.dissent > min(self.support, _MUTINY):
                now, self.support, self.dissent = time, -self.dissent, 0
        self.now = now
        return now
