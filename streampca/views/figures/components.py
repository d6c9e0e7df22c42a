"""A model's principal components: their variances, their loadings, and events among them."""

import math
from collections.abc import Mapping
from itertools import cycle

import numpy as np

from streampca.inputs import Floats
from streampca.model import Model
from streampca.views import text
from streampca.views.content import Chart, Loadings, ModelPanel
from streampca.views.figures import marks
from streampca.views.figures.marks import BLUE, GREEN, GREY, RED, VIOLET

COLOURS = BLUE, RED, GREEN, "#d98a0b", VIOLET, "#1aa6c4", "#d65db1", "#8f9c1d", "#a0673f", GREY
ELLIPSE_RADIUS = math.sqrt(-2 * math.log(0.01))  # in sigmas: holds 99% of a 2-D Gaussian


def panel(
    model: Model, clouds: Mapping[str, Floats], about: str, shape: tuple[int, int]
) -> ModelPanel | None:
    """`clouds` are rows by the name of their colour; `shape` is the most features and components
    that the loadings show. A model in which nothing varies has no panel."""
    if not model.total_variance > 0:
        return None
    kept, share = len(model.components), model.explained_variance_ratio.sum()
    summary = f"{share:.1%} of the variance in {text.counted(kept, 'component')}"
    return ModelPanel(summary, scree(model), scatter(model, clouds, about), loadings(model, *shape))


def scree(model: Model) -> Chart:
    """Each component's share of the variance, and their running total."""
    shares = model.explained_variance_ratio
    x = _names(len(shares))

    def exact(values: Floats) -> marks.Mark:
        # Hovering shows text made from the exact share, which is so rounded only once.
        texts = [f"{value:.1%}" for value in values]
        return {"y": marks.rounded(values), "customdata": texts, "hovertemplate": "%{customdata}"}

    bars = {"type": "bar", "name": "share", "x": x, "marker": {"color": BLUE}} | exact(shares)
    total = marks.line("total", x, [], GREY, 1.5) | exact(shares.cumsum())
    layout = {
        "xaxis": {"showgrid": False, "fixedrange": True, "nticks": 12, "tickangle": 0},
        "yaxis": {"range": [0, 1.04], "tickformat": ".0%", "fixedrange": True},
        "hovermode": "x unified",
        "bargap": 0.35,
        "barcornerradius": 3,
    }
    data = [bars, total | {"mode": "lines+markers"}]
    return Chart("Explained variance", "each and in total", {"data": data, "layout": layout})


def loadings(model: Model, most_features: int, most_components: int) -> Loadings:
    """How the features that matter most weigh in the leading components."""
    components = model.components[:most_components]
    # Each component's heaviest feature, then each one's second, and so on; shown in a steady order.
    by_turns = np.argsort(-abs(components), axis=1, kind="stable")[:, :most_features].T.ravel()
    shown = sorted(list(dict.fromkeys(by_turns.tolist()))[:most_features])
    hint = "what each component is made of"
    if len(components) < len(model.components):
        hint += f"; the first {len(components)} of {len(model.components):,} components"
    if len(shown) < len(model.features):
        hint += f"; the {len(shown)} heaviest of {len(model.features):,} features"
    return Loadings(
        hint,
        _names(len(components)),
        [f"{share:.1%}" for share in model.explained_variance_ratio[:most_components]],
        [model.features[column] for column in shown],
        (components[:, shown].T.round(2) + 0.0).tolist(),
    )


def scatter(model: Model, clouds: Mapping[str, Floats], about: str) -> Chart:
    """Events in the first two components. Far ones sit on the frame, so the rest stay visible."""
    spread = np.sqrt(model.explained_variance[:2])
    flat = len(spread) == 1
    if flat:
        spread = np.append(spread, math.sqrt(max(model.total_variance - spread[0] ** 2, 0)))
    reach = 3 * ELLIPSE_RADIUS * spread
    data = []
    for (name, rows), colour in zip(clouds.items(), cycle(COLOURS)):
        cloud = _project(model, rows)
        x, y = cloud.clip(-reach, reach).T
        symbols = np.where((abs(cloud) > reach).any(axis=1), "x", "circle").tolist()
        trace = marks.dots(marks.plain(name), x, y, colour, symbol=symbols)
        data.append(trace | {"hoverinfo": "name", "hoverlabel": {"namelength": -1}})
    a, b = (ELLIPSE_RADIUS * spread).tolist()
    ellipse = {"type": "circle", "x0": -a, "x1": a, "y0": -b, "y1": b}
    layout = {
        "showlegend": len(clouds) > 1,
        "xaxis": {"title": {"text": "PC1"}},
        "yaxis": {"title": {"text": "distance from PC1" if flat else "PC2"}},
        "shapes": [] if flat else [ellipse | {"line": {"color": GREY, "width": 1, "dash": "dot"}}],
    }
    return Chart("Events", about, {"data": data, "layout": layout})


def _project(model: Model, rows: Floats) -> Floats:
    """Two coordinates a row. With a single component, the second is the distance from it."""
    if not len(rows):
        return np.empty((0, 2))
    along = model.transform(rows)[:, :2]
    return along if along.shape[1] == 2 else np.column_stack([along, np.sqrt(model.spe(rows))])


def _names(count: int) -> list[str]:
    return [f"PC{number + 1}" for number in range(count)]
