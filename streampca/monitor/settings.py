"""A Monitor's settings, checked and put in the units that it works in."""

from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from streampca.errors import ConfigError
from streampca.inputs import Floats
from streampca.monitor.results import Sensitivity
from streampca.monitor.stack.clock import DAY, HOUR
from streampca.summaries.memory import check_solver, forgetting
from streampca.summaries.span import Span, SpanLike

type Direction = Literal["up", "down", "none"]

# A count suits slow streams, and a duration fast ones, so each default waits for both.
AUTO_HALF_LIFE = DAY, 20_000  # a daily cycle, and enough rows for a covariance
AUTO_QUARANTINE = 6 * HOUR, 24  # time for someone to answer a page, and rows to find a level from


class Settings(Struct, frozen=True):
    """The arguments of `Monitor`, parsed."""

    n_components: int | float | None
    standardize: bool
    solver: str
    alarm_rate: float
    automatic: bool  # whether it forgets by AUTO_HALF_LIFE
    half_life: Span | None
    window: Span | None
    quarantine: Span | Literal["auto"] | None
    sensitivity: Sensitivity
    calendar: bool
    timezone: str
    directions: tuple[tuple[str, Direction], ...]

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
        sensitivity: Any,
        calendar: Any,
        timezone: str,
        directions: Mapping[str, Any] | None,
    ) -> Settings:
        check_solver(solver, n_components)
        if not (isinstance(alarm_rate, Real) and 1e-6 <= alarm_rate <= 0.2):
            raise ConfigError(f"alarm_rate must be from 0.000001 to 0.2, not {alarm_rate!r}")
        _check_choice("sensitivity", sensitivity, get_args(Sensitivity.__value__))
        _check_choice("calendar", calendar, ("auto", "off", True, False, None))
        _check_timezone(timezone)
        if not isinstance(directions or {}, Mapping):
            raise ConfigError('directions must map features to "up", "down" or "none"')
        for feature, direction in (directions or {}).items():
            _check_choice(f"directions[{feature!r}]", direction, get_args(Direction.__value__))
        fading, sliding = forgetting(None if half_life == "auto" else half_life, window)
        stay: Span | Literal["auto"] | None = "auto" if quarantine == "auto" else None
        if quarantine not in ("auto", 0, "0s", timedelta(0)):
            stay = Span.parse("quarantine", quarantine)
        if n_components is not None:
            n_components = (int if isinstance(n_components, Integral) else float)(n_components)
        return cls(
            *(n_components, bool(standardize), solver, float(alarm_rate)),
            *(half_life == "auto" and not sliding, fading, sliding, stay),
            *(sensitivity, calendar in ("auto", True), timezone),
            tuple(sorted((str(name), way) for name, way in (directions or {}).items())),
        )

    def arguments(self) -> dict[str, Any]:
        """Arguments of `Monitor` that parse to these settings."""
        stay = self.quarantine
        return {
            "n_components": self.n_components,
            "standardize": self.standardize,
            "half_life": "auto" if self.automatic else self.half_life and self.half_life.setting,
            "window": self.window and self.window.setting,
            "alarm_rate": self.alarm_rate,
            "quarantine": stay.setting if isinstance(stay, Span) else stay or 0,
            "solver": self.solver,
            "sensitivity": self.sensitivity,
            "calendar": "auto" if self.calendar else "off",
            "timezone": self.timezone,
            "directions": dict(self.directions) or None,
        }

    @property
    def span(self) -> Span | None:
        """The half-life or the window that was asked for."""
        return self.half_life or self.window

    @property
    def duration(self) -> str | None:
        """The name of a setting that cannot work without times."""
        spans = {"half_life": self.half_life, "window": self.window, "quarantine": self.quarantine}
        return next((name for name, s in spans.items() if isinstance(s, Span) and s.timed), None)

    @property
    def steady_for(self) -> tuple[float, float]:
        """The seconds and the events for which a change must hold steady to be accepted."""
        if not isinstance(self.quarantine, Span):
            return AUTO_QUARANTINE
        return (self.quarantine.size, 0) if self.quarantine.timed else (0, self.quarantine.size)

    def half_lives(self, seconds: Floats, events: Floats, *, automatic: bool = False) -> Floats:
        """How many half-lives these make: automatic ones, or shorter ones that were asked for."""
        lives: Floats = np.minimum(seconds / AUTO_HALF_LIFE[0], events / AUTO_HALF_LIFE[1])
        if self.span and not automatic:
            return np.maximum(lives, (seconds if self.span.timed else events) / self.span.size)
        return lives


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        *others, last = (f'"{choice}"' for choice in choices if isinstance(choice, str))
        raise ConfigError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")


def _check_timezone(name: str) -> None:
    try:
        if name != "UTC":
            ZoneInfo(name)
    except KeyError, ValueError, TypeError, OSError:
        raise ConfigError(f'timezone must be a name such as "Europe/Paris", not {name!r}') from None
