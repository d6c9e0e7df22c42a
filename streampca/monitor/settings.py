"""A Monitor's settings, checked and put in the units that it works in."""

import math
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, NamedTuple

from msgspec import Struct

from streampca.errors import ConfigError
from streampca.summaries.memory import check_solver, forgetting
from streampca.summaries.span import Span, SpanLike


class Moment(NamedTuple):
    """A place in a stream: the events so far, and the seconds, if events have times."""

    events: int = 0
    seconds: float | None = None


class Stretch(NamedTuple):
    """A length of stream that ends when both its events and its seconds have passed."""

    events: float = 0.0
    seconds: float = 0.0

    @classmethod
    def of(cls, span: Span) -> Stretch:
        return cls(seconds=span.size) if span.timed else cls(events=span.size)

    def between(self, earlier: Moment, later: Moment) -> float:
        """How many such lengths lie between two moments. Without times, only events count."""
        share = (later.events - earlier.events) / self.events if self.events else math.inf
        if self.seconds and later.seconds is not None:
            return min(share, (later.seconds - (earlier.seconds or 0.0)) / self.seconds)
        return share


# A count suits slow streams, and a duration fast ones, so each default waits for both.
AUTO_HALF_LIFE = Stretch(20_000, 24 * 3600)  # enough rows for a covariance, and a daily cycle
AUTO_QUARANTINE = Stretch(1000, 3600)  # time for someone to answer an alarm


class Settings(Struct, frozen=True):
    """The arguments of `Monitor`, parsed."""

    n_components: int | float | None
    standardize: bool
    solver: str
    alarm_rate: float
    automatic: bool  # whether it forgets by AUTO_HALF_LIFE
    half_life: Span | None
    window: Span | None
    quarantine: Stretch | None

    @classmethod
    def parse(
        cls,
        n_components: float | None,
        standardize: bool,
        half_life: SpanLike | None,
        window: SpanLike | None,
        alarm_rate: float,
        quarantine: SpanLike,
        solver: str,
    ) -> Settings:
        check_solver(solver, n_components)
        if not (isinstance(alarm_rate, Real) and 1e-6 <= alarm_rate <= 0.2):
            raise ConfigError(f"alarm_rate must be from 0.000001 to 0.2, not {alarm_rate!r}")
        fading, sliding = forgetting(None if half_life == "auto" else half_life, window)
        stay = None
        if quarantine == "auto":
            stay = AUTO_QUARANTINE
        elif quarantine not in (0, "0s", timedelta(0)):
            stay = Stretch.of(Span.parse("quarantine", quarantine))
        if n_components is not None:
            n_components = (int if isinstance(n_components, Integral) else float)(n_components)
        automatic = half_life == "auto" and not sliding
        rate = float(alarm_rate)
        return cls(n_components, bool(standardize), solver, rate, automatic, fading, sliding, stay)

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Monitor` that parse to these settings."""
        events, seconds = self.quarantine or (0, 0)
        stay = "auto" if events and seconds else Span(seconds or events, bool(seconds)).setting
        return {
            "n_components": self.n_components,
            "standardize": self.standardize,
            "half_life": "auto" if self.automatic else self.half_life and self.half_life.setting,
            "window": self.window and self.window.setting,
            "alarm_rate": self.alarm_rate,
            "quarantine": stay,
            "solver": self.solver,
        }

    @property
    def span(self) -> Span | None:
        """The half-life or the window that was asked for."""
        return self.half_life or self.window

    @property
    def uses_time(self) -> bool:
        """If not, the times of events must make no difference to any score."""
        return bool(
            self.automatic or self.duration or (self.quarantine and self.quarantine.seconds)
        )

    @property
    def duration(self) -> str | None:
        """The name of a setting that cannot work without times."""
        if self.span and self.span.timed:
            return "window" if self.window else "half_life"
        return "quarantine" if self.quarantine and not self.quarantine.events else None
