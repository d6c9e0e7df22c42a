"""Sharing a row's distance out among its features."""

from itertools import pairwise

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.stack.columns import Array
from streampca.summaries.gaussians import Gaussian

RIVAL = 0.6  # a feature whose correction gains this share of the most may be the culprit instead


def blame(gaussians: Array, keys: Indices, z: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """Each feature's contribution to each row, and the residual that the others imply for it.

    Each row is measured by `gaussians[key]`, and one key's rows come together.

    A feature earns its squared residual, which shows it out of range. The one whose correction
    alone would shorten the distance most also earns that gain, which shows a broken correlation.
    Correcting either of a pair gains about as much, so `moves` decides: how suddenly each moved.
    """
    missing, gaps, filled = np.isnan(z), has_gaps(z), z.copy()
    pull, stiffness = np.empty((2, *z.shape))
    for start, stop in pairwise([0, *(np.diff(keys).nonzero()[0] + 1).tolist(), len(keys)]):
        gaussian, rows = gaussians[keys[start]], slice(start, stop)
        if gaps:
            filled[rows] = gaussian.fill(z[rows])[0]
        pull[rows], stiffness[rows] = gaussian.pull(filled[rows]), gaussian.stiffness
    corrections = pull / stiffness
    gains = pull * corrections
    rivals = gains >= RIVAL * gains.max(axis=1, keepdims=True)
    culprits = np.arange(len(z)), np.where(rivals, gains + moves, -1.0).argmax(axis=1)
    contributions = np.where(missing, 0.0, z * z)
    contributions[culprits] += gains[culprits]
    return contributions, filled - corrections


def partner(gaussian: Gaussian, feature: int, width: int) -> int | None:
    """The feature that says most about this one, if any says much."""
    partial = gaussian.pull(np.eye(1, width, feature))[0] / np.sqrt(gaussian.stiffness)
    partial = np.abs(partial / partial[feature])
    partial[feature] = 0.0
    return int(partial.argmax()) if partial.max() > 0.2 else None
