"""A stream's own clock, which a few wrong timestamps cannot move."""

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats

_CONFIRM_JUMP = 3  # consecutive events far ahead of the clock, after which it follows them
_CONFIRM_RESET = 1000  # consecutive events far behind it, after which it always goes back


class Clock(Struct):
    """The latest believable time.

    Late events leave it where it is. It takes a step longer than `leap` only when later events
    confirm it. It goes back only when it has proved wrong: when more consecutive events lie far
    behind it than have agreed with it since its last jump.
    """

    leap: float  # seconds: an event further than this from the clock disagrees with it
    now: float | None = None
    agreeing: int = 0  # events since its last jump
    disagreeing: int = 0  # consecutive events far ahead (positive) or far behind (negative)
    candidate: float = 0.0  # the earliest time among those far ahead

    def read(self, times: Floats) -> Floats:
        """Advance through one or more events, and return the clock's reading at each."""
        now = self.now = float(times[0]) if self.now is None else self.now
        readings = np.maximum.accumulate(np.concatenate(([now], times)))
        if np.abs(times - readings[:-1]).max() > self.leap:
            return np.array([now := self._step(now, time) for time in times.tolist()])
        self.now, self.agreeing, self.disagreeing = (
            float(readings[-1]),
            self.agreeing + len(times),
            0,
        )
        return readings[1:]

    def set(self, time: float) -> float:
        """Move to a time that another clock vouches for, and return the step."""
        step = 0.0 if self.now is None else time - self.now
        self.now = time
        return step

    def join(self, other: Clock) -> tuple[float, float]:
        """Move to the later of two clocks, one of them started; return that time and the step."""
        now = max(time for time in (self.now, other.now) if time is not None)
        self.agreeing += other.agreeing
        return now, self.set(now)

    def _step(self, now: float, time: float) -> float:
        if abs(time - now) <= self.leap:
            now, self.agreeing, self.disagreeing = max(now, time), self.agreeing + 1, 0
        elif time > now:
            self.candidate = min(self.candidate, time) if self.disagreeing > 0 else time
            self.disagreeing = max(self.disagreeing, 0) + 1
            if self.disagreeing >= _CONFIRM_JUMP:
                now = time if time - self.candidate <= self.leap else self.candidate
                self.agreeing, self.disagreeing = self.disagreeing, 0
        else:
            self.disagreeing = min(self.disagreeing, 0) - 1
            if -self.disagreeing > min(self.agreeing, _CONFIRM_RESET):
                now, self.agreeing, self.disagreeing = time, -self.disagreeing, 0
        self.now = now
        return now
