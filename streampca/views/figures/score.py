"""A key's score over time."""

import math
from collections.abc import Sequence

import numpy as np

from streampca.views.axis import Axis, extent
from streampca.views.content import Figure
from streampca.views.figures import marks
from streampca.views.figures.marks import BLUE, RED, VIOLET
from streampca.views.history.recording import Recording

type Periods = Sequence[tuple[float, float | None]]  # starts and ends; None has not ended

GAP = 20  # usual steps between two points, past which no line joins them


def score(
    recording: Recording, incidents: Periods, drifts: Periods, axis: Axis, most: int
) -> Figure:
    """The score as a multiple of its limit, with incidents and drift shaded."""
    times, peak, typical = recording.line(most)
    first, last = extent(times)
    steps = np.diff(times)
    gaps = np.flatnonzero(steps > GAP * np.median(steps)) + 1 if len(steps) else np.zeros(0, int)
    x = axis.values(np.insert(times, gaps, times[gaps]).tolist())
    peaks, typicals = (marks.rounded(np.insert(y, gaps, np.nan), 3) for y in (peak, typical))
    data = [marks.line("score", x, peaks, BLUE, 1.2)]
    if recording.points["events"].sum() > len(times):
        faint = marks.line("peak", x, peaks, marks.faded(BLUE, 0.45), 0.8)
        data = [faint, marks.line("typical", x, typicals, BLUE, 1.3)]

    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "name": "limit"}
    shapes = [limit | {"line": {"color": RED, "width": 1, "dash": "dot"}, "showlegend": True}]
    for name, periods, colour in (("drift", drifts, VIOLET), ("incident", incidents, RED)):
        ended = [(start, max(last, start) if end is None else end) for start, end in periods]
        shown = [(start, end) for start, end in ended if end >= first]
        shapes += [marks.period(name, axis, *at, colour, n == 0) for n, at in enumerate(shown)]
    last = max([last, *(start for start, _ in incidents)])

    # Room around the limit, so that ordinary noise does not fill the plot and look like trouble.
    bottom, top = math.log10(min(typical.min(), 0.2)), math.log10(max(peak.max(), 3))
    layout = {
        "xaxis": marks.time_axis(axis, first, last),
        "yaxis": {
            "type": "log",
            "fixedrange": True,
            "range": [bottom, top + (top - bottom) / 20],
            "dtick": "D2" if top - bottom < 3 else math.ceil((top - bottom) / 6),
            "minorloglabels": "complete",
            "ticksuffix": "\N{MULTIPLICATION SIGN}",
        },
        "shapes": shapes,
        "hovermode": "x unified",
        "showlegend": True,
    }
    return {"data": data, "layout": layout}
