"""The streams behind the golden files, so that a test can go on from where each file stops.

The files were written by the release whose format their names begin with. Never rewrite them, nor
change these streams: a new format adds its own files, each with a JSON of what it held.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

GOLDEN = Path(__file__).with_name("golden")
EPOCH = 1.7e9
LATER = 3000  # events that follow each file


class Stream(NamedTuple):
    saved_at: int  # events
    settings: dict
    step: float | None = 10  # seconds between events, or None without times
    width: int = 4
    shift: tuple[int, float] | None = None  # from this event on, x1 is this many sigmas higher
    missing: float = 0.0

    def events(self):
        """Every row and time: those that were saved, and then those that follow."""
        rng = np.random.RandomState(self.saved_at)  # unlike default_rng, it never changes
        count = self.saved_at + LATER
        load = rng.standard_normal((count, 1))
        X = 0.8 * load + 0.6 * rng.standard_normal((count, self.width))
        if self.shift:
            X[self.shift[0] :, 1] += self.shift[1]
        X[rng.random_sample(X.shape) < self.missing] = np.nan
        X = X * np.resize([1, 10, 0.1, 3], self.width) + np.resize([5, 100, 0, -20], self.width)
        return X, None if self.step is None else EPOCH + self.step * np.arange(count)

    def before(self):
        X, t = self.events()
        return X[: self.saved_at], None if t is None else t[: self.saved_at]

    def after(self):
        X, t = self.events()
        return X[self.saved_at :], None if t is None else t[self.saved_at :]


MONITORS = {
    "1-no-model": Stream(40, {}),
    "1-warming-up": Stream(150, {}),
    "1-calm": Stream(5000, {}),
    "1-mid-incident": Stream(5001, {}, step=1, shift=(4300, 8)),
    "1-drifting": Stream(9000, {}, shift=(5000, 1.0)),
    "1-drifting-untimed": Stream(9001, {}, step=None, shift=(5000, 1.0)),
    "1-missing-values": Stream(3000, {}, missing=0.1),
    "1-timed-half-life": Stream(3001, {"half_life": "2h", "alarm_rate": 0.005}),
    "1-timed-window": Stream(3002, {"window": "4h", "standardize": False, "n_components": 2}),
    "1-exact": Stream(1000, {"half_life": None, "quarantine": 0, "n_components": None}),
    "1-wide-drifting": Stream(9002, {"solver": "svd", "n_components": 2}, 10, 66, (5000, 1.5)),
}

# The keys of the seed and of the state topic, which took one event from each key in turn.
KEYS = {"calm": Stream(9003, {}), "drifting": Stream(9003, {}, shift=(5000, 1.0))}


def held(name):
    """What a golden file held when it was written."""
    return json.loads((GOLDEN / f"{name}.json").read_text())
