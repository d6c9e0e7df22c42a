"""The figures by which two stretches of a stream are compared: means, variances, correlations."""

from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streampca.inputs import Floats, Indices
from streampca.summaries.scatter import pick
from streampca.summaries.summary import Summary

Figures = NDArray[np.float32]  # plenty for effect sizes, and half the memory for every key

_PAIRWISE = 64  # features: up to here every pair is watched
_PROBES = 16  # past it, each feature's correlation with this many leading components
_FEWEST = 0.02  # of a block's weight: a feature seen less than this has no figures there
_FARTHEST = 1e15  # sigmas, whose square still fits a float32


class Traits(Struct, frozen=True):
    """Turns a summary into one vector: the means, then the log variances, then the correlations.

    Means and variances are measured from each feature's first mean and sigma.
    """

    origin: Floats
    unit: Floats  # NaN until the feature is seen
    probes: Floats | None = None  # features x components

    @classmethod
    def blank(cls, width: int) -> Traits:
        probes = np.zeros((width, _PROBES)) if width > _PAIRWISE else None
        return cls(np.zeros(width), np.full(width, np.nan), probes)

    def settled(self, summary: Summary, sigma: Floats, known: NDArray[np.bool_]) -> Traits:
        """These traits, with whatever was still open taken from a model's summary."""
        fresh = known & np.isnan(self.unit)
        if not fresh.any():
            return self
        probes = self.probes
        if probes is not None and not probes.any():
            leading = summary.spectrum(sigma)[1][:_PROBES].T
            probes = np.pad(leading, ((0, 0), (0, _PROBES - leading.shape[1])))
        origin = np.where(fresh, summary.mean, self.origin)
        return Traits(origin, np.where(fresh, sigma, self.unit), probes)

    def of(self, summary: Summary, floor: Floats) -> Figures:
        """The figures of one block, NaN where a feature is absent."""
        unit = np.where(summary.seen > _FEWEST * summary.weight, self.unit, np.nan)
        sigma = np.maximum(np.sqrt(summary.variances), np.fmax(floor, 1e-6 * self.unit) + 1e-40)
        links = summary.covariance(sigma, self.probes)
        if self.probes is not None:
            links /= np.sqrt(np.maximum(np.vecdot(links.T, self.probes.T), 1e-12))
        means = np.minimum(np.maximum((summary.mean - self.origin) / unit, -_FARTHEST), _FARTHEST)
        absent = np.isnan(unit)
        if np.count_nonzero(absent):
            links[absent] = np.nan
            if self.probes is None:
                links[:, absent] = np.nan
        links = links.take(_triangle(len(unit))) if self.probes is None else links.ravel()
        variances = 2 * np.log(np.minimum(sigma / unit, _FARTHEST))
        return np.concatenate((means, variances, links), dtype=np.float32)

    def select(self, columns: Indices) -> tuple[Traits, Indices]:
        """Traits of these features, and where each of their figures stood before, or -1."""
        blank = Traits.blank(len(columns))
        probes = blank.probes
        if probes is not None and self.probes is not None:
            probes = pick(self.probes.T, columns).T
        chosen = Traits(pick(self.origin, columns), pick(self.unit, columns, np.nan), probes)
        places = {frozenset(pair): at for at, pair in enumerate(pairs(len(self.unit)).T.tolist())}
        after = pairs(len(columns))
        before = np.where(after >= 0, columns[np.maximum(after, 0)], after).T.tolist()
        return chosen, np.array([places.get(frozenset(pair), -1) for pair in before])


@lru_cache(maxsize=8)
def _triangle(width: int) -> Indices:
    return np.flatnonzero(np.tri(width, k=-1))


@lru_cache(maxsize=8)
def pairs(width: int) -> Indices:
    """Two rows: each figure's feature, and then its other feature or else a tag under -1."""
    features = np.arange(width)
    if width > _PAIRWISE:
        links = features.repeat(_PROBES), np.tile(-4 - np.arange(_PROBES), width)
    else:
        links = np.divmod(_triangle(width), width)
    return np.hstack([[features, np.full(width, -2)], [features, np.full(width, -3)], links])
