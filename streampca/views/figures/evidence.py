"""What the blamed features did, in their own units, from an incident's sketch."""

import numpy as np

from streampca.monitor.results import Series
from streampca.records import IncidentRecord
from streampca.views.axis import Axis
from streampca.views.content import Figure
from streampca.views.figures import marks
from streampca.views.figures.marks import BLUE, GREEN, RED

BAND_SIGMAS = 3  # on each side of what is usual, which holds nearly every ordinary value


def feature(record: IncidentRecord, series: Series, axis: Axis) -> Figure:
    """One feature before, during and after the incident, over the band of what is usual then."""
    times = record.sketch.times
    values, usual, spread = np.array([series.values, series.usual, series.spread])
    low, high = usual - BAND_SIGMAS * spread, usual + BAND_SIGMAS * spread
    if not (values < 0).any() and not (usual < 0).any():
        low = low.clip(min=0)  # a count or a duration is never usually negative
    x, end = axis.values(times), max(times) if record.end is None else record.end
    edge = {"showlegend": False, "hoverinfo": "skip", "mode": "lines"}
    band = {"fill": "tonexty", "fillcolor": marks.faded(GREEN, 0.16), "showlegend": True}
    value = marks.line("value", x, marks.rounded(values), BLUE, 1.8)
    data = [
        marks.line("", x, marks.rounded(low, 3), GREEN, 0) | edge,
        marks.line("usual range", x, marks.rounded(high, 3), GREEN, 0) | edge | band,
        marks.line("usual", x, marks.rounded(usual), GREEN, 1) | {"showlegend": False},
        value | {"mode": "lines+markers", "marker": {"size": 3}, "legendrank": 1},
    ]
    layout = {
        "xaxis": marks.time_axis(axis, min(record.start, *times), max(end, *times)),
        "yaxis": {"fixedrange": True, "exponentformat": "SI", "minexponent": 5},
        "shapes": [marks.period("incident", axis, record.start, end, RED, legend=True)],
        "hovermode": "x unified",
        "showlegend": True,
    }
    return {"data": data, "layout": layout}


def relation(record: IncidentRecord, blamed: Series, related: Series) -> Figure:
    """Two features against each other, with the incident's events apart from the rest."""
    times, x, y = np.array([record.sketch.times, related.values, blamed.values])
    during = (times >= record.start) & (record.end is None or times < record.end)
    data = [
        marks.dots("before and after", x[~during], y[~during], BLUE, size=6),
        marks.dots("during the incident", x[during], y[during], RED, size=7, symbol="diamond"),
    ]
    layout = {
        "xaxis": {"title": {"text": marks.plain(related.feature)}},
        "yaxis": {"title": {"text": marks.plain(blamed.feature)}},
        "showlegend": True,
    }
    return {"data": data, "layout": layout}
