"""The colours, lines and bands that figures are made of."""

import html
import math
from typing import Any

import numpy as np

from streampca.inputs import Floats
from streampca.views import text
from streampca.views.axis import Axis

type Mark = dict[str, Any]

# Each is legible on both a white and a near-black card.
BLUE, RED, VIOLET, GREY, GREEN = "#4f7cf0", "#e5484d", "#8f6ae8", "#8b93a5", "#2ba272"


def line(name: str, x: list[Any], y: list[float | None], colour: str, width: float) -> Mark:
    mode = "lines" if len(x) > 1 else "markers"
    style = {"color": colour, "width": width}
    return {"type": "scatter", "mode": mode, "name": name, "x": x, "y": y, "line": style}


def dots(name: str, x: Floats, y: Floats, colour: str, **marker: Any) -> Mark:
    trace = {"type": "scatter", "mode": "markers", "name": name, "x": rounded(x), "y": rounded(y)}
    return trace | {"marker": {"color": colour, "size": 5, "opacity": 0.6} | marker}


def period(name: str, axis: Axis, start: float, end: float, colour: str, legend: bool) -> Mark:
    """A band from top to bottom. Its outline keeps the shortest one visible."""
    x0, x1 = axis.values([start, end])
    place = {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    style = {"fillcolor": faded(colour, 0.12), "line": {"color": faded(colour, 0.45), "width": 1}}
    return {"type": "rect", "name": name, "showlegend": legend, **place, **style}


def time_axis(axis: Axis, start: float, end: float) -> Mark:
    margin = (end - start) / 100 or 1
    shown = axis.values([start - margin, end + margin])
    numbers = {"type": "date"} if axis.timed else {"type": "linear", "tickformat": ",d"}
    return numbers | {"range": shown, "showgrid": False}


def rounded(values: Floats, digits: int = 4) -> list[float | None]:
    """With this many digits of what tells the values apart: all that a screen can show."""
    known = values[np.isfinite(values)]
    if len(known) and (spread := np.ptp(known)) > 0:
        digits += int(math.log10(max(abs(known).max() / spread, 1)))
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]


def plain(name: str) -> str:
    """Plotly reads its labels as HTML, though it knows no entity for a quote."""
    return html.escape(text.name(name, 40), quote=False)


def faded(colour: str, opacity: float) -> str:
    return f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, {opacity})"
