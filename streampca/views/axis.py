"""Time as a view shows it: on the wall clock of one time zone, or as the row numbers of a file."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streampca.inputs import Floats
from streampca.views import text
from streampca.views.content import Fact

DRAWABLE = -3e10, 2.5e11  # seconds: about the years 1000 to 9900
STRAYS = 2  # at most this many distinct times, far from all others, are taken for wrong
FAR = 10  # times the length of the rest


@dataclass(frozen=True)
class Axis:
    timed: bool = True
    timezone: str = "UTC"

    @property
    def caption(self) -> str:
        return f"times in {self.timezone}" if self.timed else "by row number"

    def place(self, time: float) -> float:
        """Seconds that give this zone's wall clock when they are read as UTC."""
        if not self.timed:
            return time
        local = self._local(time)
        return local.timestamp() + (offset.total_seconds() if (offset := local.utcoffset()) else 0)

    def values(self, times: Iterable[float]) -> list[Any]:
        """For plotly: dates as text, because it reads a number in the browser's own time zone."""
        if not self.timed:
            return list(times)
        places = np.array([*times] if self.timezone == "UTC" else [*map(self.place, times)])
        whole = (places % 1 == 0).all()
        dates = (places.clip(*DRAWABLE) * 1000).round().astype("datetime64[ms]")
        return list(np.datetime_as_string(dates, "s" if whole else "ms").tolist())

    def moment(self, time: float) -> str:
        """
        >>> [Axis(timezone="Asia/Tokyo").moment(time) for time in (1.7e9, 1.7e9 + 40)]
        ['2023-11-15 07:13:20', '2023-11-15 07:14']
        """
        if not self.timed:
            return f"row {time:,.0f}"
        return f"{self._local(time):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def fact(self, label: str, time: float) -> Fact:
        if not self.timed:
            return Fact(label, self.moment(time))
        day, _, hour = self.moment(time).partition(" ")
        return Fact(label, hour, f"{day} {self.timezone}")

    def length(self, start: float, end: float) -> str:
        if self.timed:
            return text.duration(abs(end - start))
        return text.counted(round(end - start), "row")

    def period(self, start: float, end: float | None) -> str:
        """
        >>> Axis().period(0, 5400)
        'from 1970-01-01 00:00 to 01:30 (1 h 30 min)'
        """
        first = self.moment(start)
        if end is None:
            return f"since {first}"
        if end == start:
            return f"at {first}"
        last = self.moment(end).removeprefix(first.partition(" ")[0] + " ")
        return f"from {first} to {last}" + (f" ({self.length(start, end)})" if self.timed else "")

    def _local(self, time: float) -> datetime:
        earliest, latest = DRAWABLE
        return datetime.fromtimestamp(min(max(time, earliest), latest), ZoneInfo(self.timezone))


def extent(times: Floats) -> tuple[float, float]:
    """The range to show, without a stray time that would squash the rest. No time is changed.

    >>> extent(np.array([0, *range(1000, 1010), 1050, 1e9]))
    (1000.0, 1050.0)
    """
    times = np.unique(times)
    if len(times) > 4 * STRAYS:
        low, high = times[STRAYS], times[-1 - STRAYS]
        reach = FAR * (high - low)
        times = times[(times >= low - reach) & (times <= high + reach)]
    return float(times[0]), float(times[-1])
