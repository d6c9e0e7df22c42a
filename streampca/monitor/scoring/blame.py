"""Sharing a row's distance out among its features."""

from itertools import pairwise

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.stack.columns import Array
from streampca.summaries.gaussians import Gaussian

RIVAL = 0.6  # a feature whose correction gains this share of the most may be the culprit instead
RELATED = 0.2  # the partial correlation from which two features are drawn against each other


def blame(
    gaussians: Array, keys: Indices, z: Floats, plain: Floats, moves: Floats
) -> tuple[Floats, Floats]:
    """Each feature's contribution to each row, and the residual that the others imply for it.

    Each row's Gaussians are `gaussians[key]`, and one key's rows come together. A row that is out
    of range is shared out by its `plain` residuals, which are infinite for the other rows.
    """
    contributions, implied = _shared_out(gaussians[:, 0], keys, z, moves)
    if (out := ~np.isinf(plain[:, 0])).any():
        contributions[out] = _shared_out(gaussians[:, 1], keys[out], plain[out], moves[out])[0]
    return contributions, implied


def partner(gaussian: Gaussian, feature: int, width: int) -> int | None:
    """The feature that says most about this one, if any says much."""
    partial = gaussian.times_precision(np.eye(1, width, feature))[0] / np.sqrt(
        gaussian.precision_diagonal
    )
    partial = np.abs(partial / partial[feature])
    partial[feature] = 0.0
    return int(partial.argmax()) if partial.max() > RELATED else None


def _shared_out(gaussians: Array, keys: Indices, z: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """A feature earns its squared residual, which shows it out of range.

    The one whose correction alone would shorten the distance most also earns that gain, which
    shows a broken correlation. Correcting either of a pair gains about as much, so `moves`
    decides: how suddenly each moved.
    """
    gaps, filled = has_gaps(z), z.copy()
    gradient, curvature = np.empty((2, *z.shape))
    for start, stop in pairwise([0, *(np.diff(keys).nonzero()[0] + 1).tolist(), len(keys)]):
        gaussian, rows = gaussians[keys[start]], slice(start, stop)
        if gaps:
            filled[rows] = gaussian.fill(z[rows])[0]
        gradient[rows], curvature[rows] = (
            gaussian.times_precision(filled[rows]),
            gaussian.precision_diagonal,
        )
    corrections = gradient / curvature
    gains = gradient * corrections
    rivals = gains >= RIVAL * gains.max(axis=1, keepdims=True)
    culprits = np.arange(len(z)), np.where(rivals, gains + moves, -1.0).argmax(axis=1)
    contributions = np.where(np.isnan(z), 0.0, z * z)
    contributions[culprits] += gains[culprits]
    return contributions, filled - corrections
