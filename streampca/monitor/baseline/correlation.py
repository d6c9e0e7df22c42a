"""How the residuals move together, and the distance that follows from it."""

from collections import deque
from operator import attrgetter

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.monitor.stack.columns import Array, Stage, column, features
from streampca.summaries.gaussians import FullGaussian

RIDGE = 0.005  # of each feature's variance: no correlation is trusted more closely than this


class Correlation(Stage):
    """The scatter of the residuals, held by the monitor's solver, and the Gaussian made from it."""

    scatter = column(None, dtype=object)
    gaussian = column(None, dtype=object)  # is not stored, and never changes once it is made
    share = column(0.0, features)  # of a feature's squared sigma that is variance, and no floor
    unjudged = column(0.0)  # the features that count as one ordinary value each

    def distances(self, slots: Indices, z: Floats) -> Floats:
        """The squared Mahalanobis distance over the whole spectrum, as keys x rows.

        A missing value is given its expected value, and adds what an average one would.
        """
        gaussians, extra = self.gaussian[slots], self.unjudged[slots, None]
        if has_gaps(z):
            z, missing = z.copy(), np.isnan(z)
            extra = np.repeat(extra, z.shape[1], axis=1)
            for key in missing.any(axis=(1, 2)).nonzero()[0].tolist():
                z[key] = gaussians[key].fill(z[key])[0]
                extra[key] += missing[key] @ (1 - RIDGE * gaussians[key].precision_diagonal)
        distances: Floats
        if len(slots) > 1 and isinstance(gaussians[0], FullGaussian):
            white, whiteners = np.empty(z.shape), map(attrgetter("whitener"), gaussians.tolist())
            deque(map(np.ndarray.dot, z, whiteners, white, strict=True), maxlen=0)
            distances = np.vecdot(white, white)
        else:
            distances = np.array([g.distance(rows) for g, rows in zip(gaussians, z, strict=True)])
        total: Floats = distances + extra
        return total

    def learn(self, slots: Indices, z: Floats, rows: Array, fade: Floats) -> None:
        """Learn clipped residuals: those rows that the keys x rows mask allows."""
        centre, ones = np.zeros(self.width), np.ones(z.shape[1])
        whole, gaps = rows.all(axis=1).tolist(), has_gaps(z)
        for key, (slot, kept) in enumerate(zip(slots.tolist(), fade.tolist(), strict=True)):
            part, old, doubt = z[key] if whole[key] else z[key, rows[key]], self.scatter[slot], None
            if not len(part):
                continue
            if gaps and has_gaps(part):
                part, doubt = self.gaussian[slot].fill(part, ones[: len(part)])
            new = old.of(part.copy(), ones[: len(part)], centre)
            new = new if doubt is None else new.plus_covariance(doubt, centre + 1)
            self.scatter[slot] = old.scaled(kept).plus(new, centre)

    def refresh(self, slots: Indices) -> None:
        """Make the Gaussians anew from the scatters."""
        scatters = self.scatter[slots].tolist()
        held = np.array([scatter.diagonal() for scatter in scatters])
        share = self.share[slots] * (held > 1e-30)
        factors, noise = np.sqrt(share / np.maximum(held, 1e-30)), 1 + RIDGE - share
        for slot, scatter, *arguments in zip(slots.tolist(), scatters, factors, noise, strict=True):
            self.gaussian[slot] = scatter.gaussian(*arguments)
