"""A verdict on drift, in terms that a person can act on."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from streampca.inputs import Indices
from streampca.monitor.results import DriftDetail
from streampca.monitor.traits import Figures, pairs

KINDS = ("mean", "variance", "subspace")
_NAMED = 5  # features

DriftEvent = Literal["began", "ended", "rebaselined"]


class Drift(Struct, frozen=True):
    """How the present differs from the reference, each figure for the feature worst affected."""

    detected: bool = False
    mean_shift: float = 0.0  # in the reference's sigmas
    variance_ratio: float = 1.0  # the present variance over the reference's
    subspace_change: float = 0.0  # the share of a pair's variance that has moved to its other axis
    features: tuple[str, ...] = ()  # those that have drifted, worst first
    kinds: tuple[str, ...] = ()  # those of KINDS that have
    since: float | None = None  # the estimated onset
    details: tuple[DriftDetail, ...] = ()  # the worst first
    share: float | None = None  # of the events, if a new cluster of them has appeared
    examples: tuple[int, ...] = ()  # the positions of some events in that cluster

    @classmethod
    def of(
        cls, changes: Figures, sigma: Figures, drifted: Indices, features: Sequence[str]
    ) -> Drift:
        """From the change in every figure, and the places of the drifted ones, worst first."""
        width, sizes = len(features), np.abs(changes)
        return cls(
            bool(len(drifted)),
            float((sizes[:width] / sigma).max()),
            math.exp(changes[width + sizes[width : 2 * width].argmax()]),
            # Two features with correlation r put (1 ± r) / 2 of their variance on their two axes.
            float(sizes[2 * width :].max(initial=0.0)) / 2,
            *(_named(drifted, features) if len(drifted) else ()),
        )


class DriftChange(NamedTuple):
    """Drift began, ended or was accepted as normal, at this row of a batch."""

    row: int
    event: DriftEvent
    drift: Drift
    time: float | None


def _named(drifted: Indices, features: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The features and the kinds behind these figures."""
    involved = pairs(len(features))[:, drifted]
    kinds = np.minimum(drifted // len(features), 2)
    changed = involved[0, kinds < 2]
    # A feature that has itself changed accounts for the changes in its correlations.
    links = (kinds == 2) & ~np.isin(involved, changed).any(axis=0)
    linked = Counter(involved[:, links].T.ravel().tolist())  # a culprit is in many of the pairs
    columns = [*changed.tolist(), *(column for column, _ in linked.most_common())]
    names = dict.fromkeys(features[column] for column in columns if column >= 0)
    found = dict.fromkeys(KINDS[kind] for kind in kinds[(kinds < 2) | links].tolist())
    return tuple(names)[:_NAMED], tuple(found)
