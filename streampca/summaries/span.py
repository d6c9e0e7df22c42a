"""A length of stream, in events or in time."""

import math
import re
from datetime import timedelta
from numbers import Real

from msgspec import Struct

from streampca.errors import ConfigError

SpanLike = float | str | timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|[smhdw])\s*")


class Span(Struct, frozen=True):
    """A number of events, or of seconds if `timed`."""

    size: float
    timed: bool = False

    @property
    def setting(self) -> SpanLike:
        """A value that parses as this span."""
        return timedelta(seconds=self.size) if self.timed else self.size

    @classmethod
    def parse(cls, name: str, value: SpanLike) -> Span:
        """Read the setting called `name`: a number of events, or a duration.

        >>> Span.parse("half_life", "1h30m")
        Span(size=5400.0, timed=True)
        """
        if isinstance(value, timedelta):
            span = cls(value.total_seconds(), timed=True)
        elif isinstance(value, Real) and not isinstance(value, bool):
            span = cls(float(value))
        elif isinstance(value, str) and value and not _PART.sub("", value):
            parts = _PART.findall(value)
            span = cls(sum(float(size) * _SECONDS[unit] for size, unit in parts), timed=True)
        else:
            span = cls(math.nan)
        if not span.size > 0:
            raise ConfigError(
                f"{name} must be a positive number of events or a duration such as '90s', "
                f"'15m', '6h' or '7d', not {value!r}"
            )
        return span
