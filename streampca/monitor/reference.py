"""What a stream's figures normally are, and how much they vary from block to block."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streampca.inputs import Indices
from streampca.monitor.traits import Figures

# The least change that matters: in a mean (sigmas), a log variance and a correlation.
FLOORS = (0.5, math.log(1.4), 0.2)
NOISES = 2.0  # a change must also pass this many of its figure's block-to-block sigmas
DOUBT = 5  # blocks: a reference this short has its noise doubled, for it has seen little of it


class Reference(Struct, frozen=True):
    """The count, mean and squared deviations of each figure, over the blocks that had it."""

    count: Figures
    mean: Figures
    squares: Figures

    @classmethod
    def of(cls, figures: Figures, wanted: NDArray[np.bool_] | bool = True) -> Reference:
        """Of one block."""
        used = (figures == figures) & wanted
        return cls(used.astype(np.float32), np.where(used, figures, 0), np.zeros_like(figures))

    def __add__(self, other: Reference) -> Reference:
        count, gap = self.count + other.count, other.mean - self.mean
        step = gap * other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + gap * step * self.count
        return Reference(count, self.mean + step, squares)

    def bars(self, width: int, least_noise: Figures | float = 0.0) -> tuple[Figures, Figures]:
        """The change in each figure that counts as drift, and each feature's sigma."""
        count = np.maximum(self.count, 2)
        noise = np.sqrt(self.squares / (count - 1))
        sigma = np.hypot(np.exp(self.mean[width : 2 * width] / 2), noise[:width])
        floors = np.full(len(noise), FLOORS[2], np.float32)
        floors[:width], floors[width : 2 * width] = FLOORS[0] * sigma, FLOORS[1]
        noise = np.maximum(noise, least_noise)
        return np.maximum(floors, noise * (NOISES + NOISES * DOUBT / count)), sigma

    def select(self, places: Indices) -> Reference:
        return Reference(
            *np.where(places < 0, 0, np.array([self.count, self.mean, self.squares])[:, places])
        )
