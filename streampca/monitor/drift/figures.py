"""The figures by which two stretches of a stream are compared.

They are one vector: each feature's mean, then its log variance, then its share of missing values,
and then the correlations.
"""

import math
from functools import lru_cache

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.results import DriftKind
from streampca.monitor.stack.columns import Array, ratio

PAIRWISE = 64  # features: up to here every pair is watched
PROBES = 16  # past it, each feature's correlation with this many leading components
KINDS: tuple[DriftKind, ...] = ("mean", "variance", "missing", "subspace")
# The least change of each kind that matters. That of a mean is in sigmas.
FLOORS = (0.5, math.log(1.4), 0.1, 0.2)
DOUBTFUL = 2.0  # where the calendar widens the spread this much, rows say nothing of drift


def figure_count(width: int) -> int:
    return 3 * width + (width * PROBES if width > PAIRWISE else width * (width - 1) // 2)


def probe_count(width: int) -> int:
    return PROBES if width > PAIRWISE else 0


@lru_cache(maxsize=8)
def subjects(width: int) -> Indices:
    """Three rows: each figure's kind, its feature, and its other feature or else a tag under -1."""
    each = np.arange(width)
    if width > PAIRWISE:
        links = each.repeat(PROBES), np.tile(-5 - np.arange(PROBES), width)
    else:
        links = np.tril_indices(width, -1)
    singles = [[np.full(width, kind), each, np.full(width, -2 - kind)] for kind in range(3)]
    return np.hstack([*singles, [np.full(len(links[0]), 3), *links]])


def figures_of(u: Floats, widening: Floats | None, floor: Floats, probes: Array) -> Array:
    """The figures of keys x rows x features, NaN where a feature is absent.

    Rows count for less where the calendar widens the spread, and `floor` is a constant's variance.
    """
    rows, width = u.shape[1:]
    ones, missing = np.ones(rows), np.zeros_like(floor)
    say = None if widening is None else np.broadcast_to(1 / widening, u.shape)
    if has_gaps(u):
        present = u == u
        u, missing = np.where(present, u, 0.0), 1 - ones @ present / rows
        say = present * (1.0 if say is None else say)
    if widening is not None and say is not None:
        say = say * (widening < DOUBTFUL)
    if say is None:
        count = np.full_like(floor, rows)
        mean = ones @ u / rows
        centred = u - mean[:, None]
    else:
        count = ones @ (say > 0)
        mean = ratio(ones @ (u * say * say), ones @ (say * say))
        centred = (u - mean[:, None]) * say
    variance = ratio(np.einsum("knd,knd->kd", centred, centred), count) + floor
    inverse = np.where(
        count > 0.25 * rows * (1 - missing) + 2, 1 / np.sqrt(variance * count + 1e-300), np.nan
    )
    if width > PAIRWISE:
        along = centred @ (probes * np.nan_to_num(inverse)[:, None]).mT
        along /= np.sqrt(np.einsum("knp,knp->kp", along, along) + 1e-30)[:, None]
        links = (centred.mT @ along * inverse[:, :, None]).reshape(len(u), -1)
    else:
        _, first, second = subjects(width)[:, 3 * width :]
        links = (centred.mT @ centred).reshape(len(u), -1).take(first * width + second, axis=1)
        links *= inverse.take(first, axis=1) * inverse.take(second, axis=1)
    absent = 0 * inverse
    parts = mean + absent, np.log(variance) + absent, missing, links
    return np.concatenate(parts, axis=1, dtype=np.float32)
