"""The rows behind the scatter of a `fit` report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streampca.inputs import Floats
from streampca.views.figures.components import COLOURS
from streampca.views.history import ROW_BUDGET


class Sample:
    """A fair draw of rows from a stream of any length. `label` names the column that colours it."""

    SIZE = 2000  # more points only fill the plot in

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self.rows: Floats | None = None
        self._labels = np.empty(0, object)
        self._ranks = np.empty(0)
        self._random = np.random.default_rng(0)

    def add(self, X: Floats, labels: Sequence[str | None] | None = None) -> None:
        size = min(self.SIZE, max(ROW_BUDGET // X.shape[1], 2))
        ranks = self._random.random(len(X))
        new = np.flatnonzero(ranks < (self._ranks[-1] if len(self._ranks) == size else 1))
        ranks = np.append(self._ranks, ranks[new])
        best = np.argsort(ranks)[:size]
        texts = ["" if labels is None else labels[row] or "" for row in new.tolist()]
        self.rows = (X[new] if self.rows is None else np.vstack([self.rows, X[new]]))[best]
        self._labels = np.append(self._labels, np.array(texts, object))[best]
        self._ranks = ranks[best]

    def clouds(self) -> dict[str, Floats]:
        """The rows by label. Where there are more labels than colours, the rarest share one."""
        if self.rows is None:
            return {}
        labels = [label for label, _ in Counter(self._labels).most_common()]
        named = labels if len(labels) <= len(COLOURS) else labels[: len(COLOURS) - 1]
        clouds = {label or "(none)": self.rows[self._labels == label] for label in sorted(named)}
        if rest := len(labels) - len(named):
            others = [label not in named for label in self._labels]
            clouds[f"({rest:,} other values)"] = self.rows[others]
        return clouds
